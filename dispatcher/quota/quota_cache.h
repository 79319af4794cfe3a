#pragma once

#include "dispatcher/reason/reason.h"
#include "kueue/queues.h"
#include "kueue/workload.h"

namespace rayferry::dispatcher {

// Whether a worker's queue has room for a Workload.
struct Fit {
  // The better answers come first.
  enum Answer { kFree, kBorrowed, kUnknown, kFull, kNever };
  Answer answer = kUnknown;
  double share_left = 0;  // This share of the scarcest resource would still be free after the admission.
  Reason reason;          // It is set for kFull and kNever.
  // For kFull, these two tell whether an offer could gain anything by waiting in that queue.
  bool may_preempt = false;
  bool contested = false;  // Others use that queue too, or it admits in strict order.
  // For kNever, this is true if the worker's Kueue might choose flavors or count resources so that it fits.
  bool uncertain = false;
  // If the quota is too small, this is the resource, and the most of it that the job could get there.
  std::string lacking;
  kube::Quantity ceiling = 0;

  bool may_fit() const { return answer <= kUnknown; }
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

  // Takes in a LocalQueue, ClusterQueue, Cohort or ResourceFlavor. Returns whether more than its usage
  // changed.
  bool update_queue(const Json& before, const Json& after);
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
  // A ClusterQueue or a Cohort. It outlives its object, since copies may still be counted against it.
  struct Queue : kueue::ClusterQueue {
    std::vector<const Queue*> members;  // These are all ClusterQueues and Cohorts under its root, itself too.
    kueue::Usage ours;
    kueue::Usage others;
    std::map<std::int64_t, int> priorities;  // This counts our reservations by priority.
    int offers = 0;                          // This counts our copies that have no reservation.
    int mispredictions = 0;                  // This counts the offers that should have fitted, but did not.
    bool others_wait = false;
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
  struct KnownFit {
    kube::Key local_queue;
    kueue::Requests requests;
    Fit fit;
  };
  struct Assignment;
  enum class Load { kPresent, kIdle };

  // These are in fit.cpp.
  Fit predict(const kube::Key& local_queue, const kueue::Requests& requests, kueue::Usage credit) const;
  Assignment assign(const Queue& queue, const kueue::Requests& requests, kueue::Usage taken, Load load) const;
  static kube::Quantity available(const Queue& queue, const kueue::FlavorResource& key, kube::Quantity taken,
                                  Load load);
  kube::Quantity ceiling(const Queue& queue, const kueue::Requests& requests,
                         const std::string& resource) const;
  static bool may_preempt(const Queue& queue, const kueue::Requests& requests);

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
  // Every job asks every worker, and most have not changed since the last job asked. Any change clears this.
  mutable std::vector<KnownFit> known_fits_;
};

}  // namespace rayferry::dispatcher
