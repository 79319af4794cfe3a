#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "e2e/harness/accounts.h"
#include "e2e/harness/fleet/fleet.h"
#include "kube/client/informer.h"

// What outlives a scenario: the clusters, and a record of what happens on them.
namespace rayferry::scenarios {

// This label marks the MultiKueueClusters of tests, so that those of an interrupted run can be removed.
inline constexpr const char* kTestLabel = "e2e.rayferry.io/test";

// Returns those of Workloads and the job kinds that the cluster serves.
std::vector<kube::Resource> recorded_kinds(const fleet::Cluster& cluster);

// `before` is null for a creation, and `after` is null for a deletion.
struct Change {
  Json before;
  Json after;
  const Json& object() const { return after ? after : before; }
};

// A cluster whose jobs and Workloads are watched. Just after a restart of its API server, several changes may
// be recorded as one.
class ObservedCluster {
 public:
  // `address` is where the controller reaches the cluster. If it is empty, the tests' own address is used.
  ObservedCluster(const fleet::Cluster& cluster, const std::string& address);

  const fleet::Cluster& cluster() const { return cluster_; }
  const std::string& address() const { return address_; }
  // Each account is made when it is first asked for.
  const Account& worker_account(bool with_secrets);
  const Account& manager_account(const Json& chart_values);

  // Returns every change to that kind in `ns` that was made before this call.
  std::vector<Change> history(const kube::Resource& kind, const std::string& ns);
  void forget() { changes_.clear(); }

 private:
  fleet::Cluster cluster_;
  std::string address_;
  std::map<bool, Account> worker_accounts_;
  std::map<std::string, Account> manager_accounts_;
  std::vector<Change> changes_;
  std::unique_ptr<kube::Api> api_;
  std::list<kube::Informer> informers_;
};

struct Stage {
  // The first call connects to FLEET_KUBECONFIGS, or else starts a fleet. It ends the process if that fails.
  static Stage& get();
  // A later cluster hides an earlier one of the same name.
  ObservedCluster& observed(const std::string& name);
  // Throws if the tests have not started the clusters themselves.
  fleet::Fleet& local_fleet();

  std::optional<fleet::Fleet> fleet;
  std::list<ObservedCluster> clusters;
};

// Returns a Workload that has no owner and asks for one byte of memory.
Json tiny_workload(const std::string& name, const std::string& queue);
// Returns a new name that `is_sentinel` recognises.
std::string sentinel_name();
bool is_sentinel(const Json& object);

}  // namespace rayferry::scenarios
