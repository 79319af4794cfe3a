#include "e2e/fakes/slices.h"
#include "e2e/simulation/fixture.h"

// An elastic job grows and shrinks in place, and both clusters charge for its size.
namespace rayferry::simulation {
namespace {

using fakes::count_of;

const std::vector<kube::Resource> kElasticKinds{kube::kBatchJobs, adapter::kRayClusters, adapter::kRayJobs,
                                                adapter::kRayServices};

Layout one_worker(const char* cpus = "6") { return {.workers = {{"w1", {.cpu = cpus}}}}; }

// A Job or a RayCluster is scaled on the manager, and a RayJob or a RayService by its autoscaler.
struct Elastic : Fixture {
  explicit Elastic(const kube::Resource& kind, Layout layout = one_worker())
      : Fixture(std::move(layout)), autoscales(kind == adapter::kRayJobs || kind == adapter::kRayServices) {
    run(fakes::made_elastic(fakes::job_of_kind(kind, {}), 1, autoscales));
  }

  void ask_for(int count) {
    REQUIRE(
        scale(autoscales ? "w1" : kManager, autoscales ? sized_object("w1", copy()) : submitted, count).ok());
    clock.advance(5s);
  }
  // Returns the count of the manager's slice, of the worker's, and of the pods that are asked for there.
  std::string sizes() const {
    return fmt::format("{} {} {}", count_of(own_workload()), count_of(own_workload("w1")),
                       count_of(sized_object("w1", copy())));
  }
  void check_at_rest(const std::string& expected_starts = "w1") {
    clock.advance(1min);
    CHECK(starts() == expected_starts);
    CHECK(checker.violation() == "");
    CHECK(checker.unmet_promise() == "");
  }

