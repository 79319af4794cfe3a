#include "e2e/simulation/scene.h"

#include "adapter/ray/resources.h"
#include "kueue/names.h"

// A job whose outcome is decided, or whose time is up, never runs again.
namespace rayferry::simulation {
namespace {

using fakes::kHold;
using fakes::kOutcome;

void decide(Scene& s, const char* outcome) {
  s.annotate("w1", kOutcome, outcome);
  s.clock.advance(1s);
  REQUIRE_FALSE(fakes::ending(s.original()));
}

TEST_CASE("a decided outcome is final, whichever side ends the attempt") {
  const std::vector<std::pair<std::string, std::function<void(Scene&)>>> endings{
      {"evicted on the manager", [](Scene& s) { s.evict_on(kManager); }},
      {"evicted on the worker", [](Scene& s) { s.evict_on("w1"); }},
      {"the copy is deleted", [](Scene& s) { s.remove("w1", s.copy()); }},
      {"the worker is lost", [](Scene& s) { s.cut_off("w1"); }},
  };
  for (const kube::Resource& kind : {adapter::kRayJobs, kube::kBatchJobs}) {
    for (const auto& [outcome, result] : {std::pair{"succeed", "Succeeded"}, {"fail", "Failed"}}) {
      for (const auto& ending : endings) {
        INFO(kind.kind, ", ", ending.first);
        Scene s;
        s.run(annotated(kind, {{kHold, "Finishing"}}));
        decide(s, outcome);
        ending.second(s);
        s.clock.advance(20min);
        CHECK(s.starts() == "w1");
        CHECK(s.result() == result);
      }
    }
  }
}

TEST_CASE("a decided job that nothing disturbs is left to finish by itself") {
  Scene s;
  s.run(annotated(adapter::kRayJobs, {{kHold, "Finishing"}}));
  decide(s, "succeed");
  s.clock.advance(4min);
  CHECK(s.original()["status"]["jobDeploymentStatus"] == "Running");
  s.annotate("w1", kHold, nullptr);
  s.await([&] { return s.result() == "Succeeded"; });
}

TEST_CASE("a failure that KubeRay would retry is not decided") {
  Scene s;
  s.run(annotated(adapter::kRayJobs, {{kHold, "Finishing"}}).set({"spec", "backoffLimit"}, 1));
  decide(s, "fail");
  s.evict_on(kManager);
  s.clock.advance(2min);
  CHECK(s.runs.size() == 2);
  CHECK(s.result() == "");
}

TEST_CASE("an outcome that is erased before it can be mirrored still counts") {
  Scene s;
  s.run(annotated(adapter::kRayJobs, {{kHold, "Finishing"}}));
  const auto fail_writes = [](const http::Request& request) {
    return request.target.find("/rayjobs/") == std::string::npos ? memory::Fate::kServed
                                                                 : memory::Fate::kErrorBefore;
  };
  s.processes.front().network.set_faults(kManager, {.script = fail_writes});
  decide(s, "succeed");
  s.set_stop_policy("w1", "HoldAndDrain");
  s.await([&] { return s.copy()["status"]["jobDeploymentStatus"] == "Suspended"; });
  s.reconnect(kManager);
  s.clock.advance(2min);
  CHECK(s.starts() == "w1");
  CHECK(s.result() == "Succeeded");
}

TEST_CASE("a job past its time limit does not start again, whichever Kueue notices first") {
  for (const std::string& slow : {kManager, std::string("w1")}) {
    CAPTURE(slow);
    Scene s;
    s.run(fakes::ray_job({}).set({"metadata", "labels", fakes::kTimeLimitLabel}, "45"));
    // This is as if that cluster had admitted the job a little later than the other.
    Json later = s.own_workload(slow);
    for (Json& condition : later.edit({"status", "conditions"}).edit_items())
      condition.set("lastTransitionTime", format_time(s.clock.wall() + 5s));
    s.cluster(slow).put(kueue::kWorkloads, later);
    s.clock.advance(5min);
    CHECK(s.starts() == "w1");
    CHECK(s.own_workload()["spec"]["active"] == false);
    CHECK(kube::condition(s.own_workload(), "Evicted")["reason"] ==
          "DeactivatedDueToMaximumExecutionTimeExceeded");
    CHECK_FALSE(s.holds_quota());
  }
}

TEST_CASE("a job whose time runs out while it is being evicted does not start again") {
  Scene s;
  s.run(annotated(adapter::kRayJobs, {{kHold, "Suspending"}})
            .set({"metadata", "labels", fakes::kTimeLimitLabel}, "45"));
  s.clock.advance(30s);
  s.evict_on(kManager);
  s.clock.advance(5min);
  CHECK(s.starts() == "w1");
  CHECK(s.own_workload()["spec"]["active"] == false);
}

}  // namespace
}  // namespace rayferry::simulation
