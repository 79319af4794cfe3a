#pragma once

#include <set>

#include "dispatcher/reason/reason.h"
#include "kueue/queues.h"
#include "kueue/workload.h"

namespace rayferry::dispatcher {

// What an offer could gain by waiting in a full queue. The better prospects come last.
enum class Prospect : std::uint8_t {
  kNone,
  kTurn,  // Others use that queue too, or it admits in strict order.
  kPreemption,
};

// Whether a worker's queue has room for a Workload.
struct Fit {
  // The better answers come first.
  enum Answer { kFree, kBorrowed, kUnknown, kFull, kNever };
  Answer answer = kUnknown;
  double share_left = 0;  // This share of the scarcest resource would still be free after the admission.
  Reason reason;          // It is set for kNever.
  Prospect prospect = Prospect::kNone;  // It is set for kFull.
  // For kNever, this is true if the worker's Kueue might choose flavors or count resources so that it fits.
  bool uncertain = false;
  std::string lacking;         // This is the resource of which there is too little, now or for ever.
  kube::Quantity ceiling = 0;  // For kNever, this is the most of that resource that the job could get there.

  bool has_room() const { return answer < kUnknown; }
  bool may_fit() const { return answer <= kUnknown; }
  bool may_preempt() const { return prospect == Prospect::kPreemption; }
};

// What a preemption would take, as far as our own jobs are its victims. One that we cannot predict costs
// most.
struct PreemptionCost {
  std::int64_t highest_priority = INT64_MAX;
  int victims = 0;
  friend auto operator<=>(const PreemptionCost&, const PreemptionCost&) = default;
};

// One cluster's queues, and how much of their quota is taken. A ClusterQueue's status lags by about a second,
// so our own Workload copies are counted as they come and go, and the status only tells what others use.
class QuotaCache {
 public:
  QuotaCache() = default;
  QuotaCache(QuotaCache&&) = default;
  QuotaCache& operator=(QuotaCache&&) = default;

  // Takes in a LocalQueue, ClusterQueue, Cohort or ResourceFlavor.
  void update_queue(const Json& before, const Json& after);
  // Returns whether more than the usage of such an object has changed.
  static bool is_spec_change(const Json& before, const Json& after);
  // Returns the LocalQueues whose quota depends on such an object.
  std::set<kube::Key> dependents_of(const Json& object) const;
  // This is the same whenever those objects have the same specs.
  std::size_t spec_hash() const { return spec_hash_; }
  // Takes in one of our Workload copies. Returns whether the change has freed any quota.
  bool update_copy(const kueue::Workload& before, const kueue::Workload& after, Instant now);
  // Counts an offer as using quota from now on, until the worker answers it or it is forgotten.
  void assume(const kube::Key& copy, const std::string& local_queue, const kueue::Requests& requests,
              Instant now);
  void forget(const kube::Key& copy);
  // While the queues are not synced, every fit is unknown.
  void set_synced(bool synced);
  bool has_synced() const { return synced_; }

  // The quota that the copy `own` takes counts as free.
  Fit fit(const kube::Key& local_queue, const kueue::Requests& requests, const kube::Key& own = {}) const;
  // The answer is kFree or kNever. A queue that is stopped or inactive counts as if it worked.
  Fit fit_when_idle(const kube::Key& local_queue, const kueue::Requests& requests) const;
  // Returns the most of each resource that pod sets of this sort could get now, whatever their size. It is an
  // upper bound, because it adds up all the flavors that suit them. A resource that is missing has no limit.
  std::map<std::string, kube::Quantity> room_for(const kube::Key& local_queue,
                                                 const kueue::Requests& requests) const;
  Prospect prospect(const kube::Key& local_queue, std::int64_t priority) const;
  PreemptionCost preemption_cost(const kube::Key& local_queue, const kueue::Requests& requests) const;
  // True once a Workload copy has shown that the cluster's Kueue obeys preemption gates.
  bool obeys_gates() const { return obeys_gates_; }
  // Returns when this process offered that copy, if it expected the copy to fit and has not been proved
  // wrong.
  std::optional<Instant> offered_at(const kube::Key& copy) const;
  // Returns since when offers have been waiting without the worker answering any of them.
  std::optional<Instant> silent_since() const;

