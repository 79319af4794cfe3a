#include "cli/inspect/explanation.h"

#include <doctest/doctest.h>

#include "dispatcher/model/names.h"
#include "dispatcher/model/record.h"
#include "dispatcher/reason/reasons.h"

namespace rayferry::cli {
namespace {

using namespace dispatcher;

// A managed RayJob whose Workload has quota, and whose one check is Pending with that message.
JobObjects waiting(const std::string& message = "") {
  JobObjects objects{.kind = adapter::find_kind(adapter::built_in_kinds(), "rayjob")};
  objects.job = R"({"kind": "RayJob", "spec": {"managedBy": "kueue.x-k8s.io/multikueue"}, "metadata":
    {"name": "train", "namespace": "team", "uid": "1", "labels": {"kueue.x-k8s.io/queue-name": "fleet"}}})"_json;
  objects.workload = kueue::Workload(R"({"kind": "Workload", "metadata": {"name": "wl", "namespace": "team"},
    "status": {"conditions": [{"type": "QuotaReserved", "status": "True"}]}})"_json);
  objects.workload.edit({"status", "admissionChecks"})
      .push(Json::object({{"name", "fleet"}, {"state", "Pending"}, {"message", message}}));
  return objects;
}

JobObjects placed(const Json& status, const std::string& message = "") {
  JobObjects objects = waiting(message);
  objects.job = with_attempt(objects.job, {.cluster = "w1", .id = "a"}).set("status", status);
  return objects;
}

TEST_CASE("a summary is split into one reason for each cluster") {
  CHECK(parse_summary("w1: full: cpu; and memory; w2, w3 and 4 more: cordoned") ==
        WorkerReasons{
            {"w1", "full: cpu; and memory"}, {"w2", "cordoned"}, {"w3", "cordoned"}, {"4 more", "cordoned"}});
  for (const char* text : {"", ";", "offered to w1", "the queue is unusable: why",
                           "rayferry.io/clusters: bad", "up and down: x"}) {
    CHECK(parse_summary(text).empty());
  }
}

TEST_CASE("Kueue's own text on a check is not passed off as the dispatcher's reason") {
  CHECK(explanation_of(waiting("Reset to Pending after eviction. Previously: Retry")).reason ==
        explanation_of(waiting()).reason);
}

TEST_CASE("the advice fits the cause: a smaller size, an admin's help, or a corrected job") {
  const auto advice_if_stuck = [](const Reason& why, const std::string& demand = "{}") {
    JobObjects objects = waiting();
    objects.workload = objects.workload.with_active(false);
    objects.workload.edit({"metadata", "annotations"})
        .set(kStuckAnnotation, "true")
        .set(kDemand, demand)
        .set(kHeld, reason::kStuck(why.message).message);
    return explanation_of(objects).advice;
  };
  CHECK(contains(advice_if_stuck(reason::kTooSmall("cpu")), "Submit it again in a size"));
  CHECK(contains(advice_if_stuck(reason::kNoLocalQueue(std::string("team/fleet"))), "rayferry sync-queues"));
  CHECK(contains(advice_if_stuck(reason::kOfferRefused({"exceeded quota"}), R"({"denials": {"w1": "no"}})"),
                 "once that has been put right"));
  JobObjects faulty = waiting();
  faulty.workload = faulty.workload.with_rejection(reason::kTooManyFaults(3, "no such image").message, {})
                        .with_active(false);
  CHECK(contains(explanation_of(faulty).advice, "correct it and submit it again"));
}

TEST_CASE("a deactivated job is not called inactive while its copy may still run") {
  JobObjects objects = placed({});
  objects.workload = objects.workload.with_active(false);
  CHECK(explanation_of(objects).state == State::kStopping);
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
    const Explanation explanation = explanation_of(placed(*Json::parse(status)));
    CHECK_MESSAGE(explanation.state == state, std::string(status));
    CHECK(explanation.cluster == "w1");
  }
}

TEST_CASE("a failed job shows the last lines that Ray reported") {
  std::string message = "exit code 1";
  for (int line = 1; line <= 12; ++line) message += "\nline " + std::to_string(line);
  const Explanation explanation = explanation_of(
      placed(R"({"jobDeploymentStatus": "Failed", "reason": "AppFailed"})"_json.set("message", message)));
  CHECK(explanation.reason == "AppFailed: exit code 1");
  REQUIRE(explanation.notes.size() == 10);
  CHECK(explanation.notes.back() == "line 12");
}

