#include <doctest/doctest.h>

#include "adapter/pods.h"
#include "adapter/ray/dashboard.h"
#include "base/text.h"
#include "dispatcher/model/record.h"
#include "server/logs/source.h"

namespace rayferry::server {
namespace {

const Json kJob = R"({"kind": "RayJob",
  "metadata": {"name": "j", "namespace": "n", "uid": "u1", "creationTimestamp": "2030-01-01T00:00:10Z"},
  "status": {"rayClusterName": "j-c", "jobId": "j-1",
             "rayClusterStatus": {"head": {"serviceName": "j-c-head-svc"}}}})"_json;

Result<adapter::LogSource> source_of(const Json& copy) {
  return adapter::log_source(*adapter::find_kind(adapter::built_in_kinds(), copy["kind"].str()), copy);
}

TEST_CASE(
    "a pod is a job's own by its Workload, its owner or its submission, and never by a label that names the "
    "job") {
  const Json copy = Json(kJob).set({"metadata", "annotations", kueue::kPrebuiltWorkload}, "w");
  const auto labelled = [](const char* key, const char* value) {
    return Json().set({"metadata", "labels", key}, value);
  };
  const Json head = labelled("ray.io/cluster", "j-c");
  CHECK(adapter::is_pod_of(head, copy));
  CHECK(adapter::is_pod_of(Json().set({"metadata", "annotations", kueue::kWorkloadAnnotation}, "w"), copy));
  // An author can give a job the submission id of another.
  const Json submitter =
      R"({"spec": {"containers": [{"env": [{"name": "RAY_JOB_SUBMISSION_ID", "value": "j-1"}]}]}})"_json;
  CHECK(adapter::is_pod_of(merge_patched(submitter, labelled("batch.kubernetes.io/job-name", "j")), copy));
  CHECK_FALSE(
      adapter::is_pod_of(merge_patched(submitter, labelled("batch.kubernetes.io/job-name", "k")), copy));
  CHECK_FALSE(adapter::is_pod_of(
      Json(head).set({"metadata", "annotations", kueue::kWorkloadAnnotation}, "other"), copy));
  CHECK_FALSE(adapter::is_pod_of(labelled("batch.kubernetes.io/job-name", "j"), copy));
  CHECK_FALSE(adapter::is_pod_of(labelled("ray.io/cluster", "j"), copy));
  CHECK_FALSE(adapter::is_pod_of(head, Json(copy).set({"spec", "clusterSelector", "ray.io/cluster"}, "j-c")));
}

TEST_CASE("the output of a distributed job is that of its leader, even if another pod starts first") {
  const Json worker =
      R"({"metadata": {"creationTimestamp": "2030-01-01T00:00:12Z"}, "status": {"phase": "Running"}})"_json;
  Json master = Json(worker).set({"metadata", "creationTimestamp"}, "2030-01-01T00:00:11Z");
  master.set({"metadata", "labels", "training.kubeflow.org/job-role"}, "master");
  CHECK(pod_to_read({master, worker}, kJob) == master);
  CHECK_FALSE(pod_to_read({master.set({"status", "phase"}, "Pending"), worker}, kJob));
  CHECK(source_of(Json(kJob).set("kind", "PyTorchJob"))->pod_labels == "training.kubeflow.org/job-name=j");
}

TEST_CASE("only the copy of that very job, on the worker of its attempt, is read") {
  const dispatcher::Cluster w1{.name = "w1"};
  const dispatcher::Cluster w2{.name = "w2"};
  const auto of = [](const char* uid) {
    return Json(kJob).set({"metadata", "annotations", dispatcher::kJobUidAnnotation}, uid);
  };
  const Json job = dispatcher::with_attempt(kJob, {.cluster = "w1", .id = "a"});
  std::vector<dispatcher::Copy> copies{{&w1, of("u0")},
                                       {&w1, kJob},
                                       {&w2, of("u1")},
                                       {&w1, of("u1").set("kind", "Workload")},
                                       {&w1, of("u1").set({"metadata", "namespace"}, "other")}};
  CHECK(current_copy(job, copies) == nullptr);
  copies.push_back({&w1, of("u1")});
  CHECK(current_copy(job, copies) == &copies.back());
  CHECK(current_copy(kJob, copies) == nullptr);
}

