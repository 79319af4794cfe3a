#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "e2e/fakes/quota.h"
#include "e2e/fakes/workload.h"

namespace rayferry::fakes {

// Keeps track of who waits and who holds quota in every ClusterQueue. It writes nothing, and counts a
// reservation from the moment it grants it. Waiting Workloads are grouped by demand, so a backlog does not
// slow a pass.
class Scheduler {
 public:
  explicit Scheduler(bool obeys_preemption_gates) : obeys_gates_(obeys_preemption_gates) {}

  // Notes the present state of a Workload, which is null if it has gone. `waits_in` is the ClusterQueue whose
  // quota it may be given now, if any. Returns the ClusterQueues that this changes.
  std::set<std::string> track(const kube::Key& key, const Json& workload, const std::string& waits_in);
  // Returns the Workloads with a new verdict.
  std::vector<kube::Key> schedule(Queue queue, std::vector<Queue> peers);
  Verdict verdict(const kube::Key& key) const;
  Json with_counts(Json status, const Queue& queue);

 private:
  struct Rank {
    std::int64_t negated_priority = 0;
    WallTime since;
    std::uint64_t arrival = 0;
    kube::Key key;
    friend auto operator<=>(const Rank&, const Rank&) = default;
  };
  struct Entry {
    std::string uid;
    std::string job_uid;
    std::string queue;
    Rank rank;
    Json demand;     // This is set while the Workload waits.
    Json admission;  // This is set while the Workload holds quota.
    bool admitted = false;
    bool evicted = false;
    bool gated = false;  // It may not preempt.
    kube::Key replaces;
    friend bool operator==(const Entry&, const Entry&) = default;
  };
  struct Books {
    std::map<std::string, std::set<Rank>> waiting;  // Those in one set would get the same answer.
    std::set<Rank> unexplained;
    std::set<Rank> holding;
    std::set<Rank> leaving;  // These are evicted, and still hold quota.
    Usage reserved;
    Usage admitted;
    int waiting_count = 0;
    int admitted_count = 0;
  };

  void book(const Entry& entry, int sign);
  void tell(const kube::Key& key, std::string Verdict::*field, const std::string& text);
  void grant(Entry& entry, const Json& admission);
  std::vector<Rank> victims(const Entry& entry, Queue queue, const std::vector<Queue>& peers);
  Queue as_seen_by(const Entry& entry, Queue queue) const;
  bool serve_heads(Queue& queue, const std::vector<Queue>& peers);

  bool obeys_gates_;
  std::map<kube::Key, Entry> entries_;
  std::map<kube::Key, Verdict> verdicts_;
  std::map<std::string, Books> books_;
  std::vector<kube::Key> told_;
  std::uint64_t arrivals_ = 0;
};

}  // namespace rayferry::fakes
