#include "adapter/ray/resources.h"
#include "e2e/simulation/fixture.h"
#include "e2e/simulation/generator.h"
#include "kueue/names.h"

// A finished copy stays on its worker, so that the job's log stays too.
namespace rayferry::simulation {
namespace {

// Kept copies are checked for expiry every ten minutes.
constexpr Duration kPastExpiryCheck = 11min;

void run_to_end(Fixture& f, Json job = fakes::ray_job({})) {
  f.run(job);
  f.annotate("w1", fakes::kOutcome, "fail");
  f.await([&] { return f.result() == "Failed"; });
  f.clock.advance(10s);
}

TEST_CASE("a finished copy stays with no quota, pods or Secret, and costs the controller no memory") {
  Fixture f;
  f.manager().put(kube::kSecrets, fakes::object(kube::kSecrets, {"default", "token"})
                                      .set({"metadata", "labels", dispatcher::kCopyLabel}, "true"));
  run_to_end(f, fakes::edit_templates(fakes::ray_job({}), [](auto&&, auto&&, Json& pod) {
               pod.set({"spec", "imagePullSecrets"}, R"([{"name": "token"}])"_json);
             }));
  f.clock.advance(1h);
  CHECK(fakes::ending(f.copy()));
  for (const kube::Resource& resource : {kueue::kWorkloads, adapter::kRayClusters, kube::kSecrets})
    CHECK(f.cluster("w1").list(resource).empty());
  CHECK(f.processes.front().controller().fleet().objects_with_copies_on("w1").empty());
}

TEST_CASE("a copy that its job asks to keep for a week holds no Secret, and is in no cache") {
  Fixture f;
  f.manager().put(kube::kSecrets, fakes::object(kube::kSecrets, {"default", "token"})
                                      .set({"metadata", "labels", dispatcher::kCopyLabel}, "true"));
  const Json job = annotated(adapter::kRayJobs, {{std::string(dispatcher::kKeepFinished), "168h"}});
  run_to_end(f, fakes::edit_templates(job, [](auto&&, auto&&, Json& pod) {
               pod.set({"spec", "imagePullSecrets"}, R"([{"name": "token"}])"_json);
             }));
  f.clock.advance(kPastExpiryCheck);
  REQUIRE(fakes::ending(f.copy()));
  CHECK(f.cluster("w1").list(kube::kSecrets).empty());
  CHECK(f.processes.front().controller().fleet().objects_with_copies_on("w1").empty());
}

TEST_CASE("a copy whose spec would leave pods running is not made, and not kept if it is found") {
  const Json policy = Json().set({"spec", "deletionStrategy", "onFailure", "policy"}, "DeleteWorkers");
  Fixture f;
  f.run(fakes::ray_job({}).set({"spec", "deletionStrategy"}, policy["spec"]["deletionStrategy"]));
  CHECK(f.copy()["spec"]["deletionStrategy"] == R"({"onFailure": {"policy": "DeleteCluster"}})"_json);
  f.patch("w1", f.copy(), policy);
  f.annotate("w1", fakes::kOutcome, "fail");
  f.await([&] { return f.result() == "Failed" && !f.copy(); });
}

TEST_CASE("a kept copy is deleted when its time is up") {
  // A copy that is kept for more than an hour is not watched, so the periodic check has to find it.
  Fixture f({.options = {.keep_finished = 65min}, .workers = {{"w1"}}});
  run_to_end(f);
  f.clock.advance(64min);
  CHECK(f.copy());
  f.await([&] { return !f.copy(); }, 12min);
}

TEST_CASE("a kept copy is deleted with its job, or when the job asks for that") {
  Fixture f;
  run_to_end(f);
  REQUIRE(f.copy());
  SUBCASE("the job is deleted") { f.remove(kManager, f.submitted); }
  SUBCASE("the job gets the annotation keep-finished") {
    f.annotate(kManager, dispatcher::kKeepFinished, "0s");
  }
  SUBCASE("the job is deleted while rayferry is down") {
    f.stop_rayferry();
    f.remove(kManager, f.submitted);
    f.start();
  }
  SUBCASE("the job is deleted before rayferry has been able to list the manager's jobs") {
    f.stop_rayferry();
    f.remove(kManager, f.submitted);
    f.start();
    const auto fail_for_jobs = [](const http::Request& request) {
      return contains(request.target, "/rayjobs") ? std::optional(memory::Fate::kErrorBefore) : std::nullopt;
    };
    f.processes.front().network.set_faults(kManager, {.script = fail_for_jobs});
    f.clock.advance(1min);
    f.reconnect(kManager);
  }
  SUBCASE("the job is deleted in a moment when the manager's Workloads cannot be watched") {
    const auto fail_for_workloads = [](const http::Request& request) {
      return contains(request.target, "/workloads") ? std::optional(memory::Fate::kErrorBefore)
                                                    : std::nullopt;
    };
    f.processes.front().network.set_faults(kManager, {.script = fail_for_workloads});
    f.processes.front().network.cut(kManager);
    f.clock.advance(5s);
    f.remove(kManager, f.submitted);
    f.clock.advance(1s);
    f.reconnect(kManager);
  }
  SUBCASE("the job has lost its record, and is deleted") {
    f.annotate(kManager, dispatcher::kAttempt, nullptr);
    f.remove(kManager, f.submitted);
  }
  SUBCASE("the job is deleted while the worker is out of reach") {
    f.cut_off("w1");
    f.remove(kManager, f.submitted);
    f.clock.advance(1min);
    f.reconnect("w1");
  }
  f.await([&] { return !f.copy(); }, 40s);
}

TEST_CASE("a kept copy that somebody deletes does not get stuck on its operator's finalizer unseen") {
  Fixture f;
  run_to_end(f, annotated(adapter::kRayJobs, {{std::string(fakes::kHold), "Deleting"}}));
  f.remove("w1", f.copy());
  f.await([&] { return !f.copy(); }, 40s);
}

TEST_CASE("a copy is kept for at least its RayJob's time to live") {
  Fixture f({.options = {.keep_finished = 1min}});
  run_to_end(f, fakes::ray_job({}).set({"spec", "ttlSecondsAfterFinished"}, 600));
  f.clock.advance(9min);
  CHECK(f.copy());
  f.await([&] { return !f.copy(); }, 2min);
}

}  // namespace
}  // namespace rayferry::simulation
