#include "e2e/simulation/fixture.h"

#include "adapter/ray/resources.h"
#include "kueue/names.h"

// These tests cover what must have gone from a worker before quota is freed or a job runs again.
namespace rayferry::simulation {
namespace {

bool has_ray_clusters(const Fixture& f) { return !f.cluster("w1").list(adapter::kRayClusters).empty(); }

TEST_CASE("the next attempt waits until the pods of the previous attempt have gone") {
  for (const kube::Resource& kind : fakes::job_kinds()) {
    CAPTURE(kind.kind);
    Fixture f;
    f.run(annotated(kind, {{fakes::kGrace, "25s"}}));
    f.set_stop_policy("w1", "HoldAndDrain");
    f.clock.advance(3min);
    CHECK(f.starts() == "w1 w2");
    CHECK(f.checker.violation() == "");
  }
}

TEST_CASE("the next attempt waits for the old pods even if the job's author removes the record meanwhile") {
  Fixture f;
  f.run(annotated(adapter::kRayJobs, {{fakes::kGrace, "25s"}}));
  // The job's status is not written, so it still looks active when its copy has gone.
  const auto fail_status = [](const http::Request& request) {
    return contains(request.target, "/rayjobs/job/status") ? memory::Fate::kErrorBefore
                                                           : memory::Fate::kServed;
  };
  f.processes.front().network.set_faults(kManager, {.script = fail_status});
  f.checker.allow_restart(f.submitted);
  f.remove(kManager, f.own_workload());
  f.await([&] { return !f.copy(); });
  f.annotate(kManager, dispatcher::kAttempt, nullptr);
  f.reconnect(kManager);
  f.await([&] { return f.executions.size() == 2; });
  CHECK(f.checker.violation() == "");
}

TEST_CASE("a pod that lingers is named and holds no quota, and the job goes on once it is removed") {
  Fixture f;
  f.run(annotated(kube::kBatchJobs, {{fakes::kGrace, "100h"}}));
  f.set_stop_policy("w1", "HoldAndDrain");
  f.clock.advance(1min);
  CHECK_FALSE(f.clock.run_until([&] { return f.holds_quota(); }, 1h));
  CHECK(f.starts() == "w1");
  const Json pod = f.cluster("w1").list(kube::kPods).at(0);
  CHECK(contains(kube::annotation(f.original(), dispatcher::kAttempt), kube::name(pod)));

  f.remove("w1", pod);
  f.await([&] { return f.starts() == "w1 w2"; }, 20s);
}

TEST_CASE("a job says so, and holds no quota, while its old pods cannot be listed") {
  Fixture f;
  f.run(fakes::batch_job({}));
  const auto fail_pods = [](const http::Request& request) {
    return contains(request.target, "/pods") ? memory::Fate::kErrorBefore : memory::Fate::kServed;
  };
  f.processes.front().network.set_faults("w1", {.script = fail_pods});
  f.set_stop_policy("w1", "HoldAndDrain");
  f.clock.advance(1min);
  CHECK_FALSE(f.holds_quota());
  CHECK(contains(kube::annotation(f.original(), dispatcher::kAttempt), "cannot be listed"));
}

TEST_CASE("pods that are slow to end do not reset the backoff of a job that is never ready") {
  Fixture f({.workers = {{"w1"}}});
  f.run(annotated(kube::kBatchJobs, {{fakes::kGrace, "30s"}}));
  const Json backoff = Json::object({{"count", 3}, {"requeueAt", format_time(f.clock.wall() + 5min)}});
  const Json evicted =
      kube::with_condition(f.own_workload(), {"Evicted", true, "PodsReadyTimeout"}, f.clock.wall());
  f.manager().put(kueue::kWorkloads, Json(evicted).set({"status", "requeueState"}, backoff));
  f.clock.advance(1min);
  CHECK(f.own_workload()["status"]["requeueState"] == backoff);
}

TEST_CASE("a Workload that its owner has deactivated stays so after a pod has lingered") {
  Fixture f;
  f.run(annotated(kube::kBatchJobs, {{fakes::kGrace, "1m"}}));
  f.patch(kManager, f.own_workload(), R"({"spec": {"active": false}})"_json);
  f.clock.advance(5min);
  CHECK(f.own_workload()["spec"]["active"] == false);
  CHECK(f.starts() == "w1");
}

TEST_CASE("a worker that does not let its pods be listed still passes its jobs on") {
  Fixture f;
  f.run(fakes::batch_job({}));
  f.cluster("w1").withdraw(kube::kPods);
  f.set_stop_policy("w1", "HoldAndDrain");
  f.await([&] { return f.starts() == "w1 w2"; }, 20s);
}

TEST_CASE("a copy that its worker evicts is deactivated before the manager's quota is freed") {
  Fixture f;
  f.run(fakes::ray_job({}));
  f.processes.front().network.set_faults("w1", {.latency = 2s});
  f.set_stop_policy("w1", "HoldAndDrain");
  f.await([&] { return !f.holds_quota(); });
  const Json workload = f.own_workload("w1");
  CHECK((!workload || workload["spec"]["active"] == false));
}

TEST_CASE("no pod outlives a job whose operator never lets go of its copy") {
  Fixture f;
  f.run(annotated(adapter::kRayJobs, {{fakes::kHold, "Deleting"}}));
  f.remove(kManager, f.submitted);
  f.clock.advance(1min);
  CHECK_FALSE(has_ray_clusters(f));
  CHECK_FALSE(f.copy());
}

TEST_CASE("no pod outlives a job whose copy has somebody else's finalizer") {
  Fixture f;
  f.run(fakes::ray_job({}));
  f.cluster("w1").put(adapter::kRayJobs, kube::with_finalizer(f.copy(), "example.com/backup"));
  f.remove(kManager, f.submitted);
  f.clock.advance(1min);
  CHECK_FALSE(has_ray_clusters(f));
  CHECK(f.copy()["metadata"]["finalizers"] == Json::strings({"example.com/backup"}));

  const std::string version = kube::version(f.copy());
  f.clock.advance(10min);
  CHECK(kube::version(f.copy()) == version);
}

TEST_CASE("a RayJob that deletes itself while rayferry is down loses its pods, and keeps its result") {
  Fixture f;
  f.run(annotated(adapter::kRayJobs, {{fakes::kDeleteSelf, "true"}, {fakes::kRunFor, "10s"}}));
  f.stop_rayferry();
  f.clock.advance(1min);
  CHECK_FALSE(has_ray_clusters(f));
  f.start();
  f.await([&] { return f.result() == "Succeeded" && !f.copy(); });
  CHECK(f.starts() == "w1");
}

}  // namespace
}  // namespace rayferry::simulation
