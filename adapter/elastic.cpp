#include "adapter/elastic.h"

#include <algorithm>
#include <array>
#include <functional>

#include "adapter/field_path.h"
#include "adapter/ray/dashboard.h"
#include "adapter/ray/resources.h"
#include "base/text.h"
#include "kube/meta/object.h"
#include "kueue/names.h"

namespace rayferry::adapter {
namespace {

constexpr std::array kSizeFields{"parallelism", "completions", "replicas",     "minReplicas",
                                 "maxReplicas", "numOfHosts",  "scaleStrategy"};

bool is_batch_job(const Json& job) { return job["kind"] == kube::kBatchJobs.kind; }

const FieldPath& ray_cluster_spec_in(const Json& job) {
  static const FieldPath of_job = "spec.rayClusterSpec", of_service = "spec.rayClusterConfig", own = "spec";
  return job["kind"] == kRayJobs.kind ? of_job : job["kind"] == kRayServices.kind ? of_service : own;
}

// A group is the part of a spec that has the size of one pod set.
std::map<std::string, Json> groups_of(const Json& job) {
  if (is_batch_job(job)) return {{"main", job["spec"]}};
  std::map<std::string, Json> groups;
  for (const Json& group : ray_cluster_spec_in(job).of(job)["workerGroupSpecs"].items())
    groups[lower(group["groupName"].str())] = group;
  return groups;
}

Json edit_groups(Json job, const std::function<void(const std::string& pod_set, Json& group)>& edit) {
  if (is_batch_job(job)) {
    edit("main", job.edit("spec"));
  } else if (!groups_of(job).empty()) {
    for (Json& group : job.edit_at(ray_cluster_spec_in(job).steps()).edit("workerGroupSpecs").edit_items())
      edit(lower(group["groupName"].str()), group);
  }
  return job;
}

std::int64_t count_in(const Json& field, std::int64_t otherwise) {
  return std::clamp<std::int64_t>(field.integer(otherwise), 0, INT32_MAX);
}

std::int64_t hosts_in(const Json& group) {
  return std::max<std::int64_t>(count_in(group["numOfHosts"], 1), 1);
}

Json replica_sizes(const Json& job) {
  return Json::parse(kube::annotation(job, kueue::kReplicaSizes)).value_or(Json());
}

// Only Kueue itself lists the head there.
bool is_charged_by_spec(const Json& job) { return bool(replica_sizes(job).find("name", "head")); }

}  // namespace

bool is_elastic(const Json& job) { return kube::annotation(job, kueue::kElasticJob) == "true"; }

bool is_sized_on_worker(const Json& job) {
  return is_elastic(job) && (job["kind"] == kRayJobs.kind || job["kind"] == kRayServices.kind ||
                             job["spec"]["enableInTreeAutoscaling"].boolean());
}

kueue::Size size_in_spec(const Json& job) {
  kueue::Size size;
  for (const auto& [name, group] : groups_of(job)) {
    size[name] = is_batch_job(job)
                     ? std::min(count_in(group["parallelism"], 1), count_in(group["completions"], INT32_MAX))
                     : count_in(group["replicas"], 1) * hosts_in(group);
  }
  return size;
}

kueue::Size largest_size(const Json& job) {
  kueue::Size size;
  for (const auto& [name, group] : groups_of(job))
    size[name] =
        std::min<std::int64_t>(count_in(group["maxReplicas"], INT32_MAX) * hosts_in(group), INT32_MAX);
  return size;
}

Json with_size_in_spec(Json job, const kueue::Size& size) {
  const kueue::Size present = size_in_spec(job);
  const char* field = is_batch_job(job) ? "parallelism" : "replicas";
  return edit_groups(std::move(job), [&](const std::string& name, Json& group) {
    if (size.contains(name) && size.at(name) != present.at(name))
      group.set(field, (size.at(name) + hosts_in(group) - 1) / hosts_in(group));
  });
}

Json with_size_of(Json copy, const Json& job) {
  const std::map<std::string, Json> wanted = groups_of(job);
  return edit_groups(std::move(copy), [&](const std::string& name, Json& group) {
    if (!wanted.contains(name)) return;
    for (const char* field : kSizeFields)
      wanted.at(name)[field] ? group.set(field, wanted.at(name)[field]) : group.erase(field);
  });
}

Json without_size(Json job) {
  return edit_groups(std::move(job), [](const std::string&, Json& group) {
    for (const char* field : kSizeFields) group.erase(field);
  });
}

kueue::Size charged_size(const Json& job) {
  kueue::Size size = size_in_spec(job);
  if (!is_sized_on_worker(job) || is_charged_by_spec(job)) return size;
  const Json listed = replica_sizes(job);
  for (auto& [name, count] : size) count = count_in(listed.find("name", name)["count"], count);
  return size;
}

Json with_charged_size(Json job, const kueue::Size& size, const Json& ray_cluster) {
  if (is_charged_by_spec(job)) return with_size_in_spec(std::move(job), size);
  // Kueue names a slice after the generation, and cannot make the slice of an earlier one again.
  const std::string prefix = kube::uid(ray_cluster) + "-";
  const std::string& noted = kube::annotation(job, kueue::kClusterGeneration);
  const std::int64_t generation = ray_cluster["metadata"]["generation"].integer();
  if (noted.starts_with(prefix) && parse_integer(noted.substr(prefix.size())) > generation) return job;
  Json listed = Json::array();
  for (const auto& [name, count] : size) listed.push(Json::object({{"name", name}, {"count", count}}));
  job.edit({"metadata", "annotations"})
      .set(kueue::kReplicaSizes, listed.dump())
      .set(kueue::kClusterGeneration, prefix + std::to_string(generation));
  return job;
}

Json with_own_size(Json job, const kueue::Size& size) {
  if (!is_sized_on_worker(job)) return job;
  if (is_charged_by_spec(job)) return with_size_in_spec(std::move(job), size);
  job.edit({"metadata", "annotations"}).erase(kueue::kReplicaSizes).erase(kueue::kClusterGeneration);
  return job;
}

std::string sized_child_of(const Json& job) { return own_ray_cluster(job); }

Json only_size_of(const Json& ray_cluster) {
  Json groups = Json::array();
  for (const Json& group : ray_cluster["spec"]["workerGroupSpecs"].items()) {
    groups.push(Json::object({{"groupName", group["groupName"]},
                              {"replicas", group["replicas"]},
                              {"numOfHosts", group["numOfHosts"]}}));
  }
  return Json().set("workerGroupSpecs", std::move(groups));
}

}  // namespace rayferry::adapter
