#include <fmt/core.h>

#include "adapter/ray/resources.h"
#include "base/text.h"
#include "e2e/fakes/jobs.h"
#include "e2e/fakes/operate.h"
#include "e2e/fakes/script.h"

namespace rayferry::fakes {
namespace {

using adapter::kRayClusters;
using adapter::kRayJobs;
using adapter::kRayServices;

constexpr const char* kFinalizer = "ray.io/rayjob-finalizer";
// It marks a Ray cluster that was made after an interactive job's submission, and so has never seen it.
constexpr const char* kMissedSubmission = "fake.rayferry.io/missed-submission";
constexpr std::size_t kMaxName = 47;
constexpr std::size_t kMaxClusterName = 53;
// KubeRay takes this long to create the first RayCluster of a RayService.
constexpr Duration kServiceDelay = 2s;

// The result differs from one run to the next, but needs no random numbers.
std::string generated_name(const Json& job, const std::string& seed) {
  return kube::name(job) + "-" + short_hash(kube::uid(job) + seed).substr(3);
}

Json child_cluster(const Json& parent, const std::string& name) {
  Json child = object(kRayClusters, {kube::ns(parent), name}).set("spec", ray_cluster_spec(parent));
  for (const char* key : {"labels", "annotations"}) {
    if (const Json& values = parent["metadata"][key]) child.set({"metadata", key}, values);
  }
  child.edit({"metadata", "labels"})
      .set("ray.io/originated-from-cr-name", kube::name(parent))
      .set("ray.io/originated-from-crd", parent["kind"]);
  return controlled_by(child, parent);
}

bool is_interactive(const Json& job) { return job["spec"]["submissionMode"].str() == "InteractiveMode"; }

// Returns an empty text for a valid job.
std::string invalidity(const Json& job) {
  const Json& spec = job["spec"];
  const std::string& name = kube::name(job);
  const bool shuts_down = spec["shutdownAfterJobFinishes"].boolean();
  const bool retries = spec["backoffLimit"].integer() > 0;
  const std::pair<bool, const char*> rules[] = {
      {name.size() > kMaxName, "the name is longer than 47 characters"},
      {name.find('.') != std::string::npos || name < "a", "the name is not a DNS-1035 label"},
      {is_suspended(job) && !shuts_down, "suspend needs shutdownAfterJobFinishes"},
      {is_suspended(job) && selects_cluster(job), "clusterSelector does not support suspend"},
      {!ray_cluster_spec(job) && !selects_cluster(job),
       "one of rayClusterSpec and clusterSelector must be set"},
      {selects_cluster(job) && !spec["clusterSelector"]["ray.io/cluster"],
       "clusterSelector lacks ray.io/cluster"},
      {selects_cluster(job) && retries, "clusterSelector does not support backoffLimit"},
      {selects_cluster(job) && spec["submissionMode"].str() == "SidecarMode",
       "clusterSelector does not support SidecarMode"},
      {is_interactive(job) && retries, "InteractiveMode does not support backoffLimit"},
      {spec["ttlSecondsAfterFinished"].integer() > 0 && !shuts_down,
       "ttlSecondsAfterFinished needs shutdownAfterJobFinishes"},
      {shuts_down && !spec["deletionStrategy"]["deletionRules"].items().empty(),
       "shutdownAfterJobFinishes and deletionRules exclude each other"},
      {spec["activeDeadlineSeconds"].integer(1) <= 0, "activeDeadlineSeconds must be positive"},
      {spec["backoffLimit"].integer() < 0, "backoffLimit must not be negative"},
  };
  for (const auto& [broken, text] : rules) {
    if (broken) return text;
  }
  return "";
}

// A null value clears its field.
NextAction write(const Json& job, std::vector<Json::Member> fields) {
  return save_status(kRayJobs, job,
                     merge_patched(job, Json().set("status", Json::object(std::move(fields)))));
}

NextAction enter(const Json& job, const Json& state, std::vector<Json::Member> fields = {}) {
  fields.push_back({"jobDeploymentStatus", state});
  return write(job, std::move(fields));
}

NextAction initialize(const Json& job, WallTime now) {
  if (!kube::has_finalizer(job, kFinalizer))
    return save(kRayJobs, job, kube::with_finalizer(job, kFinalizer));
  const Json& spec = job["spec"];
  Json id = spec["jobId"].str().empty() ? generated_name(job, "id" + kube::version(job)) : spec["jobId"];
  const Json cluster = selects_cluster(job) ? spec["clusterSelector"]["ray.io/cluster"]
                                            : generated_name(job, kube::version(job));
  return enter(job, "Initializing",
               {{"jobId", is_interactive(job) ? Json() : id},
                {"rayClusterName", cluster},
                {"startTime", format_time(now)}});
}

NextAction await_cluster(const Json& job, const Json& cluster) {
  if (!cluster && !selects_cluster(job)) {
    Json child = child_cluster(job, job["status"]["rayClusterName"].str());
    if (is_interactive(job) && !job["spec"]["jobId"].str().empty())
      child.set({"metadata", "annotations", kMissedSubmission}, "true");
    return kube::create(kRayClusters, child);
  }
  if (!is_active(cluster) || held_at(job, "Initializing")) return {};
  // KubeRay copies the status of a ready cluster only once Ray has answered for the job.
  return enter(job, is_interactive(job) ? "Waiting" : "Running",
               {{"dashboardURL", fmt::format("{}-head-svc.{}.svc.cluster.local:8265", kube::name(cluster),
                                             kube::ns(cluster))}});
}

NextAction fail(const Json& job, const std::string& reason, const std::string& message, WallTime now) {
  const std::int64_t failed = job["status"]["failed"].integer() + 1;
  const bool by_itself = reason == "AppFailed";
  const bool retry = by_itself && failed <= job["spec"]["backoffLimit"].integer();
  return enter(job, retry ? "Retrying" : "Failed",
               {{"endTime", retry ? Json() : format_time(now)},
                {"failed", failed},
                {"jobStatus", by_itself ? "FAILED" : job["status"]["jobStatus"]},
                {"message", message},
                {"reason", reason}});
}

NextAction follow_program(const Json& job, const Json& cluster, const Program& program, WallTime now) {
  if (!program.started) return {};
  if (!program.exit || (cluster["status"] && !job["status"]["rayClusterStatus"]))
    return write(job, {{"jobStatus", "RUNNING"}, {"rayClusterStatus", cluster["status"]}});
  const auto& [outcome, message] = *program.exit;
  if (program.finishing) return write(job, {{"jobStatus", ray_status(program.exit)}, {"message", message}});
  if (outcome == Outcome::kFailed) return fail(job, "AppFailed", message, now);
  const bool succeeded = outcome == Outcome::kSucceeded;
  return enter(job, "Complete",
               {{"endTime", format_time(now)},
                {"jobStatus", ray_status(program.exit)},
                {"message", message},
                {"succeeded", succeeded ? 1 : 0}});
}

// Handles a job that is Initializing or Running. As in KubeRay, suspension comes first, even if the program
// has just ended.
Operation advance(const Json& job, const Json& cluster, const Program& program, WallTime now) {
  if (is_suspended(job)) return {program.started, enter(job, "Suspending")};
  std::optional<Duration> left;
  if (const Json& limit = job["spec"]["activeDeadlineSeconds"]) {
    left = parse_time(job["status"]["startTime"].str()).value_or(now) +
           std::chrono::seconds(limit.integer()) - now;
    if (left <= 0s)
      return {false, fail(job, "DeadlineExceeded", "The RayJob has passed activeDeadlineSeconds", now)};
  }
  const bool running = job["status"]["jobDeploymentStatus"].str() == "Running";
  if (running && kube::annotation(cluster, kMissedSubmission) == "true")
    return {false, left ? NextAction(*left) : NextAction()};
  NextAction step = running ? follow_program(job, cluster, program, now) : await_cluster(job, cluster);
  step.again = left;
  return {running, step};
}

// KubeRay then cannot ask Ray to stop the job, and tries for as long as the Ray cluster is there.
bool lacks_token(const Json& job, const Json& cluster, const View& view) {
  const std::string& secret = cluster["spec"]["authOptions"]["secretName"].str();
  return !secret.empty() && !ending(job) && !view.get(kube::kSecrets.kind, {kube::ns(job), secret});
}

NextAction tear_down(const Json& job, const Json& child, const Json& next_state) {
  if (child) return kube::deleting(child) ? NextAction() : kube::remove(kRayClusters, child);
  std::vector<Json::Member> cleared;
  for (const char* key :
       {"jobId", "rayClusterName", "dashboardURL", "jobStatus", "reason", "message", "rayClusterStatus"}) {
    cleared.push_back({key, nullptr});
  }
  return enter(job, next_state, cleared);
}

NextAction clean_up(const Json& job, const Json& child, WallTime now) {
  const Json& spec = job["spec"];
  const Json& policy = spec["deletionStrategy"][ending(job)->success ? "onSuccess" : "onFailure"]["policy"];
  const std::string& chosen = (policy ? policy : spec["deletionPolicy"]).str();
  const Json& end = job["status"]["endTime"];
  if (chosen == "DeleteSelf" || kube::annotation(job, kDeleteSelf) == "true") {
    // KubeRay names no propagation policy, so the job's finalizers choose one.
    kube::Request deletion = kube::remove(kRayJobs, job);
    deletion.body.erase("propagationPolicy");
    return after_ttl(job, end, deletion, now);
  }
  const bool shuts_down =
      chosen.empty() ? spec["shutdownAfterJobFinishes"].boolean() : chosen == "DeleteCluster";
  if (!shuts_down || !child || kube::deleting(child)) return {};
  return after_ttl(job, end, kube::remove(kRayClusters, child), now);
}

Json cluster_status(Json cluster, bool ready, WallTime now) {
  std::int64_t workers = 0;
  for (const Json& group : cluster["spec"]["workerGroupSpecs"].items())
    workers += group["replicas"].integer();
  const Json up = ready && workers > 0 ? Json(workers) : Json();
  cluster.set(
      "status",
      merge_patched(cluster["status"],
                    Json::object({{"availableWorkerReplicas", up},
                                  {"desiredWorkerReplicas", workers > 0 ? Json(workers) : Json()},
                                  {"head", Json().set("serviceName", kube::name(cluster) + "-head-svc")},
                                  {"observedGeneration", cluster["metadata"]["generation"]},
                                  {"readyWorkerReplicas", up},
                                  {"state", ready ? "ready" : "suspended"}})));
  for (const kube::Condition& condition :
       {kube::Condition{"HeadPodReady", ready, ready ? "HeadPodRunningAndReady" : "HeadPodNotFound"},
        {"RayClusterProvisioned", ready,
         ready ? "AllPodRunningAndReadyFirstTime" : "RayClusterPodsProvisioning"},
        {"RayClusterSuspended", !ready, "RayClusterSuspended"}}) {
    cluster = kube::with_condition(cluster, condition, now);
  }
  return cluster;
}

Json invalidity_event(const Json& cluster, WallTime now) {
  Json event = R"({"type": "Warning", "reason": "InvalidRayClusterMetadata", "action": "Validate",
                   "reportingController": "ray.io/raycluster-controller", "reportingInstance": "fake"})"_json;
  event.set("metadata", Json::object({{"namespace", kube::ns(cluster)}, {"name", kube::uid(cluster)}}));
  event.set("eventTime", format_micro_time(now));
  event.set("note", fmt::format("RayCluster name should be no more than {} characters", kMaxClusterName));
  return event.set("regarding", Json::object({{"apiVersion", cluster["apiVersion"]},
                                              {"kind", cluster["kind"]},
                                              {"name", kube::name(cluster)},
                                              {"namespace", kube::ns(cluster)},
                                              {"uid", kube::uid(cluster)}}));
}

