#include "e2e/simulation/fixture.h"
#include "testing/resources.h"

// A job preempts on one worker at a time, and where that costs least.
namespace rayferry::simulation {
namespace {

using dispatcher::Placement;

// Each worker is full with one job. The job on w2 matters less than that on w1.
struct Full : Fixture {
  explicit Full(Placement placement, bool gates = true)
      : Fixture({.options = {.placement = placement},
                 .workers = {{"w1", {.cpu = "2", .preempts = true}, {}, gates},
                             {"w2", {.cpu = "2", .preempts = true}, {}, gates}}}) {
    for (memory::ApiServer* each : clusters()) {
      for (const auto& [name, value] : {std::pair{"w1", 2}, {"w2", 1}, {"urgent", 9}})
        each->put(kWorkloadPriorityClasses, fakes::priority_class(name, value));
    }
    for (const std::string worker : {"w1", "w2"}) {
      submit({.name = "on-" + worker,
              .cpu = "2",
              .priority_class = worker,
              .annotations = Json().set(dispatcher::kClusters, worker)});
    }
    await([&] { return executions.size() == 2; });
    clock.advance(2s);
  }

  void submit_urgent() { submitted = submit({.name = "urgent", .cpu = "2", .priority_class = "urgent"}); }
  void submit_urgent_with_code() {
    for (const kube::Resource& resource : {kube::kConfigMaps, kube::kSecrets})
      manager().put(resource, to_copy(resource));
    submitted =
        submit_as(using_code(fakes::ray_job({.name = "urgent", .cpu = "2", .priority_class = "urgent"})));
  }
  std::string victims() const {
    std::vector<std::string> names;
    for (const Execution& each : executions) {
      if (each.stopped) names.push_back(kube::name(each.job));
    }
    return join(names, " ");
  }
};

TEST_CASE("an urgent job that two full workers could take evicts one victim, and the cheaper one") {
  for (const auto& [placement, gates] :
       {std::pair{Placement::kRanked, true}, {Placement::kRanked, false}, {Placement::kAllAtOnce, true}}) {
    CAPTURE(placement);
    CAPTURE(gates);
    Full f(placement, gates);
    f.submit_urgent();
    f.await([&] { return fakes::is_active(f.original()); }, 10s);
    f.clock.advance(20min);
    CHECK(f.victims() == "on-w2");
  }
}

TEST_CASE("a victim that is slow to go does not cost a second one under the other placements") {
  for (const Placement placement : {Placement::kIncremental, Placement::kAllAtOnce}) {
    Full f(placement);
    for (const char* worker : {"w1", "w2"})
      f.patch(worker, f.job(std::string("on-") + worker, worker),
              Json().set({"metadata", "annotations", fakes::kHold}, "Suspending"));
    f.submit_urgent();
    f.clock.advance(2min);
    CHECK(split(f.victims(), ' ').size() == 1);
  }
}

TEST_CASE("a job whose ConfigMap or Secret no worker will take evicts nobody") {
  for (const Placement placement : {Placement::kRanked, Placement::kAllAtOnce}) {
    for (const bool gates : {true, false}) {
      for (const kube::Resource& resource : {kube::kConfigMaps, kube::kSecrets}) {
        CAPTURE(placement);
        CAPTURE(gates);
        CAPTURE(resource.kind);
        Full f(placement, gates);
        for (const char* worker : {"w1", "w2"})
          f.cluster(worker).put(resource, to_copy(resource, "theirs00").erase({"metadata", "labels"}));
        f.submit_urgent_with_code();
        f.clock.advance(10min);
        CHECK(f.victims() == "");
        CHECK(contains(f.stuck_for(), "of its own"));
      }
    }
  }
}

TEST_CASE("a job whose Secret passes the dry run and is then refused preempts only a few times") {
  Full f(Placement::kRanked);
  const auto has_data = [](const memory::Change& change) {
    return change.resource == kube::kSecrets && contains(change.after.dump(), "ours0000");
  };
  const Handle on_w1 = f.refuse_on("w1", has_data), on_w2 = f.refuse_on("w2", has_data);
  f.submit_urgent_with_code();
  f.clock.advance(1h);
  CHECK(split(f.victims(), ' ').size() <= 8);
  CHECK(contains(f.rejection(), "did not take the Secret token"));
}

TEST_CASE("a job keeps the room that it has made while its Secret meets a passing error") {
  Full f(Placement::kRanked);
  int errors = 0;
  const Handle busy = f.cluster("w2").admit([&](memory::Change& change) -> std::optional<kube::Reply> {
    if (change.resource != kube::kSecrets || !contains(change.after.dump(), "ours0000") || ++errors > 3)
      return std::nullopt;
    return kube::Reply{503, Json().set("message", "busy"), "busy"};
  });
  f.submit_urgent_with_code();
  f.await([&] { return fakes::is_active(f.original()); }, 1min);
  CHECK(f.victims() == "on-w2");
  CHECK(dispatcher::past_attempts(f.original()).empty());
}

TEST_CASE("a job goes on to the next worker once its Secret has twice got no answer") {
  Full f(Placement::kRanked);
  int lost = 0;
  const auto lose_secret = [&](const http::Request& request) -> std::optional<memory::Fate> {
    if (!contains(request.body, "ours0000") || !contains(request.target, "/secrets")) return std::nullopt;
    ++lost;
    return memory::Fate::kLostRequest;
  };
  f.processes.front().network.set_faults("w2", {.script = lose_secret});
  f.submit_urgent_with_code();
  f.await([&] { return !dispatcher::past_attempts(f.original()).empty(); }, 5min);
  CHECK(lost == 2);
  f.await([&] { return fakes::is_active(f.original()); }, 5min);
}

TEST_CASE("of the workers on which a job could preempt, only the one that runs it sees its Secret's values") {
  Full f(Placement::kAllAtOnce);
  std::vector<Json> seen;
  const Handle watching = f.refuse_on("w1", [&](const memory::Change& change) {
    if (change.resource == kube::kSecrets) seen.push_back(change.after);
    return false;
  });
  f.submit_urgent_with_code();
  f.await([&] { return fakes::is_active(f.original()); }, 10s);
  CHECK(f.cluster("w2").get(kube::kSecrets, {"default", "token"})["data"]["a"] == "ours0000");
  REQUIRE(seen.size() == 1);
  CHECK(!contains(seen.front().dump(), "ours0000"));
  // A policy that looks at the keys must give the same answer as for the real Secret.
  CHECK(seen.front()["data"]["a"].is_string());
}

TEST_CASE("a job whose fit cannot be predicted preempts on one worker at a time too") {
  Full f(Placement::kRanked, false);
  for (const char* worker : {"w1", "w2"})
    f.patch(worker, f.job(std::string("on-") + worker, worker),
            Json().set({"metadata", "annotations", fakes::kHold}, "Suspending"));
  f.submitted = f.submit_as(partial_job({.name = "urgent", .cpu = "1", .priority_class = "urgent"}, 2, 1));
  f.clock.advance(2min);
  CHECK(split(f.victims(), ' ').size() == 1);
}

TEST_CASE("such a job preempts no more while it waits for an admission check of the first worker") {
  Full f(Placement::kRanked, false);
  for (const char* worker : {"w1", "w2"}) {
    const Json check = fakes::admission_check("nodes", "example.com/nodes");
    f.cluster(worker).put(kueue::kAdmissionChecks,
                          kube::with_condition(check, {"Active", true, "Active"}, f.clock.wall()));
    const Json queue = fakes::cluster_queue({.cpu = "2", .checks = {"nodes"}, .preempts = true});
    f.patch(worker, f.cluster(worker).get(kueue::kClusterQueues, {"", kQueue}),
            Json().set("spec", queue["spec"]));
  }
  f.submitted = f.submit_as(partial_job({.name = "urgent", .cpu = "1", .priority_class = "urgent"}, 2, 1));
  f.clock.advance(2min);
  CHECK(split(f.victims(), ' ').size() == 1);
}

TEST_CASE("every worker gets its turn, although the victims on the cheaper ones never go") {
  Layout layout{.options = {.placement = Placement::kAllAtOnce}, .workers = {}};
  for (const char* name : {"w1", "w2", "w3"})
    layout.workers.push_back({name, {.cpu = "2", .preempts = true}, {}, true});
  Fixture f(layout);
  for (memory::ApiServer* each : f.clusters())
    each->put(kWorkloadPriorityClasses, fakes::priority_class("urgent", 9));
  for (const std::string worker : {"w1", "w2", "w3"}) {
    const Json slow = Json().set(fakes::kHold, worker == "w3" ? "" : "Suspending");
    f.cluster(worker).put(adapter::kRayJobs,
                          fakes::ray_job({.name = "own", .queue = kQueue, .cpu = "2", .annotations = slow}));
  }
  f.clock.advance(5s);
  f.submitted = f.submit({.cpu = "2", .priority_class = "urgent"});
  f.await([&] { return bool(f.copy("w3")); }, 11min);
}

TEST_CASE("offers whose gates another dispatcher has left closed get to preempt") {
  Full f(Placement::kAllAtOnce);
  // The offers are made, and this rayferry is gone before it can open a gate.
  f.submit_urgent();
  f.await([&] { return f.own_workload("w1") && f.own_workload("w2"); });
  f.stop_rayferry();
  f.clock.advance(1min);
  REQUIRE(kube::is_true(f.own_workload("w2"), "BlockedOnPreemptionGates"));
  REQUIRE(f.victims() == "");
  f.start();
  f.await([&] { return fakes::is_active(f.original()); }, 1min);
  CHECK(f.victims() == "on-w2");
}

}  // namespace
}  // namespace rayferry::simulation
