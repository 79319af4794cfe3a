#include "testing/memory/network.h"

#include <doctest/doctest.h>

#include <ostream>

#include "kube/client/informer.h"
#include "testing/virtual_clock.h"

namespace rayferry::memory {
namespace {

constexpr const char* kMaps = "/api/v1/namespaces/default/configmaps";

Json config_map(const std::string& name) {
  return Json().set("metadata", Json::object({{"name", name}, {"namespace", "default"}}));
}

struct NetworkRig {
  explicit NetworkRig(std::uint64_t seed = 1) : clock(seed) {}

  Handle start(http::Request request) {
    response.reset();
    return client->send(std::move(request), [this](http::Response answer) { response = std::move(answer); });
  }
  Handle start_create() { return start({.method = "POST", .target = kMaps, .body = config_map("a").dump()}); }
  int finish(const Handle& /*call*/) {
    REQUIRE(clock.run_until([this] { return response.has_value(); }));
    return response->status;
  }
  Handle open_watch() {
    Handle watch = client->stream({.target = kMaps + std::string("?watch=true"), .timeout = 5min},
                                  {.on_data = [this](std::string_view data) { streamed += data; },
                                   .on_end = [this](http::Response end) { response = std::move(end); }});
    clock.advance(1s);
    return watch;
  }
  void set(Faults faults) { network.set_faults("worker", std::move(faults)); }
  void add(const std::string& name) { server.put(kube::kConfigMaps, config_map(name)); }
  bool created() const { return !server.list(kube::kConfigMaps).empty(); }

