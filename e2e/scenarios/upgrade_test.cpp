#include "e2e/harness/steps.h"

#include "adapter/ray/resources.h"

// What the released binary has stored in clusters is taken up whole.
namespace rayferry::scenarios {
namespace {

TEST_SUITE("released") {
  TEST_CASE("jobs that the released binary has started are taken up") {
    Scenario s({.workers = {"w1"}, .run = {.binary = fleet::env("RELEASED_BIN")}});
    const Json code = s.manager.create(fakes::object(kube::kConfigMaps, {"", "code"})
                                           .set({"metadata", "labels"}, prefixed("copy", "true"))
                                           .set({"data", "key"}, "old"));
    Json needy = s.job({.name = "needy"});
    needy =
        s.manager.create(needy.set({"spec", "rayClusterSpec", "headGroupSpec", "template", "spec", "volumes"},
                                   R"([{"name": "code", "configMap": {"name": "code"}}])"_json));
    const Json ending = s.submit({.name = "ending"});
    const Json finished = s.submit({.name = "finished"});
    const Json deleted = s.submit({.name = "deleted"});
    for (const Json& job : {needy, ending, finished, deleted}) EVENTUALLY(runs_after(s, job, "w1"));
    REQUIRE(kube::label(on(s.w1, needy), "rayferry.io/manager") == "");
    annotate(s.w1, ending, fakes::kHold, "Suspending");
    set_check(s, ending, s.id, "Retry");
    EVENTUALLY(state(s.manager, ending) == "Suspending");

    s.rayferry.stop();
    finish(s.w1, finished);
    EVENTUALLY(state(s.w1, finished) == "Complete");
    s.manager.remove(adapter::kRayJobs, "deleted");
    s.rayferry.options.binary.clear();
    s.rayferry.start();

    EVENTUALLY(completed(s, finished) && is_done_with(s.w1, finished) && !on(s.w1, deleted));
    CHECK(state(s.w1, finished) == "Complete");
    annotate(s.w1, ending, fakes::kHold, nullptr);
    EVENTUALLY(runs_after(s, ending, "w1 w1"));
    for (const Json& copy : {on(s.w1, needy), s.workload_copy(s.w1, needy), on(s.w1, code)})
      EVENTUALLY(!kube::label(on(s.w1, copy), "rayferry.io/manager").empty());
    EVENTUALLY(contains(kube::annotation(on(s.manager, needy), "rayferry.io/attempt"), "clusterUid"));
    s.manager.patch(kube::kConfigMaps, "code", R"({"data": {"key": "new"}})"_json);
    EVENTUALLY(on(s.w1, code)["data"]["key"] == "new");

    for (const Json& job : {needy, ending}) finish(s.w1, job);
    EVENTUALLY(completed(s, needy) && completed(s, ending) && is_clean(s.w1) && !on(s.w1, code));
    for (const Json& job : {needy, finished}) CHECK(s.starts(job) == "w1");
    CHECK_FALSE(ran_twice_at_once(s));
  }
}

}  // namespace
}  // namespace rayferry::scenarios