TEST_CASE("each submission mode has its output in its own place") {
  const auto in = [](const char* mode) { return Json(kJob).set({"spec", "submissionMode"}, mode); };
  CHECK(source_of(kJob)->pod_labels == "batch.kubernetes.io/job-name=j");
  CHECK(source_of(in("K8sJobMode"))->pod_labels == "batch.kubernetes.io/job-name=j");
  CHECK(source_of(in("SidecarMode"))->pod_labels == "ray.io/node-type=head,ray.io/cluster=j-c");
  CHECK(source_of(in("SidecarMode").erase("status"))->pod_labels.empty());
  for (const char* mode : {"HTTPMode", "InteractiveMode", "UserMode"}) {
    CHECK(source_of(in(mode))->dashboard ==
          "/api/v1/namespaces/n/services/j-c-head-svc:dashboard/proxy/api/jobs/j-1/logs");
    CHECK(source_of(in(mode).erase({"status", "jobId"}))->dashboard.empty());
    CHECK(source_of(in(mode).set({"status", "jobId"}, "j-2"))->run != source_of(in(mode))->run);
    CHECK_FALSE(source_of(in(mode).set({"status", "jobId"}, "a/b")));
  }
}

TEST_CASE("a dashboard's token is in the Secret that the cluster names, or else in that of its own name") {
  Json cluster = Json().set({"metadata", "name"}, "abc-" + std::string(49, 'x'));
  CHECK(adapter::token_secret(cluster).empty());
  CHECK(adapter::token_secret(cluster.set({"spec", "authOptions", "mode"}, "token")) ==
        "r" + std::string(49, 'x'));
  CHECK(adapter::token_secret(cluster.set({"spec", "authOptions", "secretName"}, "mine")) == "mine");
}

TEST_CASE("a RayService shows the head of its active cluster, or else of its pending one") {
  Json service =
      R"({"kind": "RayService", "status": {"pendingServiceStatus": {"rayClusterName": "new"}}})"_json;
  CHECK(source_of(service)->pod_labels.ends_with("cluster=new"));
  service.set({"status", "activeServiceStatus", "rayClusterName"}, "old");
  CHECK(source_of(service)->pod_labels.ends_with("cluster=old"));
}

TEST_CASE("the newest pod that has started is read, and never one of an earlier job") {
  const auto pod = [](const std::string& second, const char* phase) {
    return Json()
        .set({"metadata", "creationTimestamp"}, "2030-01-01T00:00:" + second + "Z")
        .set({"status", "phase"}, phase);
  };
  CHECK_FALSE(pod_to_read({pod("09", "Succeeded"), pod("11", "Pending")}, kJob));
  CHECK(pod_to_read({pod("10", "Failed"), pod("12", "Running"), pod("11", "Failed"), pod("13", "Pending")},
                    kJob) == pod("12", "Running"));

  const auto restarted = [&](int times) {
    const Json status = Json::object({{"name", "main"}, {"restartCount", times}});
    return position_of(pod("10", "Running").set({"status", "containerStatuses"}, Json::array({status})),
                       "main");
  };
  CHECK(restarted(10) > restarted(9));
}

TEST_CASE("the last lines are counted as tail counts them") {
  CHECK(last_lines("a\nb\nc\n", 2) == "b\nc\n");
  CHECK(last_lines("a\nb\nc", 2) == "b\nc");
  CHECK(last_lines("a\n\n\n", 2) == "\n\n");
  CHECK(last_lines("\na", 5) == "\na");
  CHECK(last_lines("a\n", 0).empty());
}

}  // namespace
}  // namespace rayferry::server
