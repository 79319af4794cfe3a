#pragma once

#include <algorithm>
#include <optional>

#include "kube/meta/object.h"
#include "kueue/names.h"
#include "kueue/usage.h"
#include "kueue/view.h"

namespace rayferry::kueue {

enum class CheckState { kPending, kReady, kRetry, kRejected };

// One entry of a Workload's status.admissionChecks.
class Check : public View {
 public:
  using View::View;

  const std::string& name() const { return (*this)["name"].str(); }
  const std::string& message() const { return (*this)["message"].str(); }
  const std::string& state_name() const { return (*this)["state"].str(); }
  bool is(CheckState state) const;
  WallTime transition_time() const;
  // True if the message is the one that Kueue itself writes when it resets the check after an eviction.
  bool was_reset() const;

  Check with_state(CheckState state, WallTime now) const;
  Check with_message(std::string_view message) const;
  Check with_transition_time(WallTime time) const;
};

// These are the types of a Workload's conditions.
enum class Condition {
  kQuotaReserved,
  kAdmitted,
  kEvicted,
  kRequeued,
  kDeactivationTarget,
  kFinished,
  kPodsReady,
  kBlockedOnPreemptionGates
};

// The pod template of each pod set, by the pod set's name.
using PodTemplates = std::map<std::string, Json>;

class Workload : public View {
 public:
  using View::View;

  const std::string& queue_name() const { return spec()["queueName"].str(); }
  std::int64_t priority() const { return spec()["priority"].integer(); }
  bool is_active() const { return spec()["active"].boolean(true); }
  // The result is meant only for comparing and hashing.
  const Json& pod_sets() const { return spec()["podSets"]; }
  PodTemplates pod_templates() const;
  // These two are for jobs with a single pod set: how many pods it asks for, and how many it has quota for.
  std::int64_t pod_count() const { return pod_sets().item(0)["count"].integer(1); }
  std::int64_t admitted_pod_count() const { return assignments().item(0)["count"].integer(); }

  // These four describe the quota reservation, and are empty if there is none.
  const Json& admission() const { return status()["admission"]; }
  const std::string& cluster_queue() const { return admission()["clusterQueue"].str(); }
  Requests requests() const { return requests_for(assignments_in_use()); }
  Usage usage() const;
  bool has_topology_assignment() const;
  // Only a reservation shows how Kueue counts each pod set. This is that part of it, for keeping.
  Json demand() const;
  Requests requests_for(const Json& demand) const;

  const std::string& cluster_name() const { return status()["clusterName"].str(); }
  std::vector<std::string> nominees() const { return strings_in(status()["nominatedClusterNames"]); }
  bool is_nominated(const std::string& cluster) const { return std::ranges::count(nominees(), cluster) > 0; }
  bool has_checks() const { return !status()["admissionChecks"].items().empty(); }
  std::vector<Check> checks() const;

  const std::string& reason(Condition type) const { return condition(type)["reason"].str(); }
  const std::string& message(Condition type) const { return condition(type)["message"].str(); }
  WallTime reservation_time() const;
  // Returns when it was created, or when it last lost its admission.
  WallTime waiting_since() const;
  bool has_reservation() const { return is(Condition::kQuotaReserved); }
  bool is_admitted() const { return is(Condition::kAdmitted); }
  bool is_evicted() const { return is(Condition::kEvicted); }
  bool is_finished() const { return is(Condition::kFinished); }
  // True if it has a reservation, and nothing is about to take that away.
  bool holds_quota() const;
  // True if Kueue has tried to admit it, and found no room.
  bool is_inadmissible() const;
  // True if it is deactivated, or Kueue has marked it for deactivation.
  bool is_deactivated() const { return !is_active() || is(Condition::kDeactivationTarget); }
  // Returns what Kueue or a check has said about its deactivation.
  std::string deactivation_message() const;
  // True if it was evicted because something is wrong with it, and not to make room for another.
  bool was_evicted_for_fault() const;
  // These three concern waitForPodsReady, and are all false where that is switched off.
  bool awaits_pods() const { return condition(Condition::kPodsReady)["status"] == "False"; }
  bool had_ready_pods() const {
    return is(Condition::kPodsReady) || reason(Condition::kPodsReady) == "WaitForRecovery";
  }
  bool has_timed_out() const { return is_evicted() && reason(Condition::kEvicted) == "PodsReadyTimeout"; }
  // Returns what Kueue or a check has said about why it is losing its quota, if either has said anything.
  std::string eviction_message() const;
  // True if its job has succeeded or failed. Kueue also finishes Workloads for reasons of its own.
  bool has_result() const;
  bool has_succeeded() const { return reason(Condition::kFinished) == "Succeeded"; }
  bool has_lost_its_job() const { return reason(Condition::kFinished) == "OwnerNotFound"; }
  // True if Kueue has finished it because its job no longer matches it.
  bool is_out_of_sync() const { return reason(Condition::kFinished) == "OutOfSync"; }
  // True if Kueue has deactivated it, or is about to, for passing maximumExecutionTimeSeconds.
  bool has_expired() const;
  // True if earlier admissions have used up its time limit, which Kueue would notice only after the next one.
  bool is_out_of_time() const;
  // Returns when Kueue will put it back into its queue, if Kueue is backing off.
  std::optional<WallTime> requeue_time() const;
  bool is_backing_off() const;

