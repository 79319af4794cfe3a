#include "e2e/fakes/slices.h"

#include <algorithm>

#include "adapter/ray/resources.h"
#include "base/text.h"
#include "e2e/fakes/jobs.h"
#include "e2e/fakes/workload.h"
#include "kueue/names.h"

namespace rayferry::fakes {
namespace {

bool is_batch_job(const Json& job) { return job["kind"] == kube::kBatchJobs.kind; }

Json& edit_cluster(Json& job) {
  if (job["kind"] == adapter::kRayClusters.kind) return job.edit("spec");
  return job.edit({"spec", job["kind"] == adapter::kRayJobs.kind ? "rayClusterSpec" : "rayClusterConfig"});
}

// `counts` is a list of names and counts.
Json with_counts(Json pod_sets, const Json& counts) {
  for (Json& pod_set : pod_sets.edit_items()) {
    if (const Json count = counts.find("name", pod_set["name"].str())["count"]) pod_set.set("count", count);
  }
  return pod_sets;
}

Json charged_pod_sets(const Json& job, const KueueOptions& options) {
  if (!options.follows_replica_sizes) return pod_sets(job);
  return with_counts(pod_sets(job), Json::parse(kube::annotation(job, kReplicaSizes)).value_or(Json()));
}

Json with_replica_sizes(Json job, const KueueOptions& options) {
  if (is_batch_job(job)) return job;
  if (options.follows_replica_sizes) {
    if (is_suspended(job))
      job.edit({"metadata", "annotations"}).erase(kReplicaSizes).erase(kClusterGeneration);
    return job;
  }
  Json sizes = pod_sets(job);
  for (Json& size : sizes.edit_items()) size.erase("template");
  return job.set({"metadata", "annotations", kReplicaSizes}, sizes.dump());
}

Json find_successor(const Json& slice, const std::vector<Json>& slices) {
  const auto found = std::ranges::find_if(slices, [&](const Json& other) {
    return !is_evicted(other) && predecessor(other) == kube::key(slice);
  });
  return found == slices.end() ? Json() : *found;
}

// Of several slices, Kueue keeps the latest that has quota, and one that waits to replace it.
std::pair<Json, Json> running_and_latest(const std::vector<Json>& slices) {
  Json running;
  Json latest;
  for (const Json& slice : slices) {
    if (is_evicted(slice)) continue;
    latest = slice;
    if (is_reserved(slice) && !is_reserved(find_successor(slice, slices))) running = slice;
  }
  if (!running) return {running, latest};
  const Json next = find_successor(running, slices);
  return {running, next ? next : running};
}

}  // namespace

kube::Key predecessor(const Json& workload) {
  const auto [ns, name] = cut(kube::annotation(workload, kReplacementFor), "/");
  return {std::string(ns), std::string(name)};
}

Json made_elastic(Json job, int count, bool autoscales) {
  job.set({"metadata", "annotations", kElasticJob}, "true");
  Json pod = pod_sets(job).item(0)["template"];
  pod.edit({"spec", "containers"}).edit_items()[0].set({"resources", "requests", "cpu"}, "1");
  if (is_batch_job(job)) return with_count(job.set({"spec", "template"}, pod), count);
  Json group = R"({"groupName": "workers", "minReplicas": 0, "maxReplicas": 10, "rayStartParams": {}})"_json;
  Json& cluster = edit_cluster(job).set("workerGroupSpecs", Json::array({group.set("template", pod)}));
  if (autoscales)
    cluster.set("enableInTreeAutoscaling", true)
        .set({"autoscalerOptions", "resources", "requests", "cpu"}, "0");
  return with_count(job, count);
}

Json with_count(Json job, std::int64_t count) {
  if (is_batch_job(job)) return job.set({"spec", "parallelism"}, count);
  edit_cluster(job).edit("workerGroupSpecs").edit_items()[0].set("replicas", count);
  return job;
}

std::int64_t count_of(const Json& object) {
  const Json sets = object["kind"] == kueue::kWorkloads.kind ? object["spec"]["podSets"] : pod_sets(object);
  return sets.find("name", sets.find("name", "head") ? "workers" : "main")["count"].integer();
}

std::vector<Json> live_slices(const Json& job, std::vector<Json> workloads) {
  std::erase_if(workloads, [&](const Json& workload) {
    return is_finished(workload) || kube::controller(workload)["uid"] != kube::uid(job);
  });
  std::ranges::sort(workloads, {},
                    [](const Json& slice) { return std::pair(kube::created(slice), kube::uid(slice)); });
  return workloads;
}

Json present_slice(const std::vector<Json>& slices) {
  if (Json running = running_and_latest(slices).first) return running;
  const auto leaving = std::ranges::find_if(slices, is_reserved);
  return leaving != slices.end() ? *leaving : slices.empty() ? Json() : slices.back();
}

Slicing match_slices(const Json& job, const std::vector<Json>& slices, const KueueOptions& options,
                     WallTime now) {
  if (NextAction step = save(*job_kind(job["kind"].str()), job, with_replica_sizes(job, options)); step.write)
    return {step};
  if (slices.empty()) return {};
  const auto [running, latest] =
      slices.size() == 1 ? std::pair(Json(), slices[0]) : running_and_latest(slices);
  for (const Json& slice : slices) {
    if (kube::uid(slice) == kube::uid(running) || kube::uid(slice) == kube::uid(latest)) continue;
    return {finish(slice, find_successor(slice, slices) ? "WorkloadSliceReplaced" : "OutOfSync",
                   "It is outdated", now)};
  }
  if (!latest) return {};
  const Json& present = latest["spec"]["podSets"];
  const Json wanted = with_counts(present, charged_pod_sets(job, options));
  if (wanted == present) return {{}, latest};
  if (is_reserved(latest) && !is_scale_down(present, wanted)) return {};
  return {save(kueue::kWorkloads, latest, Json(latest).set({"spec", "podSets"}, wanted))};
}

Json as_next_slice(Json workload, const Json& job, const std::vector<Json>& slices,
                   const KueueOptions& options) {
  const std::string name =
      kube::name(workload) + "-" +
      short_hash(job["metadata"]["generation"].dump() + kube::annotation(job, kClusterGeneration));
  workload.set({"metadata", "name"}, name).set({"spec", "podSets"}, charged_pod_sets(job, options));
  Json& annotations =
      workload.edit({"metadata", "annotations"}).set(kElasticJob, "true").set(kSliceName, name);
  if (!slices.empty()) {
    annotations.set(kSliceName, kube::annotation(slices[0], kSliceName))
        .set(kReplacementFor, kube::key(slices[0]).str());
  }
  return workload;
}

bool is_scale_down(const Json& before, const Json& after) {
  return with_counts(before, after) == after &&
         std::ranges::equal(before.items(), after.items(), [](const Json& old, const Json& now) {
           return now["count"].integer() <= old["count"].integer();
         });
}

}  // namespace rayferry::fakes
