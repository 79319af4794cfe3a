#include "e2e/simulation/fixture.h"

// In these cases Kueue and an operator misunderstand each other, and rayferry has to make up for it.
namespace rayferry::simulation {
namespace {

// The two tests of waitForPodsReady shorten its timeout, and wait until it would have expired twice.
constexpr Duration kPodsReadyTimeout = 5min;
constexpr Duration kPastPodsReadyTimeout = 2 * kPodsReadyTimeout + 1min;

Json interactive_job() { return fakes::ray_job({}).set({"spec", "submissionMode"}, "InteractiveMode"); }

std::string stage(const Fixture& f) { return f.original()["status"]["jobDeploymentStatus"].str(); }

TEST_CASE("a JobSet that is requeued after a part has succeeded is ready on the manager too") {
  Fixture f({.workers = {{"w1", {.cpu = "3"}}}, .kueue = {.pods_ready_timeout = kPodsReadyTimeout}});
  Json set = fakes::job_set({});
  set.edit({"spec", "replicatedJobs"}).edit_items()[0].set("replicas", 3);
  f.run(set);
  f.annotate("w1", fakes::kPaused, "true");
  f.patch("w1", set, R"({"status": {"replicatedJobsStatus":
    [{"name": "main", "active": 2, "ready": 2, "succeeded": 1}]}})"_json);
  f.clock.advance(1s);
  f.annotate("w1", fakes::kPaused, nullptr);
  f.evict_on(kManager);
  f.clock.advance(kPastPodsReadyTimeout);
  CHECK(f.starts() == "w1 w1");
  CHECK(kube::is_true(f.own_workload(), "PodsReady"));
}

TEST_CASE("an interactive RayJob that waits for its submission is not evicted as not ready") {
  Fixture f({.kueue = {.pods_ready_timeout = kPodsReadyTimeout}});
  f.submitted = f.submit_as(interactive_job());
  f.await([&] { return stage(f) == "Waiting"; });
  const std::string uid = kube::uid(f.copy());
  f.clock.advance(kPastPodsReadyTimeout);
  CHECK(kube::uid(f.copy()) == uid);
  CHECK(kube::is_true(f.own_workload(), "PodsReady"));
}

TEST_CASE("an interactive RayJob that is requeued waits for a new submission") {
  Fixture f;
  f.submitted = f.submit_as(interactive_job());
  const Json submission = R"({"spec": {"jobId": "mine"}})"_json;
  for (const std::size_t submissions : {1, 2}) {
    f.await([&] { return stage(f) == "Waiting"; });
    f.patch(kManager, f.submitted, submission);
    f.await([&] { return f.executions.size() == submissions; });
    f.evict_on(kManager);
    f.clock.advance(1min);
    CHECK(stage(f) == "Waiting");
    CHECK(f.executions.size() == submissions);
  }
}

TEST_CASE("a RayService starts even if the worker's Kueue resumes it late") {
  Fixture f({.workers = {{"w1"}}});
  f.submitted = f.submit_as(fakes::ray_service({}));
  f.await([&] { return static_cast<bool>(f.copy()); });
  f.kueue_links.set_faults("w1", {.latency = 4s});
  f.await([&] { return fakes::is_active(f.original()); });
}

TEST_CASE("a RayService stops without waiting for a suspension that has no effect") {
  Fixture f;
  f.run(fakes::ray_service({}));
  f.set_stop_policy(kManager, "HoldAndDrain");
  f.await([&] { return f.executions[0].stopped && !f.holds_quota(); }, 5s);
}

TEST_CASE("a RayService with spec.suspend stops and holds no quota until it is resumed") {
  Fixture f;
  f.run(fakes::ray_service({}));
  f.patch(kManager, f.submitted, R"({"spec": {"suspend": true}})"_json);
  f.await([&] { return f.executions[0].stopped && !f.holds_quota(); }, 5s);
  f.clock.advance(10min);
  CHECK_FALSE(f.holds_quota());
  CHECK(f.executions.size() == 1);

  f.patch(kManager, f.submitted, R"({"spec": {"suspend": false}})"_json);
  f.await([&] { return f.executions.size() == 2 && fakes::is_active(f.original()); }, 20s);
}

TEST_CASE("an invalid RayCluster is rejected in KubeRay's words, and holds no quota") {
  Fixture f;
  f.submitted = f.submit_as(fakes::ray_cluster({.name = std::string(54, 'a')}));
  f.clock.advance(30s);
  CHECK(
      contains(kube::condition(f.own_workload(), "Evicted")["message"].str(), "no more than 53 characters"));
  CHECK_FALSE(f.holds_quota());
  CHECK_FALSE(f.own_workload("w1"));
}

TEST_CASE("a job that names its own pods' hosts is not renamed to run on the manager") {
  Json indexed = fakes::batch_job({}).set({"spec", "template", "spec", "subdomain"}, "peers");
  indexed.set({"spec", "completionMode"}, "Indexed");
  const Json set = fakes::edit_templates(fakes::job_set({}), [](auto&&, auto&&, Json& pod) {
    pod.edit({"spec", "containers"}).edit_items()[0].set("args", Json::strings({"--peer=job-main-0-0.job"}));
  });
  for (const Json& job : {indexed, set}) {
    Fixture f({.workers = {{"here", {}, Json().set(dispatcher::kManagerQueue, "local")}}});
    f.submitted = f.submit_as(job);
    f.clock.advance(1min);
    CHECK(f.starts() == "");
    CHECK(contains(f.own_workload()["status"]["admissionChecks"].item(0)["message"].str(), "host names"));
  }
}

}  // namespace
}  // namespace rayferry::simulation