NextAction report_service(const Json& service, const Json& ready_cluster, WallTime now) {
  const bool ready = !ready_cluster.is_null();
  Json next = kube::with_condition(
      service, {"Ready", ready, ready ? "NonZeroServeEndpoints" : "ZeroServeEndpoints"}, now);
  Json& status = next.edit("status");
  if (ready) {
    status.set("serviceStatus", "Running").set("numServeEndpoints", 1);
    status.edit("activeServiceStatus")
        .set("rayClusterName", kube::name(ready_cluster))
        .set("rayClusterStatus", ready_cluster["status"]);
  } else {
    status.erase("serviceStatus").erase("numServeEndpoints").erase("activeServiceStatus");
  }
  return save_status(kRayServices, service, next);
}

}  // namespace

Operation operate_ray_job(const Json& job, const Program& program, const View& view) {
  const Json cluster = view.get(kRayClusters.kind, {kube::ns(job), job["status"]["rayClusterName"].str()});
  if (kube::deleting(job)) {
    if (!kube::has_finalizer(job, kFinalizer)) return {};
    if (held_at(job, "Deleting") || lacks_token(job, cluster, view)) return {program.started && cluster};
    return {false, save(kRayJobs, job, kube::without_finalizer(job, kFinalizer))};
  }
  const std::string& state = job["status"]["jobDeploymentStatus"].str();
  if (state == "ValidationFailed") return {program.started};
  if (const std::string fault = invalidity(job); !fault.empty()) {
    return {program.started,
            enter(job, "ValidationFailed",
                  {{"message", "The RayJob is invalid: " + fault}, {"reason", "ValidationFailed"}})};
  }
  if (state.empty()) return {false, initialize(job, view.now)};
  if (state == "Suspended") return {false, is_suspended(job) ? NextAction() : enter(job, nullptr)};
  if (state == "Waiting") {
    const Json& id = job["spec"]["jobId"];
    return {false, id.str().empty() ? NextAction() : enter(job, "Running", {{"jobId", id}})};
  }
  const Json child = selects_cluster(job) ? Json() : cluster;
  if (state == "Initializing" || state == "Running") return advance(job, cluster, program, view.now);
  if (state == "Retrying") return {false, tear_down(job, child, nullptr)};
  if (state == "Suspending" && !held_at(job, state)) return {false, tear_down(job, child, "Suspended")};
  if (ending(job)) return {false, clean_up(job, child, view.now)};
  return {program.started};
}

