#include "dispatcher/model/capacity.h"

namespace rayferry::dispatcher {
namespace {

std::set<const kueue::ClusterQueue*> cluster_queues_behind(const Cluster& cluster,
                                                           const std::set<kube::Key>& local_queues) {
  std::set<const kueue::ClusterQueue*> queues;
  for (const kube::Key& key : local_queues) queues.insert(&cluster.quota.cluster_queue_of(key));
  return queues;
}

// Returns the manager's flavor that stands for a worker's, if any does. A lone flavor stands for them all.
std::optional<std::string> counterpart(const Cluster& manager, const kueue::ClusterQueue& queue,
                                       const Cluster& worker, const kueue::FlavorResource& key) {
  std::vector<std::string> flavors;
  for (const auto& [own, quota] : queue.quotas) {
    if (own.second == key.second) flavors.push_back(own.first);
  }
  if (flavors.size() == 1) return flavors.front();
  if (std::ranges::count(flavors, key.first) > 0) return key.first;
  const Json labels = worker.quota.flavor(key.first).node_labels;
  const auto alike = std::ranges::find(flavors, labels.members(), [&](const std::string& name) {
    return manager.quota.flavor(name).node_labels.members();
  });
  return alike == flavors.end() || labels.members().empty() ? std::nullopt : std::optional(*alike);
}

}  // namespace

std::set<kube::Key> needed_queues(const Cluster& manager, const Routes& routes, const Cluster& worker) {
  std::set<kube::Key> needed;
  for (const auto& [key, queue] : manager.quota.local_queues()) {
    const Route* route = routes.of_queue(key);
    if (route != nullptr && route->find(worker.name) != nullptr) needed.insert(worker.queue_for(key));
  }
  return needed;
}

std::map<kueue::FlavorResource, Use> quota_in_use(const Cluster& worker,
                                                  const std::set<kube::Key>& local_queues) {
  std::map<kueue::FlavorResource, Use> uses;
  for (const kueue::ClusterQueue* queue : cluster_queues_behind(worker, local_queues)) {
    for (const auto& [key, quota] : queue->quotas) uses[key].quota += quota.nominal;
    for (const auto& [key, amount] : queue->reserved) uses[key].used += amount;
  }
  std::erase_if(uses, [](const auto& entry) { return entry.second.quota == 0 && entry.second.used == 0; });
  return uses;
}

std::vector<Reach> reach_of(const Cluster& manager, const Route& route, const kube::Key& local_queue) {
  const kueue::ClusterQueue& queue = manager.quota.cluster_queue_of(local_queue);
  kueue::Usage caps = manager.quota.ceilings(local_queue);
  std::vector<Reach> all;
  for (const Cluster* worker : route.clusters) {
    if (!worker->active() || worker->settings.cordoned || worker->settings.out_of_service) continue;
    std::map<std::string, std::map<std::string, kube::Quantity>> by_flavor;
    for (const auto& [key, ceiling] : worker->quota.ceilings(worker->queue_for(local_queue))) {
      kube::Quantity cap = 0;
      const auto flavor = counterpart(manager, queue, *worker, key);
      for (const auto& [own, most] : caps) {
        if (own.second == key.second && own.first == flavor.value_or(own.first)) cap = std::max(cap, most);
      }
      if (std::min(ceiling, cap) > 0) by_flavor[key.first][key.second] = std::min(ceiling, cap);
    }
    for (const auto& [flavor, largest] : by_flavor) {
      const Reach reach{flavor, worker->quota.flavor(flavor).node_labels, largest};
      const auto same = std::ranges::find_if(all, [&](const Reach& other) {
        return other.flavor == reach.flavor && other.node_labels == reach.node_labels &&
               other.largest == reach.largest;
      });
      (same == all.end() ? all.emplace_back(reach) : *same).workers.push_back(worker->name);
    }
  }
  std::ranges::stable_sort(all, {}, &Reach::flavor);
  return all;
}

// A cordoned worker counts, since the jobs that still run there take the manager's quota too.
FleetQuota fleet_quota(const Cluster& manager, const Route& route, const kueue::ClusterQueue& queue) {
  FleetQuota total;
  for (const auto& [key, quota] : queue.quotas) total.nominal[key] = 0;
  std::set<std::string> counted;  // Two entries may lead to one cluster.
  for (const Cluster* worker : route.clusters) {
    if (worker->settings.out_of_service) continue;
    if (!worker->active() || !worker->quota.has_synced()) {
      total.unseen.push_back(worker);
      continue;
    }
    std::set<kube::Key> local_queues;
    for (const auto& [key, local] : manager.quota.local_queues()) {
      if (local.cluster_queue == queue.name) local_queues.insert(worker->queue_for(key));
    }
    for (const kueue::ClusterQueue* theirs : cluster_queues_behind(*worker, local_queues)) {
      if (!counted.insert((worker->identity.empty() ? worker->name : worker->identity) + "/" + theirs->name)
               .second)
        continue;
      for (const auto& [key, quota] : theirs->quotas) {
        if (const auto flavor = counterpart(manager, queue, *worker, key)) {
          total.nominal[{*flavor, key.second}] += quota.nominal;
        } else if (quota.nominal > 0) {
          total.left_out.insert(key);
        }
      }
    }
  }
  return total;
}

std::string name_of_quota(const kueue::FlavorResource& key) {
  return printable(shorten(key.second + " in flavor " + key.first, 200));
}

}  // namespace rayferry::dispatcher
