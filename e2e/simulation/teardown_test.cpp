#include "e2e/simulation/scene.h"

#include "adapter/ray/resources.h"
#include "kueue/names.h"

// What must have gone from a worker before quota is freed, or a job runs again.
namespace rayferry::simulation {
namespace {

bool has_ray_clusters(const Scene& s) { return !s.cluster("w1").list(adapter::kRayClusters).empty(); }

TEST_CASE("the next attempt waits until the pods of the last have gone") {
  for (const kube::Resource& kind : fakes::job_kinds()) {
    CAPTURE(kind.kind);
    Scene s;
    s.run(annotated(kind, {{fakes::kGrace, "25s"}}));
    s.set_stop_policy("w1", "HoldAndDrain");
    s.clock.advance(3min);
    CHECK(s.starts() == "w1 w2");
    CHECK(s.judge.breach() == "");
  }
}

TEST_CASE("the next attempt waits for the old pods even if the job's author removes the record meanwhile") {
  Scene s;
  s.run(annotated(adapter::kRayJobs, {{fakes::kGrace, "25s"}}));
  // The job's status is not written, so it still looks active when its copy has gone.
  const auto fail_status = [](const http::Request& request) {
    return contains(request.target, "/rayjobs/job/status") ? memory::Fate::kErrorBefore
                                                           : memory::Fate::kServed;
  };
  s.processes.front().network.set_faults(kManager, {.script = fail_status});
  s.judge.disturbed(s.submitted);
  s.remove(kManager, s.own_workload());
  s.await([&] { return !s.copy(); });
  s.annotate(kManager, dispatcher::kAttempt, nullptr);
  s.reconnect(kManager);
  s.await([&] { return s.runs.size() == 2; });
  CHECK(s.judge.breach() == "");
}

TEST_CASE("a pod that lingers is named and holds no quota, and the job goes on once it is removed") {
  Scene s;
  s.run(annotated(kube::kBatchJobs, {{fakes::kGrace, "100h"}}));
  s.set_stop_policy("w1", "HoldAndDrain");
  s.clock.advance(1min);
  CHECK_FALSE(s.clock.run_until([&] { return s.holds_quota(); }, 1h));
  CHECK(s.starts() == "w1");
  const Json pod = s.cluster("w1").list(kube::kPods).at(0);
  CHECK(contains(kube::annotation(s.original(), dispatcher::kAttempt), kube::name(pod)));

  s.remove("w1", pod);
  s.await([&] { return s.starts() == "w1 w2"; }, 20s);
}

TEST_CASE("a job says so, and holds no quota, while its old pods cannot be listed") {
  Scene s;
  s.run(fakes::batch_job({}));
  const auto fail_pods = [](const http::Request& request) {
    return contains(request.target, "/pods") ? memory::Fate::kErrorBefore : memory::Fate::kServed;
  };
  s.processes.front().network.set_faults("w1", {.script = fail_pods});
  s.set_stop_policy("w1", "HoldAndDrain");
  s.clock.advance(1min);
  CHECK_FALSE(s.holds_quota());
  CHECK(contains(kube::annotation(s.original(), dispatcher::kAttempt), "cannot be listed"));
}

TEST_CASE("pods that are slow to end do not wipe the backoff of a job that is never ready") {
  Scene s({.workers = {{"w1"}}});
  s.run(annotated(kube::kBatchJobs, {{fakes::kGrace, "30s"}}));
  const Json backoff = Json::object({{"count", 3}, {"requeueAt", format_time(s.clock.wall() + 5min)}});
  const Json evicted =
      kube::with_condition(s.own_workload(), {"Evicted", true, "PodsReadyTimeout"}, s.clock.wall());
  s.manager().put(kueue::kWorkloads, Json(evicted).set({"status", "requeueState"}, backoff));
  s.clock.advance(1min);
  CHECK(s.own_workload()["status"]["requeueState"] == backoff);
}

TEST_CASE("a Workload that its owner has deactivated stays so after a pod has lingered") {
  Scene s;
  s.run(annotated(kube::kBatchJobs, {{fakes::kGrace, "1m"}}));
  s.patch(kManager, s.own_workload(), R"({"spec": {"active": false}})"_json);
  s.clock.advance(5min);
  CHECK(s.own_workload()["spec"]["active"] == false);
  CHECK(s.starts() == "w1");
}

TEST_CASE("a worker that does not let its pods be listed still passes its jobs on") {
  Scene s;
  s.run(fakes::batch_job({}));
  s.cluster("w1").withdraw(kube::kPods);
  s.set_stop_policy("w1", "HoldAndDrain");
  s.await([&] { return s.starts() == "w1 w2"; }, 20s);
}

TEST_CASE("a copy that its worker evicts is deactivated before the manager's quota is freed") {
  Scene s;
  s.run(fakes::ray_job({}));
  s.processes.front().network.set_faults("w1", {.latency = 2s});
  s.set_stop_policy("w1", "HoldAndDrain");
  s.await([&] { return !s.holds_quota(); });
  const Json workload = s.own_workload("w1");
  CHECK((!workload || workload["spec"]["active"] == false));
}

TEST_CASE("no pod outlives a job whose operator never lets go of its copy") {
  Scene s;
  s.run(annotated(adapter::kRayJobs, {{fakes::kHold, "Deleting"}}));
  s.remove(kManager, s.submitted);
  s.clock.advance(1min);
  CHECK_FALSE(has_ray_clusters(s));
  CHECK_FALSE(s.copy());
}

TEST_CASE("no pod outlives a job whose copy has somebody else's finalizer") {
  Scene s;
  s.run(fakes::ray_job({}));
  s.cluster("w1").put(adapter::kRayJobs, kube::with_finalizer(s.copy(), "example.com/backup"));
  s.remove(kManager, s.submitted);
  s.clock.advance(1min);
  CHECK_FALSE(has_ray_clusters(s));
  CHECK(s.copy()["metadata"]["finalizers"] == Json::strings({"example.com/backup"}));

  const std::string version = kube::version(s.copy());
  s.clock.advance(10min);
  CHECK(kube::version(s.copy()) == version);
}

TEST_CASE("a RayJob that deletes itself while rayferry is down loses its pods, and keeps its result") {
  Scene s;
  s.run(annotated(adapter::kRayJobs, {{fakes::kDeleteSelf, "true"}, {fakes::kRunFor, "10s"}}));
  s.stop_rayferry();
  s.clock.advance(1min);
  CHECK_FALSE(has_ray_clusters(s));
  s.start();
  s.await([&] { return s.result() == "Succeeded" && !s.copy(); });
  CHECK(s.starts() == "w1");
}

}  // namespace
}  // namespace rayferry::simulation
