#include <csignal>
#include <future>

#include "testing/http_rig.h"

namespace rayferry::http::testing {
namespace {

TEST_CASE("timers fire in order, one for each look at the condition, unless cancelled") {
  const auto loop = Loop::create();
  std::string fired;
  Handle cancelled;
  const Handle never = loop->after(Duration::max(), [&] { fired += "!"; });
  const Handle first = loop->after(-1s, [&] {
    fired += "a";
    cancelled = {};
  });
  cancelled = loop->after(0s, [&] { fired += "!"; });
  const Handle second = loop->after(0s, [&] { fired += "b"; });
  const Instant start = loop->now();
  const Handle third = loop->after(5ms, [&] { fired += "c"; });
  CHECK(fired.empty());

  loop->run_until([&] { return !fired.empty(); });
  CHECK(fired == "a");
  loop->run_until([&] { return fired.size() == 3; });
  CHECK(fired == "abc");
  CHECK(loop->now() >= start + 5ms);
}

TEST_CASE_FIXTURE(Rig, "a timer that is always due does not starve the network") {
  Handle timer;
  std::function<void()> again = [&] { timer = loop->after(0s, again); };
  again();
  CHECK(get().status == 200);
}

TEST_CASE("handles outlive the loop, and release what their callbacks hold") {
  auto loop = Loop::create();
  const auto token = std::make_shared<int>();
  const Handle timer = loop->after(1h, [token] {});
  const Handle signal = loop->on_stop_signal([token] {});
  loop.reset();
  CHECK(token.use_count() == 1);
}

TEST_CASE_FIXTURE(Rig, "each stop signal is delivered on the loop") {
  int stops = 0;
  const Handle signal = loop->on_stop_signal([&] { ++stops; });
  std::raise(SIGTERM);
  CHECK(stops == 0);
  await([&] { return stops == 1; });
  std::raise(SIGINT);
  await([&] { return stops == 2; });
}

TEST_CASE_FIXTURE(Rig, "work that blocks delays neither a name lookup nor the loop's end") {
  std::promise<void> release;
  const Handle stuck = loop->off_loop([released = release.get_future().share()] { released.wait(); },
                                      [] { FAIL("called after the loop had gone"); });
  connection.server.host = "localhost";
  CHECK(get().status == 200);
  server.reset();
  loop.reset();
  release.set_value();
}

}  // namespace
}  // namespace rayferry::http::testing
