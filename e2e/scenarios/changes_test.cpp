#include "e2e/harness/steps.h"

#include "adapter/ray/resources.h"
#include "kueue/names.h"

// Every input can change while a job waits or runs. With periodic garbage collection off, only the change
// itself can be what makes the controller act.
namespace rayferry::scenarios {
namespace {

// A job waits with an offer on each worker, where a change has to reach it.
Setup waiting_on_both_workers() {
  return all_at_once({.w1 = {.cpu = "0"}, .w2 = {.cpu = "0"}, .run = kNoPeriodicGc});
}

Json cpu_of(const Json& workload) {
  const Json& pod = workload["spec"]["podSets"].item(0)["template"]["spec"];
  return pod["containers"].item(0)["resources"]["requests"]["cpu"];
}

void ask_for_cpu(const Scenario& s, const Json& job, const std::string& cpu) {
  s.manager.edit(adapter::kRayJobs, kube::name(job), [&](Json& latest) {
    Json& pod = latest.edit({"spec", "rayClusterSpec", "headGroupSpec", "template", "spec"});
    pod.edit("containers").edit_items().at(0).set({"resources", "requests", "cpu"}, cpu);
  });
}

TEST_SUITE("local") {
  TEST_CASE("a change of priority reaches the Workload copies in place, and restarts nothing") {
    const Scenario s(waiting_on_both_workers());
    const Json low = s.manager.create(fakes::priority_class(s.id + "-low", 1));
    const Json high = s.manager.create(fakes::priority_class(s.id + "-high", 100));
    const Json job = s.submit({.priority_class = kube::name(low)});
    EVENTUALLY(offered_to_both(s, job));
    const Json offer = s.workload_copy(s.w1, job);
    const auto has = [&](const Cluster& worker, const Json& priority_class, int value) {
      const Json spec = s.workload_copy(worker, job)["spec"];
      return spec["priority"] == value && spec["priorityClassRef"]["name"] == kube::name(priority_class);
    };
    const auto choose = [&](const Json& priority_class) {
      patch(s.manager, job,
            Json().set({"metadata", "labels", fakes::kPriorityClassLabel}, kube::name(priority_class)));
    };

    choose(high);
    EVENTUALLY(has(s.w1, high, 100) && has(s.w2, high, 100));
    set_cpu_quota(s, s.w1, "1");
    EVENTUALLY(runs_after(s, job, "w1"));

    choose(low);
    EVENTUALLY(has(s.w1, low, 1));
    patch(s.manager, s.workload(job), R"({"spec": {"priority": 7}})"_json);
    EVENTUALLY(has(s.w1, low, 7));
    s.w1.patch_status(adapter::kRayJobs, kube::name(job), R"({"message": "still busy"})"_json);
    EVENTUALLY(on(s.manager, job)["status"]["message"] == "still busy");
    s.settle();
    CHECK(has(s.w1, low, 7));
    CHECK(kube::uid(s.workload_copy(s.w1, job)) == kube::uid(offer));
    CHECK(runs_after(s, job, "w1"));
  }

  TEST_CASE("a waiting Workload copy is replaced when its pod sets differ, but not when its gates do") {
    const Scenario s(waiting_on_both_workers());
    const Json job = s.submit();
    EVENTUALLY(offered_to_both(s, job));
    const Json gated = s.workload_copy(s.w1, job);
    const Json resized = s.workload_copy(s.w2, job);

    patch(s.manager, gated, R"({"spec": {"preemptionGates": [{"name": "example.com/manager"}]}})"_json);
    patch(s.w1, gated, R"({"spec": {"preemptionGates": [{"name": "example.com/worker"}]}})"_json);
    s.w2.edit(kueue::kWorkloads, kube::name(resized), [](Json& copy) {
      copy.edit({"spec", "podSets"}).edit_items().at(0).set("count", 3);
    });
    EVENTUALLY(s.workload_copy(s.w2, job)["spec"]["podSets"] == resized["spec"]["podSets"]);
    s.settle();
    CHECK(kube::uid(s.workload_copy(s.w2, job)) != kube::uid(resized));
    CHECK(kube::uid(s.workload_copy(s.w1, job)) == kube::uid(gated));
  }

  TEST_CASE("a job that is edited runs as it was last written, and never beside its former self") {
    const Scenario s(waiting_on_both_workers());
    const Json job = s.submit();
    EVENTUALLY(offered_to_both(s, job));

    ask_for_cpu(s, job, "2");
    EVENTUALLY(cpu_of(s.workload_copy(s.w1, job)) == "2" && cpu_of(s.workload_copy(s.w2, job)) == "2");
    patch(s.manager, job, R"({"spec": {"entrypoint": "python edited.py"}})"_json);
    s.settle();
    set_cpu_quota(s, s.w1, "2");
    EVENTUALLY(runs_after(s, job, "w1"));
    CHECK(on(s.w1, job)["spec"]["entrypoint"] == "python edited.py");

    set_cpu_quota(s, s.w2, "3");
    ask_for_cpu(s, job, "3");
    EVENTUALLY(runs_after(s, job, "w1 w2") && gone_from(s, s.w1, job));
    CHECK(cpu_of(s.workload_copy(s.w2, job)) == "3");
    CHECK_FALSE(ran_twice_at_once(s));
  }

  TEST_CASE(
      "the offers of a waiting job follow its check, its config, its clusters and its own annotations") {
    const Scenario s(waiting_on_both_workers());
    const Json job = s.submit();
    const auto offered_only_to = [&](const Cluster& worker) {
      return nominees(s, job) == Json::strings({worker.name()}) && s.workload_copy(worker, job) &&
             !offered_to_both(s, job);
    };
    EVENTUALLY(offered_to_both(s, job));

    s.set_workers({"w1"});
    EVENTUALLY(offered_only_to(s.w1));

    const Json config = s.manager.create(fakes::multikueue_config(s.id + "-other", {"w2", "w1"}));
    s.manager.patch(kueue::kAdmissionChecks, s.id,
                    Json().set({"spec", "parameters", "name"}, kube::name(config)));
    EVENTUALLY(offered_to_both(s, job));

    annotate(s.manager, job, "rayferry.io/clusters", "w2");
    EVENTUALLY(offered_only_to(s.w2));
    annotate(s.manager, job, "rayferry.io/clusters", nullptr);
    EVENTUALLY(offered_to_both(s, job));

    annotate(s.manager, s.manager.get(kueue::kMultiKueueClusters, "w2"), "rayferry.io/cordoned", "true");
    EVENTUALLY(offered_only_to(s.w1));
  }

  TEST_CASE("a running job is seen to its end although its config has gone and its status was overwritten") {
    const Scenario s({.w2 = {.cpu = "0"}, .run = kNoPeriodicGc});
    const Json job = s.submit();
    EVENTUALLY(runs_after(s, job, "w1"));

    s.manager.remove(kueue::kMultiKueueConfigs, s.id);
    EVENTUALLY(!kube::is_true(s.manager.get(kueue::kAdmissionChecks, s.id), "Active"));
    s.manager.patch_status(adapter::kRayJobs, kube::name(job), R"({"jobId": "overwritten"})"_json);
    EVENTUALLY(on(s.manager, job)["status"]["jobId"] == on(s.w1, job)["status"]["jobId"]);

    finish(s.w1, job);
    EVENTUALLY(succeeded(s, job) && gone_from(s, s.w1, job));
    CHECK(s.starts(job) == "w1");
  }

  TEST_CASE("a job that nobody dispatches gets a warning, and runs once it is given our queue") {
    const Scenario s({.w2 = {.cpu = "0"}, .run = kNoPeriodicGc});
    const Json misdirected = s.submit({.name = "misdirected", .queue = kLocalQueue});
    const Json unqueued =
        s.manager.create(s.job().erase({"metadata", "labels"}).set({"spec", "suspend"}, true));
    EVENTUALLY(event(s.manager, misdirected, "NotDispatched") && event(s.manager, unqueued, "NotDispatched"));
    CHECK(warned(s.manager, misdirected, kLocalQueue));
    CHECK(warned(s.manager, unqueued, fakes::kQueueLabel));
    CHECK_FALSE(s.ever_had(s.w1, kueue::kWorkloads));

    patch(s.manager, unqueued, Json().set({"metadata", "labels", fakes::kQueueLabel}, kQueue));
    EVENTUALLY(runs_after(s, unqueued, "w1"));
  }
}

}  // namespace
}  // namespace rayferry::scenarios
