#pragma once

#include <map>
#include <string>
#include <vector>

#include "dispatcher/model/cluster.h"
#include "dispatcher/model/options.h"

namespace rayferry::dispatcher {

// Where one of our AdmissionChecks leads.
struct Route {
  Json check;
  Json config;
  std::string problem;  // There is no config, or it is malformed.
  // In the config's order, and then those that its selector adds.
  std::vector<const Cluster*> clusters;
  std::vector<std::string> missing;  // Listed, but with no MultiKueueCluster.

  const Cluster* find(const std::string& cluster) const;
};

// Which of the manager's queues lead to which workers.
class Routes {
 public:
  Routes() = default;
  // `clusters` are sorted by name. They and `queues`, the manager's, must outlive this.
  Routes(const Options& options, const std::vector<Json>& checks, const std::vector<Json>& configs,
         const std::vector<const Cluster*>& clusters, const Quota& queues);

  const std::map<std::string, Route>& all() const { return routes_; }
  // Null unless that check is ours.
  const Route* of_check(const std::string& check) const;
  // Null unless that LocalQueue leads to one of our checks.
  const Route* of_queue(const kube::Key& local_queue) const;
  // Whether a check, or one on the way of a LocalQueue, is left to Kueue's own MultiKueue.
  bool left_to_multikueue(const std::string& check) const;
  bool left_to_multikueue(const kube::Key& local_queue) const;

  // Why jobs cannot be dispatched from that ClusterQueue; empty if they can.
  std::string queue_problem(const Json& cluster_queue) const;
  // Why jobs of `outer` cannot be copied into that LocalQueue of the manager; empty if they can.
  std::string manager_queue_problem(const kube::Key& outer, const std::string& inner) const;

 private:
  std::vector<Json> rules(const kube::Key& local_queue) const;

  std::map<std::string, Route> routes_;
  std::set<std::string> multikueue_checks_;
  const Quota* queues_ = nullptr;
};

}  // namespace rayferry::dispatcher
