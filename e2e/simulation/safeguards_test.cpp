#include <doctest/doctest.h>
#include <fmt/core.h>

#include "adapter/ray/resources.h"
#include "e2e/fakes/operators.h"
#include "e2e/simulation/judge.h"
#include "e2e/simulation/story.h"

namespace rayferry::simulation {
namespace {

const Safeguard& safeguard(std::string_view name) {
  const auto found = std::ranges::find(safeguards(), name, &Safeguard::name);
  REQUIRE(found != safeguards().end());
  return *found;
}

TEST_CASE("seeds find a broken promise when a safeguard is taken out" * doctest::test_suite("many-seeds")) {
  constexpr std::uint64_t kMostSeeds = 1000;
  for (const std::string name : {"record-before-create", "resource-version", "finalizer", "reads-of-worker",
                                 "retry", "search-for-pods", "withdrawal"}) {
    CAPTURE(name);
    std::uint64_t seed = 0;
    std::string failure;
    while (failure.empty() && ++seed <= kMostSeeds) failure = simulate(seed, &safeguard(name)).failure;
    CHECK(failure != "");
    CHECK(simulate(seed).failure == "");
    fmt::print("without {}: seed {}: {}\n", name, seed, failure);
  }
}

// The other safeguards matter so seldom that each has its story written out.
using Script = std::function<void(World&, const dispatcher::ControllerOptions&)>;

std::string breach_in(const Script& script, const Safeguard* without) {
  // A kept copy would keep its name taken, and so hide the want of another safeguard.
  Layout layout{.options = {.keep_finished = 0s}, .workers = {{"w1"}}};
  dispatcher::ControllerOptions controller{.leader_elect = false};
  if (without != nullptr) without->take_out(layout.options, controller);
  World world(layout);
  const Judge judge(world);
  script(world, controller);
  world.clock.advance(3min);
  return judge.breach();
}

void check_needs(std::string_view name, const std::string& breach, const Script& script) {
  CHECK(breach_in(script, nullptr) == "");
  CHECK(breach_in(script, &safeguard(name)) == breach);
}

// The caller sees the connection break, tries again, and gets there long before its first request does.
void delay_next(World& world, Process& process, const std::string& method) {
  const auto script = [method, delayed = false](const http::Request& request) mutable {
    const bool aimed_at = request.method == method && request.target.find("/rayjobs") != std::string::npos;
    return aimed_at && !std::exchange(delayed, true) ? memory::Fate::kLateWrite : memory::Fate::kServed;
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
  check_needs("late-write-window", "promise 2: guest has finished on w1, and starts again on w1",
              [](World& world, const dispatcher::ControllerOptions& controller) {
                Process& process = world.start(controller);
                world.submit({.name = "host"}, adapter::kRayClusters);
                world.clock.advance(5s);
                Json guest = fakes::ray_job({.name = "guest",
                                             .queue = kQueue,
                                             .managed_by = fakes::kMultiKueue,
                                             .annotations = Json().set(fakes::kRunFor, "1s")});
                guest.edit("spec").erase("rayClusterSpec").set({"clusterSelector", "ray.io/cluster"}, "host");
                world.manager().put(adapter::kRayJobs, guest);
                delay_next(world, process, "POST");
                world.crash(process);
              });
}

TEST_CASE("without reads of the manager, a leader whose cache lags takes a running copy for a leftover") {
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
                REQUIRE(world.runs.size() == 1);
                world.clock.run_until([&] { return world.runs[0].stopped; }, 10s);
                world.crash(lagging);
              });
}

}  // namespace
}  // namespace rayferry::simulation
