#pragma once

#include "dispatcher/model/plan.h"

namespace rayferry::dispatcher {

// The jobs that wait for room, indexed so that an event costs no more behind a long backlog.
//
// Jobs that differ only in size form a group, and those of one size in it form an equivalence class. Only the
// first job of a class can be next.
class PendingQueue {
 public:
  explicit PendingQueue(std::function<void(const ObjectRef&)> enqueue);
  ~PendingQueue();

  // Call this after each decision. A job with no entry leaves the queue.
  void update(const ObjectRef& job, Rank rank, std::optional<PendingEntry> entry);
  void clear();
  bool contains(const ObjectRef& job) const;
  // This answers `Observed::standing`.
  Standing standing(const ObjectRef& job, Rank rank, const PendingEntry& entry) const;

  // The worker must outlive this object.
  void on_quota_freed(const Cluster& worker);
  // Enqueues the first job for which there may be room now, unless it ranks after `limit`. Call this before
  // each decision, so that the room is offered to one job at a time, and only for as long as it lasts.
  void enqueue_next(std::optional<Rank> limit);

  // A job that was decided in another state of the fleet is stale, and may give an outdated reason. Room is
  // searched for it all the same, also on the workers that it did not wait for.
  void set_fleet_state(std::size_t state);
  // Enqueues the first few stale jobs, and returns whether there were any.
  bool refresh(std::size_t count);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rayferry::dispatcher
