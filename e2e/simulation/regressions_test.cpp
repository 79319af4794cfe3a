#include <doctest/doctest.h>

#include "adapter/ray/resources.h"
#include "e2e/fakes/operators.h"
#include "e2e/simulation/invariant_checker.h"

// Each test here is the shortest sequence of events that shows a bug which the simulation has found.
namespace rayferry::simulation {
namespace {

using memory::Fate;

bool is(const http::Request& request, std::string_view method, std::string_view target) {
  return request.method == method && request.target.find(target) != std::string::npos;
}

TEST_CASE("a worker that answers is not given up while one of its lists hangs") {
  World world({.options = {.worker_lost_timeout = 20s}, .workers = {{"w1"}}});
  world.start({.leader_elect = false});
  world.submit();
  world.clock.advance(10s);
  REQUIRE(world.executions.size() == 1);

  world.crash(world.processes.front());
  const auto hang = [](const http::Request& request) {
    return is(request, "GET", "/configmaps") ? Fate::kLateWrite : Fate::kServed;
  };
  world.start({.leader_elect = false}).network.set_faults("w1", {.script = hang});
  world.clock.advance(3min);
  CHECK(world.executions.size() == 1);
  CHECK_FALSE(world.executions[0].stopped);
}

TEST_CASE("a job is not restarted when the nominees change between its record and its admission") {
  World world;
  const Json job = world.submit();
  world.start();
  REQUIRE(
      world.clock.run_until([&] { return !kube::annotation(world.job(), dispatcher::kAttempt).empty(); }));
  REQUIRE(
      world.patch(kManager, world.workload(job), R"({"status": {"nominatedClusterNames": null}})"_json).ok());
  world.clock.advance(5min);

  CHECK(kube::annotation(world.job(), dispatcher::kPastAttempts) == "");
  REQUIRE(world.executions.size() == 1);
  CHECK(world.workload(job)["status"]["clusterName"] == world.executions[0].cluster);
}

TEST_CASE("the write of a record is retried with backoff if its reply is always lost") {
  World world({.workers = {{"w1"}}});
  int records = 0;
  const auto lose = [&](const http::Request& request) {
    if (request.body.find(dispatcher::kAttempt) == std::string::npos) return Fate::kServed;
    ++records;
    return Fate::kLostReply;
  };
  world.start({.leader_elect = false}).network.set_faults(kManager, {.script = lose});
  world.submit();
  world.clock.advance(1min);
  CHECK(records > 1);
  CHECK(records < 20);
}

TEST_CASE("a worker that answers some requests of each reconnection is not given up") {
  World world({.options = {.worker_lost_timeout = 20s}, .workers = {{"w1"}}});
  world.start({.leader_elect = false});
  world.submit();
  world.clock.advance(10s);

  world.crash(world.processes.front());
  const auto lose = [](const http::Request& request) {
    return is(request, "GET", "/apis/batch/v1") ? Fate::kErrorBefore : Fate::kServed;
  };
  world.start({.leader_elect = false}).network.set_faults("w1", {.script = lose});
  world.clock.advance(3min);
  CHECK(kube::annotation(world.job(), dispatcher::kPastAttempts) == "");
}

TEST_CASE("a job does not attach to the original of a dispatched RayCluster") {
  World world({.workers = {{"w1"}, {"here", {}, Json().set(dispatcher::kManagerQueue, "local")}}});
  memory::Network& network = world.start({.leader_elect = false}).network;
  world.clock.advance(5s);
  // This silences the watch of the manager's RayClusters. The worker "here" is watched only once the first
  // job with a `clusterSelector` arrives.
  network.set_faults(kManager, {.half_open = 1});
  world.manager().put(adapter::kRayClusters, fakes::ray_cluster({.name = "bystander"}));
  network.set_faults(kManager, {});

  Json selector_job = fakes::ray_job({.queue = kQueue, .managed_by = fakes::kMultiKueue});
  selector_job.edit("spec").erase("rayClusterSpec").set({"clusterSelector", "ray.io/cluster"}, "host");
  world.manager().put(adapter::kRayJobs, selector_job);
  world.submit({.name = "host", .annotations = Json().set(dispatcher::kClusters, "w1")},
               adapter::kRayClusters);
  world.clock.advance(10s);
  CHECK(kube::annotation(world.job(), dispatcher::kAttempt) == "");

  CHECK(world.clock.run_until([&] { return static_cast<bool>(world.job("job", "w1")); }));
  CHECK(kube::annotation(world.job(), dispatcher::kPastAttempts) == "");
}

}  // namespace
}  // namespace rayferry::simulation
