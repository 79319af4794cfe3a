#include "adapter/startup.h"

#include <doctest/doctest.h>

#include "kube/meta/object.h"

namespace rayferry::adapter {
namespace {

Json pod_with(const char* list, const Json& container) {
  return R"({"metadata": {"name": "p", "uid": "u"}})"_json.set(
      {"status", list}, Json::array({Json(container).set("name", "c")}));
}

std::string words_of(const std::optional<Trouble>& trouble) { return trouble ? trouble->words : "(none)"; }

Json event_about(const Json& regarding, const char* reason) {
  return Json::object({{"regarding", regarding}, {"reason", reason}, {"note", "the note"}});
}

TEST_CASE("a pod's trouble is told in the kubelet's words, and a pod that only needs time has none") {
  const auto told = [](const Json& container) {
    return words_of(trouble_of(pod_with("containerStatuses", container)));
  };
  CHECK(told(R"({"state": {"waiting": {"reason": "ErrImagePull", "message": "not found"}}})"_json) ==
        "ErrImagePull: not found");
  CHECK(told(R"({"state": {"waiting": {"reason": "ContainerCreating"}}})"_json) == "(none)");
  CHECK(told(R"({"state": {"running": {}}})"_json) == "(none)");
  CHECK(told(R"({"state": {"terminated": {"exitCode": 0}}})"_json) == "(none)");
  CHECK(
      told(
          R"({"ready": true, "restartCount": 1, "state": {"running": {}}, "lastState": {"terminated": {"exitCode": 1}}})"_json) ==
      "(none)");
  CHECK(!trouble_of(
      R"({"status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "SchedulingGated"}]}})"_json));
}

TEST_CASE("a crash loop reads the same in each of its states") {
  const Json crash = R"({"terminated": {"exitCode": 3, "reason": "Error"}})"_json;
  for (const Json& state :
       {crash, R"({"running": {}})"_json,
        R"({"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 10s"}})"_json}) {
    const Json pod = pod_with("initContainerStatuses",
                              Json::object({{"state", state}, {"lastState", crash}, {"restartCount", 3}}));
    CHECK(words_of(trouble_of(pod)) == "CrashLoopBackOff: container c exited with code 3 (Error)");
    CHECK(!has_started(pod));
  }
}

TEST_CASE("a long download that has failed once and runs again is no crash loop") {
  const Json retried =
      R"({"restartCount": 1, "state": {"running": {}}, "lastState": {"terminated": {"exitCode": 1}}})"_json;
  CHECK(words_of(trouble_of(pod_with("initContainerStatuses", retried))) == "(none)");
}

TEST_CASE("a claim that does not exist is the job's fault, although it is the scheduler that reports it") {
  const auto trouble =
      trouble_of(R"({"status": {"conditions": [{"type": "PodScheduled", "reason": "Unschedulable",
      "message": "0/1 nodes are available: persistentvolumeclaim \"data\" not found. preemption: not helpful"}]}})"_json);
  REQUIRE(trouble);
  CHECK(trouble->type == Trouble::kFault);
}

TEST_CASE("a volume that failed to mount is no trouble once the image is being pulled") {
  const Json pod =
      pod_with("containerStatuses", R"({"state": {"waiting": {"reason": "ContainerCreating"}}})"_json);
  REQUIRE(is_being_created(pod));
  std::vector<Json> events{event_about(pod["metadata"], "FailedScheduling")};
  CHECK(!trouble_in_events(pod, events));
  events.push_back(event_about(pod["metadata"], "FailedMount"));
  CHECK(words_of(trouble_in_events(pod, events)) == "FailedMount: the note");
  events.insert(events.begin(), event_about(pod["metadata"], "Pulling"));
  CHECK(!trouble_in_events(pod, events));
}

TEST_CASE("pods that cannot be created are told of by KubeRay's status, or by an Event about the job") {
  const Json ray_job = R"({"kind": "RayJob", "status": {"rayClusterStatus": {"conditions":
      [{"type": "ReplicaFailure", "status": "True", "message": "no such ServiceAccount"}]}}})"_json;
  CHECK(words_of(refusal_of_pods(ray_job, {})) == "no such ServiceAccount");
  const Json set = R"({"kind": "JobSet", "metadata": {"name": "train", "uid": "u"}})"_json;
  const auto told = [&](const Json& regarding) {
    return words_of(refusal_of_pods(set, {event_about(regarding, "FailedCreate")}));
  };
  CHECK(told(R"({"uid": "u"})"_json) == "the note");
  CHECK(told(R"({"kind": "Job", "name": "train-workers-0"})"_json) == "the note");
  CHECK(told(R"({"kind": "Job", "name": "training"})"_json) == "(none)");
}

TEST_CASE("a Ray program has not started merely because its head has") {
  const auto start = [](const char* kind, const Json& status, const char* mode = "") {
    const Json job = Json::object({{"kind", kind}, {"status", status}}).set({"spec", "submissionMode"}, mode);
    return find_kind(built_in_kinds(), kind)->start(job);
  };
  const Json initializing = R"({"jobDeploymentStatus": "Initializing"})"_json;
  const Json running = R"({"jobDeploymentStatus": "Running"})"_json;
  CHECK(start("RayJob", initializing) == Start::kNotYet);
  CHECK(start("RayJob", initializing, "SidecarMode") == Start::kAskPods);
  CHECK(start("RayJob", Json(initializing).set("failed", 1)) == Start::kStarted);
  CHECK(start("RayJob", running) == Start::kAskPods);
  CHECK(start("RayJob", running, "HTTPMode") == Start::kStarted);
  CHECK(start("RayJob", R"({"jobDeploymentStatus": "Waiting"})"_json, "InteractiveMode") == Start::kStarted);
  CHECK(start("RayCluster", R"({"state": "suspended"})"_json) == Start::kNotYet);
  CHECK(
      start("RayCluster", R"({"conditions": [{"type": "RayClusterProvisioned", "status": "True"}]})"_json) ==
      Start::kStarted);
  CHECK(start("RayService", R"({"pendingServiceStatus": {"rayClusterName": "a"}})"_json) == Start::kNotYet);
  CHECK(start("RayService", R"({"activeServiceStatus": {"rayClusterName": "a"}})"_json) == Start::kStarted);
}

}  // namespace
}  // namespace rayferry::adapter
