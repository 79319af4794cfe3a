#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kube/meta/object.h"
#include "kube/meta/quantity.h"

namespace rayferry::dispatcher {

// Such as a GPU.
inline bool is_extended(std::string_view resource) { return resource.find('/') != resource.npos; }

// What a Workload with a reservation asks for.
struct Demand {
  struct PodSet {
    std::map<std::string, kube::Quantity> requests;  // Of all its pods together.
    Json node_selector;
    Json tolerations;
    friend bool operator==(const PodSet&, const PodSet&) = default;
  };
  std::vector<PodSet> pod_sets;
  std::int64_t priority = 0;
  bool shrinks = false;  // It may be admitted with fewer pods.
  bool has_affinity = false;

  static Demand of(const Json& workload);
  // The same for demands that every queue treats alike.
  std::string shape() const;
  friend bool operator==(const Demand&, const Demand&) = default;
};

// Whether a worker's queue has room for a demand.
struct Room {
  enum Answer { kFree, kBorrowed, kUnknown, kFull, kNever };
  Answer answer = kUnknown;
  double share_left = 0;  // Of the scarcest resource, once the demand is met.
  std::string reason;     // If full or never.
  // If full, what an offer could gain by waiting there.
  bool may_preempt = false;
  bool contested = false;  // Others use that queue, or it keeps a strict order.
  // If never, whether that worker's Kueue might pick flavors or count resources so that it fits.
  bool unsure = false;

  bool promising() const { return answer <= kUnknown; }
};

// One cluster's queues, and how much of them is taken. The counts in a ClusterQueue's status lag by a second,
// so our own copies are counted as they come and go, and the status only tells what others use.
class Quota {
 public:
  Quota() = default;
  Quota(Quota&&) = default;
  Quota& operator=(Quota&&) = default;

  // A LocalQueue, ClusterQueue, Cohort or ResourceFlavor has changed. Returns whether more than its counts
  // has.
  bool changed(const Json& before, const Json& after);
  // One of our Workload copies has changed. Returns whether that freed any quota.
  bool copy_changed(const Json& before, const Json& after, Instant now);
  // Counts an offer from now until the worker answers it, or it is cancelled.
  void expect(const kube::Key& copy, const std::string& queue, const Demand& demand, Instant now);
  void cancel(const kube::Key& copy);
  // Whether the objects above are all there. While they are not, room is unknown.
  void set_readable(bool readable);
  bool readable() const { return readable_; }

  // What the copy `own` has claimed counts as free.
  Room room(const kube::Key& local_queue, const Demand& demand, const kube::Key& own = {}) const;
  // When this process offered that copy, if it saw room then and the worker has not declined it.
  std::optional<Instant> offered_at(const kube::Key& copy) const;
  // Since when offers have waited with no answer to any.
  std::optional<Instant> silent_since() const;

  bool has(const kube::Key& local_queue) const { return local_queues_.contains(local_queue); }
  // Null if there is none.
  Json cluster_queue_of(const kube::Key& local_queue) const;
  std::vector<Json> cluster_queues() const;
  // The root of the ClusterQueue's cohorts; empty if it has none.
  std::string cohort_of(const Json& cluster_queue) const;

 private:
  using Slot = std::pair<std::string, std::string>;  // Flavor and resource.
  using Usage = std::map<Slot, kube::Quantity>;
  struct Limit {
    kube::Quantity nominal = 0;
    kube::Quantity kept = 0;  // The part that is never lent.
    std::optional<kube::Quantity> borrowing;
  };
  struct Queue {
    Json object;
    std::map<Slot, Limit> limits;
    std::vector<const Queue*> cohort;  // All ClusterQueues and Cohorts under its root, itself too.
    Usage ours;
    Usage others;
    std::map<std::int64_t, int> priorities;  // How many of our reservations have each.
    int offers = 0;                          // Ours that have no reservation.
    int surprises = 0;                       // Those that were declined although we saw room.
    bool others_wait = false;
  };
  struct Claim {
    enum Stage { kOffered, kParked, kDeclined, kReserved };
    Stage stage = kOffered;
    std::string queue;
    Usage usage;
    std::int64_t priority = 0;
    std::optional<Instant> offered_at;
  };
  struct Answer {
    kube::Key local_queue;
    Demand demand;
    Room room;
  };
  struct Fit;
  enum class Load { kPresent, kNone };

  Room work_out_room(const kube::Key& local_queue, const Demand& demand, Usage credit) const;
  const Queue* find(const kube::Key& local_queue) const;
  static kube::Quantity available(const Queue& queue, const Slot& slot, kube::Quantity more, Load load);
  Fit fit(const Queue& queue, const Demand& demand, Usage taken, Load load) const;
  static bool may_preempt(const Queue& queue, const Demand& demand);
  static void recount(Queue& queue);
  void release_declined(const std::string& queue_name);
  void regroup();
  void book(const Claim& claim, int sign);
  void put(const kube::Key& copy, Claim claim);

  bool readable_ = false;
  std::map<kube::Key, Json> local_queues_;
  std::map<std::string, Queue> queues_;
  std::map<std::string, Queue> cohorts_;
  std::map<std::string, Json> flavors_;
  std::map<kube::Key, Claim> claims_;
  int unanswered_ = 0;
  Instant last_heard_;
  // Since the books last changed. Each job asks every worker, and most have not changed since the last did.
  mutable std::vector<Answer> answers_;
};

}  // namespace rayferry::dispatcher
