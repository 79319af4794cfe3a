#include "e2e/fakes/testbed.h"

#include "adapter/ray/resources.h"

namespace rayferry::fakes {
namespace {

using adapter::kRayClusters;
using adapter::kRayJobs;
using Names = std::vector<std::string>;

TEST_CASE_FIXTURE(Testbed, "a RayJob created suspended passes through Initializing, and never starts") {
  Names states;
  const Handle watch = cluster.observe([&](const memory::Change& change) {
    if (change.resource == kRayJobs && change.subresource == "status") states.push_back(state());
  });
  submit(with_suspend(ray_job({}), true));
  CHECK(states == Names{"Initializing", "Suspending", "Suspended"});
  CHECK(started.empty());
}

TEST_CASE_FIXTURE(Testbed, "a RayJob's cluster inherits its labels, and goes after the TTL") {
  submit(ray_job({.annotations = Json().set(kRunFor, "5s")})
             .set({"metadata", "labels", "team"}, "a")
             .set({"spec", "ttlSecondsAfterFinished"}, 60));
  const std::string child = get(kRayJobs)["status"]["rayClusterName"].str();
  CHECK(kube::label(get(kRayClusters, child), "team") == "a");
  CHECK(state() == "Running");
  clock.advance(30s);
  CHECK(get(kRayJobs)["status"]["jobStatus"] == "SUCCEEDED");
  CHECK(stopped == Names{"job"});
  CHECK(get(kRayClusters, child));
  clock.advance(1min);
  CHECK_FALSE(get(kRayClusters, child));
}

TEST_CASE_FIXTURE(Testbed, "a failing RayJob is retried up to its limit") {
  submit(ray_job({.annotations = Json().set(kOutcome, "fail")}).set({"spec", "backoffLimit"}, 2));
  CHECK(state() == "Failed");
  CHECK(get(kRayJobs)["status"]["failed"] == 3);
  CHECK(started.size() == 3);
  CHECK(stopped.size() == 3);
}

TEST_CASE_FIXTURE(Testbed, "a RayJob that shuts its cluster down cannot also have deletion rules") {
  submit(
      ray_job({}).set({"spec", "deletionStrategy", "deletionRules"}, R"([{"policy": "DeleteSelf"}])"_json));
  CHECK(state() == "ValidationFailed");
  CHECK(started.empty());
}

TEST_CASE_FIXTURE(Testbed, "a RayJob fails at its deadline") {
  submit(ray_job({}).set({"spec", "activeDeadlineSeconds"}, 10));
  clock.advance(10s);
  CHECK(get(kRayJobs)["status"]["reason"] == "DeadlineExceeded");
  CHECK(stopped.size() == 1);
}

TEST_CASE_FIXTURE(Testbed, "a RayJob can delete itself") {
  submit(ray_job({.annotations = Json().set(kDeleteSelf, "true").set(kOutcome, "succeed")}));
  CHECK(started.size() == 1);
  CHECK_FALSE(get(kRayJobs));
  CHECK(cluster.list(kRayClusters).empty());
}

TEST_CASE_FIXTURE(Testbed, "an interactive RayJob waits for its id") {
  submit(ray_job({}).set({"spec", "submissionMode"}, "InteractiveMode"));
  CHECK(state() == "Waiting");
  patch(kRayJobs, {"default", "job"}, R"({"spec": {"jobId": "mine"}})"_json);
  CHECK(get(kRayJobs)["status"]["jobId"] == "mine");
  CHECK(started.size() == 1);
}

TEST_CASE_FIXTURE(Testbed, "a RayJob waits for the cluster it selects, and leaves it standing") {
  submit(ray_job({.annotations = Json().set(kOutcome, "succeed")})
             .erase({"spec", "rayClusterSpec"})
             .set({"spec", "clusterSelector", "ray.io/cluster"}, "shared"));
  CHECK(state() == "Initializing");
  submit(ray_cluster({.name = "shared"}));
  CHECK(state() == "Complete");
  CHECK(is_active(get(kRayClusters, "shared")));
}

TEST_CASE_FIXTURE(Testbed, "jobs that are managed by MultiKueue, or paused, get no status") {
  for (const kube::Resource& kind : job_kinds()) {
    submit(job_of_kind(kind, {.managed_by = kMultiKueue}));
    submit(job_of_kind(kind, {.name = "paused", .annotations = Json().set(kPaused, "true")}));
    CHECK(get(kind)["status"].members().empty());
    CHECK(get(kind, "paused")["status"].members().empty());
  }
  CHECK(started.empty());
}

TEST_CASE_FIXTURE(Testbed, "Jobs and JobSets end as their annotations say") {
  for (const kube::Resource& kind : {kube::kBatchJobs, kJobSets}) {
    for (const std::string outcome : {"succeed", "fail"}) {
      submit(job_of_kind(kind, {.name = outcome}));
      CHECK(is_active(get(kind, outcome)));
      annotate(kOutcome, outcome, kind, outcome);
      CHECK(ending(get(kind, outcome)).value().success == (outcome == "succeed"));
      CHECK_FALSE(is_active(get(kind, outcome)));
    }
  }
  CHECK(stopped.size() == 4);
}

TEST_CASE_FIXTURE(Testbed, "a malformed annotation fails the job by name") {
  submit(ray_job({.annotations = Json().set(kRunFor, "soon")}));
  CHECK(state() == "Failed");
  CHECK(get(kRayJobs)["status"]["message"].str().starts_with(kRunFor));
}

TEST_CASE_FIXTURE(Testbed, "a runner decides how a RayJob ends") {
  struct Echo : Runner {
    explicit Echo(Clock& time) : clock(time) {}
    Handle run(const Json& job, std::function<void(Exit)> done) override {
      return clock.after(1s, [job, done] { done({Outcome::kFailed, job["spec"]["entrypoint"].str()}); });
    }
    Clock& clock;
  } echo(clock);
  operators.emplace(api, OperatorOptions{.runner = &echo});
  submit(ray_job({}).set({"spec", "entrypoint"}, "false"));
  CHECK(state() == "Failed");
  CHECK(get(kRayJobs)["status"]["message"] == "false");
  operators.reset();
}

}  // namespace
}  // namespace rayferry::fakes
