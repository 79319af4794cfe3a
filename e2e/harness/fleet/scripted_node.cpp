#include "e2e/harness/fleet/scripted_node.h"

#include <algorithm>

#include "adapter/ray/resources.h"
#include "e2e/fakes/jobs.h"
#include "e2e/fakes/operate.h"
#include "e2e/fakes/script.h"

namespace rayferry::fleet {
namespace {

using adapter::kRayJobs;
using fakes::NextAction;
using fakes::View;
using kube::kPods;

constexpr const char* kNode = "scripted";
constexpr const char* kSubmitter = "ray-job-submitter";
constexpr int kTerminated = 143;
const kube::Resource kEndpointSlices{"discovery.k8s.io", "v1", "EndpointSlice", "endpointslices"};

// Returns the last object in the chain of controllers, or null if one of them has gone.
Json job_of(const Json& object, const View& view) {
  const Json& reference = fakes::parent_reference(object);
  if (!reference) return object;
  const Json parent = view.get(reference["kind"].str(), {kube::ns(object), reference["name"].str()});
  return reference["uid"] == kube::uid(parent) ? job_of(parent, view) : Json();
}

bool is_running(const Json& pod) { return pod["status"]["phase"] == "Running"; }
bool is_head(const Json& pod) { return kube::label(pod, "ray.io/node-type") == "head"; }

NextAction bind_to_node(const Json& pod) {
  kube::Request request = kube::create(kPods, pod);
  request.path = "/api/v1/namespaces/" + kube::ns(pod) + "/pods/" + kube::name(pod) + "/binding";
  request.subresource = "binding";
  request.body = fakes::object({"", "v1", "Binding"}, kube::key(pod)).set({"target", "name"}, kNode);
  request.body.set({"metadata", "uid"}, kube::uid(pod));
  return request;
}

NextAction confirm_deletion(const Json& pod) {
  if (pod["metadata"]["deletionGracePeriodSeconds"] == 0) return {};
  kube::Request request = kube::remove(kPods, pod);
  request.body.set("gracePeriodSeconds", 0);
  return request;
}

Json in_phase(Json pod, const std::string& phase, WallTime now) {
  const bool ready = phase == "Running";
  if (kube::is_true(pod, "Ready") != ready) pod = kube::with_condition(pod, {"Ready", ready}, now);
  return pod.set({"status", "phase"}, phase);
}

NextAction start_pod(const Json& pod, WallTime now) {
  Json next = in_phase(pod, "Running", now);
  // The address is from a range that is kept for documentation. KubeRay reaches it only through our proxy.
  next.set({"status", "podIP"}, "192.0.2.1");
  for (const Json& container : pod["spec"]["containers"].items()) {
    Json status = Json::object({{"name", container["name"]}, {"image", container["image"]}, {"ready", true}});
    next.edit({"status", "containerStatuses"})
        .push(status.set({"state", "running", "startedAt"}, format_time(now)));
  }
  return fakes::save_status(kPods, pod, next);
}

// Ends the container named `only`, or else the whole pod.
NextAction end_pod(const Json& pod, int exit_code, WallTime now, std::string_view only = {}) {
  Json next = only.empty() ? in_phase(pod, exit_code == 0 ? "Succeeded" : "Failed", now) : pod;
  const Json end = Json().set("exitCode", exit_code).set("finishedAt", format_time(now));
  for (Json& status : next.edit({"status", "containerStatuses"}).edit_items()) {
    if (status["state"]["running"] && (only.empty() || status["name"].str() == only))
      status.set("ready", false).set("state", Json().set("terminated", end));
  }
  return fakes::save_status(kPods, pod, next);
}

// KubeRay takes a RayService for ready once its Service has an endpoint. This one has no address to dial.
NextAction publish_endpoint(const Json& pod, const Json& service, const View& view) {
  if (view.get(kEndpointSlices.kind, kube::key(pod))) return {};
  Json endpoint = R"({"addresses": ["pod.invalid"], "conditions": {"ready": true}})"_json;
  Json slice = fakes::object(kEndpointSlices, kube::key(pod)).set("addressType", "FQDN");
  slice.set({"metadata", "labels", "kubernetes.io/service-name"}, kube::name(service) + "-serve-svc");
  slice.edit("endpoints").push(endpoint.set({"targetRef", "uid"}, kube::uid(pod)));
  return kube::create(kEndpointSlices, fakes::controlled_by(slice, pod));
}

// The annotation stands for a setting of the whole operator. This policy does the same for one job.
NextAction delete_when_finished(const Json& job) {
  const Json policy = Json().set("policy", "DeleteSelf");
  return fakes::save(
      kRayJobs, job,
      Json(job).set({"spec", "deletionStrategy"}, Json().set("onSuccess", policy).set("onFailure", policy)));
}

}  // namespace

ScriptedNode::ScriptedNode(const Cluster& cluster, const fakes::OperatorOptions& options)
    : api_(cluster.new_api({.field_manager = "node"})),
      programs_(options),
      loop_(*api_, std::bind_front(&ScriptedNode::reconcile, this)),
      dashboard_{programs_, [this] { return caches_.at(kRayJobs.kind)->all(); },
                 std::bind_front(&ScriptedNode::submit, this)},
      server_(must(loop().serve({"127.0.0.1:0"}, [this](const http::Request& request, const auto& responder) {
        responder->send(dashboard_.answer(request));
      }))) {
  for (const auto& kind : options.kinds) caches_[kind.kind] = &loop_.watch(kind);
  loop_.watch(kPods);
  loop_.watch(kEndpointSlices);
}

NextAction ScriptedNode::reconcile(const fakes::Task& task, const View& view) {
  const Json object = view.get(task.kind, task.key);
  if (task.kind == kPods.kind) {
    RunningPod& known = running_pods_[task.key];
    if (kube::uid(known.pod) != kube::uid(object) || !is_running(object))
      programs_.leave(std::exchange(known, {}).pod);
    known.pod = object;
    if (!is_running(object)) running_pods_.erase(task.key);
    return tend_pod(object, view);
  }
  if (!object || object["spec"]["managedBy"] == fakes::kMultiKueue) return {};
  if (task.kind == kRayJobs.kind) return tend_ray_job(object, view);
  if (kube::is_true(object, "Suspended")) programs_.forget(object);
  return {};
}

NextAction ScriptedNode::tend_pod(const Json& pod, const View& view) {
  const std::string& node = pod["spec"]["nodeName"].str();
  if (node.empty() ? !caches_.contains(fakes::parent_reference(pod)["kind"].str()) : node != kNode) return {};
  if (kube::deleting(pod))
    return is_running(pod) ? terminate(running_pods_.at(kube::key(pod)), view) : confirm_deletion(pod);
  const Json job = job_of(pod, view);
  if (!job) return {};
  if (is_running(pod)) {
    running_pods_.at(kube::key(pod)).job = job;
    const NextAction step = tend_running_pod(pod, job, view.now);
    return job["kind"] == adapter::kRayServices.kind && is_head(pod) ? publish_endpoint(pod, job, view)
                                                                     : step;
  }
  if (pod["status"]["phase"] != "Pending" || fakes::held_at(job, "Initializing")) return {};
  return node.empty() ? bind_to_node(pod) : start_pod(pod, view.now);
}

NextAction ScriptedNode::tend_running_pod(const Json& pod, const Json& job, WallTime now) {
  const bool is_of_batch_job = kube::controller(pod)["kind"] == kube::kBatchJobs.kind;
  if (job["kind"] != kRayJobs.kind) {
    programs_.run(job, pod);
    if (const auto left = programs_.play(job)) return *left;
    const Programs::Program& program = *programs_.find(job);
    if (!program.exit) return {};
    if (program.exit->outcome == fakes::Outcome::kSucceeded) return end_pod(pod, 0, now);
    const auto wait = wait_to_finish(job);
    return wait && kube::uid(pod) != program.first_pod ? *wait : end_pod(pod, 1, now);
  }
  if (!is_of_batch_job && !pod["spec"]["containers"].find("name", kSubmitter)) return {};
  if (job["status"]["jobDeploymentStatus"] != "Running" || !submit(job)) return {};
  // A submitter follows the log to its end. This one is always slower at that than KubeRay's next look.
  const Programs::Program& program = *programs_.find(job);
  if (!program.exit || job["status"]["jobStatus"] != fakes::ray_status(program.exit)) return {};
  return wait_to_finish(job).value_or(end_pod(pod, 0, now, is_of_batch_job ? "" : kSubmitter));
}

NextAction ScriptedNode::terminate(RunningPod& running, const View& view) {
  if (!running.signalled) running.signalled = loop().now();
  const Duration left = *running.signalled + fakes::duration_in(running.job, fakes::kGrace) - loop().now();
  if (left > 0s) return left;
  const Json job = view.get(running.job["kind"].str(), kube::key(running.job));
  if (fakes::held_at(job, "Suspending") && !kube::deleting(job)) return {};
  if (const auto wait = wait_to_finish(job); wait && job["kind"] == kube::kBatchJobs.kind) return *wait;
  programs_.leave(running.pod);
  return end_pod(running.pod, kTerminated, view.now);
}

std::optional<NextAction> ScriptedNode::wait_to_finish(const Json& job) const {
  const Programs::Program* program = programs_.find(job);
  if (program == nullptr || !program->exit) return {};
  if (fakes::held_at(job, "Finishing")) return NextAction();
  const Duration left = program->exited + fakes::duration_in(job, fakes::kFinishFor) - loop().now();
  return left > 0s ? std::optional<NextAction>(left) : std::nullopt;
}

NextAction ScriptedNode::tend_ray_job(const Json& job, const View& view) {
  if (kube::annotation(job, fakes::kDeleteSelf) == "true" && !job["spec"]["deletionStrategy"])
    return delete_when_finished(job);
  const Json& status = job["status"];
  const std::string& cluster_name = status["rayClusterName"].str();
  // A user who sets jobId has submitted to the Ray cluster of that moment, and to no later one.
  if (job["spec"]["submissionMode"] == "InteractiveMode" && !cluster_name.empty()) {
    if (job["spec"]["jobId"].str().empty()) {
      awaiting_user_.insert(cluster_name);
    } else if (awaiting_user_.contains(cluster_name) && submit(job)) {
      awaiting_user_.erase(cluster_name);
    }
  }
  const std::optional<Duration> left = programs_.play(job);
  const Programs::Program* program = programs_.find(job);
  const Json cluster = view.get(adapter::kRayClusters.kind, {kube::ns(job), cluster_name});
  NextAction step;
  // KubeRay asks the dashboard every 3 s, and whenever the job's Ray cluster changes. This saves tests the
  // wait.
  if (program != nullptr && fakes::parent_reference(cluster) &&
      status["jobStatus"] != fakes::ray_status(program->exit)) {
    step = fakes::save(adapter::kRayClusters, cluster,
                       Json(cluster).set({"metadata", "annotations", "fake.rayferry.io/job-status"},
                                         fakes::ray_status(program->exit)));
  }
  step.again = left;
  return step;
}

bool ScriptedNode::submit(const Json& ray_job) {
  if (programs_.find(ray_job) != nullptr) return true;
  const auto head = std::ranges::find_if(running_pods_, [&](const auto& entry) {
    const Json& pod = entry.second.pod;
    return kube::ns(pod) == kube::ns(ray_job) && is_head(pod) && !kube::deleting(pod) &&
           ray_job["status"]["rayClusterName"] == kube::label(pod, "ray.io/cluster");
  });
  if (head == running_pods_.end()) return false;
  programs_.run(ray_job, head->second.pod);
  loop_.wake({kRayJobs.kind, kube::key(ray_job)});
  return true;
}

}  // namespace rayferry::fleet
