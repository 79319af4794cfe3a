#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "e2e/fakes/jobs.h"
#include "e2e/fakes/slices.h"
#include "e2e/fakes/workload.h"
#include "kueue/names.h"
#include "testing/resources.h"

namespace rayferry::fakes {
namespace {

using kueue::kWorkloads;

const kube::Resource& kind_of(const Json& job) { return *job_kind(job["kind"].str()); }

bool in_sync(const Json& job, const Json& workload) {
  return same_pod_sets(pod_sets(job), workload["spec"]["podSets"], !is_admitted(workload));
}

// Returns null if the job names a priority class that does not exist.
Json with_priority(Json workload, const Json& job, const View& view) {
  const std::string& name = kube::label(job, kPriorityClassLabel);
  if (name.empty()) return workload.erase({"spec", "priorityClassRef"}).set({"spec", "priority"}, 0);
  const Json priority_class = view.get(kWorkloadPriorityClasses.kind, {"", name});
  if (!priority_class) return {};
  const Json reference =
      Json::object({{"group", kWorkloads.group}, {"kind", priority_class["kind"]}, {"name", name}});
  return workload.set({"spec", "priorityClassRef"}, reference)
      .set({"spec", "priority"}, priority_class["value"]);
}

Json with_spec_of(Json workload, const Json& job, const View& view) {
  workload.edit("spec").set("podSets", pod_sets(job)).set("queueName", kube::label(job, kQueueLabel));
  if (const auto limit = parse_integer(kube::label(job, kTimeLimitLabel)))
    workload.set({"spec", "maximumExecutionTimeSeconds"}, *limit);
  return with_priority(workload, job, view);
}

Json adopted(Json workload, const Json& job) {
  return controlled_by(std::move(workload), job).set({"metadata", "labels", kJobUidLabel}, kube::uid(job));
}

// Returns no write once the job is stopped.
NextAction stop(const Json& job, const Json& workload) {
  const auto restored = [&](const Json& from) {
    return workload ? with_templates_restored(from, workload["spec"]["podSets"]) : from;
  };
  const kube::Resource& kind = kind_of(job);
  if (kind != kube::kBatchJobs)
    return is_suspended(job) ? NextAction() : save(kind, job, restored(with_suspend(job, true)));
  // The API server lets a Job's template change only while it is suspended and has no start time.
  if (!is_suspended(job)) return save(kind, job, with_suspend(job, true));
  if (job["status"]["startTime"]) return save_status(kind, job, Json(job).erase({"status", "startTime"}));
  return save(kind, job, restored(job));
}

// This is what an admission adds to one pod template, from each of its sources.
std::vector<Json> additions(const Json& workload, const std::string& pod_set, const View& view) {
  const Json& admission = workload["status"]["admission"];
  Json own;
  own.set({"annotations", "kueue.x-k8s.io/workload"}, kube::name(workload));
  if (is_elastic(workload)) own.set({"annotations", kSliceName}, kube::annotation(workload, kSliceName));
  own.edit("labels")
      .set("kueue.x-k8s.io/podset", pod_set)
      .set("kueue.x-k8s.io/local-queue-name", workload["spec"]["queueName"])
      .set("kueue.x-k8s.io/cluster-queue-name", admission["clusterQueue"]);
  if (workload["metadata"]["labels"][kOriginLabel]) {
    own.set({"labels", "kueue.x-k8s.io/multikueue-worker-workload-pod"}, "true");
  }
  std::vector<Json> sources{own};
  for (const auto& [resource, name] :
       admission["podSetAssignments"].find("name", pod_set)["flavors"].members()) {
    const Json flavor = view.get(kueue::kResourceFlavors.kind, {"", name.str()})["spec"];
    sources.push_back(
        Json::object({{"nodeSelector", flavor["nodeLabels"]}, {"tolerations", flavor["tolerations"]}}));
  }
  for (const Json& check : workload["status"]["admissionChecks"].items()) {
    sources.push_back(check["podSetUpdates"].find("name", pod_set));
  }
  return sources;
}

Result<Json> with_addition(Json pod, const Json& addition) {
  for (const auto& [section, field] :
       {std::pair{"metadata", "annotations"}, {"metadata", "labels"}, {"spec", "nodeSelector"}}) {
    for (const auto& [key, value] : addition[field].members()) {
      if (const Json& present = pod[section][field][key]; present && present != value) {
        return Error{fmt::format(
            "invalid admission check PodSetUpdate: for {}: conflict for key={}, value1={}, value2={}", field,
            key, present.str(), value.str())};
      }
      pod.set({section, field, key}, value);
    }
  }
  for (const Json& toleration : addition["tolerations"].items()) {
    if (std::ranges::count(pod["spec"]["tolerations"].items(), toleration) > 0) continue;
    pod.edit({"spec", "tolerations"}).push(toleration);
  }
  return pod;
}

NextAction start(const Json& job, const Json& workload, const View& view) {
  std::string conflict;
  const Json edited = edit_templates(job, [&](const std::string& pod_set, std::int64_t, Json& pod) {
    if (is_elastic(job)) {
      for (const char* stale : {"kueue.x-k8s.io/workload", kSliceName})
        pod.erase({"metadata", "annotations", stale});
    }
    for (const Json& addition : additions(workload, pod_set, view)) {
      if (const auto merged = with_addition(pod, addition)) {
        pod = *merged;
      } else if (conflict.empty()) {
        conflict = merged.error();
      }
    }
  });
  if (!conflict.empty()) return finish(workload, "FailedToStart", conflict, view.now);
  return save(kind_of(job), job, with_suspend(edited, false));
}

NextAction evict(const Json& job, const Json& workload, WallTime now) {
  if (NextAction step = stop(job, workload); step.write || !is_reserved(workload) || is_active(job))
    return step;
  const Json& eviction = kube::condition(workload, "Evicted");
  const std::string& reason = eviction["reason"].str();
  const std::string& message = eviction["message"].str();
  const Json requeued =
      kube::with_condition(workload, {"Requeued", reason == "Preempted", reason, message}, now);
  return save_status(kWorkloads, workload, unreserved(requeued, "Pending", message, now));
}

NextAction report_pods(const Json& job, const Json& workload, WallTime now) {
  const Json& old = kube::condition(workload, "PodsReady");
  const bool started = old && old["reason"].str() != "WaitForStart";
  kube::Condition next{"PodsReady", false, "WaitForStart", "Not all pods are ready or succeeded"};
  if (is_admitted(workload) && pods_ready(job)) {
    next = {"PodsReady", true, "Started", "All pods reached readiness and the workload is running"};
  } else if (is_admitted(workload) && started) {
    next = {"PodsReady", false, "WaitForRecovery", "At least one pod has failed, waiting for recovery"};
  }
  if (old["reason"].str() == next.reason) return {};
  return save_status(kWorkloads, workload, kube::with_condition(workload, next, now));
}

// Handles a job that has a matching Workload.
NextAction follow(const Json& job, const Json& workload, const KueueOptions& options, const View& view) {
  if (is_finished(workload)) return drop_finalizer(workload);
  if (kube::deleting(workload)) {
    const NextAction step = stop(job, workload);
    return step.write ? step : drop_finalizer(workload);
  }
  if (job["status"]["jobDeploymentStatus"].str() == "ValidationFailed") {
    if (!is_reserved(workload)) return {};
    return save_status(kWorkloads, workload, unreserved(workload, "OnHold", "Job is on hold", view.now));
  }
  if (const auto end = ending(job))
    return finish(workload, end->success ? "Succeeded" : "Failed", end->message, view.now);
  if (options.pods_ready_timeout) {
    if (NextAction step = report_pods(job, workload, view.now); step.write) return step;
  }
  if (is_evicted(workload)) return evict(job, workload, view.now);
  if (!is_suspended(job))
    return is_admitted(workload) || is_elastic(job) ? NextAction() : stop(job, workload);
  if (is_admitted(workload)) return start(job, workload, view);
  return save(kWorkloads, workload, Json(workload).set({"spec", "queueName"}, kube::label(job, kQueueLabel)));
}

NextAction with_prebuilt(const Json& job, const Json& workload, const KueueOptions& options,
                         const View& view) {
  const Json& owner = kube::controller(workload);
  if (workload && !owner) return save(kWorkloads, workload, adopted(workload, job));
  if (owner["uid"].str() == kube::uid(job)) {
    const bool is_replacement = is_elastic(job) && !predecessor(workload).name.empty();
    if (is_replacement || in_sync(job, workload)) return follow(job, workload, options, view);
    if (!is_finished(workload)) {
      return finish(workload, "OutOfSync", "The prebuilt workload is out of sync with its user job",
                    view.now);
    }
  }
  return ending(job) ? NextAction() : stop(job, {});
}

// Returns null if the job names a priority class that does not exist.
Json new_workload(const Json& job, const View& view) {
  Json blank = kube::with_finalizer(adopted(object(kWorkloads, workload_key(job)), job), kInUseFinalizer);
  return with_spec_of(blank.set({"spec", "active"}, true), job, view);
}

std::vector<Json> slices_of(const Json& job, const View& view) {
  std::vector<Json> slices = live_slices(job, view.list(kWorkloads.kind));
  for (Json& slice : slices) slice = view.get(kWorkloads.kind, kube::key(slice));
  return slices;
}

NextAction with_slices(const Json& job, const KueueOptions& options, const View& view) {
  const std::vector<Json> slices = slices_of(job, view);
  const auto [step, slice] = match_slices(job, slices, options, view.now);
  if (step.write) return step;
  for (const Json& each : slices) {
    const Json changed = with_priority(each, job, view);
    if (changed && changed["spec"]["priorityClassRef"] != each["spec"]["priorityClassRef"])
      return save(kWorkloads, each, changed);
  }
  if (slice) return follow(job, slice, options, view);
  const Json fresh = ending(job) || slices.size() > 1 ? Json() : new_workload(job, view);
  return fresh ? kube::create(kWorkloads, as_next_slice(fresh, job, slices, options)) : NextAction();
}

NextAction with_own(const Json& job, const Json& workload, const KueueOptions& options, const View& view) {
  if (workload && in_sync(job, workload)) {
    if (workload["spec"]["priorityClassRef"]["name"].str() == kube::label(job, kPriorityClassLabel)) {
      return follow(job, workload, options, view);
    }
    const Json changed = with_priority(workload, job, view);
    return changed ? save(kWorkloads, workload, changed) : NextAction();
  }
  if (!is_suspended(job) && !ending(job)) return stop(job, workload);
  if (workload && (is_reserved(workload) || !is_suspended(job))) {
    if (NextAction step = ending(job) ? NextAction() : stop(job, workload); step.write) return step;
    const NextAction step = drop_finalizer(workload);
    return step.write ? step : kube::remove(kWorkloads, workload);
  }
  if (workload) {
    const Json changed = with_spec_of(workload, job, view);
    return changed ? save(kWorkloads, workload, changed) : NextAction();
  }
  if (ending(job) || is_active(job)) return {};
  const Json fresh = new_workload(job, view);
  return fresh ? kube::create(kWorkloads, fresh) : NextAction();
}

// A child has no Workload, and may run only while its parent's is admitted.
NextAction child_step(const Json& child, const Json& reference, const View& view) {
  if (is_suspended(child) || ending(child)) return {};
  const Json parent = view.get(reference["kind"].str(), {kube::ns(child), reference["name"].str()});
  if (kube::label(parent, kQueueLabel).empty()) return {};
  if (is_elastic(parent)) {
    const std::vector<Json> slices = slices_of(parent, view);
    if (!slices.empty() && !is_evicted(slices.back())) return {};
  } else if (const Json workload = view.get(kWorkloads.kind, workload_key(parent));
             is_admitted(workload) && !is_finished(workload)) {
    return {};
  }
  return save(kind_of(child), child, with_suspend(child, true));
}

}  // namespace

NextAction queued_job_step(const Json& job, const KueueOptions& options, const View& view) {
  if (kube::deleting(job) || selects_cluster(job)) return {};
  if (const Json& parent = parent_reference(job)) return child_step(job, parent, view);
  if (kube::label(job, kQueueLabel).empty()) return {};
  if (is_elastic(job) && prebuilt_workload(job).empty()) return with_slices(job, options, view);
  const Json workload = view.get(kWorkloads.kind, workload_key(job));
  return (prebuilt_workload(job).empty() ? with_own : with_prebuilt)(job, workload, options, view);
}

}  // namespace rayferry::fakes