  VirtualClock clock;
  Fabric fabric{clock};
  ApiServer& server = fabric.add({.name = "worker"});
  Network network{fabric, "controller"};
  std::unique_ptr<http::Client> client = network.client("worker");
  std::optional<http::Response> response;
  std::string streamed;
};

TEST_CASE_FIXTURE(NetworkRig, "a request takes the link's latency each way") {
  set({.latency = 40ms});
  CHECK(finish(start_create()) == 201);
  CHECK(clock.elapsed() == 80ms);
}

TEST_CASE("each fault has its answer and its effect") {
  struct Case {
    Faults faults;
    int status_class;
    bool takes_effect;
  };
  const Case cases[] = {{{.lost_request = 1}, 0, false},
                        {{.lost_reply = 1}, 0, true},
                        {{.throttled = 1}, 4, false},
                        {{.error_before = 1}, 5, false},
                        {{.error_after = 1}, 5, true},
                        {{.slow = 1}, 2, true},
                        {{.partition = Partition::kRefused}, 0, false},
                        {{.partition = Partition::kSilent}, 0, false},
                        {{.script = [](const http::Request&) { return Fate::kLostReply; }}, 0, true}};
  for (const Case& each : cases) {
    CAPTURE(&each - cases);
    NetworkRig rig;
    rig.set(each.faults);
    CHECK(rig.finish(rig.start_create()) / 100 == each.status_class);
    rig.clock.advance(1h);
    CHECK(rig.created() == each.takes_effect);
  }
}

TEST_CASE_FIXTURE(NetworkRig, "a 429 says when to retry") {
  set({.throttled = 1, .retry_after = 7s});
  CHECK(finish(start_create()) == 429);
  CHECK(http::header(response->headers, "Retry-After") == "7");
}

TEST_CASE_FIXTURE(NetworkRig, "a conflict is a real one, so it spares a write that has no resourceVersion") {
  const Json made = server.put(kube::kConfigMaps, config_map("a"));
  const std::string target = kMaps + std::string("/a");
  set({.conflict = 1});
  CHECK(finish(start({.method = "PUT", .target = target, .body = made.dump()})) == 409);
  CHECK(kube::newer(kube::version(server.get(kube::kConfigMaps, kube::key(made))), kube::version(made)));
  CHECK(finish(start({.method = "DELETE", .target = target})) == 200);
}

TEST_CASE_FIXTURE(NetworkRig,
                  "a late write lands after its timeout and within the bound, though its sender is gone") {
  set({.late_write = 1, .max_lateness = 10min});
  CHECK(finish(start_create()) == 0);
  client.reset();
  CHECK_FALSE(created());
  CHECK(fabric.in_transit() == 1);
  clock.advance(10min);
  CHECK(created());
  CHECK(fabric.in_transit() == 0);
}

TEST_CASE_FIXTURE(NetworkRig, "a destroyed client calls nobody back, and its watches end on the server") {
  const Handle watch = open_watch();
  const Handle call = start_create();
  CHECK(server.open_watches() == 1);
  client.reset();
  clock.advance(1s);
  CHECK(created());
  CHECK_FALSE(response);
  CHECK(streamed.empty());
  CHECK(server.open_watches() == 0);
}

TEST_CASE_FIXTURE(NetworkRig, "a callback may destroy its client") {
  add("a");
  add("b");
  int pieces = 0;
  const Handle watch = client->stream({.target = kMaps + std::string("?watch=true")},
                                      {.on_data =
                                           [&](std::string_view) {
                                             client.reset();
                                             ++pieces;
                                           },
                                       .on_end = [](const http::Response&) { FAIL("ended"); }});
  clock.advance(1h);
  CHECK(pieces == 1);
}

TEST_CASE_FIXTURE(NetworkRig, "a lagging event holds up those behind it") {
  const Handle watch = open_watch();
  set({.lagging_watch = 1, .max_lag = 1min});
  add("first");
  set({});
  add("second");
  clock.advance(10ms);
  CHECK(streamed.empty());
  clock.advance(1min);
  REQUIRE(streamed.find("second") != std::string::npos);
  CHECK(streamed.find("first") < streamed.find("second"));
}

TEST_CASE_FIXTURE(NetworkRig, "a cut watch ends in the middle of an event") {
  const Handle watch = open_watch();
  set({.cut_watch = 1});
  add("a");
  CHECK(finish(watch) == 0);
  CHECK(streamed.starts_with("{"));
  CHECK_FALSE(streamed.ends_with("\n"));
}

TEST_CASE_FIXTURE(NetworkRig,
                  "a half-open watch is silent until its timeout, even once the link has recovered") {
  const Handle watch = open_watch();
  set({.half_open = 1});
  add("a");
  set({});
  add("b");
  CHECK(finish(watch) == 0);
  CHECK(streamed.empty());
  CHECK(clock.elapsed() == 5min);
}

TEST_CASE_FIXTURE(NetworkRig, "an expired watch opens, and then reports 410") {
  set({.expired = 1});
  CHECK(finish(open_watch()) == 200);
  CHECK((*Json::parse(streamed))["object"]["code"] == 410);
}

TEST_CASE_FIXTURE(NetworkRig, "a partition breaks the open watches of one process, and spares another") {
  const Handle watch = open_watch();
  set({.partition = Partition::kSilent});
  add("b");
  CHECK(finish(watch) == 0);
  CHECK(streamed.empty());
  CHECK(clock.elapsed() == 31s);

  client = Network(fabric, "other").client("worker");
  CHECK(finish(start_create()) == 201);
}

TEST_CASE_FIXTURE(NetworkRig, "an unknown host refuses connections") {
  client = network.client("nowhere");
  CHECK(finish(start_create()) == 0);
  CHECK(response->error == "connection refused");
}

// Runs an informer and a writer on a link that has every fault and then heals. Returns the trace.
std::string stormy_run(std::uint64_t seed) {
  NetworkRig rig(seed);
  std::string trace;
  rig.fabric.trace = [&](const std::string& line) { trace += format_duration(rig.clock.elapsed()) + line; };
  rig.set(all_faults(0.05));
  kube::Api api(rig.clock, rig.network.client("worker"));
  const kube::Informer informer(api, kube::kConfigMaps);
  std::vector<Handle> calls;
  for (int i = 0; i < 100; ++i) {
    const Json map = config_map("map-" + std::to_string(i % 7));
    calls.push_back(api.send(i % 3 == 0
                                 ? kube::Request{kube::Verb::kDelete, kube::kConfigMaps, kube::key(map)}
                                 : kube::create(kube::kConfigMaps, map),
                             [](const kube::Reply&) {}));
    rig.clock.advance(5s);
  }
  rig.set({});
  rig.clock.advance(15min);
  CHECK(informer.all() == rig.server.list(kube::kConfigMaps));
  return trace;
}

TEST_CASE("a cache catches up after any mix of faults") {
  for (std::uint64_t seed = 1; seed <= 30; ++seed) {
    CAPTURE(seed);
    stormy_run(seed);
  }
}

TEST_CASE("a seed replays exactly, and another seed differs") {
  CHECK(stormy_run(1) == stormy_run(1));
  CHECK(stormy_run(1) != stormy_run(2));
}

TEST_CASE("timers fire by due time, then in the order they were set, unless cancelled") {
  VirtualClock clock;
  std::string order;
  const Handle c = clock.after(2s, [&] { order += 'c'; });
  const Handle a = clock.after(1s, [&] { order += 'a'; });
  const Handle b = clock.after(1s, [&] { order += 'b'; });
  static_cast<void>(clock.after(1s, [&] { order += 'x'; }));
  CHECK_FALSE(clock.run_until([&] { return order.size() == 3; }, 1500ms));
  CHECK(clock.elapsed() == 1500ms);
  CHECK(clock.run_until([&] { return order.size() == 3; }));
  CHECK(order == "abc");
}

}  // namespace
}  // namespace rayferry::memory
