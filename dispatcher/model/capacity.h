#pragma once

#include "dispatcher/model/routes.h"

// What the workers' quota amounts to, as seen from the manager's queues.
namespace rayferry::dispatcher {

// Returns the LocalQueues in which the worker would get copies.
std::set<kube::Key> needed_queues(const Cluster& manager, const Routes& routes, const Cluster& worker);

struct Use {
  kube::Quantity used = 0;
  kube::Quantity quota = 0;
};
// Adds up the ClusterQueues behind those LocalQueues, and leaves out what has neither quota nor use.
std::map<kueue::FlavorResource, Use> quota_in_use(const Cluster& worker,
                                                  const std::set<kube::Key>& local_queues);

// The largest job that some workers could run on one of their flavors.
struct Reach {
  std::string flavor;
  Json node_labels;
  std::map<std::string, kube::Quantity> largest;
  std::vector<std::string> workers;
};
// The manager's own quota caps each size. Workers that cannot be seen, or take no new jobs, are left out.
std::vector<Reach> reach_of(const Cluster& manager, const Route& route, const kube::Key& local_queue);

// The nominal quota that one of the manager's ClusterQueues needs in order to fill its workers.
struct FleetQuota {
  kueue::Usage nominal;  // This has an entry for each flavor and resource of the manager's queue.
  // The workers have these resources, or these flavors of them, and the manager's queue has no place for
  // them.
  std::set<kueue::FlavorResource> left_out;
  std::vector<const Cluster*> unseen;  // These workers' quota is not known, and is not counted.
};
FleetQuota fleet_quota(const Cluster& manager, const Route& route, const kueue::ClusterQueue& queue);
// Returns a text such as "nvidia.com/gpu in flavor a100".
std::string name_of_quota(const kueue::FlavorResource& key);

}  // namespace rayferry::dispatcher