Operation operate_ray_cluster(const Json& cluster, const Program& program, WallTime now) {
  if (kube::name(cluster).size() > kMaxClusterName) return {.event = invalidity_event(cluster, now)};
  // A cluster's pods go only once the object has gone. A child's annotations are stale copies of its
  // parent's.
  const bool held =
      !parent_reference(cluster) && held_at(cluster, is_suspended(cluster) ? "Suspending" : "Initializing");
  if (kube::deleting(cluster) || held) return {program.started};
  const bool run = !is_suspended(cluster);
  return {run, save_status(kRayClusters, cluster, cluster_status(cluster, run, now))};
}

// The child gets rayClusterConfig.suspend only when it is created.
Operation operate_ray_service(const Json& service, const Program& program, const View& view) {
  const std::string name = generated_name(service, "");
  const Json child = view.get(kRayClusters.kind, {kube::ns(service), name});
  if (kube::deleting(service)) return {program.started && child};
  if (kube::name(service).size() > kMaxName) {
    const kube::Condition invalid{
        "Ready", false, "ValidationFailed",
        fmt::format("RayService name should be no more than {} characters", kMaxName)};
    return {false, save_status(kRayServices, service, kube::with_condition(service, invalid, view.now))};
  }
  if (held_at(service, "Initializing")) return {program.started};
  const bool stopped = service["spec"]["suspend"].boolean();
  if (stopped && child && !kube::deleting(child)) return {false, kube::remove(kRayClusters, child)};
  const bool ready = !stopped && is_active(child);
  const NextAction step = report_service(service, ready ? child : Json(), view.now);
  if (step.write || child || stopped) return {ready, step};
  const Duration left = kube::created(service) + kServiceDelay - view.now;
  if (is_suspended(service) && left > 0s) return {false, left};
  return {false, kube::create(kRayClusters, child_cluster(service, name))};
}

}  // namespace rayferry::fakes
