#pragma once

#include <string>
#include <vector>

#include "cli/membership/permissions.h"
#include "kubeconfig/connection.h"

// The objects that make a cluster a worker. No I/O.
namespace rayferry::cli {

struct Manifest {
  kube::Resource resource;
  Json object;
};

struct Membership {
  std::string name;
  std::string manager_namespace;
  std::string worker_namespace;

  // A ServiceAccount, its role and binding, and last the Secret for its token.
  std::vector<Manifest> on_worker(const std::vector<Permission>& permissions) const;
  Manifest secret(const Json& kubeconfig) const;
  Manifest cluster(const Json& labels, const Json& annotations) const;
};

// So that `leave` removes nothing else.
bool made_by_join(const Json& object);

// It needs no other file. `authority` is in PEM; empty for the system's roots.
Json worker_kubeconfig(const std::string& name, const std::string& server, const std::string& tls_server_name,
                       const std::string& authority, const std::string& token);

// The MultiKueueConfigs that dispatching checks name, or else all there are.
std::vector<std::string> configs_in_use(const std::vector<Json>& checks, const std::vector<Json>& configs);
// Those of `checks` whose Active condition tells of the workers in `configs`.
std::vector<Json> reporting_checks(const std::vector<Json>& checks, const std::vector<std::string>& configs);
enum class Report { kNone, kInactive, kActive };
// A check names only the workers that are not active, so this is wrong until its controller knows of
// `worker`.
Report report_on(const Json& check, const std::string& worker);

// `config` may be null, and then it is made. One whose selector matches `labels` needs no entry.
Manifest with_worker(Json config, const std::string& config_name, const std::string& worker,
                     const Json& labels);
Json without_worker(Json config, const std::string& worker);

}  // namespace rayferry::cli
