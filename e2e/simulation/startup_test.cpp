#include "e2e/simulation/fixture.h"

// A job whose pods cannot start moves to another worker, or says why it never will start.
namespace rayferry::simulation {
namespace {

using dispatcher::Placement;
using fakes::kNoImageOn;
using fakes::kNoNodesOn;

// Other things being equal, a job goes to w1.
Layout preferring_w1(Placement placement = Placement::kRanked) {
  return {.options = {.placement = placement},
          .queue = {.gpu = "16"},
          .workers = {{"w1", {.cpu = "8", .gpu = "8"}, Json().set(dispatcher::kTier, "0")},
                      {"w2", {.cpu = "8", .gpu = "8"}}}};
}

std::string past_workers(const Fixture& f) {
  std::vector<std::string> workers;
  for (const auto& past : dispatcher::past_attempts(f.original())) {
    if (past.id != "rejected") workers.push_back(past.cluster);
  }
  return join(workers, " ");
}

std::string last_cause(const Fixture& f) {
  REQUIRE(past_workers(f) != "");
  return dispatcher::past_attempts(f.original()).back().termination.message;
}

TEST_CASE("a job whose pods find no nodes says so, and moves after five minutes") {
  for (const kube::Resource& kind : {adapter::kRayJobs, kube::kBatchJobs, fakes::kJobSets}) {
    for (const Placement placement : {Placement::kRanked, Placement::kAllAtOnce, Placement::kIncremental}) {
      CAPTURE(kind.kind);
      CAPTURE(placement);
      Fixture f(preferring_w1(placement));
      f.set_stop_policy("w2", "Hold");
      f.submitted = f.submit_as(annotated(kind, {{kNoNodesOn, "w1"}}));
      f.await([&] { return contains(f.record(), "cannot be scheduled on w1: 0/2 nodes are available"); },
              30s);
      f.set_stop_policy("w2", "None");
      f.clock.advance(295s);
      CHECK(f.starts() == "");
      f.await([&] { return f.starts() == "w2"; }, 30s);
      CHECK(past_workers(f) == "w1");
      CHECK(contains(last_cause(f), "2 Insufficient cpu"));
    }
  }
}

TEST_CASE("a job whose pods find no nodes stays while no other worker has room") {
  Fixture f(preferring_w1());
  const Json other =
      f.submit({.name = "other", .cpu = "8", .annotations = Json().set(dispatcher::kClusters, "w2")});
  f.submitted = f.submit_as(annotated(adapter::kRayJobs, {{kNoNodesOn, "w1"}}));
  f.clock.advance(20min);
  CHECK(past_workers(f) == "");
  SUBCASE("a node comes") {
    f.annotate("w1", kNoNodesOn, nullptr);
    f.await([&] { return f.starts() == "w2 w1"; }, 5s);
    f.remove(kManager, other);
    f.clock.advance(1h);
    CHECK(f.starts() == "w2 w1");
    CHECK(!contains(f.record(), "cannot be scheduled"));
  }
  SUBCASE("room comes") {
    f.remove(kManager, other);
    f.await([&] { return f.starts() == "w2 w2"; }, 30s);
  }
}

TEST_CASE("incremental placement comes to every other worker before the one that had no nodes") {
  Fixture f({.options = {.placement = Placement::kIncremental, .incremental_step = 1},
             .workers = {{"w1"}, {"w2", {.cpu = "0"}}, {"w3"}}});
  f.submitted = f.submit_as(annotated(adapter::kRayJobs, {{kNoNodesOn, "w1"}}));
  f.await([&] { return f.starts() == "w3"; }, 11min);
}

TEST_CASE("a job does not go back and forth between workers that have no nodes") {
  Fixture f(preferring_w1());
  f.submitted = f.submit_as(annotated(adapter::kRayJobs, {{kNoNodesOn, "w1,w2"}}));
  f.clock.advance(30min);
  CHECK(past_workers(f) == "w1");
  CHECK(contains(f.record(), "cannot be scheduled on w2"));
}

TEST_CASE("a worker that had no nodes ranks last for like jobs for a while, and not for others") {
  Fixture f(preferring_w1());
  f.submitted = f.submit({.gpus = 2, .annotations = Json().set(kNoNodesOn, "w1")});
  f.await([&] { return f.starts() == "w2"; }, 6min);
  int jobs = 0;
  const auto worker_for = [&](int gpus) {
    f.submit({.name = "next-" + std::to_string(++jobs),
              .gpus = gpus,
              .annotations = Json().set(fakes::kRunFor, "1s")});
    f.clock.advance(10s);
    return f.executions.at(jobs).cluster;
  };
  CHECK(worker_for(2) == "w2");
  CHECK(worker_for(4) == "w2");
  CHECK(worker_for(1) == "w1");
  CHECK(worker_for(0) == "w1");
  f.clock.advance(30min);
  CHECK(worker_for(2) == "w1");
}

// Changes the pod that keeps the job from starting on w1.
void patch_pod(Fixture& f, const Json& patch) {
  REQUIRE(f.patch("w1", f.cluster("w1").list(kube::kPods).at(0), patch).ok());
}

TEST_CASE("a pod that only its own affinity keeps off the nodes marks the worker for no other job") {
  Fixture f(preferring_w1());
  f.submitted = f.submit_as(annotated(adapter::kRayJobs, {{kNoNodesOn, "w1"}}));
  f.await([&] { return contains(f.record(), "cannot be scheduled on w1"); }, 30s);
  patch_pod(f, R"({"spec": {"affinity": {"podAffinity": {"required": "a pod that does not exist"}}}})"_json);
  f.await([&] { return f.starts() == "w2"; }, 6min);
  f.submit({.name = "next"});
  f.await([&] { return f.executions.size() == 2; }, 10s);
  CHECK(f.starts() == "w2 w1");
}

TEST_CASE("the start timeout begins anew once a trouble has passed") {
  for (const char* trouble : {kNoNodesOn, kNoImageOn}) {
    CAPTURE(trouble);
    Fixture f(preferring_w1());
    f.submitted = f.submit_as(annotated(adapter::kRayJobs, {{trouble, "w1"}}));
    f.clock.advance(2min);
    const Json troubled = f.cluster("w1").list(kube::kPods).at(0)["status"];
    patch_pod(f, R"({"status": {"conditions": null, "containerStatuses": null}})"_json);
    f.clock.advance(6min);
    patch_pod(f, Json().set("status", troubled));
    f.clock.advance(4min);
    CHECK(past_workers(f) == "");
    f.await([&] { return f.starts() == "w2"; }, 2min);
  }
}

TEST_CASE("a Job of which a pod has run is not moved after that pod has gone") {
  Fixture f(preferring_w1());
  f.submitted = f.submit_as(annotated(kube::kBatchJobs, {{kNoNodesOn, "w1"}}));
  f.await([&] { return contains(f.record(), "cannot be scheduled"); }, 30s);
  patch_pod(f, R"({"status": {"containerStatuses": [{"name": "main", "state": {"running": {}}}]}})"_json);
  f.clock.advance(1min);
  patch_pod(f, R"({"status": {"containerStatuses": null}})"_json);
  f.clock.advance(20min);
  CHECK(past_workers(f) == "");
}

TEST_CASE("a job of which one pod has started is not moved for the sake of the others") {
  for (const kube::Resource& kind : {kube::kBatchJobs, fakes::kJobSets}) {
    Fixture f(preferring_w1());
    f.submitted = f.submit_as(annotated(kind, {{kNoNodesOn, "w1"}}));
    f.await([&] { return contains(f.record(), "cannot be scheduled"); }, 30s);
    Json pod = f.cluster("w1").list(kube::kPods).at(0).set({"metadata", "name"}, "running");
    pod.edit("metadata").erase("uid").erase("resourceVersion");
    pod = f.cluster("w1").put(kube::kPods, pod);
    f.patch("w1", pod, R"({"status": {"phase": "Running", "conditions": [], "containerStatuses":
                           [{"name": "main", "ready": true, "state": {"running": {}}}]}})"_json);
    f.clock.advance(20min);
    CHECK(past_workers(f) == "");
    CHECK(contains(f.record(), "cannot be scheduled on w1"));
  }
}

