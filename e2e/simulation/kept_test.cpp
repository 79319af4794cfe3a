#include "adapter/ray/resources.h"
#include "e2e/simulation/cast.h"
#include "e2e/simulation/scene.h"
#include "kueue/names.h"

// A finished copy stays, and with it the job's log.
namespace rayferry::simulation {
namespace {

void run_to_end(Scene& s, Json job = fakes::ray_job({})) {
  s.run(job);
  s.annotate("w1", fakes::kOutcome, "fail");
  s.await([&] { return s.result() == "Failed"; });
  s.clock.advance(10s);
}

TEST_CASE("a finished copy stays with no quota, pods or Secret, and costs the controller no memory") {
  Scene s;
  s.manager().put(kube::kSecrets, fakes::object(kube::kSecrets, {"default", "token"})
                                      .set({"metadata", "labels", dispatcher::kCopyLabel}, "true"));
  run_to_end(s, fakes::edit_templates(fakes::ray_job({}), [](auto&&, auto&&, Json& pod) {
               pod.set({"spec", "imagePullSecrets"}, R"([{"name": "token"}])"_json);
             }));
  s.clock.advance(1h);
  CHECK(fakes::ending(s.copy()));
  for (const kube::Resource& resource : {kueue::kWorkloads, adapter::kRayClusters, kube::kSecrets})
    CHECK(s.cluster("w1").list(resource).empty());
  CHECK(s.processes.front().controller().fleet().subjects_on("w1").empty());
}

TEST_CASE("a copy whose spec would leave pods running is not made, and not kept if it is found") {
  const Json policy = Json().set({"spec", "deletionStrategy", "onFailure", "policy"}, "DeleteWorkers");
  Scene s;
  s.run(fakes::ray_job({}).set({"spec", "deletionStrategy"}, policy["spec"]["deletionStrategy"]));
  CHECK(s.copy()["spec"]["deletionStrategy"] == R"({"onFailure": {"policy": "DeleteCluster"}})"_json);
  s.patch("w1", s.copy(), policy);
  s.annotate("w1", fakes::kOutcome, "fail");
  s.await([&] { return s.result() == "Failed" && !s.copy(); });
}

TEST_CASE("a kept copy goes when its time is up") {
  Scene s({.options = {.keep_finished = 2h}});
  run_to_end(s);
  s.clock.advance(119min);
  CHECK(s.copy());
  s.await([&] { return !s.copy(); }, 12min);
}

TEST_CASE("a kept copy goes with its job, or when the job asks for that") {
  Scene s;
  run_to_end(s);
  REQUIRE(s.copy());
  SUBCASE("the job is deleted") { s.remove(kManager, s.submitted); }
  SUBCASE("it gets an annotation") { s.annotate(kManager, dispatcher::kKeepFinished, "0s"); }
  SUBCASE("it is deleted while rayferry is down") {
    s.stop_rayferry();
    s.remove(kManager, s.submitted);
    s.start();
  }
  SUBCASE("it is deleted while the worker is out of reach") {
    s.cut_off("w1");
    s.remove(kManager, s.submitted);
    s.clock.advance(1min);
    s.reconnect("w1");
  }
  s.await([&] { return !s.copy(); }, 40s);
}

TEST_CASE("a copy is kept for at least its RayJob's time to live") {
  Scene s({.options = {.keep_finished = 1min}});
  run_to_end(s, fakes::ray_job({}).set({"spec", "ttlSecondsAfterFinished"}, 600));
  s.clock.advance(9min);
  CHECK(s.copy());
  s.await([&] { return !s.copy(); }, 2min);
}

}  // namespace
}  // namespace rayferry::simulation
