#include "dispatcher/model/census.h"

namespace rayferry::dispatcher {

void Census::update(const kueue::Workload& before, const kueue::Workload& after) {
  if (const auto queue = queues_.find({kube::ns(before), before.queue_name()}); queue != queues_.end()) {
    queue->second.erase(kube::name(before));
    if (queue->second.empty()) queues_.erase(queue);
  }
  const bool is_rejected = after.is_deactivated() && kube::annotation(after, kHeld).empty();
  if (!after || after.is_finished() || is_rejected) return;
  const bool is_stuck = !kube::annotation(after, kStuckAnnotation).empty() || after.can_never_fit();
  // A job that waits in order to grow is running already.
  const bool grows = after.is_replacement() && !after.cluster_name().empty();
  const State state = is_stuck                       ? State::kStuck
                      : after.is_admitted() || grows ? State::kRunning
                      : after.has_reservation()      ? State::kReserved
                                                     : State::kQueued;
  queues_[{kube::ns(after), after.queue_name()}].insert_or_assign(
      kube::name(after), Entry{state, rank_of(after), after.waiting_since()});
}

std::map<kube::Key, QueueLoad> Census::by_queue(const Cluster& manager, const Routes& routes,
                                                WallTime now) const {
  std::map<kube::Key, QueueLoad> loads;
  for (const auto& [key, queue] : manager.quota.local_queues()) {
    if (routes.of_queue(key) == nullptr) continue;
    QueueLoad& load = loads[key];
    const auto entries = queues_.find(key);
    if (entries == queues_.end()) continue;
    for (const auto& [name, entry] : entries->second) {
      ++(waits(entry) ? load.waiting : entry.state == State::kStuck ? load.stuck : load.running);
      if (waits(entry)) load.longest_wait = std::max<Duration>(load.longest_wait, now - entry.waiting_since);
    }
  }
  return loads;
}

std::optional<Place> Census::place_of(const Cluster& manager, const kube::Key& workload) const {
  const auto own_queue = std::ranges::find_if(queues_, [&](const auto& queue) {
    return queue.first.ns == workload.ns && queue.second.contains(workload.name);
  });
  if (own_queue == queues_.end()) return std::nullopt;
  const Entry& own = own_queue->second.at(workload.name);
  const std::string& cluster_queue = manager.quota.cluster_queue_of(own_queue->first).name;
  if (!waits(own) || cluster_queue.empty()) return std::nullopt;
  Place place;
  for (const auto& [key, entries] : queues_) {
    if (manager.quota.cluster_queue_of(key).name != cluster_queue) continue;
    for (const auto& [name, other] : entries) {
      if (!waits(other)) continue;
      ++place.length;
      if (std::tie(other.state, other.rank, key.ns, name) <=
          std::tie(own.state, own.rank, workload.ns, workload.name))
        ++place.position;
    }
  }
  return place;
}

}  // namespace rayferry::dispatcher
