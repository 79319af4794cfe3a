#pragma once

#include "dispatcher/model/cluster.h"
#include "dispatcher/model/object_ref.h"

namespace rayferry::dispatcher {

// A FleetState numbers the states of all that decides which workers a job may use. When a worker that was
// away comes back unchanged, so does the earlier number, and the jobs that were decided before need no new
// decision.
class FleetState {
 public:
  void note_change_of(const Cluster& cluster) {
    if (cluster.name == kManagerCluster) return void(++changes_);
    if (!cluster.active()) return void(away_[cluster.name] = cluster.health.reason);
    away_.erase(cluster.name);
    if (std::exchange(outlines_[cluster.name], outline_of(cluster)) != outline_of(cluster)) ++changes_;
  }
  // All earlier changes of that worker must have been noted.
  void ignore_change_of(const Cluster& worker) { outlines_[worker.name] = outline_of(worker); }

  std::size_t number() const {
    std::string text = std::to_string(changes_);
    for (const auto& [name, reason] : away_) text += " " + name + " " + reason;
    return std::hash<std::string>()(text);
  }

 private:
  using Outline =
      std::tuple<ClusterSettings, std::string, std::map<std::string, InformerStatus>, std::size_t>;
  static Outline outline_of(const Cluster& worker) {
    return {worker.settings, worker.identity, worker.informers, worker.quota.spec_hash()};
  }

  std::uint64_t changes_ = 0;
  std::map<std::string, std::string> away_;
  std::map<std::string, Outline> outlines_;  // Each is from when its worker was last active.
};

}  // namespace rayferry::dispatcher
