#include "testing/memory/api_server.h"

#include <doctest/doctest.h>

#include <ostream>

#include "testing/memory/contract_session.h"
#include "testing/memory/network.h"
#include "testing/memory/status.h"
#include "testing/virtual_clock.h"

namespace rayferry::memory {
namespace {

struct Rig {
  Rig() { server.serve({kWidgets}); }

  VirtualClock clock;
  Fabric fabric{clock};
  ApiServer& server = fabric.add({.name = "manager", .history = 3});
  Network network{fabric, "controller"};
  kube::Api api{clock, network.client("manager")};
  Pump pump = [this](const std::function<bool()>& done) { clock.run_until(done); };
  ContractSession session{api, pump, "default"};
};

TEST_CASE_FIXTURE(Rig, "the in-memory server keeps the contract") { check_contract(api, pump); }

TEST_CASE_FIXTURE(Rig, "an observer is told of each commit and its writer") {
  std::vector<Change> seen;
  const Handle observer = server.observe([&](const Change& change) { seen.push_back(change); });
  const Json made = session.create("a");
  server.put(kWidgets, made);
  const Json done = server.put(kWidgets, Json(made).set({"status", "done"}, true), "operator");
  server.perform(kube::remove(kWidgets, made), "user");

  REQUIRE(seen.size() == 3);
  CHECK((seen[0].writer == "controller" && !seen[0].before && seen[0].after == made));
  CHECK((seen[1].writer == "operator" && seen[1].subresource == "status" && seen[1].after == done));
  CHECK((seen[2].writer == "user" && seen[2].before == done && !seen[2].after));
}

TEST_CASE_FIXTURE(Rig, "an admission hook edits or refuses a write") {
  const Handle hook = server.admit([](Change& change) -> std::optional<kube::Reply> {
    if (!change.after) return failure(403, "Forbidden", "keep it");
    change.after.set({"spec", "suspend"}, true);
    return std::nullopt;
  });
  const Json made = session.create("a");
  CHECK(made["spec"]["suspend"] == true);
  CHECK(session.outcome(kube::remove(kWidgets, made)) == "403 Forbidden");
  CHECK(server.list(kWidgets) == std::vector{made});
}

TEST_CASE_FIXTURE(Rig, "a watch resumes only from as far back as the history goes") {
  std::vector<std::string> versions;
  for (const char* name : {"a", "b", "c", "d", "e"}) versions.push_back(kube::version(session.create(name)));
  session.watch({{"resourceVersion", versions[0]}});
  CHECK(session.next_event()["object"]["code"] == 410);
  session.watch({{"resourceVersion", versions[1]}});
  CHECK(kube::name(session.next_event()["object"]) == "c");
}

TEST_CASE_FIXTURE(Rig, "a restart ends watches and expires their versions") {
  const std::string old = kube::version(session.create("a"));
  session.watch({{"resourceVersion", kube::version(session.create("b"))}});
  server.restart();
  CHECK_FALSE(session.next_event());
  session.watch({{"resourceVersion", old}});
  CHECK(session.next_event()["object"]["code"] == 410);
}

TEST_CASE_FIXTURE(Rig, "a withdrawn resource loses its objects, watches and routes") {
  const kube::Request discover = kube::get_path("/apis/" + kWidgets.api_version());
  CHECK(session.send(discover).ok());
  session.watch({{"resourceVersion", kube::version(session.create("a"))}});
  server.withdraw(kWidgets);
  CHECK(session.next_event()["type"] == "DELETED");
  CHECK_FALSE(session.next_event());
  CHECK(session.send(session.list()).code == 404);
  CHECK(session.send(discover).code == 404);
}

TEST_CASE_FIXTURE(Rig, "two clusters never give the same UID") {
  const Json map = session.object(kube::kConfigMaps, "a");
  CHECK(kube::uid(server.put(kube::kConfigMaps, map)) !=
        kube::uid(fabric.add({.name = "worker"}).put(kube::kConfigMaps, map)));
}

}  // namespace
}  // namespace rayferry::memory
