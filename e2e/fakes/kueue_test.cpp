#include "adapter/ray/resources.h"
#include "e2e/fakes/testbed.h"
#include "e2e/fakes/workload.h"
#include "kueue/names.h"
#include "testing/resources.h"

namespace rayferry::fakes {
namespace {

using adapter::kRayJobs;
using kueue::kWorkloads;
using Names = std::vector<std::string>;

std::string reason(const Json& object, const char* type) {
  return kube::condition(object, type)["reason"].str();
}
std::string why_waiting(const Json& workload) {
  return kube::condition(workload, "QuotaReserved")["message"].str();
}
Json head_template(const Json& job) { return ray_cluster_spec(job)["headGroupSpec"]["template"]; }

struct Checked : Testbed {
  Checked() {
    cluster.put(kueue::kAdmissionChecks, kube::with_condition(admission_check("check", "example.com/check"),
                                                              {"Active", true, "Active"}, clock.wall()));
    add_queue({.cpu = "2", .checks = {"check"}});
    submit(ray_job({.queue = "queue"}));
  }
  Json check() const { return workload()["status"]["admissionChecks"].item(0); }
  void set_check(const char* state) {
    patch(kWorkloads, kube::key(workload()),
          Json().set({"status", "admissionChecks"}, Json::array({check().set("state", state)})));
  }
  kube::Reply set_status(const Json& status) {
    return try_patch(kWorkloads, kube::key(workload()), Json().set("status", status));
  }
};

struct Prebuilt : Testbed {
  void add_workload() {
    const Json spec = Json::object({{"podSets", pod_sets(ray_job({}))}, {"queueName", "queue"}});
    cluster.put(kWorkloads, object(kWorkloads, {"default", "made"}).set("spec", spec));
    settle();
  }
  void add_job(const std::string& name, const std::string& cpu) {
    submit(ray_job({.name = name,
                    .queue = "queue",
                    .cpu = cpu,
                    .annotations = Json().set("kueue.x-k8s.io/prebuilt-workload-name", "made")}));
  }
};

TEST_CASE("a queued job of any kind runs on quota, which it gives back when deleted") {
  for (const kube::Resource& kind : job_kinds()) {
    CAPTURE(kind.kind);
    Testbed bed;
    bed.submit(job_of_kind(kind, {.queue = "queue", .cpu = "1500m"}));
    CHECK(is_admitted(bed.workload("job", kind)));
    CHECK(pods_ready(bed.get(kind)));
    CHECK(bed.started == Names{"job"});
    CHECK(bed.cluster.list(kWorkloads).size() == 1);
    const auto usage = [&] {
      return bed.cluster.get(kueue::kClusterQueues, {"", "queue"})["status"]["flavorsUsage"]
          .item(0)["resources"]
          .find("name", "cpu")["total"];
    };
    CHECK(usage() == "1500m");

    const std::uint64_t version = bed.cluster.version();
    bed.clock.advance(1min);
    CHECK(bed.cluster.version() == version);

    REQUIRE(bed.cluster.perform(kube::remove(kind, bed.get(kind))).ok());
    bed.settle();
    CHECK(bed.stopped == Names{"job"});
    CHECK(bed.cluster.list(kWorkloads).empty());
    CHECK(usage() == "0");
  }
}

TEST_CASE_FIXTURE(Testbed, "waiting jobs say why, and start by priority and then age") {
  cluster.put(kWorkloadPriorityClasses, priority_class("high", 10));
  submit(ray_job({.name = "first", .queue = "queue", .cpu = "2"}));
  submit(ray_job({.name = "huge", .queue = "queue", .cpu = "3"}));
  const Json brief = Json().set(kRunFor, "1s");
  submit(ray_job({.name = "older", .queue = "queue", .cpu = "2", .annotations = brief}));
  submit(ray_job({.name = "newer", .queue = "queue", .cpu = "2", .annotations = brief}));
  submit(ray_job(
      {.name = "urgent", .queue = "queue", .cpu = "2", .priority_class = "high", .annotations = brief}));
  CHECK(why_waiting(workload("newer")) ==
        "couldn't assign flavors to pod set head: insufficient unused quota for cpu in flavor default, 2 "
        "more needed");
  CHECK(why_waiting(workload("huge")).ends_with("current podset request (3) > maximum capacity (2)"));

  annotate(kOutcome, "fail", kRayJobs, "first");
  clock.advance(10s);
  CHECK(started == Names{"first", "urgent", "older", "newer"});
  CHECK(reason(workload("first"), "Finished") == "Failed");
  CHECK(reason(workload("newer"), "Finished") == "Succeeded");
  CHECK_FALSE(kube::has_finalizer(workload("newer"), kInUseFinalizer));
}

TEST_CASE_FIXTURE(Testbed, "a queue borrows from its cohort up to its limit") {
  add_queue({.name = "lender", .cpu = "4", .cohort = "all"});
  Json borrower = cluster_queue({.cpu = "1", .cohort = "all"});
  borrower.edit({"spec", "resourceGroups"})
      .edit_items()[0]
      .edit("flavors")
      .edit_items()[0]
      .edit("resources")
      .edit_items()[0]
      .set("borrowingLimit", "2");
  cluster.put(kueue::kClusterQueues, borrower);
  submit(ray_job({.name = "within", .queue = "queue", .cpu = "3"}));
  submit(ray_job({.name = "beyond", .queue = "queue"}));
  cluster.put(kueue::kLocalQueues, local_queue({"default", "lender"}, "lender"));
  submit(ray_job({.name = "owner", .queue = "lender", .cpu = "3"}));
  CHECK(started == Names{"within"});
  annotate(kOutcome, "succeed", kRayJobs, "within");
  CHECK(started.size() == 3);
}

TEST_CASE_FIXTURE(Testbed, "a restart counts the quota that is held before giving any out") {
  submit(ray_job({.name = "z-holder", .queue = "queue", .cpu = "2"}));
  submit(ray_job({.name = "a-waiter", .queue = "queue"}));
  kueue.emplace(api);
  settle();
  CHECK(started == Names{"z-holder"});
}

TEST_CASE_FIXTURE(Testbed,
                  "a preempted job holds its quota while it looks active, and gets its templates back") {
  add_queue({.cpu = "2", .preempts = true});
  cluster.put(kWorkloadPriorityClasses, priority_class("high", 10));
  submit(ray_job({.name = "spared", .queue = "queue"}));
  submit(ray_job({.queue = "queue", .annotations = Json().set(kHold, "Initializing")}));
  annotate(kHold, "Suspending");
  CHECK(head_template(get(kRayJobs))["spec"]["nodeSelector"]["pool"] == "a");

  submit(ray_job({.name = "urgent", .queue = "queue", .priority_class = "high"}));
  CHECK(reason(workload(), "Evicted") == "Preempted");
  CHECK(is_reserved(workload()));
  CHECK(why_waiting(workload("urgent")).ends_with("Pending the preemption of 1 workload(s)"));
  CHECK_FALSE(head_template(get(kRayJobs))["spec"]["nodeSelector"]);

  annotate(kHold, nullptr);
  CHECK(stopped == Names{"job"});
  CHECK(state("urgent") == "Running");
  annotate(kOutcome, "succeed", kRayJobs, "urgent");
  CHECK(started == Names{"spared", "job", "urgent", "job"});
}

TEST_CASE("deactivation does not stop a RayService, which keeps its quota") {
  Testbed bed;
  bed.submit(ray_service({.queue = "queue"}));
  bed.patch(kWorkloads, kube::key(bed.workload("job", adapter::kRayServices)),
            R"({"spec": {"active": false}})"_json);
  CHECK(is_reserved(bed.workload("job", adapter::kRayServices)));
  CHECK(bed.started.size() == 1);
  CHECK(bed.stopped.empty());
}

TEST_CASE("deactivation stops a job of any other kind, and reactivation starts it again") {
  for (const kube::Resource& kind : job_kinds()) {
    if (kind == adapter::kRayServices) continue;
    CAPTURE(kind.kind);
    Testbed bed;
    bed.submit(job_of_kind(kind, {.queue = "queue"}));
    const kube::Key key = kube::key(bed.workload("job", kind));
    bed.patch(kWorkloads, key, R"({"spec": {"active": false}})"_json);
    CHECK_FALSE(is_reserved(bed.workload("job", kind)));
    CHECK(bed.stopped.size() == 1);
    bed.patch(kWorkloads, key, R"({"spec": {"active": true}})"_json);
    CHECK(bed.started.size() == 2);
  }
}

TEST_CASE_FIXTURE(Testbed, "a stopped queue drains, and takes its jobs back when restarted") {
  submit(ray_job({.queue = "queue"}));
  patch(kueue::kClusterQueues, {"", "queue"}, R"({"spec": {"stopPolicy": "HoldAndDrain"}})"_json);
  CHECK(state() == "Suspended");
  CHECK(why_waiting(workload()) == "ClusterQueue queue is inactive");
  patch(kueue::kClusterQueues, {"", "queue"}, R"({"spec": {"stopPolicy": "None"}})"_json);
  CHECK(state() == "Running");
}

TEST_CASE_FIXTURE(Checked,
                  "an admission check holds back admission, and Retry resets it but leaves clusterName") {
  CHECK(is_reserved(workload()));
  CHECK(started.empty());
  REQUIRE(set_status(R"({"nominatedClusterNames": ["a"]})"_json).ok());
  REQUIRE(set_status(R"({"nominatedClusterNames": null, "clusterName": "a"})"_json).ok());
  set_check("Ready");
  CHECK(state() == "Running");
  set_check("Retry");
  CHECK(state() == "Suspended");
  CHECK(check()["message"] == "Reset to Pending after eviction. Previously: Retry");
  CHECK(is_reserved(workload()));
  CHECK_FALSE(is_admitted(workload()));
  CHECK(workload()["status"]["clusterName"] == "a");
}

TEST_CASE_FIXTURE(Checked, "a rejected check deactivates the Workload") {
  set_check("Rejected");
  CHECK(workload()["spec"]["active"] == false);
  CHECK(reason(workload(), "Evicted") == "DeactivatedDueToAdmissionCheck");
  CHECK_FALSE(is_reserved(workload()));
}

TEST_CASE_FIXTURE(Checked, "an inactive check makes its queue inactive") {
  patch(kueue::kAdmissionChecks, {"", "check"}, R"({"status": {"conditions": []}})"_json);
  CHECK(reason(cluster.get(kueue::kClusterQueues, {"", "queue"}), "Active") == "AdmissionCheckInactive");
  submit(ray_job({.name = "late", .queue = "queue"}));
  CHECK(reason(workload("late"), "QuotaReserved") == "Inadmissible");
}

TEST_CASE_FIXTURE(Checked, "clusterName must be a stored nominee, alone, and stay") {
  CHECK_FALSE(set_status(R"({"clusterName": "a"})"_json).ok());
  REQUIRE(set_status(R"({"nominatedClusterNames": ["a", "b"]})"_json).ok());
  CHECK_FALSE(set_status(R"({"clusterName": "a"})"_json).ok());
  REQUIRE(set_status(R"({"nominatedClusterNames": null, "clusterName": "a"})"_json).ok());
  CHECK_FALSE(set_status(R"({"clusterName": "b"})"_json).ok());
  CHECK(set_status(R"({"clusterName": null})"_json).ok());
}

TEST_CASE_FIXTURE(Prebuilt, "a job waits for its prebuilt Workload, adopts it, and does not share it") {
  add_job("job", "1000m");
  CHECK(state() == "Suspended");
  CHECK(cluster.list(kWorkloads).empty());
  add_workload();
  CHECK(kube::label(workload(), kJobUidLabel) == kube::uid(get(kRayJobs)));
  add_job("other", "1");
  CHECK(started == Names{"job"});

  REQUIRE(cluster.perform(kube::remove(kWorkloads, workload())).ok());
  settle();
  CHECK(state() == "Suspended");
}

TEST_CASE_FIXTURE(Prebuilt, "a prebuilt Workload with other pod sets is finished as out of sync") {
  add_workload();
  add_job("job", "2");
  CHECK(reason(workload(), "Finished") == "OutOfSync");
  CHECK(started.empty());
}

TEST_CASE_FIXTURE(Testbed, "a template that carries another admission's labels fails to start") {
  submit(ray_job({.queue = "queue"})
             .set({"spec", "rayClusterSpec", "headGroupSpec", "template", "metadata", "labels",
                   "kueue.x-k8s.io/cluster-queue-name"},
                  "other"));
  CHECK(reason(workload(), "Finished") == "FailedToStart");
  CHECK(started.empty());
}

TEST_CASE_FIXTURE(Testbed, "editing the pod sets of a running job replaces its Workload") {
  submit(ray_job({.queue = "queue"}));
  const std::string first = kube::uid(workload());
  patch(kRayJobs, {"default", "job"}, Json().set("spec", ray_job({.cpu = "2"})["spec"]));
  CHECK(kube::uid(workload()) != first);
  CHECK(is_admitted(workload()));
  CHECK(started.size() == 2);
}

TEST_CASE_FIXTURE(Testbed, "priority follows the job's label and the class's value") {
  cluster.put(kWorkloadPriorityClasses, priority_class("low", 1));
  cluster.put(kWorkloadPriorityClasses, priority_class("high", 10));
  submit(ray_job({.queue = "queue", .priority_class = "low"}));
  patch(kRayJobs, {"default", "job"}, Json().set({"metadata", "labels", kPriorityClassLabel}, "high"));
  CHECK(workload()["spec"]["priority"] == 10);
  patch(kWorkloadPriorityClasses, {"", "high"}, R"({"value": 20})"_json);
  CHECK(workload()["spec"]["priority"] == 20);
  CHECK(stopped.empty());
}

TEST_CASE_FIXTURE(Testbed, "an invalid job's Workload is put on hold") {
  submit(ray_job({.queue = "queue"}).set({"spec", "backoffLimit"}, -1));
  CHECK(state() == "ValidationFailed");
  CHECK(reason(workload(), "QuotaReserved") == "OnHold");
}

TEST_CASE_FIXTURE(Testbed, "a job whose pods are not ready in time is requeued after a delay") {
  kueue.emplace(api, KueueOptions{.pods_ready_timeout = 30s, .requeue_delay = 1min});
  submit(ray_job({.queue = "queue", .annotations = Json().set(kHold, "Initializing")}));
  clock.advance(30s);
  CHECK(reason(workload(), "Evicted") == "PodsReadyTimeout");
  annotate(kHold, nullptr);
  CHECK_FALSE(is_reserved(workload()));
  clock.advance(5min);
  CHECK(started == Names{"job"});
  CHECK(stopped.empty());
}

TEST_CASE_FIXTURE(Testbed, "a job for an existing Ray cluster is suspended and gets no Workload") {
  submit(ray_job({.queue = "queue", .managed_by = kMultiKueue})
             .erase({"spec", "rayClusterSpec"})
             .set({"spec", "clusterSelector", "ray.io/cluster"}, "shared"));
  CHECK(is_suspended(get(kRayJobs)));
  CHECK(cluster.list(kWorkloads).empty());
}

TEST_CASE("the default submitter is a pod set of its own") {
  const Json sets = pod_sets(ray_job({}).erase({"spec", "submissionMode"}));
  CHECK(sets.item(1)["name"] == "submitter");
  CHECK(sets.item(1)["template"]["spec"]["containers"].item(0)["resources"]["requests"]["cpu"] == "500m");
}

}  // namespace
}  // namespace rayferry::fakes
