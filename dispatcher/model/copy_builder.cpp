#include "dispatcher/model/copy_builder.h"

#include "adapter/elastic.h"
#include "adapter/pods.h"
#include "dispatcher/model/copies.h"
#include "dispatcher/model/snapshot.h"

namespace rayferry::dispatcher {
namespace {

constexpr std::size_t kMaxNeedsBytes = 16 << 10;

// Of the metadata only labels and annotations come along, and never those that rayferry itself writes, since
// a user could have forged them.
Json as_new_object(const Context& c, Json object, const kube::Key& key) {
  Json metadata = Json::object({{"name", key.name}, {"namespace", key.ns}});
  metadata.set("labels", object["metadata"]["labels"])
      .set({"labels", kueue::kOriginLabel}, c.options->origins().front())
      .erase({"labels", kKeptUntilLabel})
      .erase({"labels", kAttemptStateLabel});
  for (const auto& [name, value] : object["metadata"]["annotations"].members()) {
    const bool is_of_hold = name == kHeld || name == kStuckAnnotation || name == kDemand;
    if (!is_copy_annotation(name) && !is_job_annotation(name) && !is_of_hold)
      metadata.set({"annotations", name}, value);
  }
  return object.erase("status").set("metadata", std::move(metadata));
}

Json claimed_for_job(const Context& c, Json copy, const Cluster& worker) {
  copy.edit({"metadata", "annotations"})
      .set(kJobAnnotation, c.kind->name() + "/" + kube::name(c.job))
      .set(kJobUidAnnotation, kube::uid(c.job))
      .set(kClusterAnnotation, worker.name);
  return claimed(c, std::move(copy));
}

}  // namespace

kueue::Workload make_workload_copy(const Context& c, const Cluster& worker) {
  Json copy = as_new_object(c, c.admitted, workload_copy_key(kube::key(c.workload), worker));
  copy.erase({"metadata", "labels", kueue::kJobUidLabel})
      .set({"metadata", "annotations", kSourceAnnotation}, source_of(c.admitted));
  // Copying a snapshot takes a while, and its first parts must not look unneeded in the meantime.
  std::vector<std::string> needs = snapshot_parts(c.job);
  for (std::string& name : needs) name.insert(0, "ConfigMap/");
  if (!needs.empty()) copy.set({"metadata", "annotations", kNeedsAnnotation}, join(needs, ","));
  if (c.elastic) {
    // Each attempt has a chain of its own.
    copy.set({"metadata", "annotations", kueue::kSliceName}, kube::name(copy));
    copy = with_any_size_allowed(copy.erase({"metadata", "annotations", kueue::kReplacementFor}));
  }
  return kueue::Workload(claimed_for_job(c, std::move(copy), worker))
      .with_queue_name(worker.queue_for(c.queue).name)
      .with_gate();
}

// Kueue ends a job whose size differs from that of its prebuilt Workload, unless that Workload replaces
// another. It does not mind if the other does not exist.
Json with_any_size_allowed(Json slice) {
  if (!kube::annotation(slice, kueue::kReplacementFor).empty()) return slice;
  return slice.set({"metadata", "annotations", kueue::kReplacementFor}, kube::key(slice).str() + ".none");
}

// The job copy owns it from the start. Otherwise the job would have no Workload between the handover and the
// change of the name on the job copy, and the worker's Kueue would suspend its RayCluster.
kueue::Workload make_replacement(const kueue::Workload& slice, const kueue::Size& size,
                                 const Json& job_copy) {
  const kube::Key key = replacement_key(slice, size);
  const Json owner = Json::object({{"apiVersion", job_copy["apiVersion"]},
                                   {"kind", job_copy["kind"]},
                                   {"name", kube::name(job_copy)},
                                   {"uid", kube::uid(job_copy)},
                                   {"controller", true}});
  Json next = slice.with_size(size).without_gate();
  Json metadata = Json::object({{"name", key.name},
                                {"namespace", key.ns},
                                {"labels", next["metadata"]["labels"]},
                                {"annotations", next["metadata"]["annotations"]},
                                {"ownerReferences", Json::array({owner})}});
  metadata.set({"annotations", kueue::kReplacementFor}, kube::key(slice).str());
  return kueue::Workload(next.erase("status").set("metadata", std::move(metadata)));
}

Json with_prebuilt_workload(Json copy, const std::string& name) {
  copy.erase({"metadata", "labels", kueue::kPrebuiltWorkload});
  if (kube::is_label_value(name)) copy.set({"metadata", "labels", kueue::kPrebuiltWorkload}, name);
  return copy.set({"metadata", "annotations", kueue::kPrebuiltWorkload}, name);
}

Json make_job_copy(const Context& c, const Cluster& worker, const Attempt& attempt) {
  const kueue::Workload workload = attempt.has_workload() ? c.admitted : kueue::Workload();
  const std::string name =
      workload ? workload_copy_key({c.ref.key.ns, attempt.workload.name}, worker).name : "";
  Json copy = c.kind->portable(adapter::before_admission(c.job, workload.pod_templates()));
  // Pods are found by this name once the copy has gone, and not every configuration of Kueue adds it.
  copy = adapter::with_workload_name(std::move(copy), name);
  if (c.kind->resize != nullptr && workload) {
    if (Json resized = c.kind->resize(copy, workload.pod_count())) copy = resized;
  }
  // The job may be waiting to grow already. One that is sized on the worker asks for more by having gated
  // pods.
  if (c.elastic && !adapter::is_sized_on_worker(c.job))
    copy = adapter::with_size_in_spec(std::move(copy), workload.size());
  copy = claimed_for_attempt(c, as_new_object(c, std::move(copy), job_copy_key(c.job, worker)), worker,
                             attempt.id);
  copy.erase({"metadata", "annotations", kueue::kPrebuiltWorkload})
      .erase({"metadata", "labels", kueue::kPrebuiltWorkload});
  if (!workload) return copy.erase({"metadata", "labels", kueue::kQueueLabel});
  if (worker.is_manager())
    copy.set({"metadata", "labels", kueue::kQueueLabel}, worker.settings.manager_queue);
  return with_prebuilt_workload(std::move(copy), name);
}

Json make_propagated_copy(const Context& c, const Json& source, const Json& present) {
  Json copy = present;
  if (!present) {
    copy = as_new_object(c, source, kube::key(source))
               .erase({"metadata", "annotations"})
               .erase({"metadata", "labels", kCopyLabel})
               .set({"metadata", "labels", kPropagatedLabel}, "true");
    if (!is_snapshot_part(source["kind"].str(), kube::name(source)))
      copy.erase({"metadata", "labels", kSnapshotLabel});
    // The worker would delete a Secret of this type, or fill it with the token of its own ServiceAccount.
    if (source["type"] == "kubernetes.io/service-account-token") copy.set("type", "Opaque");
  }
  for (const char* field : {"data", "binaryData"})
    source[field] ? copy.set(field, source[field]) : copy.erase(field);
  return claimed(c, std::move(copy));
}

Json claimed(const Context& c, Json copy) {
  for (const char* section : {"labels", "annotations"}) {
    const Json entries = copy["metadata"][section];
    for (const auto& [key, value] : entries.members()) {
      if (kube::is_deployment_claim(key)) copy.erase({"metadata", section, key});
    }
  }
  return copy.set({"metadata", "labels", kManagerLabel}, c.manager->identity);
}

Json claimed_for_attempt(const Context& c, Json copy, const Cluster& worker, const std::string& attempt_id) {
  copy = claimed_for_job(c, std::move(copy), worker);
  if (!kube::deleting(copy)) {
    copy = kube::with_finalizer(std::move(copy), kResultFinalizer);
    // Without this, our finalizer would keep the pods of a job that deletes itself, along with its result.
    if (c.kind->deletes_itself()) copy = kube::with_finalizer(std::move(copy), kForegroundFinalizer);
  }
  std::string needs;
  for (const auto& [kind, name] : adapter::references(c.job)) {
    if (needs.size() <= kMaxNeedsBytes && kube::is_object_name(name))
      needs += (needs.empty() ? "" : ",") + kind + "/" + name;
  }
  Json& annotations = copy.edit({"metadata", "annotations"});
  if (!needs.empty()) annotations.set(kNeedsAnnotation, needs);
  annotations.set(kAttemptIdAnnotation, attempt_id)
      .set(kProofAnnotation, proof_of(c.job, attempt_id, worker));
  return copy;
}

}  // namespace rayferry::dispatcher
