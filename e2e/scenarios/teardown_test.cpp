#include "e2e/harness/tools.h"

#include "adapter/ray/resources.h"

// What must have gone from a worker before a job runs again, and what shows when it does not go.
namespace rayferry::scenarios {
namespace {

// Like a pod on a dead node, this one stays until it is deleted by force.
Json lingering_pod(const Scenario& s, const Json& job) {
  Json pod = fakes::object(kube::kPods, {s.id, "lingering"});
  pod.set("spec", R"({"nodeName": "dead", "containers": [{"name": "main", "image": "none"}]})"_json);
  const Json kueues = on(s.w1, job)["spec"]["template"]["metadata"];
  pod.set({"metadata", "annotations"}, kueues["annotations"]);
  pod.set({"metadata", "labels", "kueue.x-k8s.io/podset"}, kueues["labels"]["kueue.x-k8s.io/podset"]);
  return s.w1.create(pod);
}

TEST_SUITE("local") {
  TEST_CASE("a drain, and the next attempt, wait for a pod that lingers, and hold no quota meanwhile") {
    const Scenario s({.manager = {.cpu = "1"}});
    const Json job = s.submit({.annotations = prefixed("clusters", "w1,w2")}, kube::kBatchJobs);
    EVENTUALLY(runs_after(s, job, "w1"));
    lingering_pod(s, job);

    fleet::Process drain(
        {{rayferry_binary(), "drain", "w1", "--requeue", "--kubeconfig", s.manager.kubeconfig_file()}},
        fleet::scratch(s.id + "/drain"));
    EVENTUALLY(contains(drain.output(), "the pod lingering has yet to end on w1"));
    CHECK(contains(s.cli({"explain", "job/job", "-n", s.id}).out, "the pod lingering has yet to end on w1"));
    const Json other = s.submit({.name = "other"});
    EVENTUALLY(runs_after(s, other, "w2"));
    finish(s.w2, other);
    EVENTUALLY(completed(s, other));
    CHECK(drain.running());
    CHECK(s.starts(job) == "w1");

    output_of(s.w1.kubectl({"delete", "pod", "lingering", "--force"}));
    CHECK(drain.wait() == 0);
    EVENTUALLY(runs_after(s, job, "w1 w2"));
  }

  TEST_CASE("a copy that is stuck in deletion loses its pods, and shows in doctor and in a metric") {
    const int port = fleet::reserve_port();
    const Scenario s({.workers = {"w1"}, .run = {.flags = {"--listen", loopback(port)}}});
    const Json job = s.submit();
    running(s, job);
    s.w1.edit(adapter::kRayJobs, "job",
              [](Json& copy) { copy = kube::with_finalizer(copy, "example.com/backup"); });
    const auto counts = [&](const std::string& copies) {
      return contains(http_get(port, "/metrics").body, "rayferry_stuck_copies{cluster=\"w1\"} " + copies);
    };
    CHECK(counts("0"));

    s.manager.remove(adapter::kRayJobs, "job");
    EVENTUALLY(s.w1.list(adapter::kRayClusters).empty());
    EVENTUALLY(counts("1"));
    const std::string findings = s.cli({"doctor"}).out;
    CHECK(contains(findings, "RayJob " + s.id + "/job: it has been stuck in deletion"));
    CHECK(contains(findings, "example.com/backup"));
  }

  TEST_CASE("a RayJob that deletes itself while rayferry is down loses its pods, and keeps its result") {
    Scenario s({.workers = {"w1"}});
    const Json job = s.submit();
    running(s, job);
    s.rayferry.stop();
    // This is what KubeRay does, and like KubeRay it names no propagation policy.
    const Json copy = s.w1.patch_status(adapter::kRayJobs, "job", R"({"jobDeploymentStatus": "Complete",
      "jobStatus": "SUCCEEDED", "endTime": "2100-01-01T00:00:00Z"})"_json);
    kube::Request deletion = kube::remove(adapter::kRayJobs, copy);
    deletion.body.erase("propagationPolicy");
    s.w1.call(deletion);

    EVENTUALLY(s.w1.list(adapter::kRayClusters).empty());
    s.rayferry.start();
    EVENTUALLY(completed(s, job) && is_clean(s.w1));
    CHECK(s.starts(job) == "w1");
  }
}

}  // namespace
}  // namespace rayferry::scenarios
