#include "e2e/simulation/fixture.h"

#include "adapter/ray/resources.h"
#include "kueue/names.h"

// A worker that cannot be seen may still run its jobs.
namespace rayferry::simulation {
namespace {

TEST_CASE("with no option set, a job waits for its worker, and says so meanwhile") {
  Fixture f;
  f.run(fakes::ray_job({}));
  f.cut_off("w1");
  f.clock.advance(20s);
  CHECK(contains(f.record(), "w1 has been unreachable since"));
  CHECK(contains(f.record(), "rayferry abandon w1"));
  CHECK(Json::array(f.manager().list(kube::kEvents)).find("reason", "WorkerUnreachable"));
  f.clock.advance(3h);
  CHECK(f.starts() == "w1");

  f.reconnect("w1");
  f.await([&] { return !contains(f.record(), "unreachable"); });
  CHECK(f.starts() == "w1");
}

TEST_CASE("a job that was only offered to a worker moves at once when that worker is cut off") {
  Fixture f;
  f.clock.advance(5s);
  // The worker's Kueue is slow, so the offer is not admitted before the link is cut.
  f.kueue_links.set_faults("w1", {.latency = 3s});
  f.submitted = f.submit_as(fakes::ray_job({}));
  f.await([&] { return static_cast<bool>(f.own_workload("w1")); });
  f.cut_off("w1");
  f.await([&] { return f.starts() == "w2"; }, 20s);
}

TEST_CASE("a job that asks to be retried starts again after 15 minutes") {
  Fixture f;
  f.run(annotated(adapter::kRayJobs, {{std::string(dispatcher::kOnWorkerLost), "retry"}}));
  f.cut_off("w1");
  f.clock.advance(14min);
  CHECK(f.starts() == "w1");
  f.await([&] { return f.starts() == "w1 w2"; }, 2min);
}

TEST_CASE("a job that is evicted while its worker is out of reach holds no quota, and does not start again") {
  Fixture f;
  f.run(fakes::ray_job({}));
  f.cut_off("w1");
  f.evict_on(kManager);
  f.clock.advance(2min);
  CHECK_FALSE(f.clock.run_until([&] { return f.holds_quota(); }, 1h));
  CHECK(f.starts() == "w1");

  f.reconnect("w1");
  f.await([&] { return f.executions.size() == 2; });
  CHECK(f.checker.violation() == "");
}

TEST_CASE("the jobs of an abandoned worker move at once, and its copies are deleted if it returns") {
  Fixture f;
  f.run(annotated(adapter::kRayJobs, {{std::string(dispatcher::kOnWorkerLost), "wait"}}));
  f.cut_off("w1");
  f.clock.advance(1min);
  f.annotate_entry("w1", "rayferry.io/out-of-service", "true");
  f.await([&] { return f.starts() == "w1 w2"; }, 5s);
  f.reconnect("w1");
  f.await([&] { return !f.copy("w1") && !f.own_workload("w1"); }, 20s);
}

TEST_CASE("a kubeconfig that is pointed at another cluster starts nothing again") {
  Fixture f;
  f.run(fakes::ray_job({}));
  f.point("w1", "w2");
  f.clock.advance(1h);
  CHECK(f.starts() == "w1");
  CHECK(contains(f.record(), "another cluster"));

  f.point("w1", "w1");
  f.annotate("w1", fakes::kOutcome, "succeed");
  f.await([&] { return f.result() == "Succeeded"; });
}

TEST_CASE("a job goes on through another entry for its cluster, when its own no longer leads there") {
  Fixture f;
  f.run(fakes::ray_job({}));
  f.point("w2", "w1");
  SUBCASE("its own entry is deleted") {
    f.remove(kManager, f.manager().get(kueue::kMultiKueueClusters, {"", "w1"}));
  }
  SUBCASE("its own entry is pointed elsewhere") { f.point("w1", "w2"); }
  f.clock.advance(1min);
  f.annotate("w1", fakes::kOutcome, "succeed");
  f.await([&] { return f.result() == "Succeeded"; });
  CHECK(f.starts() == "w1");
}

TEST_CASE("a job that was abandoned with its worker is stopped if the worker joins again") {
  Fixture f;
  f.run(fakes::ray_job({}));
  auto attempt = dispatcher::attempt_of(f.original()).value_or(dispatcher::Attempt{});
  attempt.abandoned = true;
  f.annotate(kManager, dispatcher::kAttempt,
             kube::annotation(dispatcher::with_attempt(f.original(), attempt), dispatcher::kAttempt));
  f.await([&] { return f.executions.size() == 2; });
  CHECK(f.executions[0].stopped);
}

TEST_CASE("a job that has lost its record waits for a worker whose entry has been deleted") {
  Fixture f;
  f.run(fakes::job_of_kind(adapter::kRayClusters, {}));
  f.remove(kManager, f.manager().get(kueue::kMultiKueueClusters, {"", "w1"}));
  f.patch(kManager, f.submitted,
          Json().set("spec", fakes::job_of_kind(adapter::kRayClusters, {.cpu = "2"})["spec"]));
  f.clock.advance(10s);
  // A process that sees the record go puts it back.
  f.stop_rayferry();
  f.annotate(kManager, dispatcher::kAttempt, nullptr);
  f.start();
  f.clock.advance(5min);
  CHECK(f.starts() == "w1");
  CHECK(contains(f.original().dump() + Json::array(f.manager().list(kube::kEvents)).dump(),
                 "has no MultiKueueCluster"));
}

TEST_CASE("two entries for one cluster count as one worker") {
  Fixture f;
  f.point("w2", "w1");
  f.annotate_entry("w1", dispatcher::kCordoned, "true");
  f.clock.advance(10s);
  f.submitted = f.submit_as(fakes::ray_job({}));
  f.clock.advance(1min);
  CHECK(f.starts() == "");
  CHECK(contains(f.check_message(), "w2: it is the same cluster as w1"));
}

}  // namespace
}  // namespace rayferry::simulation