TEST_CASE("with a start timeout of zero a job stays where it is, and still says why") {
  Layout layout = preferring_w1();
  layout.options.start_timeout = 0s;
  Fixture f(layout);
  f.submitted = f.submit_as(annotated(adapter::kRayJobs, {{kNoNodesOn, "w1"}}));
  f.clock.advance(25min);
  CHECK(past_workers(f) == "");
  CHECK(contains(f.record(), "cannot be scheduled on w1"));
}

TEST_CASE("the manager's waitForPodsReady counts against the worker") {
  Fixture f(preferring_w1());
  f.run(fakes::ray_job({}));
  const kube::Condition timeout{"Evicted", true, "PodsReadyTimeout", "Exceeded the PodsReady timeout"};
  Json evicted = kube::with_condition(f.own_workload(), timeout, f.clock.wall());
  evicted.edit({"status", "admissionChecks"}).edit_items()[0].set("state", "Pending");
  f.patch(kManager, f.own_workload(), Json().set("status", evicted["status"]));
  f.await([&] { return f.executions.size() == 2; });
  CHECK(f.starts() == "w1 w2");
  CHECK(contains(last_cause(f), "its pods on w1 were not ready in time"));
}

TEST_CASE("a job whose image does not exist tries each worker, and is then rejected with each cause") {
  for (const Placement placement : {Placement::kRanked, Placement::kAllAtOnce}) {
    CAPTURE(placement);
    Layout layout = preferring_w1(placement);
    layout.workers.push_back({"w3"});
    Fixture f(layout);
    f.submitted = f.submit_as(annotated(adapter::kRayJobs, {{kNoImageOn, "w1,w2,w3"}}));
    f.await([&] { return contains(f.rejection(), "could not start in 3 attempts"); }, 17min);
    for (const std::string worker : {"w1", "w2", "w3"})
      CHECK(
          contains(f.rejection(), "cannot run on " + worker + ": ImagePullBackOff: Back-off pulling image"));
    f.clock.advance(1min);
    CHECK(f.checker.unmet_promise() == "");

    f.annotate(kManager, kNoImageOn, nullptr);
    f.patch(kManager, f.own_workload(), R"({"spec": {"active": true}})"_json);
    f.await([&] { return f.executions.size() == 1; }, 1min);
  }
}

