#include "kueue/workload.h"

#include <algorithm>
#include <array>

#include "dispatcher/model/names.h"

namespace rayferry::dispatcher {
namespace {

constexpr const char* kTimeLimitReason = "MaximumExecutionTimeExceeded";
constexpr const char* kTimeUsed = "accumulatedPastExecutionTimeSeconds";

}  // namespace

bool is_declined(const Json& workload) {
  const Json& condition = kube::condition(workload, "QuotaReserved");
  return condition["status"].str() == "False" && condition["reason"].str() != "PendingEvaluation";
}

bool is_deactivated(const Json& workload) {
  return !workload["spec"]["active"].boolean(true) || kube::is_true(workload, "DeactivationTarget");
}

bool holds_quota(const Json& workload) {
  const auto has_failed = [](const Json& check) {
    return check["state"].str() == "Retry" || check["state"].str() == "Rejected";
  };
  return is_reserved(workload) && !is_evicted(workload) && !is_finished(workload) &&
         !is_deactivated(workload) && !kube::deleting(workload) &&
         std::ranges::none_of(checks_of(workload).items(), has_failed);
}

bool has_result(const Json& workload) {
  const std::string& reason = kube::condition(workload, "Finished")["reason"].str();
  return is_finished(workload) && (reason == "Succeeded" || reason == "Failed");
}

bool has_expired(const Json& workload) {
  return std::ranges::any_of(std::array{"DeactivationTarget", "Evicted"}, [&](const char* type) {
    return kube::is_true(workload, type) &&
           kube::condition(workload, type)["reason"].str().ends_with(kTimeLimitReason);
  });
}

bool is_out_of_time(const Json& workload) {
  const Json& limit = workload["spec"]["maximumExecutionTimeSeconds"];
  return limit && workload["status"][kTimeUsed].integer() >= limit.integer();
}

Json as_expired(Json workload, WallTime now) {
  const kube::Condition target{"DeactivationTarget", true, kTimeLimitReason,
                               "exceeding the maximum execution time"};
  return kube::with_condition(workload.erase({"status", kTimeUsed}), target, now);
}

Json without_hold(Json workload) {
  if (kube::annotation(workload, kHeld).empty()) return workload;
  return workload.set({"spec", "active"}, true).erase({"metadata", "annotations", kHeld});
}

const Json& checks_of(const Json& workload) { return workload["status"]["admissionChecks"]; }
const std::string& cluster_name(const Json& workload) { return workload["status"]["clusterName"].str(); }

std::vector<std::string> nominees_of(const Json& workload) {
  std::vector<std::string> names;
  for (const Json& name : workload["status"]["nominatedClusterNames"].items()) names.push_back(name.str());
  return names;
}

WallTime transition_time(const Json& condition) {
  return parse_time(condition["lastTransitionTime"].str()).value_or(WallTime{});
}

Json with_check(Json workload, const std::string& check, std::string_view state, std::string_view message,
                WallTime now) {
  for (Json& entry : workload.edit({"status", "admissionChecks"}).edit_items()) {
    if (entry["name"].str() != check) continue;
    if (entry["state"].str() != state) entry.set("state", state).set("lastTransitionTime", format_time(now));
    entry.set("message", message);
  }
  return workload;
}

Json with_nominees(Json workload, const std::vector<std::string>& nominees) {
  if (nominees.empty()) return workload.erase({"status", "nominatedClusterNames"});
  return workload.set({"status", "nominatedClusterNames"}, Json::strings(nominees));
}

}  // namespace rayferry::dispatcher
