// The gate has MultiKueue's name, so that each dispatcher can open the gates that the other has left closed.
#include "kueue/workload.h"

namespace rayferry::kueue {

WallTime Workload::gate_time() const {
  return parse_time(gate()["lastTransitionTime"].str()).value_or(WallTime{});
}

// Releases after 0.20.2 no longer list a gate that is closed.
bool Workload::has_working_gate() const { return gate() || condition(Condition::kBlockedOnPreemptionGates); }

// The condition stays when the victims have gone, but Kueue then gives another reason for the wait. With the
// feature gate UnadmittedWorkloadsObservability, it replaces the gate's reason with PendingEvaluation at
// once.
bool Workload::is_blocked_by_gate() const {
  return !has_open_gate() && is(Condition::kBlockedOnPreemptionGates) &&
         (message(Condition::kBlockedOnPreemptionGates) == message(Condition::kQuotaReserved) ||
          reason(Condition::kQuotaReserved) == "PendingEvaluation");
}

Workload Workload::with_gate() const {
  return with({"spec", "preemptionGates"}, Json::array({Json().set("name", kMultiKueueController)}));
}

Workload Workload::with_gate_open(bool open, WallTime now) const {
  std::vector<Json> gates = status()["preemptionGates"].items();
  std::erase(gates, gate());
  gates.push_back(Json::object({{"name", kMultiKueueController},
                                {"position", open ? "Open" : "Closed"},
                                {"lastTransitionTime", format_time(now)}}));
  return with({"status", "preemptionGates"}, Json::array(std::move(gates)));
}

}  // namespace rayferry::kueue
