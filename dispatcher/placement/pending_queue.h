#pragma once

#include "dispatcher/model/plan.h"

namespace rayferry::dispatcher {

// The jobs that wait for room, in equivalence classes of like jobs. When room appears, only the first job of
// each class is enqueued, and it enqueues the next as it leaves. So placing a job costs no more behind a long
// backlog.
class PendingQueue {
 public:
  explicit PendingQueue(std::function<void(const ObjectRef&)> enqueue) : enqueue_(std::move(enqueue)) {}

  // A job with no entry leaves the queue.
  void update(const ObjectRef& job, Rank rank, std::optional<PendingEntry> entry);
  void on_quota_freed(const Cluster& worker) const;

  // These two answer `Observed::is_first_in` and `Observed::is_outranked`.
  bool is_first(const ObjectRef& job, Rank rank, const std::string& equivalence_class) const;
  bool is_outranked(Rank rank, const std::vector<std::string>& workers) const;

 private:
  using Member = std::pair<Rank, ObjectRef>;
  struct Class {
    PendingEntry entry;
    std::set<Member> members;
    const Member& first() const { return *members.begin(); }
  };
  using Classes = std::map<std::string, Class>;
  struct Position {
    Classes::iterator in;
    Rank rank;
  };

  void leave(const ObjectRef& job, const Position& position);
  void enqueue_those_below(Rank rank) const;

  std::function<void(const ObjectRef&)> enqueue_;
  Classes classes_;
  std::map<ObjectRef, Position> positions_;
};

}  // namespace rayferry::dispatcher
