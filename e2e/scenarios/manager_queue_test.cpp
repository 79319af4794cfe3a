#include "e2e/harness/steps.h"

#include "adapter/ray/resources.h"
#include "kueue/names.h"

// The manager as one of its own workers.
namespace rayferry::scenarios {
namespace {

// Starts the controller with the workers "home", which is the manager and fills first, and w1.
void start_with_home(Scenario& s, const std::string& queue = kLocalQueue) {
  s.manager.create(
      fakes::multikueue_cluster("home", "never-read")
          .set({"metadata", "annotations"}, prefixed("manager-queue", queue).set("rayferry.io/tier", "0"))
          .set({"metadata", "labels", kTestLabel}, s.id));
  s.set_workers({"w1", "home"});
  s.start();
}

Json local_copy(const Scenario& s, const Json& job) {
  for (const Json& other : s.manager.list(s.manager.resource_of(job))) {
    if (kube::annotation(other, "rayferry.io/job-uid") == kube::uid(job)) return other;
  }
  return {};
}

TEST_CASE("a manager-queue that cannot work is reported, and gets no copy") {
  Setup setup = with_manager_as_worker({.workers = {"w1"}, .start = false});
  std::string queue = kLocalQueue;
  std::string cause;
  SUBCASE("it leads back to our check") {
    queue = kQueue;
    cause = "check";
  }
  SUBCASE("it shares a cohort with the outer queue") {
    setup.manager.cohort = setup.local.cohort = "shared";
    cause = "cohort";
  }
  SUBCASE("it does not exist") { queue = cause = "absent"; }
  Scenario s(setup);
  start_with_home(s, queue);

  const Json pinned = s.submit({.name = "pinned", .annotations = prefixed("clusters", "home")});
  EVENTUALLY(contains(reason(s, pinned), "home: ") && contains(reason(s, pinned), cause));
  CHECK(s.placed(s.submit({.name = "free"})).name() == "w1");
  CHECK(offers(s, s.manager, pinned) == 0);
}

TEST_SUITE("local") {
  TEST_CASE("one queue fills the manager first, and bursts to a worker") {
    Scenario s(with_manager_as_worker({.local = {.cpu = "1"}, .workers = {"w1"}, .start = false}));
    start_with_home(s);
    const Json first = s.submit({.name = "first"});
    EVENTUALLY(state(s.manager, first) == "Running");
    CHECK(s.workload(first)["status"]["clusterName"] == "home");
    const Json copy = local_copy(s, first);
    CHECK(kube::label(copy, fakes::kQueueLabel) == kLocalQueue);
    CHECK(copy["spec"]["managedBy"] != fakes::kMultiKueue);

    CHECK(running(s, s.submit({.name = "second"})).name() == "w1");
    CHECK(offers(s, s.w1, first) == 0);

    finish(s.manager, copy);
    EVENTUALLY(completed(s, first));
    EVENTUALLY(is_done_with(s.manager, copy) && s.manager.list(kueue::kWorkloads).size() == 2);
    // The room shows in the queue's status later still, and a job that came sooner would burst.
    EVENTUALLY(s.manager.get(kueue::kClusterQueues, s.id + "-local")["status"]["reservingWorkloads"] == 0);
    s.settle();
    const Json third = s.submit({.name = "third"});
    EVENTUALLY(local_copy(s, third));
    s.manager.remove(adapter::kRayJobs, "third");
    s.manager.remove(adapter::kRayJobs, "first");
    EVENTUALLY(!local_copy(s, third) && !local_copy(s, first));
  }

  TEST_CASE("the manager's copies of jobs with the longest names are valid, and distinct") {
    Scenario s(with_manager_as_worker({.workers = {"w1"}, .start = false}));
    start_with_home(s);
    const std::string stem(46, 'a');
    const Json one = s.submit({.name = stem + "1"});
    const Json two = s.submit({.name = stem + "2"});
    const Json batch = s.submit({.name = std::string(63, 'b')}, kube::kBatchJobs);

    for (const Json& job : {one, two}) {
      EVENTUALLY(state(s.manager, job) == "Running");
      CHECK(kube::name(local_copy(s, job)).size() <= 47);
    }
    EVENTUALLY(on(s.manager, batch)["status"]["active"] == 1);
    CHECK(s.manager.list(adapter::kRayJobs).size() == 4);
    CHECK_FALSE(s.ever_had(s.w1, kueue::kWorkloads));
  }

  TEST_CASE("a job that runs on the manager uses its ConfigMap in place") {
    Scenario s(with_manager_as_worker({.workers = {"w1"}, .start = false}));
    start_with_home(s);
    const Json code = s.manager.create(
        fakes::object(kube::kConfigMaps, {"", "code"}).set({"metadata", "labels"}, prefixed("copy", "true")));
    Json job = s.job({.annotations = Json().set(fakes::kOutcome, "succeed")});
    job = s.manager.create(job.set({"spec", "rayClusterSpec", "headGroupSpec", "template", "spec", "volumes"},
                                   R"([{"name": "code", "configMap": {"name": "code"}}])"_json));

    EVENTUALLY(completed(s, job) && is_done_with(s.manager, local_copy(s, job)));
    s.settle();
    CHECK(s.workload(job)["status"]["clusterName"] == "home");
    CHECK(kube::version(on(s.manager, code)) == kube::version(code));
  }
}

}  // namespace
}  // namespace rayferry::scenarios
