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
  // The job mounts a volume, whose ConfigMap or Secret is labelled for copying.
  void submit_urgent_with(const Json& volume, const kube::Resource& resource, Json object) {
    object.set({"metadata", "labels", dispatcher::kCopyLabel}, "true").set({"data", "a"}, "ours0000");
    manager().put(resource, object);
    const Json job = fakes::ray_job({.name = "urgent", .cpu = "2", .priority_class = "urgent"});
    submitted = submit_as(fakes::edit_templates(job, [&](const std::string&, std::int64_t, Json& pod) {
      pod.set({"spec", "volumes"}, Json::array({volume}));
    }));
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
  const std::pair<kube::Resource, Json> volumes[] = {
      {kube::kConfigMaps, R"({"name": "code", "configMap": {"name": "code"}})"_json},
      {kube::kSecrets, R"({"name": "code", "secret": {"secretName": "code"}})"_json}};
  for (const auto& [placement, gates] : {std::pair{Placement::kRanked, true},
                                         {Placement::kRanked, false},
                                         {Placement::kAllAtOnce, true},
                                         {Placement::kAllAtOnce, false}}) {
    for (const auto& [resource, volume] : volumes) {
      CAPTURE(placement);
      CAPTURE(gates);
      CAPTURE(resource.kind);
      Full f(placement, gates);
      const Json code = fakes::object(resource, {"default", "code"});
      for (const char* worker : {"w1", "w2"})
        f.cluster(worker).put(resource, Json(code).set({"data", "a"}, "theirs00"));
      f.submit_urgent_with(volume, resource, code);
      f.clock.advance(10min);
      CHECK(f.victims() == "");
      CHECK(contains(f.check_message(), "of its own"));
    }
  }
}

TEST_CASE("of the workers on which a job could preempt, only the one that runs it gets its Secret") {
  Full f(Placement::kAllAtOnce);
  const Handle watching = f.cluster("w1").admit([](memory::Change& change) {
    if (change.resource == kube::kSecrets) CHECK(!contains(change.after.dump(), "ours0000"));
    return std::nullopt;
  });
  f.submit_urgent_with(R"({"name": "code", "secret": {"secretName": "code"}})"_json, kube::kSecrets,
                       fakes::object(kube::kSecrets, {"default", "code"}));
  f.await([&] { return fakes::is_active(f.original()); }, 10s);
  CHECK(f.victims() == "on-w2");
  CHECK(f.cluster("w2").get(kube::kSecrets, {"default", "code"})["data"]["a"] == "ours0000");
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
