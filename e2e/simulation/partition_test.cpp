#include "e2e/simulation/scene.h"

#include "adapter/ray/resources.h"
#include "kueue/names.h"

// A worker that cannot be seen may still run its jobs.
namespace rayferry::simulation {
namespace {

TEST_CASE("with no option set, a job waits for its worker, and says so meanwhile") {
  Scene s;
  s.run(fakes::ray_job({}));
  s.cut_off("w1");
  s.clock.advance(20s);
  CHECK(contains(s.record(), "w1 has been unreachable since"));
  CHECK(contains(s.record(), "rayferry abandon w1"));
  CHECK(Json::array(s.manager().list(kube::kEvents)).find("reason", "WorkerUnreachable"));
  s.clock.advance(3h);
  CHECK(s.starts() == "w1");

  s.reconnect("w1");
  s.await([&] { return !contains(s.record(), "unreachable"); });
  CHECK(s.starts() == "w1");
}

TEST_CASE("a job that asks to be retried starts again after 15 minutes") {
  Scene s;
  s.run(annotated(adapter::kRayJobs, {{std::string(dispatcher::kOnWorkerLost), "retry"}}));
  s.cut_off("w1");
  s.clock.advance(14min);
  CHECK(s.starts() == "w1");
  s.await([&] { return s.starts() == "w1 w2"; }, 2min);
}

TEST_CASE("a job that is evicted while its worker is out of reach holds no quota, and does not start again") {
  Scene s;
  s.run(fakes::ray_job({}));
  s.cut_off("w1");
  s.evict_on(kManager);
  s.clock.advance(2min);
  CHECK_FALSE(s.clock.run_until([&] { return s.holds_quota(); }, 1h));
  CHECK(s.starts() == "w1");

  s.reconnect("w1");
  s.await([&] { return s.runs.size() == 2; });
  CHECK(s.judge.breach() == "");
}

TEST_CASE("the jobs of an abandoned worker move at once, and its copies go if it returns") {
  Scene s;
  s.run(annotated(adapter::kRayJobs, {{std::string(dispatcher::kOnWorkerLost), "wait"}}));
  s.cut_off("w1");
  s.clock.advance(1min);
  s.annotate_entry("w1", "rayferry.io/out-of-service", "true");
  s.await([&] { return s.starts() == "w1 w2"; }, 5s);
  s.reconnect("w1");
  s.await([&] { return !s.copy("w1") && !s.own_workload("w1"); }, 20s);
}

TEST_CASE("a kubeconfig that is pointed at another cluster starts nothing again") {
  Scene s;
  s.run(fakes::ray_job({}));
  s.point("w1", "w2");
  s.clock.advance(1h);
  CHECK(s.starts() == "w1");
  CHECK(contains(s.record(), "another cluster"));

  s.point("w1", "w1");
  s.annotate("w1", fakes::kOutcome, "succeed");
  s.await([&] { return s.result() == "Succeeded"; });
}

TEST_CASE("a job goes on through another entry for its cluster, when its own no longer leads there") {
  Scene s;
  s.run(fakes::ray_job({}));
  s.point("w2", "w1");
  SUBCASE("it is deleted") { s.remove(kManager, s.manager().get(kueue::kMultiKueueClusters, {"", "w1"})); }
  SUBCASE("it is pointed elsewhere") { s.point("w1", "w2"); }
  s.clock.advance(1min);
  s.annotate("w1", fakes::kOutcome, "succeed");
  s.await([&] { return s.result() == "Succeeded"; });
  CHECK(s.starts() == "w1");
}

TEST_CASE("a job that was abandoned with its worker is stopped if the worker joins again") {
  Scene s;
  s.run(fakes::ray_job({}));
  auto attempt = dispatcher::attempt_of(s.original()).value_or(dispatcher::Attempt{});
  attempt.abandoned = true;
  s.annotate(kManager, dispatcher::kAttempt,
             kube::annotation(dispatcher::with_attempt(s.original(), attempt), dispatcher::kAttempt));
  s.await([&] { return s.runs.size() == 2; });
  CHECK(s.runs[0].stopped);
}

TEST_CASE("a job that has lost its record waits for a worker whose entry has been deleted") {
  Scene s;
  s.run(fakes::job_of_kind(adapter::kRayClusters, {}));
  s.remove(kManager, s.manager().get(kueue::kMultiKueueClusters, {"", "w1"}));
  s.patch(kManager, s.submitted,
          Json().set("spec", fakes::job_of_kind(adapter::kRayClusters, {.cpu = "2"})["spec"]));
  s.clock.advance(10s);
  s.annotate(kManager, dispatcher::kAttempt, nullptr);
  s.clock.advance(5min);
  CHECK(s.starts() == "w1");
  CHECK(contains(s.original().dump() + Json::array(s.manager().list(kube::kEvents)).dump(),
                 "has no MultiKueueCluster"));
}

TEST_CASE("two entries for one cluster count as one worker") {
  Scene s;
  s.point("w2", "w1");
  s.annotate_entry("w1", dispatcher::kCordoned, "true");
  s.clock.advance(10s);
  s.submitted = s.submit_as(fakes::ray_job({}));
  s.clock.advance(1min);
  CHECK(s.starts() == "");
  CHECK(contains(s.check_message(), "w2: it is the same cluster as w1"));
}

}  // namespace
}  // namespace rayferry::simulation
