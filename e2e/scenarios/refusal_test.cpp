#include "e2e/harness/steps.h"

#include "adapter/ray/resources.h"

// Jobs that Kueue or an operator would mishandle, or refuse without saying so.
namespace rayferry::scenarios {
namespace {

TEST_CASE("an invalid RayCluster is rejected in KubeRay's words, and holds no quota") {
  const Scenario s({.workers = {"w1"}});
  const Json cluster = s.submit({.name = std::string(54, 'a')}, adapter::kRayClusters);
  CHECK(contains(rejection(s, cluster), "no more than 53 characters"));
  EVENTUALLY(gone_from(s, s.w1, cluster) && !reserved(s, cluster));
}

TEST_SUITE("local") {
  TEST_CASE("an interactive RayJob is ready while it waits, and after a requeue waits for a new submission") {
    fleet::KueueOptions kueue{.pods_ready_timeout = 30min};
    const Scenario s({.workers = {"w1"}});
    for (const Cluster* cluster : {&s.manager, &s.w1}) s.local(*cluster).restart_kueue(kueue);
    const Json job = s.manager.create(s.job().set({"spec", "submissionMode"}, "InteractiveMode"));
    EVENTUALLY(state(s.manager, job) == "Waiting");
    EVENTUALLY(kube::is_true(s.workload(job), "PodsReady") &&
               kube::is_true(s.workload_copy(s.w1, job), "PodsReady"));

    patch(s.manager, job, R"({"spec": {"jobId": "first"}})"_json);
    EVENTUALLY(state(s.manager, job) == "Running");
    set_check(s, job, s.id, "Retry");
    EVENTUALLY(contains(s.cli({"explain", "job", "-n", s.id}).out, "waits for a new submission"));
    EVENTUALLY(state(s.w1, job) == "Waiting");
    CHECK_FALSE(on(s.w1, job)["spec"]["jobId"]);
  }

  TEST_CASE("a RayService stops for spec.suspend, gives its quota back, and starts again") {
    const Scenario s({.workers = {"w1"}});
    const Json service = s.submit({}, adapter::kRayServices);
    EVENTUALLY(runs_after(s, service, "w1"));
    patch(s.manager, service, R"({"spec": {"suspend": true}})"_json);
    EVENTUALLY(!reserved(s, service) && s.w1.list(adapter::kRayClusters).empty());
    EVENTUALLY(contains(s.cli({"explain", "rayservice/job", "-n", s.id}).out, "until spec.suspend is false"));

    patch(s.manager, service, R"({"spec": {"suspend": false}})"_json);
    EVENTUALLY(runs_after(s, service, "w1 w1"));
  }

  TEST_CASE("a RayService starts although the worker's Kueue resumes it late") {
    Scenario s({.workers = {"w1"}});
    // This policy keeps the worker's Kueue from resuming any service, until its binding goes.
    Json delay =
        R"({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicy", "spec": {
      "matchConstraints": {"resourceRules": [{"apiGroups": ["ray.io"], "apiVersions": ["v1"],
                                              "operations": ["UPDATE"], "resources": ["rayservices"]}]},
      "validations": [{"expression": "object.spec.rayClusterConfig.suspend == true"}]}})"_json;
    Json binding =
        R"({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicyBinding",
      "spec": {"validationActions": ["Deny"]}})"_json;
    s.w1.create(delay.set({"metadata", "name"}, s.id));
    binding = s.w1.create(binding.set({"metadata", "name"}, s.id).set({"spec", "policyName"}, s.id));
    const Json probe = s.w1.create(s.job({.name = "probe"}, adapter::kRayServices)
                                       .erase({"metadata", "labels"})
                                       .set({"spec", "rayClusterConfig", "suspend"}, true));
    const kube::Request resume = kube::merge_patch(
        adapter::kRayServices, kube::key(probe), Json().set({"spec", "rayClusterConfig", "suspend"}, false));
    EVENTUALLY(s.w1.send(kube::dry_run(resume)).refused());

    const Json service = s.submit({}, adapter::kRayServices);
    EVENTUALLY(Json::array(s.w1.list(adapter::kRayClusters)).item(0)["spec"]["suspend"] == true);
    s.w1.remove(s.w1.resource_of(binding), s.id);
    EVENTUALLY(runs_after(s, service, "w1"));
    CHECK(kube::annotation(on(s.manager, service), "rayferry.io/past-attempts") == "");
  }
}

TEST_SUITE("real-kueue") {
  TEST_CASE("a Job that the manager admits in part runs no more pods on the worker") {
    for (const int quota : {3, 2}) {
      const Scenario s({.manager = {.cpu = std::to_string(quota)}, .workers = {"w1"}});
      Json job =
          s.job({.annotations = Json().set("kueue.x-k8s.io/job-min-parallelism", "2")}, kube::kBatchJobs);
      job = s.manager.create(job.set({"spec", "parallelism"}, 8).set({"spec", "completions"}, 8));
      EVENTUALLY(runs_after(s, job, "w1"));
      CHECK(on(s.w1, job)["spec"]["parallelism"] == quota);
      CHECK(s.workload_copy(s.w1, job)["status"]["admission"]["podSetAssignments"].item(0)["count"] == quota);
    }
  }

  TEST_CASE("a JobSet that is requeued after a part has succeeded is ready on the manager too") {
    const Scenario s({.workers = {"w1"}});
    Json set = s.job({}, fakes::kJobSets);
    set.edit({"spec", "replicatedJobs"}).edit_items()[0].set("replicas", 3);
    set = s.manager.create(set);
    EVENTUALLY(runs_after(s, set, "w1"));
    annotate(s.w1, set, fakes::kPaused, "true");
    s.w1.edit_status(fakes::kJobSets, "job", [](Json& copy) {
      Json& part = copy.edit({"status", "replicatedJobsStatus"}).edit_items().at(0);
      part.set("active", 2).set("ready", 2).set("succeeded", 1);
    });
    EVENTUALLY(s.workload(set)["status"]["reclaimablePods"].item(0)["count"] == 1);

    s.w1.remove(fakes::kJobSets, "job");
    EVENTUALLY(s.starts(set) == "w1 w1" && kube::is_true(s.workload_copy(s.w1, set), "PodsReady"));
    EVENTUALLY(kube::is_true(s.workload(set), "PodsReady"));
  }
}

}  // namespace
}  // namespace rayferry::scenarios
