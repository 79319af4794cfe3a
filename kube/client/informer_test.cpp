#include "kube/client/informer.h"

#include "adapter/ray/resources.h"
#include "kube/client/watch_framer.h"
#include "kueue/names.h"
#include "testing/scripted_server.h"

namespace rayferry::kube {
namespace {

const Key kA{"team", "a"};

struct Watching : ScriptedServer {
  explicit Watching(Selection selection = {})
      : informer(*api, adapter::kRayJobs,
                 {.selection = std::move(selection), .on_state = [this] { ++state_changes; }}) {}

  // Answers the list, and gives the open watch.
  Exchange& sync(std::vector<Json> items = {object_at("a", 2)}, int version = 5) {
    Exchange& list = next();
    REQUIRE(list.query("watch").empty());
    list.answer(200, page_of(std::move(items), version));
    return next().open();
  }

  int state_changes = 0;
  Informer informer;
};

TEST_CASE_FIXTURE(Watching,
                  "the cache is unknown until the last page, and the watch starts at the list's version") {
  next().answer(200, page_of({object_at("a", 2)}, 9, "more"));
  CHECK_FALSE(informer.synced());
  next().answer(200, page_of({object_at("b", 3)}, 9));
  CHECK(informer.synced());
  CHECK(state_changes == 1);
  CHECK(informer.all().size() == 2);
  CHECK(informer.get(kA)["kind"] == "RayJob");
  CHECK(next().query("resourceVersion") == "9");
}

TEST_CASE_FIXTURE(Watching, "a watch that is cut resumes at once from its last whole event") {
  Exchange& watch = sync();
  watch.event("BOOKMARK", R"({"metadata":{"resourceVersion":"8"}})"_json);
  watch.data(R"({"type":"ADDED","obj)");
  watch.end({.error = "reset"});
  Exchange& resumed = next(0s).open();
  CHECK(resumed.query("resourceVersion") == "8");
  resumed.event("MODIFIED", object_at("a", 9).set({"metadata", "managedFields"}, 1));
  CHECK(informer.get(kA)["metadata"] == object_at("a", 9)["metadata"]);
  CHECK(state_changes == 1);
}

TEST_CASE_FIXTURE(Watching, "a watch that cannot be resumed is a failure until one stays open") {
  sync().end({.error = "reset"});
  next().end({.error = "connection refused"});
  REQUIRE(informer.failure() != nullptr);
  CHECK(informer.failure()->error == "connection refused");
  CHECK(next().open().query("resourceVersion") == "5");
  clock.advance(1s);
  CHECK(informer.failure() == nullptr);
  CHECK(state_changes == 3);
}

TEST_CASE_FIXTURE(Watching, "an expired watch leads to a list, and is no failure") {
  Exchange& watch = sync();
  SUBCASE("as an event") { watch.event("ERROR", R"({"code":410})"_json); }
  SUBCASE("as a status") { watch.answer(410, Json::object()); }
  SUBCASE("from the future") {
    watch.event("ERROR", R"({"code":504,"details":{"causes":[{"reason":"ResourceVersionTooLarge"}]}})"_json);
  }
  sync({}, 20);
  CHECK(informer.size() == 0);
  CHECK(state_changes == 1);
}

TEST_CASE_FIXTURE(Watching, "a watch that has expired during an outage leads to a list at once") {
  sync().end({.error = "reset"});
  for (int i = 0; i < 6; ++i) next().end({.error = "connection refused"});
  next().answer(410, Json::object());
  CHECK(next(0s).query("watch").empty());
}

TEST_CASE_FIXTURE(Watching, "a forbidden list is tried for ever, at most 30 seconds apart") {
  for (int i = 0; i < 20; ++i) next(30s).answer(403, R"({"message":"forbidden"})"_json);
  CHECK(clock.elapsed() > 3min);
  CHECK(informer.failure()->code == 403);
  CHECK(state_changes == 1);
  sync();
  CHECK(informer.failure() == nullptr);
}

TEST_CASE_FIXTURE(Watching, "the delay before a failed watch is tried again doubles from half a second") {
  sync().end({.error = "reset"});
  next(0s).answer(503, Json::object());
  for (const Duration least : {500ms, 1000ms, 2000ms, 4000ms, 8000ms, 15'000ms, 15'000ms}) {
    const Duration failed_at = clock.elapsed();
    next().answer(503, Json::object());
    CHECK(clock.elapsed() - failed_at >= least);
    CHECK(clock.elapsed() - failed_at < 2 * least);
  }
}

TEST_CASE("junk in place of a list is a failure") {
  for (const char* junk : {"<html>", "[]", R"({"metadata":{"resourceVersion":"1"}})", R"({"items":[]})",
                           R"({"items":[7],"metadata":{"resourceVersion":"1"}})"}) {
    CAPTURE(junk);
    Watching watching;
    watching.next().end({.status = 200, .body = junk});
    CHECK(watching.informer.failure() != nullptr);
    CHECK_FALSE(watching.informer.synced());
  }
}

TEST_CASE("junk in place of an event is a failure that a list cures") {
  for (const std::string& junk : {std::string("<html>\n"), std::string("7\n"), std::string(1000, '[') + "\n",
                                  std::string(R"({"type":"ADDED","object":{}})") + "\n",
                                  std::string(WatchFramer::kMaxEventBytes + 1, 'x')}) {
    Watching watching;
    Exchange& watch = watching.sync();
    watch.data(junk);
    CHECK_FALSE(watch.live);
    CHECK(watching.informer.failure() != nullptr);
    CHECK(watching.informer.size() == 1);
    watching.sync();
    CHECK(watching.informer.failure() == nullptr);
  }
}

TEST_CASE_FIXTURE(Watching, "a server that spoils every watch cannot make us spin") {
  std::function<void(Exchange&)> spoil;
  SUBCASE("by ending it") {
    spoil = [](Exchange& watch) { watch.end({.status = 200}); };
  }
  SUBCASE("by expiring it") {
    spoil = [](Exchange& watch) { watch.answer(410, Json::object()); };
  }
  for (int i = 0; i < 30; ++i) {
    Exchange& exchange = next();
    exchange.done ? exchange.answer(200, page_of({}, 5)) : spoil(exchange.open());
  }
  CHECK(clock.elapsed() > 1min);
  CHECK(informer.failure() != nullptr);
}

TEST_CASE("events split at any byte reach the cache whole") {
  const Json object = object_at("b", 6).set("note", "größe\n");
  const std::string stream = Json::object({{"type", "ADDED"}, {"object", object}}).dump() + "\n" +
                             Json::object({{"type", "DELETED"}, {"object", object_at("a", 7)}}).dump() + "\n";
  for (std::size_t at = 0; at <= stream.size(); ++at) {
    Watching watching;
    const Exchange& watch = watching.sync();
    watch.data(stream.substr(0, at));
    watch.data(stream.substr(at));
    REQUIRE(watching.informer.size() == 1);
    REQUIRE(watching.informer.get(key(object))["note"] == object["note"]);
  }
}

TEST_CASE_FIXTURE(Watching, "a write shows at once, and so does an object's end") {
  sync();
  const Json cached = informer.get(kA);
  const Json ending = object_at("a", 6).set({"metadata", "deletionTimestamp"}, "2026-01-01T00:00:00Z");
  SUBCASE("by a delete") {
    informer.assume(remove(adapter::kRayJobs, cached), {200, R"({"kind":"Status"})"_json});
  }
  SUBCASE("by the removal of its last finalizer") {
    const Json held = with_finalizer(ending, "f");
    informer.assume(remove(adapter::kRayJobs, cached), {200, held});
    CHECK(informer.get(kA)["metadata"] == held["metadata"]);
    informer.assume(update(adapter::kRayJobs, held, ending), {200, ending});
  }
  CHECK(informer.size() == 0);
}

TEST_CASE("only a real write to a watched object is assumed") {
  Watching watching({.ns = "team", .labels = "ours"});
  watching.sync({});
  const Json ours = object_at("a", 6).set({"metadata", "labels", "ours"}, "1");
  const Json elsewhere = Json(ours).set({"metadata", "namespace"}, "other");
  Informer& informer = watching.informer;
  informer.assume(dry_run(create(adapter::kRayJobs, ours)), {201, ours});
  informer.assume(create(adapter::kRayJobs, ours), {500, ours});
  informer.assume(create(kueue::kWorkloads, ours), {201, ours});
  informer.assume(create(adapter::kRayJobs, elsewhere), {201, elsewhere});
  informer.assume(create(adapter::kRayJobs, object_at("b", 6)), {201, ours});
  informer.assume(create(adapter::kRayJobs, ours), {201, object_at("a", 6)});
  CHECK(informer.size() == 0);
  informer.assume(create(adapter::kRayJobs, ours), {201, ours});
  CHECK(informer.size() == 1);
}

TEST_CASE_FIXTURE(Watching, "an object has the kind that was asked for, whatever the server says") {
  Exchange& watch = sync({object_at("a", 2).set("kind", "Foo")});
  CHECK(informer.get(kA)["kind"] == "RayJob");
  watch.event("MODIFIED", object_at("a", 6).set("kind", "Workload"));
  CHECK(informer.get(kA)["kind"] == "RayJob");
  informer.assume(create(adapter::kRayJobs, object_at("b", 7)), {201, object_at("b", 7).set("kind", "Foo")});
  CHECK(informer.get({"team", "b"})["kind"] == "RayJob");
}

}  // namespace
}  // namespace rayferry::kube
