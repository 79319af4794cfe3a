#include "kueue/multikueue.h"

#include <doctest/doctest.h>

#include "kueue/workload.h"

namespace rayferry::kueue {
namespace {

TEST_CASE("the unusable clusters are read back from their message") {
  const UnusableClusters written{{"w1", "w2"}, {"w3"}};
  const auto read = UnusableClusters::parse(written.message());
  CHECK(read.missing == written.missing);
  CHECK(read.inactive == written.inactive);
  CHECK(UnusableClusters::parse("Inactive clusters: [w3]").missing.empty());
}

TEST_CASE("an offer is blocked by its gate until Kueue gives another cause for its wait") {
  const auto is_blocked = [](const char* reason, const char* message) {
    const Json gated =
        kube::with_condition(Json(), {"BlockedOnPreemptionGates", true, "PreemptionGated", "gated"}, {});
    return Workload(kube::with_condition(gated, {"QuotaReserved", false, reason, message}, {}))
        .is_blocked_by_gate();
  };
  CHECK(is_blocked("Pending", "gated"));
  CHECK(is_blocked("PendingEvaluation", "AdmissionGatedBy cleared, waiting for quota reservation"));
  CHECK_FALSE(is_blocked("WaitingForQuota", "insufficient unused quota for cpu"));
}

}  // namespace

}  // namespace rayferry::kueue
