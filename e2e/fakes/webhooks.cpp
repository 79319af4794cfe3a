#include <fmt/core.h>

#include <algorithm>

#include "adapter/ray/resources.h"
#include "e2e/fakes/jobs.h"
#include "e2e/fakes/slices.h"
#include "e2e/fakes/workload.h"
#include "kueue/names.h"

namespace rayferry::fakes {
namespace {

constexpr std::size_t kMaxPodSets = 18;
constexpr std::size_t kMaxNominees = 20;

// Each of the functions below returns why the write is refused, or nothing.

std::string ray_fault(const Json& job) {
  const Json& cluster = ray_cluster_spec(job);
  if (job["kind"].str() == adapter::kRayJobs.kind) {
    if (selects_cluster(job)) {
      return cluster ? "spec.clusterSelector: a kueue managed job should not use an existing cluster" : "";
    }
    if (!cluster) return "spec.rayClusterSpec: Required value";
    if (!job["spec"]["shutdownAfterJobFinishes"].boolean()) {
      return "spec.shutdownAfterJobFinishes: a kueue managed job should delete the cluster after finishing";
    }
  }
  if (cluster["enableInTreeAutoscaling"].boolean()) {
    if (!is_elastic(job))
      return "enableInTreeAutoscaling: a kueue managed job should only use autoscaling when it is elastic";
    if (job["kind"] == adapter::kRayClusters.kind && job["spec"]["managedBy"] == kMultiKueue)
      return "enableInTreeAutoscaling: in-tree autoscaling is not supported for an elastic RayCluster with "
             "MultiKueue";
  }
  if (cluster["workerGroupSpecs"].find("groupName", "head")) {
    return "workerGroupSpecs.groupName: \"head\" is reserved for the head group";
  }
  if (pod_sets(job).items().size() > kMaxPodSets)
    return fmt::format("workerGroupSpecs: more than {} pod sets", kMaxPodSets);
  return "";
}

std::string running_job_fault(const Json& before, const Json& after) {
  if (kube::label(before, kQueueLabel) != kube::label(after, kQueueLabel)) {
    return fmt::format("metadata.labels[{}]: field is immutable", kQueueLabel);
  }
  if (kube::label(after, kQueueLabel).empty()) return "";
  if (prebuilt_workload(before) != prebuilt_workload(after) && !is_elastic(after)) {
    return "kueue.x-k8s.io/prebuilt-workload-name: field is immutable";
  }
  if (kube::label(before, kPriorityClassLabel).empty() != kube::label(after, kPriorityClassLabel).empty()) {
    return fmt::format("metadata.labels[{}]: cannot be added to or removed from a running job",
                       kPriorityClassLabel);
  }
  return "";
}

Json without_topology(Json admission) {
  for (Json& pod_set : admission.edit("podSetAssignments").edit_items()) {
    pod_set.erase("topologyAssignment").erase("delayedTopologyRequest");
  }
  return admission;
}

std::string placement_fault(const Json& before, const Json& after, bool is_replacement) {
  const Json& cluster = after["clusterName"];
  const auto& nominees = after["nominatedClusterNames"].items();
  if (nominees.size() > kMaxNominees) {
    return fmt::format("status.nominatedClusterNames: must have at most {} items", kMaxNominees);
  }
  if (!cluster) return "";
  if (!nominees.empty()) return "status: clusterName and nominatedClusterNames are mutually exclusive";
  if (before["clusterName"])
    return before["clusterName"] == cluster ? "" : "status: clusterName is immutable once set";
  if (is_replacement || std::ranges::count(before["nominatedClusterNames"].items(), cluster) > 0) return "";
  return "status.clusterName: when setting clusterName it must be one of the nominatedClusterNames";
}

// This includes the rules of the upstream CRD, which a smaller CRD may lack.
std::string workload_fault(const Json& before, const Json& after) {
  const Json& spec = after["spec"];
  const Json& status = after["status"];
  const std::size_t sets = spec["podSets"].items().size();
  if (sets == 0 || sets > kMaxPodSets)
    return fmt::format("spec.podSets: must have 1 to {} items", kMaxPodSets);
  if (spec["priorityClassRef"] && !spec["priority"])
    return "spec: priority should not be nil when priorityClassRef is set";
  if (!before) return "";
  if (is_reserved(before)) {
    const Json& old = before["spec"];
    if (old["podSets"] != spec["podSets"] &&
        !(is_elastic(after) && is_scale_down(old["podSets"], spec["podSets"])))
      return "spec.podSets: field is immutable";
    if (old["priorityClassRef"]["kind"] != spec["priorityClassRef"]["kind"]) {
      return "spec: priorityClassRef is immutable while workload quota reserved";
    }
    if (is_reserved(after) && old["queueName"] != spec["queueName"])
      return "spec.queueName: field is immutable";
  }
  const Json& admission = before["status"]["admission"];
  if (admission && status["admission"] &&
      without_topology(admission) != without_topology(status["admission"])) {
    return "status.admission: field is immutable";
  }
  for (const Json& check : status["admissionChecks"].items()) {
    for (const char* field : {"name", "state", "message", "lastTransitionTime"}) {
      if (!check[field]) return fmt::format("status.admissionChecks.{}: Required value", field);
    }
  }
  return placement_fault(before["status"], status, !predecessor(after).name.empty());
}

// The pods of an elastic job wait at this gate until a slice counts them.
Json with_scheduling_gate(const Json& job) {
  return edit_templates(job, [](const std::string&, std::int64_t, Json& pod) {
    if (!pod["spec"]["schedulingGates"].find("name", kElasticJob))
      pod.edit({"spec", "schedulingGates"}).push(Json().set("name", kElasticJob));
  });
}

}  // namespace

Result<Json> admit(const kube::Resource& resource, const Json& before, const Json& after) {
  std::string fault;
  Json result = after;
  if (resource == kueue::kWorkloads) {
    fault = workload_fault(before, after);
  } else if (const kube::Resource* kind = job_kind(resource.kind); kind != nullptr && *kind == resource) {
    const bool queued = !kube::label(after, kQueueLabel).empty();
    if (queued && resource.group == adapter::kRayJobs.group) fault = ray_fault(after);
    if (before && !is_suspended(after) && fault.empty()) fault = running_job_fault(before, after);
    if (queued && !before && !parent_reference(after)) result = with_suspend(after, true);
    if (!before && is_elastic(after) && (resource == kube::kBatchJobs || resource == adapter::kRayClusters))
      result = with_scheduling_gate(result);
  }
  if (!fault.empty()) return Error{fault};
  return result;
}

}  // namespace rayferry::fakes
