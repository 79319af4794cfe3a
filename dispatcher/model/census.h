#pragma once

#include "dispatcher/model/object_ref.h"
#include "dispatcher/model/routes.h"

namespace rayferry::dispatcher {

// What goes on in one of the manager's LocalQueues. A job that runs on a host is in no queue.
struct QueueLoad {
  int running = 0;
  int waiting = 0;
  int stuck = 0;  // These could not run even if the fleet were idle.
  Duration longest_wait{};
};

// A waiting job's place among all that wait in its ClusterQueue. The first has the position 1.
struct Place {
  int position = 0;
  int length = 0;
};

// A Census keeps a few facts about each of the manager's Workloads, so that they can be counted on request
// without unpacking any.
class Census {
 public:
  void update(const kueue::Workload& before, const kueue::Workload& after);

  // The result has an entry for each LocalQueue that leads to workers.
  std::map<kube::Key, QueueLoad> by_queue(const Cluster& manager, const Routes& routes, WallTime now) const;
  bool has_jobs_in(const kube::Key& local_queue) const { return queues_.contains(local_queue); }
  bool has_jobs_in_namespace(const std::string& ns) const {
    const auto first = queues_.lower_bound({ns, ""});
    return first != queues_.end() && first->first.ns == ns;
  }
  std::optional<Place> place_of(const Cluster& manager, const kube::Key& workload) const;

 private:
  // Those that have the manager's quota are ahead of those that wait for it.
  enum class State { kRunning, kReserved, kQueued, kStuck };
  struct Entry {
    State state;
    Rank rank;
    WallTime waiting_since;
  };
  static bool waits(const Entry& entry) {
    return entry.state == State::kReserved || entry.state == State::kQueued;
  }

  // The keys are a LocalQueue, and then the name of a Workload in it.
  std::map<kube::Key, std::map<std::string, Entry>> queues_;
};

}  // namespace rayferry::dispatcher
