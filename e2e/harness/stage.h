#pragma once

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "e2e/harness/fleet/fleet.h"
#include "kube/client/informer.h"

// What outlives a scenario: the clusters, and a record of what happens on them.
namespace rayferry::scenarios {

// Marks the MultiKueueClusters of tests, so that those of an interrupted run can be cleared away.
inline constexpr const char* kTestLabel = "e2e.rayferry.io/test";
// The ServiceAccount that the controller has on a worker, in Kueue's namespace.
inline constexpr const char* kAccount = "rayferry-e2e";

// Workloads and all job kinds, if the cluster has them.
std::vector<kube::Resource> recorded_kinds(const fleet::Cluster& cluster);

// `before` is null for a creation, and `after` for a deletion.
struct Change {
  Json before;
  Json after;
  const Json& object() const { return after ? after : before; }
};

// One cluster, watched. Changes made just after a restart of its API server may be seen only in sum.
class Site {
 public:
  // `address` is where the controller reaches it; empty if that is where the tests do.
  Site(const fleet::Cluster& cluster, const std::string& address);

  const fleet::Cluster& cluster() const { return cluster_; }
  const std::string& address() const { return address_; }
  // Of kAccount.
  const std::string& token() const { return token_; }

  // Every change to that kind in `ns` that was made before this call.
  std::vector<Change> history(const kube::Resource& kind, const std::string& ns);
  void forget() { changes_.clear(); }

 private:
  fleet::Cluster cluster_;
  std::string address_;
  std::string token_;
  std::vector<Change> changes_;
  std::unique_ptr<kube::Api> api_;
  std::list<kube::Informer> informers_;
};

struct Stage {
  // Made on first use: from FLEET_KUBECONFIGS, or else by starting a fleet. Ends the process if that fails.
  static Stage& get();
  // Later sites hide earlier ones of the same name.
  Site& site(const std::string& name);
  // Throws if the clusters are somebody else's.
  fleet::Fleet& local_fleet();

  std::optional<fleet::Fleet> fleet;
  std::list<Site> sites;
};

// A Workload with no owner that asks for one byte of memory.
Json tiny_workload(const std::string& name, const std::string& queue);
// A name that `is_sentinel` knows, and that has not been given before.
std::string sentinel_name();
bool is_sentinel(const Json& object);

}  // namespace rayferry::scenarios
