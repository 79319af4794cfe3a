#include "adapter/built_in.h"
#include "adapter/ray/job.h"
#include "adapter/ray/resources.h"
#include "adapter/ray/startup.h"
#include "kube/meta/object.h"

namespace rayferry::adapter {
namespace {

// KubeRay 1.2 has this annotation in place of spec.jobId.
constexpr std::string_view kSubmissionId = "ray.io/ray-job-submission-id";

// A RayJob stays Running until its submitter exits, and a suspension in that time erases the result.
Json conclude_ray_job(Json job, WallTime now) {
  const Json status = job["status"];
  if (status["jobDeploymentStatus"] != "Running" && status["jobDeploymentStatus"] != "Suspending") return {};
  const Json& outcome = status["jobStatus"];
  // The copy of a job for an existing RayCluster has no retries.
  const std::int64_t retries =
      job["spec"]["clusterSelector"].members().empty() ? job["spec"]["backoffLimit"].integer() : 0;
  const bool failed = outcome == "FAILED" && status["failed"].integer() >= retries;
  if (!failed && outcome != "SUCCEEDED" && outcome != "STOPPED") return {};

  Json& last = job.edit("status");
  last.set("jobDeploymentStatus", failed ? "Failed" : "Complete").set("endTime", format_time(now));
  if (failed) last.set("reason", "AppFailed").set("failed", status["failed"].integer() + 1);
  if (outcome == "SUCCEEDED") last.set("succeeded", status["succeeded"].integer() + 1);
  return job;
}

// KubeRay sets the dashboard's address once the cluster is ready, but says that it is ready only after a
// submission. Until then Kueue's waitForPodsReady would evict the job.
Json with_cluster_ready(Json job) {
  const Json& status = job["status"];
  const bool waits = status["jobDeploymentStatus"] == "Waiting" || status["jobDeploymentStatus"] == "Running";
  if (!is_interactive(job) || !waits || status["dashboardURL"].str().empty() ||
      !status["rayClusterStatus"]["state"].str().empty()) {
    return job;
  }
  return job.set({"status", "rayClusterStatus", "state"}, "ready");
}

Json fit_ray_job_status(const Json& /*job*/, const Json& copy, WallTime /*now*/) {
  return with_cluster_ready(copy)["status"];
}

// A submission goes with its Ray cluster, and KubeRay would ask the next one about it for ever.
Json without_submission(Json job) {
  if (!is_interactive(job)) return job;
  return job.erase({"spec", "jobId"}).erase({"metadata", "annotations", kSubmissionId});
}

Stage stage_of_ray_job(const Json& job) {
  const std::string& state = job["status"]["jobDeploymentStatus"].str();
  const Json& outcome = job["status"]["jobStatus"];
  if (state == "Waiting") return Stage::kAwaitsSubmission;
  if (state == "Suspending") return Stage::kSuspending;
  if (state == "Initializing" || state == "Retrying") return Stage::kClusterStarting;
  if (state != "Complete" && state != "Failed") return Stage::kOther;
  if (outcome == "STOPPED") return Stage::kStopped;
  return state == "Complete" && outcome == "SUCCEEDED" ? Stage::kSucceeded : Stage::kFailed;
}

}  // namespace

Kind ray_job() {
  const FieldPath state = "status.jobDeploymentStatus";
  return {
      .resource = kRayJobs,
      .inactive = {{state, "Suspended"},
                   {"status.jobStatus", nullptr},
                   {"status.rayClusterStatus.state", nullptr}},
      .finished = {{state, {"Complete", "Failed"}}},
      .invalid = {{state, {"ValidationFailed"}}},
      .ignores_suspend = {{state, {"Waiting"}}},
      .dropped = {"spec.rayClusterSpec.managedBy"},
      .run_ids = {"spec.jobId"},
      .forwarded = {"spec.jobId", FieldPath::of_annotation(kSubmissionId)},
      .lingering = {{{"spec.deletionStrategy.onSuccess.policy", {"DeleteWorkers"}}, "DeleteCluster"},
                    {{"spec.deletionStrategy.onFailure.policy", {"DeleteWorkers"}}, "DeleteCluster"}},
      .host = R"(spec.clusterSelector.ray\.io/cluster)",
      .time_to_live = "spec.ttlSecondsAfterFinished",
      .bulky_status = "status.rayClusterStatus",
      .can_be_elastic = true,
      .finalizer = "ray.io/rayjob-finalizer",
      .invalid_events = {"InvalidRayJobSpec", "InvalidRayJobMetadata"},
      .fit_status = fit_ray_job_status,
      .conclude = conclude_ray_job,
      .complete_status = with_cluster_ready,
      .forget_attempt = without_submission,
      .stage = stage_of_ray_job,
      .start = start_of_ray_job,
  };
}

Kind ray_cluster() {
  return {
      .resource = kRayClusters,
      .inactive = {{"status.state", "suspended"}},
      .can_be_elastic = true,
      .invalid_events = {"InvalidRayClusterSpec", "InvalidRayClusterMetadata"},
      .stage =
          [](const Json& job) {
            return job["status"]["state"] == "ready" ? Stage::kOther : Stage::kClusterStarting;
          },
      .start = start_of_ray_cluster,
  };
}

const Kind& host_kind() {
  static const Kind kind = ray_cluster();
  return kind;
}

Kind ray_service() {
  return {
      .resource = kRayServices,
      .suspend = "spec.rayClusterConfig.suspend",
      .inactive = {{"status.conditions.type=Ready.status", "False"}, {"status.serviceStatus", nullptr}},
      .invalid = {{"status.conditions.type=Ready.reason", {"ValidationFailed", "InitializingTimeout"}}},
      // KubeRay passes `suspend` on to a service's cluster only when it creates that.
      .ignores_suspend = {{"kind", {kRayServices.kind}}},
      .dropped = {"spec.rayClusterConfig.managedBy", "spec.suspend"},
      .forwarded = {"spec.serveConfigV2"},
      .pause = "spec.suspend",
      .can_be_elastic = true,
      .finalizer = "ray.io/rayservice-finalizer",
      .invalid_events = {"InvalidRayServiceSpec", "InvalidRayServiceMetadata"},
      .stranded_children = Children{kRayClusters, "ray.io/originated-from-cr-name", {"spec.suspend", {true}}},
      .start = start_of_ray_service,
  };
}

}  // namespace rayferry::adapter
