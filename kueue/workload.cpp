#include "kueue/workload.h"

#include <algorithm>
#include <array>

namespace rayferry::kueue {
namespace {

using enum Condition;

constexpr std::array<std::string_view, 4> kCheckStates{"Pending", "Ready", "Retry", "Rejected"};
constexpr std::array<std::string_view, 8> kConditions{
    "QuotaReserved",      "Admitted", "Evicted",   "Requeued",
    "DeactivationTarget", "Finished", "PodsReady", "BlockedOnPreemptionGates"};
constexpr const char* kTimeLimitReason = "MaximumExecutionTimeExceeded";
constexpr const char* kTimeUsed = "accumulatedPastExecutionTimeSeconds";

std::string_view name_of(CheckState state) { return kCheckStates.at(static_cast<std::size_t>(state)); }

WallTime last_transition(const Json& entry) {
  return parse_time(entry["lastTransitionTime"].str()).value_or(WallTime{});
}

}  // namespace

bool Check::is(CheckState state) const { return state_name() == name_of(state); }
WallTime Check::transition_time() const { return last_transition(*this); }
Check Check::with_message(std::string_view message) const {
  return Check(Json(*this).set("message", message));
}

Check Check::with_state(CheckState state, WallTime now) const {
  return is(state) ? *this : Check(with_transition_time(now).set("state", name_of(state)));
}

Check Check::with_transition_time(WallTime time) const {
  return Check(Json(*this).set("lastTransitionTime", format_time(time)));
}

PodTemplates Workload::pod_templates() const {
  PodTemplates templates;
  for (const Json& pod_set : pod_sets().items())
    templates.emplace(pod_set["name"].str(), pod_set["template"]);
  return templates;
}

Json Workload::demand() const {
  Json demand = Json::array();
  for (const Json in_use = assignments_in_use(); const Json& assignment : in_use.items()) {
    Json part;
    for (const char* field : {"name", "count", "resourceUsage"}) {
      if (assignment[field]) part.set(field, assignment[field]);
    }
    demand.push(std::move(part));
  }
  return demand;
}

Requests Requests::minimum() const {
  Requests least = *this;
  for (PodSet& pod_set : least.pod_sets) {
    const std::int64_t kept = std::exchange(pod_set.min_count, 0);
    if (kept <= 0) continue;
    const kube::Quantity count = pod_set.resources["pods"] / kube::kOne;
    for (auto& [resource, total] : pod_set.resources) total = kept < count ? total / count * kept : total;
  }
  return least;
}

Requests Workload::requests_for(const Json& demand) const {
  Requests requests{.priority = priority()};
  for (const Json& assignment : demand.items()) {
    const Json& pod_set = pod_sets().find("name", assignment["name"].str());
    const Json& pod = pod_set["template"]["spec"];
    Requests::PodSet entry{{}, pod["nodeSelector"], pod["tolerations"]};
    for (const auto& [resource, value] : assignment["resourceUsage"].members()) {
      if (const auto quantity = amount(value); quantity > 0) entry.resources[resource] = quantity;
    }
    entry.resources["pods"] = assignment["count"].integer(pod_set["count"].integer(1)) * kube::kOne;
    entry.min_count = pod_set["minCount"].integer();
    requests.pod_sets.push_back(std::move(entry));
    if (pod["affinity"]["nodeAffinity"]) requests.has_node_affinity = true;
  }
  return requests;
}

Usage Workload::usage() const {
  Usage usage;
  for (const Json in_use = assignments_in_use(); const Json& assignment : in_use.items()) {
    for (const auto& [resource, value] : assignment["resourceUsage"].members())
      usage[{assignment["flavors"][resource].str(), resource}] += amount(value);
  }
  return usage;
}

bool Workload::has_topology_assignment() const {
  return std::ranges::any_of(assignments().items(),
                             [](const Json& one) { return bool(one["topologyAssignment"]); });
}

std::vector<Check> Workload::checks() const {
  const auto& entries = status()["admissionChecks"].items();
  return std::vector<Check>(entries.begin(), entries.end());
}

const Json& Workload::condition(Condition type) const {
  return kube::condition(*this, kConditions.at(static_cast<std::size_t>(type)));
}

WallTime Workload::reservation_time() const { return last_transition(condition(kQuotaReserved)); }

WallTime Workload::waiting_since() const {
  return std::max(kube::created(*this), last_transition(condition(kAdmitted)));
}

bool Workload::holds_quota() const {
  const auto failed = [](const Check& one) {
    return one.is(CheckState::kRetry) || one.is(CheckState::kRejected);
  };
  return has_reservation() && !is_evicted() && !is_finished() && !is_deactivated() &&
         !kube::deleting(*this) && std::ranges::none_of(checks(), failed);
}

bool Workload::is_inadmissible() const {
  return condition(kQuotaReserved)["status"].str() == "False" &&
         (reason(kQuotaReserved) != "PendingEvaluation" || is_blocked_by_gate());
}

std::string Workload::deactivation_message() const {
  for (const Check& check : checks()) {
    if (check.is(CheckState::kRejected)) return check.message();
  }
  const bool is_done = message(kDeactivationTarget).empty() && reason(kEvicted).starts_with("Deactivated");
  return message(is_done ? kEvicted : kDeactivationTarget);
}

bool Workload::was_evicted_for_fault() const {
  return is_deactivated() || has_timed_out() || reason(kEvicted) == "AdmissionCheck";
}

std::string Workload::eviction_message() const {
  if (is_evicted()) return message(kEvicted);
  for (const Check& check : checks()) {
    if (check.is(CheckState::kRetry) || check.is(CheckState::kRejected)) return check.message();
  }
  if (is(kDeactivationTarget)) return message(kDeactivationTarget);
  if (!is_active()) return "its Workload was deactivated";
  return has_reservation() ? "" : message(kQuotaReserved);
}

bool Workload::has_result() const {
  return is_finished() && (has_succeeded() || reason(kFinished) == "Failed");
}

bool Workload::has_expired() const {
  const auto says_so = [&](Condition type) { return is(type) && reason(type).ends_with(kTimeLimitReason); };
  return says_so(kDeactivationTarget) || says_so(kEvicted);
}

bool Workload::is_out_of_time() const {
  const Json& limit = spec()["maximumExecutionTimeSeconds"];
  return limit && status()[kTimeUsed].integer() >= limit.integer();
}

std::optional<WallTime> Workload::requeue_time() const {
  return parse_time(status()["requeueState"]["requeueAt"].str());
}

bool Workload::is_backing_off() const { return condition(kRequeued)["status"] == "False" && requeue_time(); }

Workload Workload::with(Path path, Json value) const {
  Workload changed = *this;
  value ? changed.set(path, std::move(value)) : changed.erase(path);
  return changed;
}

Workload Workload::with_priority_of(const Workload& other) const {
  Workload changed = *this;
  for (const char* field : {"priority", "priorityClassRef"}) {
    if (other.spec()[field] != spec()[field]) changed = changed.with({"spec", field}, other.spec()[field]);
  }
  return changed;
}

Workload Workload::with_pod_count(std::int64_t count) const {
  Workload changed = *this;
  Json& pod_set = changed.edit({"spec", "podSets"}).edit_items().at(0).set("count", count);
  // Kueue refuses a pod set whose minimum is not below its count.
  if (pod_set["minCount"].integer() >= count) pod_set.erase("minCount");
  return changed;
}

Workload Workload::with_nominees(const std::vector<std::string>& clusters) const {
  return with({"status", "nominatedClusterNames"}, clusters.empty() ? Json() : Json::strings(clusters));
}

Workload Workload::with_cluster_name(const std::string& name) const {
  return with({"status", "clusterName"}, name.empty() ? Json() : Json(name));
}

Workload Workload::with_check(const Check& check) const {
  Workload changed = *this;
  for (Json& entry : changed.edit({"status", "admissionChecks"}).edit_items()) {
    if (entry["name"].str() == check.name()) entry = check;
  }
  return changed;
}

Workload Workload::with_topology_of(const Workload& copy) const {
  Json ready = assignments();
  for (std::size_t index = 0; index < ready.items().size(); ++index) {
    const Json& own = assignments().item(index);
    const Json& theirs = copy.assignments().find("name", own["name"].str());
    if (own["delayedTopologyRequest"].str() == "Pending" && theirs["topologyAssignment"])
      ready.edit_items()[index].set("delayedTopologyRequest", "Ready");
  }
  return with({"status", "admission", "podSetAssignments"}, std::move(ready));
}

Workload Workload::as_finished(bool succeeded, const std::string& message, WallTime now) const {
  return Workload(
      kube::with_condition(*this, {"Finished", true, succeeded ? "Succeeded" : "Failed", message}, now));
}

Workload Workload::deactivated(const char* reason, const std::string& message, WallTime now) const {
  return Workload(kube::with_condition(*this, {"DeactivationTarget", true, reason, message}, now));
}

Workload Workload::as_expired(WallTime now) const {
  return with({"status", kTimeUsed}, nullptr)
      .deactivated(kTimeLimitReason, "exceeding the maximum execution time", now);
}

Workload Workload::as_rejected(const std::string& message, WallTime now) const {
  return deactivated("AdmissionCheck", message, now);
}

Workload Workload::with_rejection(const std::string& message, WallTime now) const {
  return Workload(
      kube::with_condition(*this, {"Evicted", true, "DeactivatedDueToAdmissionCheck", message}, now));
}

Workload Workload::as_evicted_on_manager(const std::string& message, WallTime now) const {
  return deactivated("EvictedOnManagerCluster", message, now);
}

const std::string& prebuilt_workload(const Json& job) {
  const std::string& name = kube::annotation(job, kPrebuiltWorkload);
  return name.empty() ? kube::label(job, kPrebuiltWorkload) : name;
}

}  // namespace rayferry::kueue
