#include "e2e/simulation/fixture.h"

#include "adapter/ray/resources.h"
#include "kueue/names.h"

// A job whose outcome is decided, or whose time is up, never runs again.
namespace rayferry::simulation {
namespace {

using fakes::kHold;
using fakes::kOutcome;

void decide(Fixture& f, const char* outcome) {
  f.annotate("w1", kOutcome, outcome);
  f.clock.advance(1s);
  REQUIRE_FALSE(fakes::ending(f.original()));
}

void check_outcome_is_final(const kube::Resource& kind, const char* outcome, const std::string& result) {
  struct Interruption {
    std::string name;
    std::function<void(Fixture&)> apply;
    // By default the wait outlasts the time that a copy gets to finish, and the late-write window after that.
    Duration wait = 4min;
  };
  const std::vector<Interruption> interruptions{
      {"the manager evicts the job", [](Fixture& f) { f.evict_on(kManager); }},
      {"the worker evicts the job", [](Fixture& f) { f.evict_on("w1"); }},
      {"the copy is deleted", [](Fixture& f) { f.remove("w1", f.copy()); }},
      {"the worker is lost", [](Fixture& f) { f.cut_off("w1"); }, kPastFailover},
  };
  for (const Interruption& interruption : interruptions) {
    INFO(kind.kind, ", ", interruption.name);
    Fixture f;
    f.run(annotated(kind, {{kHold, "Finishing"}, {std::string(dispatcher::kOnWorkerLost), "retry"}}));
    decide(f, outcome);
    interruption.apply(f);
    f.clock.advance(interruption.wait);
    CHECK(f.starts() == "w1");
    CHECK(f.result() == result);
  }
}

TEST_CASE("a RayJob's success and a Job's failure are final, whichever side terminates the attempt") {
  check_outcome_is_final(adapter::kRayJobs, "succeed", "Succeeded");
  check_outcome_is_final(kube::kBatchJobs, "fail", "Failed");
}

TEST_CASE("a RayJob's failure and a Job's success are final too") {
  check_outcome_is_final(adapter::kRayJobs, "fail", "Failed");
  check_outcome_is_final(kube::kBatchJobs, "succeed", "Succeeded");
}

TEST_CASE("a decided job that nothing disturbs is left to finish by itself") {
  Fixture f;
  f.run(annotated(adapter::kRayJobs, {{kHold, "Finishing"}}));
  decide(f, "succeed");
  f.clock.advance(4min);
  CHECK(f.original()["status"]["jobDeploymentStatus"] == "Running");
  f.annotate("w1", kHold, nullptr);
  f.await([&] { return f.result() == "Succeeded"; });
}

TEST_CASE("a failure that KubeRay would retry is not decided") {
  Fixture f;
  f.run(annotated(adapter::kRayJobs, {{kHold, "Finishing"}}).set({"spec", "backoffLimit"}, 1));
  decide(f, "fail");
  f.evict_on(kManager);
  f.clock.advance(2min);
  CHECK(f.executions.size() == 2);
  CHECK(f.result() == "");
}

TEST_CASE("an outcome that is erased before it can be mirrored still counts") {
  Fixture f;
  f.run(annotated(adapter::kRayJobs, {{kHold, "Finishing"}}));
  const auto fail_writes = [](const http::Request& request) {
    return request.target.find("/rayjobs/") == std::string::npos ? memory::Fate::kServed
                                                                 : memory::Fate::kErrorBefore;
  };
  f.processes.front().network.set_faults(kManager, {.script = fail_writes});
  decide(f, "succeed");
  f.set_stop_policy("w1", "HoldAndDrain");
  f.await([&] { return f.copy()["status"]["jobDeploymentStatus"] == "Suspended"; });
  f.reconnect(kManager);
  f.clock.advance(2min);
  CHECK(f.starts() == "w1");
  CHECK(f.result() == "Succeeded");
}

TEST_CASE("a job past its time limit does not start again, whichever Kueue notices first") {
  for (const std::string& slow : {kManager, std::string("w1")}) {
    CAPTURE(slow);
    Fixture f;
    f.run(fakes::ray_job({}).set({"metadata", "labels", fakes::kTimeLimitLabel}, "45"));
    // This is as if that cluster had admitted the job a little later than the other.
    Json later = f.own_workload(slow);
    for (Json& condition : later.edit({"status", "conditions"}).edit_items())
      condition.set("lastTransitionTime", format_time(f.clock.wall() + 5s));
    f.cluster(slow).put(kueue::kWorkloads, later);
    f.clock.advance(5min);
    CHECK(f.starts() == "w1");
    CHECK(f.own_workload()["spec"]["active"] == false);
    CHECK(kube::condition(f.own_workload(), "Evicted")["reason"] ==
          "DeactivatedDueToMaximumExecutionTimeExceeded");
    CHECK_FALSE(f.holds_quota());
  }
}

TEST_CASE("a job whose time runs out while it is being evicted does not start again") {
  Fixture f;
  f.run(annotated(adapter::kRayJobs, {{kHold, "Suspending"}})
            .set({"metadata", "labels", fakes::kTimeLimitLabel}, "45"));
  f.clock.advance(30s);
  f.evict_on(kManager);
  f.clock.advance(5min);
  CHECK(f.starts() == "w1");
  CHECK(f.own_workload()["spec"]["active"] == false);
}

}  // namespace
}  // namespace rayferry::simulation
