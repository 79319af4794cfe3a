#include <doctest/doctest.h>
#include <fmt/core.h>

#include "adapter/ray/resources.h"
#include "e2e/fakes/operators.h"
#include "e2e/simulation/invariant_checker.h"
#include "e2e/simulation/trial.h"

namespace rayferry::simulation {
namespace {

const Safeguard& safeguard(std::string_view name) {
  const auto found = std::ranges::find(safeguards(), name, &Safeguard::name);
  REQUIRE(found != safeguards().end());
  return *found;
}

TEST_CASE("seeds find a broken promise when a safeguard is disabled" * doctest::test_suite("many-seeds")) {
  constexpr std::uint64_t kMaxSeeds = 1000;
  // Each search begins at a seed that has failed before, which only saves time. If a change to the dispatcher
  // makes the search long, the seed that this test prints is the new place to begin.
  const std::vector<std::pair<std::string, std::uint64_t>> searches{{"record-before-create", 15},
                                                                    {"resource-version", 96},
                                                                    {"finalizer", 168},
                                                                    {"reads-of-worker", 1033},
                                                                    {"retry", 67},
                                                                    {"search-for-pods", 186},
                                                                    {"withdrawal", 2}};
  for (const auto& search : searches) {
    const std::string& name = search.first;
    CAPTURE(name);
    std::uint64_t seed = search.second - 1;
    std::string failure;
    while (failure.empty() && ++seed < search.second + kMaxSeeds)
      failure = run_trial(seed, &safeguard(name)).failure;
    CHECK(failure != "");
    CHECK(run_trial(seed).failure == "");
    fmt::print("without {}: seed {}: {}\n", name, seed, failure);
  }
}

// The other safeguards matter so seldom that each has a script which provokes the failure.
using Script = std::function<void(World&, const dispatcher::ControllerOptions&)>;

std::string violation_in(const Script& script, const Safeguard* without) {
  // A kept copy would keep its name taken, and so hide that a safeguard is missing.
  Layout layout{.options = {.keep_finished = 0s}, .workers = {{"w1"}}};
  dispatcher::ControllerOptions controller{.leader_elect = false};
  if (without != nullptr) without->disable(layout.options, controller);
  World world(layout);
  const InvariantChecker checker(world);
  script(world, controller);
  world.clock.advance(3min);
  return checker.violation();
}

void check_needs(std::string_view name, const std::string& violation, const Script& script) {
  CHECK(violation_in(script, nullptr) == "");
  CHECK(violation_in(script, &safeguard(name)) == violation);
}

// Delays the next such request. The process sees its connection break and tries again, and the second request
// arrives long before the first.
void delay_next(World& world, Process& process, const std::string& method) {
  const auto script = [method, delayed = false](const http::Request& request) mutable {
    const bool matches = request.method == method && request.target.find("/rayjobs") != std::string::npos;
    return matches && !std::exchange(delayed, true) ? memory::Fate::kLateWrite : memory::Fate::kServed;
  };
  process.network.set_faults("w1", {.max_lateness = 1s, .script = script});
  world.clock.advance(2s);
  process.network.cut("w1");
  world.clock.advance(10s);
}

TEST_CASE("without UID preconditions, a late delete hits the next job of that name") {
  check_needs("uid-preconditions", "promise 1: job starts again on w1 without cause",
              [](World& world, const dispatcher::ControllerOptions& controller) {
                Process& process = world.start(controller);
                const Json first = world.submit();
                world.clock.advance(5s);
                world.remove(kManager, first);
                delay_next(world, process, "DELETE");
                world.submit();
              });
}

TEST_CASE("without the late-write window, a late create runs a finished job again") {
  check_needs(
      "late-write-window", "promise 2: task has finished on w1, and starts again on w1",
      [](World& world, const dispatcher::ControllerOptions& controller) {
        Process& process = world.start(controller);
        world.submit({.name = "host"}, adapter::kRayClusters);
        world.clock.advance(5s);
        Json selector_job = fakes::ray_job({.name = "task",
                                            .queue = kQueue,
                                            .managed_by = fakes::kMultiKueue,
                                            .annotations = Json().set(fakes::kRunFor, "1s")});
        selector_job.edit("spec").erase("rayClusterSpec").set({"clusterSelector", "ray.io/cluster"}, "host");
        world.manager().put(adapter::kRayJobs, selector_job);
        delay_next(world, process, "POST");
        world.crash(process);
      });
}

TEST_CASE("without reads of the manager, a leader whose cache lags takes a running copy for an orphan") {
  check_needs("reads-of-manager", "promise 1: job starts again on w1 without cause",
              [](World& world, const dispatcher::ControllerOptions& controller) {
                world.start({.leader_elect = false});
                Process& lagging = world.start(controller);
                world.clock.advance(5s);
                lagging.network.set_faults(kManager, {.half_open = 1});
                lagging.pause();
                world.submit();
                world.clock.advance(1s);
                lagging.resume();
                REQUIRE(world.executions.size() == 1);
                world.clock.run_until([&] { return world.executions[0].stopped; }, 10s);
                world.crash(lagging);
              });
}

}  // namespace
}  // namespace rayferry::simulation
