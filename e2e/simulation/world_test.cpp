#include "e2e/simulation/world.h"

#include <doctest/doctest.h>

#include "e2e/fakes/operators.h"

namespace rayferry::simulation {
namespace {

TEST_CASE("a job runs once on a worker, and its result reaches the manager") {
  World world;
  world.start();
  world.submit({.annotations = Json().set(fakes::kRunFor, "5s")});
  world.clock.advance(1min);

  REQUIRE(world.executions.size() == 1);
  CHECK(world.job()["status"]["jobDeploymentStatus"] == "Complete");
  CHECK_FALSE(world.workload(world.job(), world.executions[0].cluster));
}

TEST_CASE("a paused process does nothing until it is resumed") {
  World world;
  Process& process = world.start({.leader_elect = false});
  world.clock.advance(5s);
  process.pause();
  world.submit();
  world.clock.advance(1min);
  CHECK(world.executions.empty());

  process.resume();
  CHECK(world.clock.run_until([&] { return world.executions.size() == 1; }, 1min));
}

}  // namespace
}  // namespace rayferry::simulation
