#include "e2e/harness/steps.h"

#include "adapter/ray/resources.h"
#include "kueue/names.h"

namespace rayferry::scenarios {
namespace {

Json in_mode(const Scenario& s, const std::string& mode) {
  return s.job({.name = lower(mode)}).set({"spec", "submissionMode"}, mode);
}

Json mirrored_state(const Scenario& s, const Json& job) {
  return on(s.manager, job)["status"]["jobDeploymentStatus"];
}

TEST_SUITE("local") {
  TEST_CASE("a RayCluster is mirrored until it is deleted on the manager") {
    const Scenario s({.w2 = {.cpu = "0"}, .run = {.flags = {"--gc-interval", "0"}}});
    Json cluster = s.job({}, adapter::kRayClusters);
    Json group = cluster["spec"]["headGroupSpec"];
    group.set("groupName", "small").set("replicas", 2).set("minReplicas", 2).set("maxReplicas", 2);
    cluster = s.manager.create(cluster.set({"spec", "workerGroupSpecs"}, Json::array({group})));

    EVENTUALLY(runs_after(s, cluster, "w1"));
    s.settle();
    const Json status = on(s.manager, cluster)["status"];
    CHECK(status["state"] == "ready");
    CHECK(status["readyWorkerReplicas"] == 2);
    CHECK(status["desiredWorkerReplicas"] == 2);
    CHECK_FALSE(kube::is_true(s.workload(cluster), "Finished"));

    s.manager.remove(adapter::kRayClusters, kube::name(cluster));
    EVENTUALLY(gone_from(s, s.w1, cluster));
  }

  TEST_CASE("an edit of a RayService's serveConfigV2 reaches the running copy") {
    const Scenario s({.w2 = {.cpu = "0"}, .run = {.flags = {"--gc-interval", "0"}}});
    const Json service = s.submit({}, adapter::kRayServices);
    EVENTUALLY(runs_after(s, service, "w1"));
    CHECK(on(s.manager, service)["status"]["serviceStatus"] == "Running");
    const Json copy = on(s.w1, service);

    const std::string edited = "applications: [{name: next}]";
    patch(s.manager, service, Json().set({"spec", "serveConfigV2"}, edited));
    EVENTUALLY(on(s.w1, service)["spec"]["serveConfigV2"] == edited);
    patch(s.w1, service, R"({"spec": {"serveConfigV2": "drifted"}})"_json);
    EVENTUALLY(on(s.w1, service)["spec"]["serveConfigV2"] == edited);

    CHECK(kube::uid(on(s.w1, service)) == kube::uid(copy));
    CHECK(runs_after(s, service, "w1"));
    CHECK_FALSE(kube::condition(s.workload(service), "Evicted"));
  }

  TEST_CASE("a RayJob runs to its end in every submission mode") {
    const Scenario s({.w2 = {.cpu = "0"}});
    std::vector<Json> jobs;
    for (const char* mode : {"K8sJobMode", "HTTPMode", "SidecarMode", "InteractiveMode"}) {
      jobs.push_back(s.manager.create(in_mode(s, mode)));
    }
    const Json& interactive = jobs.back();
    EVENTUALLY(mirrored_state(s, interactive) == "Waiting");
    patch(s.manager, interactive, R"({"spec": {"jobId": "submitted-by-hand"}})"_json);
    EVENTUALLY(on(s.manager, interactive)["status"]["jobId"] == "submitted-by-hand");

    for (const Json& job : jobs) {
      INFO(kube::name(job));
      EVENTUALLY(runs_after(s, job, "w1"));
      finish(s.w1, job);
      EVENTUALLY(succeeded(s, job) && gone_from(s, s.w1, job));
      CHECK(s.starts(job) == "w1");
    }
  }

  TEST_CASE("an interactive RayJob, which ignores suspension while it waits, can still be evicted") {
    const Scenario s({.w2 = {.cpu = "0"}});
    const Json job = s.manager.create(in_mode(s, "InteractiveMode"));
    EVENTUALLY(mirrored_state(s, job) == "Waiting");

    set_active(s, job, false);
    EVENTUALLY(!reserved(s, job) && gone_from(s, s.w1, job) && s.w1.list(adapter::kRayClusters).empty());
    CHECK(mirrored_state(s, job) == "Suspended");
  }

  TEST_CASE("a RayJob that its worker finds invalid says so, frees its quota and is not tried again") {
    const Scenario s({.manager = {.cpu = "1"}, .w2 = {.cpu = "0"}});
    const Json invalid = s.submit({.name = std::string(48, 'x')});
    EVENTUALLY(mirrored_state(s, invalid) == "ValidationFailed");
    CHECK(contains(on(s.manager, invalid)["status"]["message"].str(), "47"));

    const Json next = s.submit();
    EVENTUALLY(runs_after(s, next, "w1"));
    EVENTUALLY(kube::condition(s.workload(invalid), "Finished")["reason"] == "Failed");
    EVENTUALLY(gone_from(s, s.w1, invalid));
    CHECK(std::ranges::count_if(s.history(s.w1, adapter::kRayJobs), [&](const Change& change) {
            return !change.before && kube::name(change.after) == kube::name(invalid);
          }) == 1);
  }

  TEST_CASE("a RayJob that deletes itself on completion leaves its result, and is not run again") {
    const Scenario s({.w2 = {.cpu = "0"}});
    const Json job = s.submit({.annotations = Json().set(fakes::kDeleteSelf, "true")});
    EVENTUALLY(runs_after(s, job, "w1"));

    SUBCASE("with the controller running") { finish(s.w1, job); }
    SUBCASE("with the controller down") {
      s.rayferry.stop();
      finish(s.w1, job);
      EVENTUALLY(kube::deleting(on(s.w1, job)));
      s.rayferry.start();
    }
    EVENTUALLY(succeeded(s, job) && gone_from(s, s.w1, job));
    s.settle();
    CHECK(on(s.manager, job)["status"]["jobStatus"] == "SUCCEEDED");
    CHECK(s.starts(job) == "w1");
  }
}

}  // namespace
}  // namespace rayferry::scenarios