TEST_CASE("the reason of a failed job is the exception that ends its last traceback") {
  const auto reason_for = [](const std::string& lines) {
    const std::string message =
        "Job entrypoint command failed with exit code 1, last available logs (truncated):\n";
    return explanation_of(placed(R"({"jobDeploymentStatus": "Failed"})"_json.set("message", message + lines)))
        .reason;
  };
  CHECK(
      reason_for("    raise value\nray.exceptions.RayTaskError(KeyError): ray::f()\n  File \"a.py\", line 3\n"
                 "KeyError: 'x'\nShutting down: bye\n") == "KeyError: 'x'");
  CHECK(reason_for("Traceback (most recent call last):\n  File \"a.py\"\nmodel.Diverged\n") ==
        "model.Diverged");
  CHECK(reason_for("epoch: 1\n  loss 3\nno such file\n")
            .starts_with("Job entrypoint command failed with exit code 1"));
}

TEST_CASE("what the dispatcher says of a standing attempt is passed on, unless it is routine") {
  const Json running = R"({"jobDeploymentStatus": "Running"})"_json;
  CHECK(explanation_of(placed(running, "The workload was admitted on \"w1\"")).notes.empty());
  // An adopted job keeps the message of Kueue's own MultiKueue.
  CHECK(explanation_of(placed(running, "The workload got reservation on \"w1\"")).notes.empty());
  CHECK(explanation_of(placed(running, "w1 is lost")).notes == std::vector<std::string>{"w1 is lost"});
}

TEST_CASE("a job for an existing RayCluster is explained by its newest Event") {
  JobObjects objects = waiting();
  objects.workload = {};
  objects.job.set({"spec", "clusterSelector", "ray.io/cluster"}, "shared");
  objects.events = R"([
    {"reason": "Waiting", "message": "w1: new", "eventTime": "2026-01-01T00:00:00.000000Z",
     "series": {"lastObservedTime": "2026-01-03T00:00:00.000000Z"}},
    {"reason": "Waiting", "message": "w1: old", "eventTime": "2026-01-02T00:00:00.000000Z"}])"_json.items();
  CHECK(explanation_of(objects).workers == WorkerReasons{{"w1", "new"}});
}

TEST_CASE("a job is told to edit its annotations only if that would end its wait") {
  const auto is_told = [](const Reason& why) {
    return contains(explanation_of(waiting(why.message)).advice, "annotations");
  };
  CHECK(is_told(reason::kSeveralHosts("RayCluster", std::string("shared"), {"w1", "w2"}, kClusters)));
  CHECK(is_told(reason::kUnknownWorker(kClusters, std::string("w9"))));
  CHECK_FALSE(is_told(reason::kNoRoom("w1: cordoned; w2: " + reason::kExcluded(kClusters).message)));
}

TEST_CASE("a Workload that may not be read is not said to be missing") {
  JobObjects objects = waiting();
  objects.workload = {};
  CHECK(explanation_of(objects).reason == "Kueue has made no Workload for it");
  objects.workload_hidden = true;
  CHECK(explanation_of(objects).state == State::kUnknown);
}

TEST_CASE("a deactivated job is told how to come back") {
  JobObjects objects = waiting();
  objects.workload.set({"spec", "active"}, false);
  const Explanation explanation = explanation_of(objects);
  CHECK(explanation.state == State::kInactive);
  CHECK(explanation.advice.ends_with("rayferry rerun -n team rayjob/train"));
}

TEST_CASE("a job that KubeRay is suspending is not said to run") {
  CHECK(explanation_of(placed(R"({"jobDeploymentStatus": "Suspending"})"_json)).state == State::kStarting);
}

TEST_CASE("a job whose pods cannot start shows the cause, from its record or else from its status") {
  JobObjects objects = placed(R"({"jobDeploymentStatus": "Initializing", "rayClusterStatus": {"conditions":
    [{"type": "ReplicaFailure", "status": "True", "message": "serviceaccount \"nobody\" not found"}]}})"_json);
  CHECK(explanation_of(objects).reason == R"(its pods cannot be created: serviceaccount "nobody" not found)");
  objects.job = with_attempt(objects.job, {.cluster = "w1", .id = "a", .trouble = "the pod head cannot run"});
  CHECK(explanation_of(objects).reason == "the pod head cannot run");
  CHECK(explanation_of(objects).state == State::kStarting);
}

TEST_CASE("a job that suits no flavor is Stuck, unless a flavor that suits it is merely full") {
  const auto state_for = [](const std::string& message) {
    JobObjects objects = waiting();
    objects.workload = kueue::Workload(
        kube::with_condition(objects.workload, {"QuotaReserved", false, "Pending", message}, {}));
    return explanation_of(objects).state;
  };
  const std::string unsuitable =
      "couldn't assign flavors to pod set head: flavor a100 doesn't match node affinity";
  CHECK(state_for(unsuitable) == State::kStuck);
  CHECK(state_for("untolerated taint {spot true NoSchedule <nil>} in flavor spot") == State::kStuck);
  CHECK(state_for(unsuitable + ", insufficient unused quota for cpu in flavor h100, 1 more needed") ==
        State::kQueued);
}

}  // namespace
}  // namespace rayferry::cli
