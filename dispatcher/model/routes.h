#pragma once

#include "dispatcher/model/cluster.h"
#include "dispatcher/model/options.h"
#include "kueue/multikueue.h"

namespace rayferry::dispatcher {

// The workers that one of our AdmissionChecks leads to.
struct Route {
  kueue::AdmissionCheck check;
  kueue::MultiKueueConfig config;
  Reason error;  // It is set if the config is missing or malformed.
  // The workers that the config lists come first, in its order, and then those that its selector adds.
  std::vector<const Cluster*> clusters;
  std::vector<std::string> missing;  // The config lists these, but they have no MultiKueueCluster.

  const Cluster* find(const std::string& cluster) const;
  bool lists(const std::string& cluster) const {
    return find(cluster) != nullptr || std::ranges::count(missing, cluster) > 0;
  }
};

// Which of the manager's queues lead to which workers.
class Routes {
 public:
  Routes() = default;
  // `clusters` are sorted by name. They must outlive this object, and so must the manager's `queues`.
  Routes(const Options& options, const std::vector<Json>& checks, const std::vector<Json>& configs,
         const std::vector<const Cluster*>& clusters, const QuotaCache& queues);

  const std::map<std::string, Route>& all() const { return routes_; }
  // The result is null unless that check is ours.
  const Route* of_check(const std::string& check) const;
  // The result is null unless that LocalQueue leads to one of our checks.
  const Route* of_queue(const kube::Key& local_queue) const;
  const Route* of_cluster_queue(const kueue::ClusterQueue& queue) const;
  // True if Kueue's own MultiKueue serves that check, or a check that the LocalQueue leads to.
  bool left_to_multikueue(const std::string& check) const { return multikueue_checks_.contains(check); }
  bool left_to_multikueue(const kube::Key& local_queue) const;

  // Returns why jobs cannot be dispatched from that ClusterQueue, if they cannot.
  Reason queue_error(const kueue::ClusterQueue& queue) const;
  // Returns why jobs in the LocalQueue `outer` cannot be copied into the manager's LocalQueue `inner`.
  Reason manager_queue_error(const kube::Key& outer, const std::string& inner) const;

 private:
  std::vector<kueue::ClusterQueue::CheckRule> checks_of(const kube::Key& local_queue) const;

  std::map<std::string, Route> routes_;
  std::set<std::string> multikueue_checks_;
  const QuotaCache* queues_ = nullptr;
};

}  // namespace rayferry::dispatcher
