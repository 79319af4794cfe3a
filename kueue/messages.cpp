// Every match on the text of Kueue's messages is here. Kueue has no field or reason for these facts, so check
// this file against each new release of Kueue.
#include "base/text.h"
#include "kueue/workload.h"

namespace rayferry::kueue {

using enum Condition;

bool Check::was_reset() const { return message().starts_with("Reset to Pending"); }

bool Workload::is_preempting() const {
  return reason(kQuotaReserved) == "WaitingForPreemptedWorkloads" ||
         contains(message(kQuotaReserved), "Pending the preemption");
}

bool Workload::is_in_missing_queue() const {
  return message(kQuotaReserved).starts_with("LocalQueue") &&
         contains(message(kQuotaReserved), "doesn't exist");
}

bool Workload::is_too_large() const { return contains(message(kQuotaReserved), "> maximum capacity"); }

bool Workload::can_never_fit() const {
  // The message has a part for each flavor, and one that is merely in use will do later.
  const auto says = [&](const char* words) { return contains(message(kQuotaReserved), words); };
  if (!lacking_resource().empty() || says("topology")) return false;
  return is_too_large() || says("unavailable in ClusterQueue") || says("doesn't match node affinity") ||
         says("untolerated taint");
}

bool refuses_for_lack_of_slices(const std::string& refusal) { return contains(refusal, "use autoscaling"); }

bool lacks_priority_class(const Json& job, WallTime now) {
  return !kube::label(job, kPriorityClassLabel).empty() && now - kube::created(job) > 1min;
}

std::string Workload::lacking_resource() const {
  return std::string(cut(cut(message(kQuotaReserved), "insufficient unused quota for ").second, " ").first);
}

}  // namespace rayferry::kueue
