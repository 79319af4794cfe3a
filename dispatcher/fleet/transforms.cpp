#include "dispatcher/fleet/transforms.h"

#include "adapter/elastic.h"
#include "kueue/workload.h"

namespace rayferry::dispatcher {
namespace {

Json with_field_of(Json trimmed, const Json& object, const adapter::FieldPath& field) {
  if (const Json& value = field.of(object)) trimmed.edit_at(field.steps()) = value;
  return trimmed;
}

Json trim_finished(const adapter::Kind& kind, const Json& job) {
  Json trimmed =
      metadata_only(job, {"labels", "creationTimestamp", "deletionTimestamp"}).set("status", job["status"]);
  for (const auto& [key, value] : job["metadata"]["annotations"].members()) {
    if (key.starts_with("rayferry.io/")) trimmed.set({"metadata", "annotations", key}, value);
  }
  return with_field_of(with_field_of(trimmed, job, kind.managed_by), job, kind.time_to_live)
      .erase_at(kind.bulky_status.steps());
}

}  // namespace

Json metadata_only(const Json& object, std::initializer_list<const char*> fields) {
  Json trimmed = Json::object({{"apiVersion", object["apiVersion"]}, {"kind", object["kind"]}});
  for (const char* field : fields) {
    if (const Json& value = object["metadata"][field]) trimmed.set({"metadata", field}, value);
  }
  return trimmed;
}

Json trim_workload(const Json& object) {
  const kueue::Workload workload(object);
  // A running job's next slice may get its quota before Kueue has listed its checks.
  const bool may_be_ours = workload.has_checks() || workload.is_replacement();
  // The first slice of a chain has the pod templates as their author wrote them.
  const bool is_needed = !workload.is_finished() || (workload.is_replaced() && !workload.is_replacement());
  return may_be_ours && is_needed ? workload : workload.without_pod_sets();
}

Json trim_job(const adapter::Kind& kind, const Options& options, const Json& job) {
  if (kind.is_over(job)) return trim_finished(kind, job);
  if (kind.is_managed(job) || options.lacks_operator(kind) || !kube::annotation(job, kAttempt).empty())
    return job;
  return with_field_of(metadata_only(job, {"labels", "deletionTimestamp"}), job, kind.managed_by);
}

Json trim_copy(const Json& job) {
  if (!kube::controller(job)) return job;
  if (!adapter::is_elastic(job) || job["kind"] != adapter::host_kind().name()) return metadata_only(job, {});
  return with_field_of(metadata_only(job, {"ownerReferences", "generation"}), job,
                       adapter::FieldPath::of_annotation(kJobAnnotation))
      .set("spec", adapter::only_size_of(job));
}

Json trim_profile(const Json& profile) {
  return metadata_only(profile, {})
      .set("status", Json(profile["status"]).erase("conditions").erase("properties"));
}

Json trim_host(const Json& host) {
  const Json trimmed =
      with_field_of(metadata_only(host, {"deletionTimestamp"}), host, adapter::host_kind().managed_by);
  return with_field_of(trimmed, host, adapter::FieldPath::of_annotation(kJobAnnotation));
}

}  // namespace rayferry::dispatcher