  bool has(const kube::Key& local_queue) const { return local_queues_.contains(local_queue); }
  const std::map<kube::Key, kueue::LocalQueue>& local_queues() const { return local_queues_; }
  // Returns the most that one job could get in that queue, with all that it may borrow.
  kueue::Usage ceilings(const kube::Key& local_queue) const;
  kueue::ResourceFlavor flavor(const std::string& name) const;
  // The result has no name if there is no such queue.
  const kueue::ClusterQueue& cluster_queue_of(const kube::Key& local_queue) const;
  std::vector<const kueue::ClusterQueue*> cluster_queues() const;
  // Returns the top of the tree that the named Cohort is in.
  std::string root_of(std::string cohort) const;

 private:
  enum class Load { kPresent, kIdle };
  // Every job asks every worker, so what a queue has left is worked out once after each change.
  struct Ledger {
    struct Slot {
      kueue::FlavorResource key;
      std::size_t index;  // This numbers the slots of the whole ledger.
      kube::Quantity nominal, unused_nominal, available, available_when_idle;
    };
    struct Flavor {
      kueue::ResourceFlavor nodes;
      std::vector<Slot> slots;  // These are sorted by resource.
    };
    struct Group {
      std::set<std::string> resources;
      std::vector<Flavor> flavors;
    };
    std::vector<Group> groups;
    std::size_t size = 0;
    std::uint64_t change = 0;
  };
  // A ClusterQueue or a Cohort. It outlives its object, since copies may still be counted against it.
  struct Queue : kueue::ClusterQueue {
    std::vector<const Queue*> members;  // These are all ClusterQueues and Cohorts under its root, itself too.
    kueue::Usage ours;
    kueue::Usage others;
    std::map<std::int64_t, int> priorities;  // This counts our reservations by priority.
    int offers = 0;                          // This counts our copies that have no reservation.
    int mispredictions = 0;                  // This counts the offers that should have fitted, but did not.
    // These two are the most that we have had since the last status.
    kueue::Usage most_ours;
    int most_offers = 0;
    bool is_shared = false;  // Others have quota here, or wait for it.
    mutable Ledger ledger;
  };
  // How one of our Workload copies is counted.
  struct Entry {
    enum Stage {
      kAssumed,       // It was expected to fit, and the worker has not answered yet.
      kParked,        // It waits in a full queue, and takes no quota.
      kMispredicted,  // It was expected to fit, but the worker found no room.
      kReserved,
    };
    Stage stage = kAssumed;
    std::string queue;
    kueue::Usage usage;
    std::int64_t priority = 0;
    std::optional<Instant> offered_at;
  };
  struct Assignment;

  // These are in fit.cpp.
  const Ledger& ledger_of(const Queue& queue) const;
  // The quota in `credit` counts as free.
  Assignment assign(const Queue& queue, const kueue::Requests& requests, const kueue::Usage& credit,
                    Load load) const;
  kueue::Usage usage_of(const Queue& queue, const Assignment& assignment) const;
  Fit fit_when_idle(const Queue& queue, const kueue::Requests& requests) const;
  static kube::Quantity available(const Queue& queue, const kueue::FlavorResource& key, Load load);
  kube::Quantity ceiling(const Queue& queue, const kueue::Requests& requests,
                         const std::string& resource) const;
  static Prospect prospect_in(const Queue& queue, std::int64_t priority);

  const Queue* find(const kube::Key& local_queue) const;
  static void recount(Queue& queue);
  void release_mispredicted(Queue& queue, const std::string& name);
  void regroup();
  void count(const Entry& entry, int sign);
  void put(const kube::Key& copy, Entry entry);

  bool synced_ = false;
  bool obeys_gates_ = false;
  std::map<kube::Key, kueue::LocalQueue> local_queues_;
  std::map<std::string, Queue> queues_;
  std::map<std::string, Queue> cohorts_;
  std::map<std::string, kueue::ResourceFlavor> flavors_;
  std::map<kube::Key, Entry> entries_;
  int unanswered_ = 0;
  Instant last_answer_;
  std::size_t spec_hash_ = 0;
  std::uint64_t changes_ = 1;
};

}  // namespace rayferry::dispatcher
