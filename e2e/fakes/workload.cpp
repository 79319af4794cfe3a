#include "e2e/fakes/workload.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "e2e/fakes/jobs.h"
#include "e2e/fakes/quota.h"
#include "e2e/fakes/slices.h"
#include "kueue/names.h"

namespace rayferry::fakes {
namespace {

using kube::with_condition;
using kueue::kWorkloads;

constexpr const char* kPastTime = "accumulatedPastExecutionTimeSeconds";

struct Queues {
  std::string local_name;
  std::string cluster_name;
  Json local;
  Json cluster;
};

Queues queues_of(const Json& workload, const View& view) {
  Queues queues{workload["spec"]["queueName"].str()};
  queues.local = view.get(kueue::kLocalQueues.kind, {kube::ns(workload), queues.local_name});
  queues.cluster_name = queues.local["spec"]["clusterQueue"].str();
  queues.cluster = view.get(kueue::kClusterQueues.kind, {"", queues.cluster_name});
  return queues;
}

const std::vector<Json>& checks(const Json& workload) {
  return workload["status"]["admissionChecks"].items();
}
const std::vector<Json>& assignments(const Json& workload) {
  return workload["status"]["admission"]["podSetAssignments"].items();
}
bool is_enabled(const Json& workload) { return workload["spec"]["active"].boolean(true); }
bool is_on_hold(const Json& workload) {
  return kube::condition(workload, "QuotaReserved")["reason"].str() == "OnHold";
}

std::optional<WallTime> requeue_at(const Json& workload) {
  return parse_time(workload["status"]["requeueState"]["requeueAt"].str());
}

// Returns an empty result if no check is in that state.
std::string describe_checks(const Json& workload, std::string_view state) {
  std::vector<std::string> parts;
  for (const Json& check : checks(workload)) {
    if (check["state"].str() != state) continue;
    const std::string& message = check["message"].str();
    parts.push_back(check["name"].dump() + (message.empty() ? "" : " (" + message + ")"));
  }
  if (parts.empty()) return "";
  return fmt::format("AdmissionCheck{} in {} state: {}", parts.size() > 1 ? "s" : "", state,
                     join(parts, "; "));
}

bool has_failed_checks(const Json& workload) {
  return !describe_checks(workload, "Retry").empty() || !describe_checks(workload, "Rejected").empty();
}

Json pending_check(const Json& name, const std::string& message, WallTime now) {
  return Json::object(
      {{"lastTransitionTime", format_time(now)}, {"message", message}, {"name", name}, {"state", "Pending"}});
}

bool applies(const Json& rule, const Json& workload) {
  const auto& flavors = rule["onFlavors"].items();
  return flavors.empty() || std::ranges::any_of(assignments(workload), [&](const Json& pod_set) {
           return std::ranges::any_of(pod_set["flavors"].members(), [&](const Json::Member& used) {
             return std::ranges::count(flavors, used.value) > 0;
           });
         });
}

Json with_checks_of(Json workload, const Json& cluster_queue, WallTime now) {
  if (!cluster_queue) return workload;
  std::vector<Json> states;
  for (const Json& rule : cluster_queue["spec"]["admissionChecksStrategy"]["admissionChecks"].items()) {
    const Json& known = workload["status"]["admissionChecks"].find("name", rule["name"].str());
    if (applies(rule, workload)) states.push_back(known ? known : pending_check(rule["name"], "", now));
  }
  if (std::ranges::is_permutation(states, checks(workload))) return workload;
  if (states.empty()) return workload.erase({"status", "admissionChecks"});
  return workload.set({"status", "admissionChecks"}, Json::array(std::move(states)));
}

Json admitted_if_ready(Json workload, WallTime now) {
  const auto ready = [](const Json& check) { return check["state"].str() == "Ready"; };
  const auto delayed = [](const Json& pod_set) {
    return pod_set["delayedTopologyRequest"].str() == "Pending";
  };
  if (is_admitted(workload) || !std::ranges::all_of(checks(workload), ready) ||
      std::ranges::any_of(assignments(workload), delayed)) {
    return workload;
  }
  return with_condition(std::move(workload), {"Admitted", true, "Admitted", "The workload is admitted"}, now);
}

Json reserved(Json workload, const Json& admission, WallTime now) {
  workload.set({"status", "admission"}, admission);
  const std::string message = "Quota reserved in ClusterQueue " + admission["clusterQueue"].str();
  workload = with_condition(workload, {"QuotaReserved", true, "QuotaReserved", message}, now);
  for (const char* type : {"Evicted", "Preempted", "BlockedOnPreemptionGates"}) {
    if (!kube::is_true(workload, type)) continue;
    const std::string earlier = "Previously: " + kube::condition(workload, type)["message"].str();
    workload = with_condition(workload, {type, false, "QuotaReserved", earlier}, now);
  }
  return workload;
}

// A gate that has no entry yet gets a closed one.
Json with_gate_entries(Json workload, WallTime now) {
  for (const Json gates = workload["spec"]["preemptionGates"]; const Json& gate : gates.items()) {
    if (workload["status"]["preemptionGates"].find("name", gate["name"].str())) continue;
    workload.edit({"status", "preemptionGates"})
        .push(Json(gate).set("position", "Closed").set("lastTransitionTime", format_time(now)));
  }
  return workload;
}

// clusterName and the nominations stay: Kueue's apply removes only what its own field manager wrote.
Json evicted(Json workload, const std::string& reason, const std::string& message, WallTime now) {
  workload = with_condition(workload, {"Evicted", true, reason, message}, now);
  if (workload["status"]["preemptionGates"])
    workload = with_gate_entries(workload.erase({"status", "preemptionGates"}), now);
  if (checks(workload).empty()) return workload;
  for (Json& check : workload.edit({"status", "admissionChecks"}).edit_items()) {
    const Json old = check;
    const std::string& state = old["state"].str();
    if (state == "Pending") continue;
    check = pending_check(old["name"], "Reset to Pending after eviction. Previously: " + state, now);
    if (state == "Retry") check.set("retryCount", old["retryCount"].integer() + 1);
  }
  return workload;
}

Json deactivated(Json workload, WallTime now) {
  workload.erase({"status", "requeueState"});
  if (is_evicted(workload)) return workload;
  const Json target = kube::condition(workload, "DeactivationTarget");
  if (!target) return evicted(workload, "Deactivated", "The workload is deactivated", now);
  std::erase(workload.edit({"status", "conditions"}).edit_items(), target);
  return evicted(workload, "DeactivatedDueTo" + target["reason"].str(),
                 "The workload is deactivated due to " + target["message"].str(), now);
}

Json retried(Json workload, WallTime now) {
  WallTime due = now;
  for (const Json& check : checks(workload)) {
    if (check["state"].str() != "Retry") continue;
    due =
        std::max(due, transition_time(check) + std::chrono::seconds(check["requeueAfterSeconds"].integer()));
  }
  if (due > now) workload.set({"status", "requeueState", "requeueAt"}, format_time(due));
  return evicted(workload, "AdmissionCheck", "Evicted due to " + describe_checks(workload, "Retry"), now);
}

Json timed_out(Json workload, Duration first_delay, WallTime now) {
  const std::int64_t count = workload["status"]["requeueState"]["count"].integer();
  const WallTime due = now + backoff(static_cast<int>(count), first_delay, 1h);
  workload.edit({"status", "requeueState"}).set("count", count + 1).set("requeueAt", format_time(due));
  return evicted(workload, "PodsReadyTimeout", "Exceeded the PodsReady timeout " + kube::key(workload).str(),
                 now);
}

// Lifts what an eviction has put in the way of the next reservation.
Json requeued(Json workload, const Queues& queues, WallTime now) {
  workload.erase({"status", "requeueState", "requeueAt"});
  const Json& condition = kube::condition(workload, "Requeued");
  if (condition["status"].str() != "False") return workload;
  const std::string& cause = condition["reason"].str();
  kube::Condition lifted{"Requeued", true, "BackoffFinished", "The workload backoff was finished"};
  if (cause.starts_with("Deactivated"))
    lifted = {"Requeued", true, "Reactivated", "The workload was reactivated"};
  if (cause.ends_with("QueueStopped")) {
    const std::string kind = cause.substr(0, cause.find("Stopped"));
    if (is_stopped(kind == "LocalQueue" ? queues.local : queues.cluster)) return workload;
    lifted = {"Requeued", true, kind + "Restarted", "The " + kind + " was restarted after being stopped"};
  }
  return with_condition(workload, lifted, now);
}

// Returns an empty result if the queues work.
std::string queue_fault(const Queues& queues, const View& view) {
  if (!queues.local) return "LocalQueue " + queues.local_name + " doesn't exist";
  if (is_stopped(queues.local)) return "LocalQueue " + queues.local_name + " is inactive";
  if (!queues.cluster) return "ClusterQueue " + queues.cluster_name + " doesn't exist";
  if (!queue_activity(queues.cluster, view).status)
    return "ClusterQueue " + queues.cluster_name + " is inactive";
  return "";
}

Json while_waiting(Json workload, const Verdict& verdict, const Queues& queues, const View& view) {
  if (is_on_hold(workload)) return workload;
  workload = with_checks_of(requeued(workload, queues, view.now), queues.cluster, view.now);
  if (const std::string fault = queue_fault(queues, view); !fault.empty()) {
    return unreserved(workload, "Inadmissible", fault, view.now);
  }
  if (has_failed_checks(workload)) {
    return unreserved(workload, "Pending", "The workload has failed admission checks", view.now);
  }
  if (verdict.waiting == kGatedMessage)
    workload = with_condition(workload, {"BlockedOnPreemptionGates", true, "PreemptionGated", kGatedMessage},
                              view.now);
  if (verdict.admission) {
    const Json replaced = view.get(kWorkloads.kind, predecessor(workload));
    if (const Json& cluster = replaced["status"]["clusterName"];
        cluster && is_reserved(replaced) && !is_finished(replaced))
      workload.set({"status", "clusterName"}, cluster);
    return admitted_if_ready(
        with_checks_of(reserved(workload, verdict.admission, view.now), queues.cluster, view.now), view.now);
  }
  return verdict.waiting.empty() ? workload : unreserved(workload, "Pending", verdict.waiting, view.now);
}

Json while_reserved(Json workload, const Verdict& verdict, const Queues& queues, WallTime now) {
  workload = admitted_if_ready(with_checks_of(workload, queues.cluster, now), now);
  if (is_evicted(workload)) return workload;
  if (const std::string rejected = describe_checks(workload, "Rejected"); !rejected.empty()) {
    return with_condition(workload, {"DeactivationTarget", true, "AdmissionCheck", rejected}, now);
  }
  if (has_failed_checks(workload)) return retried(workload, now);
  if (!verdict.preemption.empty()) {
    workload = with_condition(workload, {"Preempted", true, "InClusterQueue", verdict.preemption}, now);
    return evicted(workload, "Preempted", verdict.preemption, now);
  }
  for (const bool local : {true, false}) {
    const Json& queue = local ? queues.local : queues.cluster;
    const std::string kind = local ? "LocalQueue" : "ClusterQueue";
    if (is_admitted(workload)) {
      if (queue["spec"]["stopPolicy"].str() != "HoldAndDrain") continue;
      return evicted(workload, kind + "Stopped", "The " + kind + " is stopped", now);
    }
    if (queue && !is_stopped(queue)) continue;
    return unreserved(workload, "Inadmissible",
                      fmt::format("{} {} is {}", kind, local ? queues.local_name : queues.cluster_name,
                                  queue ? "stopped" : "terminating or missing"),
                      now);
  }
  return workload;
}

Duration execution_time(const Json& workload, WallTime now) {
  return std::chrono::seconds(workload["status"][kPastTime].integer()) +
         (now - transition_time(kube::condition(workload, "Admitted")));
}

NextAction enforce_time_limit(const Json& workload, WallTime now) {
  const Json& limit = workload["spec"]["maximumExecutionTimeSeconds"];
  if (!limit) return {};
  const Duration left = std::chrono::seconds(limit.integer()) - execution_time(workload, now);
  if (left > 0s) return left;
  const kube::Condition target{"DeactivationTarget", true, "MaximumExecutionTimeExceeded",
                               "exceeding the maximum execution time"};
  return save_status(kWorkloads, workload,
                     with_condition(workload, target, now).erase({"status", kPastTime}));
}

NextAction enforce_pods_ready(const Json& workload, const KueueOptions& options, WallTime now) {
  const Json& pods = kube::condition(workload, "PodsReady");
  const bool starting = pods["status"].str() != "True" && pods["reason"].str() != "WaitForRecovery";
  if (!options.pods_ready_timeout || !starting) return {};
  const Duration left =
      transition_time(kube::condition(workload, "Admitted")) + *options.pods_ready_timeout - now;
  if (left > 0s) return left;
  return kube::update_status(kWorkloads, workload, timed_out(workload, options.requeue_delay, now));
}

bool is_orphan(const Json& workload, const KueueOptions& options, const View& view) {
  if (workload["metadata"]["ownerReferences"].items().empty()) {
    return kube::deleting(workload) || !kube::label(workload, kJobUidLabel).empty();
  }
  const Json& owner = parent_reference(workload);
  if (std::ranges::count(options.kinds, owner["kind"].str(), &kube::Resource::kind) == 0) return false;
  const Json job = view.get(owner["kind"].str(), {kube::ns(workload), owner["name"].str()});
  return kube::uid(job) != owner["uid"].str() || kube::deleting(job);
}

}  // namespace

WallTime transition_time(const Json& condition) {
  return parse_time(condition["lastTransitionTime"].str()).value_or(WallTime{});
}

Json unreserved(Json workload, const std::string& reason, const std::string& message, WallTime now) {
  workload =
      with_condition(workload.erase({"status", "admission"}), {"QuotaReserved", false, reason, message}, now);
  if (!is_admitted(workload)) return workload;
  if (workload["spec"]["maximumExecutionTimeSeconds"])
    workload.set({"status", kPastTime}, execution_time(workload, now) / 1s);
  return with_condition(workload, {"Admitted", false, "NoReservation", "The workload has no reservation"},
                        now);
}

NextAction finish(const Json& workload, const std::string& reason, const std::string& message, WallTime now) {
  return kube::update_status(kWorkloads, workload,
                             with_condition(workload, {"Finished", true, reason, message}, now));
}

NextAction drop_finalizer(const Json& workload) {
  if (!kube::has_finalizer(workload, kInUseFinalizer)) return {};
  return kube::update(kWorkloads, workload, kube::without_finalizer(workload, kInUseFinalizer));
}

std::string waits_in(const Json& workload, const View& view) {
  if (!workload || is_reserved(workload) || is_finished(workload) || !is_enabled(workload) ||
      is_on_hold(workload) || has_failed_checks(workload) || requeue_at(workload) ||
      kube::condition(workload, "Requeued")["status"].str() == "False") {
    return "";
  }
  const Queues queues = queues_of(workload, view);
  return is_stopped(queues.local) ? "" : kube::name(queues.cluster);
}

NextAction workload_step(const Json& workload, const Verdict& verdict, const KueueOptions& options,
                         const View& view) {
  const WallTime now = view.now;
  if (is_orphan(workload, options, view)) {
    if (is_finished(workload) || kube::deleting(workload)) return drop_finalizer(workload);
    return finish(workload, "OwnerNotFound", "The workload's owner no longer exists", now);
  }
  if (is_finished(workload)) return {};
  if (options.obeys_preemption_gates) {
    if (NextAction step = save_status(kWorkloads, workload, with_gate_entries(workload, now)); step.write)
      return step;
  }
  if (is_elastic(workload) && is_reserved(workload) && options.finishes_replaced_slices) {
    if (const Json old = view.get(kWorkloads.kind, predecessor(workload));
        is_reserved(old) && !is_finished(old))
      return finish(old, "WorkloadSliceReplaced", "Replaced to accommodate a new workload slice", now);
  }
  if (!is_enabled(workload)) return save_status(kWorkloads, workload, deactivated(workload, now));
  if (kube::is_true(workload, "DeactivationTarget")) {
    return kube::update(kWorkloads, workload, Json(workload).set({"spec", "active"}, false));
  }
  if (const auto due = requeue_at(workload); due > now) return Duration(*due - now);

  const Queues queues = queues_of(workload, view);
  if (!is_reserved(workload))
    return save_status(kWorkloads, workload, while_waiting(workload, verdict, queues, view));
  NextAction step = save_status(kWorkloads, workload, while_reserved(workload, verdict, queues, now));
  if (step.write || !is_admitted(workload) || is_evicted(workload)) return step;
  const NextAction ready = enforce_pods_ready(workload, options, now);
  step = enforce_time_limit(workload, now);
  return step.write || (step.again && !ready.write && step.again < ready.again.value_or(Duration::max()))
             ? step
             : ready;
}

}  // namespace rayferry::fakes
