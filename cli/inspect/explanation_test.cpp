#include "cli/inspect/explanation.h"

#include <doctest/doctest.h>

namespace rayferry::cli {
namespace {

using namespace dispatcher;

// A managed RayJob whose Workload has quota, and whose one check is Pending with that message.
Evidence waiting(const std::string& message = "") {
  Evidence evidence{.kind = adapter::find_kind(adapter::built_in_kinds(), "rayjob")};
  evidence.job = R"({"kind": "RayJob", "spec": {"managedBy": "kueue.x-k8s.io/multikueue"}, "metadata":
    {"name": "train", "namespace": "team", "uid": "1", "labels": {"kueue.x-k8s.io/queue-name": "fleet"}}})"_json;
  evidence.workload = R"({"kind": "Workload", "metadata": {"name": "wl", "namespace": "team"},
    "status": {"conditions": [{"type": "QuotaReserved", "status": "True"}]}})"_json;
  evidence.workload.edit({"status", "admissionChecks"})
      .push(Json::object({{"name", "fleet"}, {"state", "Pending"}, {"message", message}}));
  return evidence;
}

Evidence placed(const Json& status, const std::string& message = "") {
  Evidence evidence = waiting(message);
  evidence.job = with_attempt(evidence.job, {.cluster = "w1", .id = "a"}).set("status", status);
  return evidence;
}

TEST_CASE("a summary is split into one reason for each cluster") {
  CHECK(parse_cluster_reasons("w1: full: cpu; and memory; w2, w3 and 4 more: cordoned") ==
        ClusterReasons{
            {"w1", "full: cpu; and memory"}, {"w2", "cordoned"}, {"w3", "cordoned"}, {"4 more", "cordoned"}});
  for (const char* text : {"", ";", "offered to w1", "the queue is unusable: why",
                           "rayferry.io/clusters: bad", "up and down: x"}) {
    CHECK(parse_cluster_reasons(text).empty());
  }
}

TEST_CASE("Kueue's own text on a check is not passed off as the dispatcher's reason") {
  CHECK(story_of(waiting("Reset to Pending after eviction. Previously: Retry")).reason ==
        story_of(waiting()).reason);
}

TEST_CASE("a placed job's state follows its operator") {
  const std::pair<const char*, State> cases[] = {
      {R"({})", State::kStarting},
      {R"({"jobDeploymentStatus": "Initializing"})", State::kStarting},
      {R"({"jobDeploymentStatus": "Running"})", State::kRunning},
      {R"({"jobDeploymentStatus": "SomethingNew"})", State::kRunning},
      {R"({"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"})", State::kSucceeded},
      {R"({"jobDeploymentStatus": "Complete", "jobStatus": "STOPPED"})", State::kFailed},
      {R"({"jobDeploymentStatus": "ValidationFailed"})", State::kFailed},
  };
  for (const auto& [status, state] : cases) {
    const Story story = story_of(placed(*Json::parse(status)));
    CHECK_MESSAGE(story.state == state, std::string(status));
    CHECK(story.cluster == "w1");
  }
}

TEST_CASE("a failed job shows the last lines that Ray reported") {
  std::string message = "exit code 1";
  for (int line = 1; line <= 12; ++line) message += "\nline " + std::to_string(line);
  const Story story = story_of(
      placed(R"({"jobDeploymentStatus": "Failed", "reason": "AppFailed"})"_json.set("message", message)));
  CHECK(story.reason == "AppFailed: exit code 1");
  REQUIRE(story.notes.size() == 10);
  CHECK(story.notes.back() == "line 12");
}

TEST_CASE("what the dispatcher says of a standing attempt is passed on, unless it is routine") {
  const Json running = R"({"jobDeploymentStatus": "Running"})"_json;
  CHECK(story_of(placed(running, "The workload was admitted on \"w1\"")).notes.empty());
  CHECK(story_of(placed(running, "w1 is lost")).notes == std::vector<std::string>{"w1 is lost"});
}

TEST_CASE("a job for an existing RayCluster is explained by its newest Event") {
  Evidence evidence = waiting();
  evidence.workload = {};
  evidence.job.set({"spec", "clusterSelector", "ray.io/cluster"}, "shared");
  evidence.events = R"([
    {"reason": "Waiting", "message": "w1: new", "eventTime": "2026-01-01T00:00:00.000000Z",
     "series": {"lastObservedTime": "2026-01-03T00:00:00.000000Z"}},
    {"reason": "Waiting", "message": "w1: old", "eventTime": "2026-01-02T00:00:00.000000Z"}])"_json.items();
  CHECK(story_of(evidence).clusters == ClusterReasons{{"w1", "new"}});
}

TEST_CASE("a Workload that may not be read is not said to be missing") {
  Evidence evidence = waiting();
  evidence.workload = {};
  CHECK(story_of(evidence).reason == "Kueue has made no Workload for it");
  evidence.workload_hidden = true;
  CHECK(story_of(evidence).state == State::kUnknown);
}

TEST_CASE("a deactivated job is told how to come back") {
  Evidence evidence = waiting();
  evidence.workload.set({"spec", "active"}, false);
  const Story story = story_of(evidence);
  CHECK(story.state == State::kInactive);
  CHECK(story.advice.find("kubectl patch -n team workload/wl") != std::string::npos);
}

TEST_CASE("a pod is in trouble only if it says why") {
  CHECK(
      pod_trouble(
          R"({"status": {"containerStatuses": [{"state": {"waiting": {"reason": "ContainerCreating"}}}]}})"_json)
          .empty());
  CHECK(
      pod_trouble(
          R"({"status": {"initContainerStatuses": [{"state": {"waiting": {"reason": "ErrImagePull", "message": "no such image"}}}]}})"_json) ==
      "ErrImagePull: no such image");
}

}  // namespace
}  // namespace rayferry::cli
