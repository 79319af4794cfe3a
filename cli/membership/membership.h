#pragma once

#include "cli/support/permissions.h"
#include "kueue/multikueue.h"

// These are the objects that make a cluster a worker. There is no I/O here.
namespace rayferry::cli {

struct Manifest {
  kube::Resource resource;
  Json object;
};

struct Membership {
  std::string name;
  std::string manager_namespace;
  std::string worker_namespace;

  // Returns a ServiceAccount, its role, its binding and the Secret for its token, in that order.
  std::vector<Manifest> on_worker(const std::vector<Permission>& permissions) const;
  Manifest secret(const Json& kubeconfig) const;
  Manifest cluster(const Json& labels, const Json& annotations) const;
};

// `leave` removes only objects that pass this test.
bool made_by_join(const Json& object);

// The result needs no other file. `ca_bundle` is in PEM, or empty for the system's roots.
Json worker_kubeconfig(const std::string& name, const std::string& server, const std::string& tls_server_name,
                       const std::string& ca_bundle, const std::string& token);

// Returns the MultiKueueConfigs that dispatching checks name, or else all of them.
std::vector<std::string> configs_in_use(const std::vector<Json>& checks, const std::vector<Json>& configs);
// Returns those of `checks` whose Active condition reports on the workers in `configs`.
std::vector<kueue::AdmissionCheck> reporting_checks(const std::vector<Json>& checks,
                                                    const std::vector<std::string>& configs);
enum class Report { kNone, kInactive, kActive };
// A check names only the workers that are not active, so the result is wrong until its controller knows of
// `worker`.
Report report_on(const kueue::AdmissionCheck& check, const std::string& worker);

// True if the config lists the worker, or has a selector that matches its labels.
bool includes_worker(const Json& config, const std::string& worker, const Json& labels);
// A null `config` is created. A config whose selector matches `labels` need not list the worker.
Manifest with_worker(Json config, const std::string& config_name, const std::string& worker,
                     const Json& labels);

}  // namespace rayferry::cli