  bool autoscales;
};

void grow_and_shrink(Elastic& f) {
  const std::string uid = kube::uid(f.copy());
  for (const int count : {3, 1, 4, 5, 2}) {
    f.ask_for(count);
    CHECK(f.sizes() == fmt::format("{0} {0} {0}", count));
    f.check_at_rest();
  }
  CHECK(kube::uid(f.copy()) == uid);
}

TEST_CASE("an elastic job grows and shrinks with the same copy, and both clusters charge for its size") {
  for (const kube::Resource& kind : kElasticKinds) {
    CAPTURE(kind.kind);
    Elastic f(kind);
    grow_and_shrink(f);
  }
}

TEST_CASE("the first change of an elastic job may be to shrink") {
  for (const kube::Resource& kind : {adapter::kRayClusters, adapter::kRayJobs}) {
    Elastic f(kind);
    f.ask_for(0);
    CHECK(f.sizes() == "0 0 0");
    f.check_at_rest();
  }
}

TEST_CASE("a slice that its Kueue has failed to finish keeps no quota") {
  Layout layout = one_worker();
  layout.kueue.finishes_replaced_slices = false;
  Elastic f(adapter::kRayClusters, layout);
  grow_and_shrink(f);
}

TEST_CASE(
    "against a stand-in for Kueue v0.20, the autoscaler's size goes into annotations and not the spec") {
  Layout layout = one_worker();
  layout.kueue.follows_replica_sizes = true;
  Elastic f(adapter::kRayJobs, layout);
  grow_and_shrink(f);
  CHECK(count_of(f.original()) == 1);
  CHECK(kube::annotation(f.original(), fakes::kReplicaSizes) == R"([{"count":2,"name":"workers"}])");
}

TEST_CASE("a slice that has quota before Kueue has listed its checks does the job no harm") {
  Elastic f(adapter::kRayClusters);
  bool hides_checks = true;
  const Handle hiding = f.manager().admit([&](memory::Change& change) -> std::optional<kube::Reply> {
    if (!hides_checks || fakes::predecessor(change.after).name.empty()) return std::nullopt;
    if (kube::is_true(change.before, "QuotaReserved")) return kube::Reply{500, Json(), "not now"};
    if (kube::is_true(change.after, "QuotaReserved")) change.after.erase({"status", "admissionChecks"});
    return std::nullopt;
  });
  f.ask_for(3);
  REQUIRE(count_of(f.own_workload()) == 3);
  REQUIRE(!f.own_workload()["status"]["admissionChecks"]);
  hides_checks = false;
  f.check_at_rest();
  CHECK(f.sizes() == "3 3 3");
}

TEST_CASE("a JobSet that asks to be elastic is rejected, since Kueue cannot resize it") {
  Fixture f;
  f.submitted = f.submit_as(annotated(fakes::kJobSets, {{fakes::kElasticJob, "true"}}));
  f.await([&] { return contains(f.rejection(), "Kueue cannot resize a JobSet"); }, 10s);
}

TEST_CASE("new pods wait until the manager has room") {
  Layout layout = one_worker();
  layout.queue.cpu = "4";
  Elastic f(adapter::kRayJobs, layout);
  const Json other = f.submit({.name = "other", .cpu = "2"});
  f.clock.advance(5s);
  f.ask_for(3);
  CHECK(f.sizes() == "1 1 3");
  f.remove(kManager, other);
  f.await([&] { return f.sizes() == "3 3 3"; }, 5s);
  f.check_at_rest("w1 w1");
}

TEST_CASE("while a job waits for room to grow, it says so, is mirrored, and can end or be evicted") {
  for (const kube::Resource& kind : {kube::kBatchJobs, adapter::kRayJobs}) {
    CAPTURE(kind.kind);
    for (const std::string& event : std::vector<std::string>{"room", "end", "w1", kManager}) {
      CAPTURE(event);
      Elastic f(kind, one_worker("4"));
      const Json other = f.cluster("w1").put(
          kube::kBatchJobs, fakes::batch_job({.name = "other", .queue = kQueue, .cpu = "2"}));
      f.clock.advance(1s);
      f.ask_for(3);
      CHECK(count_of(f.own_workload("w1")) == 1);
      CHECK(contains(f.check_message(), "its new pods wait for room on w1"));
      if (event == "room") {
        f.remove("w1", other);
        f.await([&] { return f.sizes() == "3 3 3"; }, 5s);
      } else if (event == "end") {
        f.annotate("w1", fakes::kOutcome, "succeed");
        f.await([&] { return fakes::ending(f.original()) && !f.holds_quota(); }, 5s);
      } else {
        f.set_stop_policy(event, "HoldAndDrain");
        f.await([&] { return f.executions.front().stopped && !f.copy(); }, 10s);
        f.set_stop_policy(event, "None");
        f.remove("w1", other);
      }
      f.check_at_rest(event == "room" || event == "end" ? "w1 w1" : "w1 w1 w1");
    }
  }
}

TEST_CASE(
    "a job that has grown stops when it is evicted, and its autoscaler starts anew at the spec's size") {
  Elastic f(adapter::kRayJobs);
  f.ask_for(3);
  f.evict_on(kManager);
  f.await([&] { return f.executions.size() == 2; });
  f.check_at_rest("w1 w1");
  CHECK(f.sizes() == "1 1 1");
  f.ask_for(2);
  CHECK(f.sizes() == "2 2 2");
}

TEST_CASE("a job that has to wait to grow runs at the size that it has quota for") {
  Layout layout = one_worker();
  layout.queue.cpu = "6";
  Elastic f(kube::kBatchJobs, layout);
  for (const auto& [granted, expected] : {std::pair{5, "5 5 5"}, {2, "2 2 2"}}) {
    f.stop_rayferry();
    f.ask_for(granted);
    f.ask_for(9);
    f.start();
    f.check_at_rest();
    CHECK(f.sizes() == expected);
    f.ask_for(granted);
  }
}

TEST_CASE("a job that is resized before it starts shows as running, although the larger size never fits") {
  Layout layout = one_worker();
  layout.queue.cpu = "2";
  Fixture f(layout);
  f.set_stop_policy("w1", "Hold");
  f.submitted = f.submit_as(fakes::made_elastic(fakes::batch_job({}), 1));
  f.clock.advance(5s);
  f.scale(kManager, f.submitted, 3);
  f.clock.advance(5s);
  f.set_stop_policy("w1", "None");
  f.await([&] { return f.original()["status"]["active"] == 1; }, 10s);
}

TEST_CASE("a job that reaches its time limit while it waits to grow does not run again") {
  Layout layout = one_worker();
  layout.queue.cpu = "3";
  Fixture f(layout);
  f.run(
      fakes::made_elastic(fakes::batch_job({}), 1).set({"metadata", "labels", fakes::kTimeLimitLabel}, "60"));
  const Json other = f.submit({.name = "other", .cpu = "2"});
  f.clock.advance(10s);
  f.scale(kManager, f.submitted, 2);
  // Only the manager's Kueue notices, and it has finished that slice before rayferry looks.
  f.stop_rayferry();
  f.patch("w1", f.own_workload("w1"), R"({"spec": {"maximumExecutionTimeSeconds": 3600}})"_json);
  f.clock.advance(2min);
  f.start();
  f.await([&] { return f.executions.front().stopped; });
  f.remove(kManager, other);
  f.clock.advance(10min);
  CHECK(f.starts() == "w1 w1");
}

TEST_CASE("a slice that is deleted while another waits to replace it keeps no quota") {
  Layout layout = one_worker();
  layout.queue.cpu = "2";
  Elastic f(kube::kBatchJobs, layout);
  f.ask_for(3);
  f.remove(kManager, f.own_workload());
  f.await([&] { return !f.copy() && !f.holds_quota(); }, 10s);
}

TEST_CASE("a job runs on while rayferry knows that its slice was replaced, but not by which") {
  Elastic f(adapter::kRayClusters);
  const Json first = f.own_workload();
  f.kueue_links.set_faults(kManager, {.latency = 10s});
  const Json replaced =
      kube::with_condition(first, {"Finished", true, "WorkloadSliceReplaced"}, f.clock.wall());
  f.patch(kManager, first, Json().set("status", replaced["status"]));
  f.annotate(kManager, dispatcher::kAttempt, nullptr);
  f.clock.advance(5s);
  CHECK(!f.executions.front().stopped);
}

TEST_CASE("pods that run are charged for, even if their author has lowered maxReplicas since") {
  Elastic f(adapter::kRayJobs);
  f.ask_for(4);
  Json groups = f.original()["spec"]["rayClusterSpec"]["workerGroupSpecs"];
  groups.edit_items()[0].set("maxReplicas", 1);
  REQUIRE(f.patch(kManager, f.submitted, Json().set({"spec", "rayClusterSpec", "workerGroupSpecs"}, groups))
              .ok());
  f.check_at_rest();
  CHECK(f.sizes() == "4 4 4");
  f.ask_for(5);
  CHECK(f.sizes() == "4 4 5");
}

TEST_CASE(
    "a job that has shrunk starts again at the spec's size, even if the manager has no room for that yet") {
  Layout layout = one_worker();
  layout.queue.cpu = "3";
  Elastic f(adapter::kRayJobs, layout);
  f.ask_for(0);
  f.submit({.name = "other", .cpu = "2"});
  f.clock.advance(5s);
  f.evict_on("w1");
  f.await([&] { return f.copy() && f.sized_object("w1", f.copy()) && f.executions.size() == 4; });
  f.clock.advance(5s);
  CHECK(f.sizes() == "0 0 1");
}

TEST_CASE("a later attempt of a job that has grown is not tied to the manager's flavor") {
  Fixture f(one_worker());
  f.manager().put(kueue::kResourceFlavors, fakes::resource_flavor("default", Json().set("pool", "manager")));
  f.cluster("w1").put(kueue::kResourceFlavors, fakes::resource_flavor("default", Json().set("pool", "w1")));
  f.run(fakes::made_elastic(fakes::ray_cluster({}), 1));
  f.scale(kManager, f.submitted, 2);
  f.clock.advance(5s);
  f.evict_on(kManager);
  f.await([&] { return f.executions.size() == 2; });
  CHECK(f.copy()["spec"]["headGroupSpec"]["template"]["spec"]["nodeSelector"]["pool"] == "w1");
}

TEST_CASE("a job that MultiKueue has started is taken over while it waits to grow") {
  Layout layout = one_worker();
  layout.options.replace_multikueue = true;
  Elastic f(adapter::kRayClusters, layout);
  f.stop_rayferry();
  for (const auto& [on, object] :
       {std::pair{kManager, f.original()}, {"w1", f.copy()}, {"w1", f.own_workload("w1")}}) {
    Json ours;
    for (const auto& [key, value] : object["metadata"]["annotations"].members()) {
      if (key.starts_with("rayferry.io/") || key == fakes::kReplacementFor)
        ours.set({"metadata", "annotations", key}, nullptr);
    }
    REQUIRE(f.patch(on, object, ours).ok());
  }
  f.ask_for(3);
  f.start();
  f.clock.advance(5min);
  CHECK(f.starts() == "w1");
  CHECK(f.sizes() == "3 3 3");
  f.remove(kManager, f.submitted);
  f.check_at_rest();
}

TEST_CASE("a job runs on when the manager deletes its finished slices, or rayferry restarts") {
  Elastic f(adapter::kRayClusters);
  f.ask_for(3);
  for (const Json& slice : f.manager().list(kueue::kWorkloads)) {
    if (!kube::is_true(slice, "Finished")) continue;
    f.patch(kManager, slice, R"({"metadata": {"finalizers": null}})"_json);
    f.remove(kManager, slice);
  }
  f.check_at_rest();
  CHECK(f.manager().list(kueue::kWorkloads).size() == 1);
  f.stop_rayferry();
  f.ask_for(4);
  f.ask_for(5);
  f.start();
  f.check_at_rest();
  CHECK(f.sizes() == "5 5 5");
}

}  // namespace
}  // namespace rayferry::simulation