  // These concern the slices of an elastic job, and are in slices.cpp.
  bool is_elastic() const { return kube::annotation(*this, kElasticJob) == "true"; }
  // This name is the same for all slices of one chain.
  const std::string& chain() const { return kube::annotation(*this, kSliceName); }
  bool is_replacement() const { return !kube::annotation(*this, kReplacementFor).empty(); }
  bool replaces(const kube::Key& other) const {
    return kube::annotation(*this, kReplacementFor) == other.str();
  }
  bool is_replaced() const {
    return is_finished() && reason(Condition::kFinished) == "WorkloadSliceReplaced";
  }
  // Of two Workloads of one job, this tells whether this one is the one that the job runs or waits under.
  bool supersedes(const Workload& other) const;
  Size size() const;
  // True if a pod of each pod set asks for the same in both.
  bool has_pods_like(const Workload& other) const;
  Workload with_size(const Size& size) const;
  Workload as_replaced(WallTime now) const;
  // A later slice is made from a job that runs, so its templates have the marks of the first admission.
  // Only the first slice, if it still exists, tells what its flavors have added.
  Workload without_admission_marks(const Workload& first = {}) const;

  // These concern MultiKueue's preemption gate, and are in preemption_gate.cpp. While the gate is closed,
  // Kueue admits the Workload only where that takes no preemption.
  bool has_open_gate() const { return gate()["position"] == "Open"; }
  bool has_closed_gate() const { return spec()["preemptionGates"] && !has_open_gate(); }
  WallTime gate_time() const;
  // True if it shows that its Kueue has the feature gate that makes it obey.
  bool has_working_gate() const;
  // True if only the closed gate keeps it from preempting.
  bool is_blocked_by_gate() const;
  // The result has no other gates, since nobody would open those on a worker.
  Workload with_gate() const;
  Workload without_gate() const { return with({"spec", "preemptionGates"}, nullptr); }
  Workload with_gate_open(bool open, WallTime now) const;

  // Kueue tells these only in the text of a message, so they are all in messages.cpp.
  bool is_preempting() const;
  bool is_in_missing_queue() const;
  bool is_too_large() const;
  bool can_never_fit() const;
  // Returns the resource for which too little quota is free, or nothing if something else is in the way.
  std::string lacking_resource() const;

  Workload with_queue_name(const std::string& name) const { return with({"spec", "queueName"}, name); }
  Workload with_active(bool active) const { return with({"spec", "active"}, active); }
  Workload with_priority_of(const Workload& other) const;
  Workload with_pod_count(std::int64_t count) const;
  Workload without_pod_sets() const { return with({"spec", "podSets"}, nullptr); }
  // An empty list or name removes the field.
  Workload with_nominees(const std::vector<std::string>& clusters) const;
  Workload with_cluster_name(const std::string& name) const;
  Workload with_check(const Check& check) const;
  // Marks each delayed topology request as ready if the copy on the worker has its assignment.
  Workload with_topology_of(const Workload& copy) const;
  Workload as_finished(bool succeeded, const std::string& message, WallTime now) const;
  // Each of these asks Kueue to deactivate it, with the reason that Kueue itself would give.
  Workload as_expired(WallTime now) const;
  Workload as_rejected(const std::string& message, WallTime now) const;
  // This is for one that is deactivated already, to which Kueue would give no new reason.
  Workload with_rejection(const std::string& message, WallTime now) const;
  Workload as_evicted_on_manager(const std::string& message, WallTime now) const;

 private:
  const Json& assignments() const { return admission()["podSetAssignments"]; }
  // Kueue leaves an admission as it is when the job shrinks, so this scales it down.
  Json assignments_in_use() const;
  const Json& gate() const { return status()["preemptionGates"].find("name", kMultiKueueController); }
  const Json& condition(Condition type) const;
  bool is(Condition type) const { return condition(type)["status"].str() == "True"; }
  // A null value removes the field.
  Workload with(Path path, Json value) const;
  Workload deactivated(const char* reason, const std::string& message, WallTime now) const;
};

// Returns the name of the Workload that was made ahead of this job, or nothing if Kueue is to make one.
const std::string& prebuilt_workload(const Json& job);

// True for the words in which Kueue's webhook refuses an elastic job with Ray's autoscaler, if it has no
// slices.
bool refuses_for_lack_of_slices(const std::string& refusal);

// Ask this about a job that has no Workload. Kueue makes none, and says nothing, if the job's priority class
// does not exist. Few users may read those classes, so the time that has passed has to tell.
bool lacks_priority_class(const Json& job, WallTime now);

}  // namespace rayferry::kueue
