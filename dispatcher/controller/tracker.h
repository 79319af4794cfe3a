#pragma once

#include "base/clock.h"
#include "dispatcher/model/plan.h"

namespace rayferry::dispatcher {

// A Tracker remembers the last plan of each object that waits or runs, in order to wake it and for the
// metrics. An object's own decision never reads it.
class Tracker {
 public:
  struct Entry {
    const ReasonCode* waits_for = nullptr;
    bool stranded = false;
    std::string cluster;
    std::string cluster_queue;
    std::string event_hash;
    Instant waiting_since;
    Instant enqueued;
    Handle timer;
  };

  Tracker(Clock& clock, std::function<void(const ObjectRef&)> enqueue)
      : clock_(clock), enqueue_(std::move(enqueue)) {}

  // Returns whether the plan has an Event that the previous one lacked.
  bool update(const ObjectRef& ref, const Plan& plan, const std::string& cluster_queue, Instant enqueued);
  void clear();

  const std::map<ObjectRef, Entry>& all() const { return entries_; }
  // Counts the jobs that wait for a worker, by the label of their reason.
  std::map<std::string_view, int> waiting() const;
  // Counts the jobs that are on a worker that is out of reach, by worker.
  const std::map<std::string, int>& stranded() const { return stranded_; }

 private:
  Clock& clock_;
  std::function<void(const ObjectRef&)> enqueue_;
  std::map<ObjectRef, Entry> entries_;
  std::map<std::string, int> stranded_;
};

}  // namespace rayferry::dispatcher