TEST_CASE("a job with a fault gets three tries from a single worker too") {
  Fixture f({.workers = {{"w1"}}});
  f.submitted = f.submit_as(annotated(kube::kBatchJobs, {{kNoImageOn, "w1"}}));
  f.await([&] { return contains(f.rejection(), "could not start in 3 attempts"); }, 17min);
  CHECK(past_workers(f) == "w1 w1 w1");
}

TEST_CASE("a job whose image only one worker lacks waits for the other, which is full") {
  Fixture f(preferring_w1());
  f.submit({.name = "other",
            .cpu = "8",
            .annotations = Json().set(dispatcher::kClusters, "w2").set(fakes::kRunFor, "12m")});
  f.submitted = f.submit_as(annotated(adapter::kRayJobs, {{kNoImageOn, "w1"}}));
  f.await([&] { return f.starts() == "w2 w2"; }, 13min);
  CHECK(past_workers(f) == "w1");
}

TEST_CASE("a job that every worker's Kueue ends as OutOfSync is rejected after three attempts") {
  Fixture f;
  f.submitted = f.submit_as(fakes::ray_job({}));
  for (std::size_t starts = 1; starts <= 3; ++starts) {
    f.await([&] { return f.executions.size() == starts; });
    f.clock.advance(1s);
    const std::string worker = f.executions.back().cluster;
    const Json ended = kube::with_condition(f.own_workload(worker),
                                            {"Finished", true, "OutOfSync", "out of sync"}, f.clock.wall());
    f.patch(worker, ended, Json().set("status", ended["status"]));
  }
  f.await([&] { return contains(f.rejection(), "could not start in 3 attempts"); });
  CHECK(contains(f.rejection(), "the Kueue of w1 has ended the job as OutOfSync"));
  CHECK(contains(f.rejection(), "the Kueue of w2 has ended the job as OutOfSync"));
}

TEST_CASE("an attempt's end is recorded with its cause, even before Kueue has evicted the job") {
  Fixture f;
  f.run(fakes::ray_job({}));
  const std::string worker = f.starts();
  for (const std::string& cluster : {kManager, worker}) f.kueue_links.set_faults(cluster, {.latency = 2s});
  std::string cause;
  SUBCASE("a drain") {
    Json status = f.own_workload()["status"];
    status.edit("admissionChecks")
        .edit_items()[0]
        .set("state", "Retry")
        .set("message", cause = "w1 is being drained");
    f.patch(kManager, f.own_workload(), Json().set("status", status));
  }
  SUBCASE("a deactivation on the worker") {
    f.patch(worker, f.own_workload(worker), R"({"spec": {"active": false}})"_json);
    cause = "its Workload was deactivated";
  }
  f.await([&] { return !past_workers(f).empty(); });
  CHECK(contains(last_cause(f), cause));
}

}  // namespace
}  // namespace rayferry::simulation
