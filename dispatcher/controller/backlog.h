#pragma once

#include "dispatcher/fleet/fleet.h"
#include "dispatcher/placement/fleet_state.h"
#include "dispatcher/placement/pending_queue.h"

namespace rayferry::dispatcher {

// A Backlog is the queue of pending jobs, together with what keeps it in step with a fleet that changes.
class Backlog : public PendingQueue {
 public:
  Backlog(Clock& clock, std::function<void(const ObjectRef&)> enqueue)
      : PendingQueue(std::move(enqueue)), clock_(clock) {}

  // A change of the manager counts as a change of every worker.
  void on_clusters_changed(const Fleet& fleet, const std::set<std::string>& clusters);
  // The worker has changed in a way that concerns no job. All its earlier changes must have been told.
  void ignore_change_of(const Cluster& worker) { fleet_state_.ignore_change_of(worker); }

 private:
  void refresh_gradually();

  Clock& clock_;
  FleetState fleet_state_;
  std::optional<Handle> timer_;
};

}  // namespace rayferry::dispatcher
