#include "e2e/simulation/scene.h"

// Where Kueue and an operator misunderstand each other, and rayferry must stand between them.
namespace rayferry::simulation {
namespace {

Json interactive_job() { return fakes::ray_job({}).set({"spec", "submissionMode"}, "InteractiveMode"); }

std::string stage(const Scene& s) { return s.original()["status"]["jobDeploymentStatus"].str(); }

TEST_CASE("a JobSet that is requeued after a part has succeeded is ready on the manager too") {
  Scene s({.workers = {{"w1", {.cpu = "3"}}}});
  Json set = fakes::job_set({});
  set.edit({"spec", "replicatedJobs"}).edit_items()[0].set("replicas", 3);
  s.run(set);
  s.annotate("w1", fakes::kPaused, "true");
  s.patch("w1", set, R"({"status": {"replicatedJobsStatus":
    [{"name": "main", "active": 2, "ready": 2, "succeeded": 1}]}})"_json);
  s.clock.advance(1s);
  s.annotate("w1", fakes::kPaused, nullptr);
  s.evict_on(kManager);
  s.clock.advance(2h);
  CHECK(s.starts() == "w1 w1");
  CHECK(kube::is_true(s.own_workload(), "PodsReady"));
}

TEST_CASE("an interactive RayJob that waits for its submission is not evicted as not ready") {
  Scene s;
  s.submitted = s.submit_as(interactive_job());
  s.await([&] { return stage(s) == "Waiting"; });
  const std::string uid = kube::uid(s.copy());
  s.clock.advance(2h);
  CHECK(kube::uid(s.copy()) == uid);
  CHECK(kube::is_true(s.own_workload(), "PodsReady"));
}

TEST_CASE("an interactive RayJob that is requeued waits for a new submission") {
  Scene s;
  s.submitted = s.submit_as(interactive_job());
  const Json submission = R"({"spec": {"jobId": "mine"}})"_json;
  for (const std::size_t submissions : {1, 2}) {
    s.await([&] { return stage(s) == "Waiting"; });
    s.patch(kManager, s.submitted, submission);
    s.await([&] { return s.runs.size() == submissions; });
    s.evict_on(kManager);
    s.clock.advance(1min);
    CHECK(stage(s) == "Waiting");
    CHECK(s.runs.size() == submissions);
  }
}

TEST_CASE("a RayService starts even if the worker's Kueue resumes it late") {
  Scene s({.workers = {{"w1"}}});
  s.submitted = s.submit_as(fakes::ray_service({}));
  s.await([&] { return static_cast<bool>(s.copy()); });
  s.kueue_links.set_faults("w1", {.latency = 4s});
  s.await([&] { return fakes::is_active(s.original()); });
}

TEST_CASE("a RayService stops without waiting for a suspension that has no effect") {
  Scene s;
  s.run(fakes::ray_service({}));
  s.set_stop_policy(kManager, "HoldAndDrain");
  s.await([&] { return s.runs[0].stopped && !s.holds_quota(); }, 5s);
}

TEST_CASE("a RayService with spec.suspend stops and holds no quota until it is resumed") {
  Scene s;
  s.run(fakes::ray_service({}));
  s.patch(kManager, s.submitted, R"({"spec": {"suspend": true}})"_json);
  s.await([&] { return s.runs[0].stopped && !s.holds_quota(); }, 5s);
  s.clock.advance(10min);
  CHECK_FALSE(s.holds_quota());
  CHECK(s.runs.size() == 1);

  s.patch(kManager, s.submitted, R"({"spec": {"suspend": false}})"_json);
  s.await([&] { return s.runs.size() == 2 && fakes::is_active(s.original()); }, 20s);
}

TEST_CASE("an invalid RayCluster is rejected in KubeRay's words, and holds no quota") {
  Scene s;
  s.submitted = s.submit_as(fakes::ray_cluster({.name = std::string(54, 'a')}));
  s.clock.advance(30s);
  CHECK(
      contains(kube::condition(s.own_workload(), "Evicted")["message"].str(), "no more than 53 characters"));
  CHECK_FALSE(s.holds_quota());
  CHECK_FALSE(s.own_workload("w1"));
}

TEST_CASE("a job that names its own pods' hosts is not renamed to run on the manager") {
  Json indexed = fakes::batch_job({}).set({"spec", "template", "spec", "subdomain"}, "peers");
  indexed.set({"spec", "completionMode"}, "Indexed");
  const Json set = fakes::edit_templates(fakes::job_set({}), [](auto&&, auto&&, Json& pod) {
    pod.edit({"spec", "containers"}).edit_items()[0].set("args", Json::strings({"--peer=job-main-0-0.job"}));
  });
  for (const Json& job : {indexed, set}) {
    Scene s({.workers = {{"here", {}, Json().set(dispatcher::kManagerQueue, "local")}}});
    s.submitted = s.submit_as(job);
    s.clock.advance(1min);
    CHECK(s.starts() == "");
    CHECK(contains(s.own_workload()["status"]["admissionChecks"].item(0)["message"].str(), "host names"));
  }
}

}  // namespace
}  // namespace rayferry::simulation
