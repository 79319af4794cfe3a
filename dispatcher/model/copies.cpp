#include "dispatcher/model/copies.h"

#include "dispatcher/model/attempt.h"

#include <algorithm>
#include <array>

#include "adapter/pods.h"
#include "base/digest.h"
#include "base/text.h"
#include "kube/meta/selector.h"
#include "kueue/names.h"

namespace rayferry::dispatcher {
namespace {

constexpr std::size_t kMostRayNameBytes = 47;
constexpr std::size_t kMostNameBytes = 253;
constexpr std::size_t kMostNeedsBytes = 16 << 10;
constexpr Duration kTimeToDelete = 30s;

std::string with_suffix(std::string name, const std::string& suffix, std::size_t most) {
  name.resize(std::min(name.size(), most - suffix.size()));
  name.erase(name.find_last_not_of("-.") + 1);
  return name + suffix;
}

// By these a tool tells which objects it has deployed, and it deletes those that its source does not hold.
bool is_deployment_claim(std::string_view key) {
  static constexpr std::array<std::string_view, 18> kPrefixes{
      "app.kubernetes.io/instance",
      "app.kubernetes.io/managed-by",
      "applyset.kubernetes.io/",
      "argocd.argoproj.io/",
      "artifact.spinnaker.io/",
      "config.k8s.io/owning-inventory",
      "configmanagement.gke.io/",
      "configsync.gke.io/",
      "helm.sh/",
      "helm.toolkit.fluxcd.io/",
      "kapp.k14s.io/",
      "kubectl.kubernetes.io/last-applied-configuration",
      "kustomize.toolkit.fluxcd.io/",
      "meta.helm.sh/",
      "moniker.spinnaker.io/",
      "objectset.rio.cattle.io/",
      "skaffold.dev/",
      "tanka.dev/"};
  return std::ranges::any_of(kPrefixes, [&](std::string_view prefix) { return key.starts_with(prefix); });
}

// Only labels and annotations come along, and never what a user has written in the place of our marks.
Json fresh(Json object, const kube::Key& key, const Options& options) {
  Json metadata = Json::object({{"name", key.name}, {"namespace", key.ns}});
  metadata.set("labels", object["metadata"]["labels"])
      .set({"labels", kueue::kOriginLabel}, options.origins().front())
      .erase({"labels", kKeptUntilLabel})
      .erase({"labels", kAttemptStateLabel});
  for (const auto& [name, value] : object["metadata"]["annotations"].members()) {
    if (!is_mark(name) && !is_record(name) && name != kHeld) metadata.set({"annotations", name}, value);
  }
  return object.erase("status").set("metadata", std::move(metadata));
}

Json with_job_marks(Json copy, const Json& job, const Cluster& cluster) {
  copy.edit({"metadata", "annotations"})
      .set(kJobAnnotation, job["kind"].str() + "/" + kube::name(job))
      .set(kJobUidAnnotation, kube::uid(job))
      .set(kClusterAnnotation, cluster.name);
  return copy;
}

std::string source_mark(const Json& workload) {
  return kube::uid(workload) + "/" + short_hash(workload["spec"]["podSets"].dump());
}

const std::string& prebuilt_workload(const Json& job) {
  const std::string& name = kube::annotation(job, kueue::kPrebuiltWorkload);
  return name.empty() ? kube::label(job, kueue::kPrebuiltWorkload) : name;
}

}  // namespace

kube::Key job_copy_key(const Json& job, const Cluster& cluster) {
  if (!cluster.is_manager()) return kube::key(job);
  if (const auto attempt = attempt_of(job); attempt && !attempt->copy.empty())
    return {kube::ns(job), attempt->copy};
  return {kube::ns(job), with_suffix(kube::name(job), "-" + short_hash(kube::uid(job)), kMostRayNameBytes)};
}

kube::Key workload_copy_key(const kube::Key& workload, const Cluster& cluster) {
  if (!cluster.is_manager()) return workload;
  return {workload.ns, with_suffix(workload.name, "-" + short_hash(workload.name), kMostNameBytes)};
}

Json as_charged(const adapter::Kind& kind, const Json& job, Json workload) {
  const Json pod_set = workload["spec"]["podSets"].item(0);
  const std::int64_t charged =
      workload["status"]["admission"]["podSetAssignments"].item(0)["count"].integer();
  if (kind.resize == nullptr || charged <= 0 || charged >= pod_set["count"].integer() ||
      !kind.resize(job, charged))
    return workload;
  Json& smaller = workload.edit({"spec", "podSets"}).edit_items()[0].set("count", charged);
  // Kueue refuses a job whose minimum is not below its count.
  if (pod_set["minCount"].integer() >= charged) smaller.erase("minCount");
  return workload;
}

Json make_workload_copy(const Json& workload, const Json& job, const Cluster& cluster,
                        const Options& options) {
  Json copy =
      with_job_marks(fresh(workload, workload_copy_key(kube::key(workload), cluster), options), job, cluster);
  copy.erase({"metadata", "labels", kueue::kJobUidLabel})
      .set({"metadata", "annotations", kSourceAnnotation}, source_mark(workload));
  if (cluster.is_manager()) copy.set({"spec", "queueName"}, cluster.settings.manager_queue);
  return copy;
}

Json make_job_copy(const adapter::Kind& kind, const Json& job, const Json& workload,
                   const std::string& attempt_id, const Cluster& cluster, const Options& options) {
  Json copy = kind.portable(
      adapter::without_workload_name(adapter::before_admission(job, workload["spec"]["podSets"])));
  if (kind.resize != nullptr && workload) {
    if (Json resized = kind.resize(copy, workload["spec"]["podSets"].item(0)["count"].integer(1)))
      copy = resized;
  }
  copy = marked(kind, fresh(std::move(copy), job_copy_key(job, cluster), options), job, attempt_id, cluster);
  copy.erase({"metadata", "annotations", kueue::kPrebuiltWorkload});
  Json& labels = copy.edit({"metadata", "labels"}).erase(kueue::kPrebuiltWorkload);
  if (!workload) {
    labels.erase(kueue::kQueueLabel);
    return copy;
  }
  if (cluster.is_manager()) labels.set(kueue::kQueueLabel, cluster.settings.manager_queue);
  // Kueue reads only the label up to 0.17.
  const std::string name = workload_copy_key(kube::key(workload), cluster).name;
  if (kube::is_label_value(name)) labels.set(kueue::kPrebuiltWorkload, name);
  return copy.set({"metadata", "annotations", kueue::kPrebuiltWorkload}, name);
}

Json make_travelling_copy(const Json& source, const Json& present, const Options& options) {
  if (!present) {
    // As a token, it would be deleted there, or filled with that of the worker's own ServiceAccount.
    Json plain = source;
    if (source["type"] == "kubernetes.io/service-account-token") plain.set("type", "Opaque");
    return fresh(plain, kube::key(source), options)
        .erase({"metadata", "annotations"})
        .erase({"metadata", "labels", kCopyLabel})
        .set({"metadata", "labels", kTravelledLabel}, "true");
  }
  Json copy = present;
  for (const char* field : {"data", "binaryData"})
    source[field] ? copy.set(field, source[field]) : copy.erase(field);
  return copy;
}

Json claimed(Json copy, const Cluster& manager) {
  for (const char* section : {"labels", "annotations"}) {
    const Json entries = copy["metadata"][section];
    for (const auto& [key, value] : entries.members()) {
      if (is_deployment_claim(key)) copy.erase({"metadata", section, key});
    }
  }
  return copy.set({"metadata", "labels", kManagerLabel}, manager.identity);
}

bool is_foreign(const Json& copy, const Cluster& manager) {
  const std::string& maker = kube::label(copy, kManagerLabel);
  return !maker.empty() && maker != manager.identity;
}

std::string proof_of(const Json& job, const std::string& attempt_id, const Cluster& cluster) {
  return digest(kube::uid(job) + "/" + attempt_id + "/" + cluster.settings.entry_uid);
}

Json marked(const adapter::Kind& kind, Json copy, const Json& job, const std::string& attempt_id,
            const Cluster& cluster) {
  copy = with_job_marks(std::move(copy), job, cluster)
             .set({"metadata", "annotations", kProofAnnotation}, proof_of(job, attempt_id, cluster));
  if (!kube::deleting(copy)) {
    copy = kube::with_finalizer(std::move(copy), kResultFinalizer);
    // Otherwise our finalizer would keep the pods of such a job, along with its result.
    if (kind.deletes_itself) copy = kube::with_finalizer(std::move(copy), kForegroundFinalizer);
  }
  std::string needs;
  for (const auto& [needed_kind, name] : adapter::references(job)) {
    if (needs.size() > kMostNeedsBytes || !kube::is_object_name(name)) continue;
    needs += (needs.empty() ? "" : ",") + needed_kind + "/" + name;
  }
  if (!needs.empty()) copy.set({"metadata", "annotations", kNeedsAnnotation}, needs);
  return copy.set({"metadata", "annotations", kAttemptIdAnnotation}, attempt_id);
}

std::optional<WallTime> deleted_at(const Json& object) {
  return parse_time(object["metadata"]["deletionTimestamp"].str());
}

std::vector<std::string> other_finalizers(const Json& copy) {
  std::vector<std::string> names;
  for (const Json& finalizer : copy["metadata"]["finalizers"].items()) {
    if (finalizer.str() != kResultFinalizer) names.push_back(finalizer.str());
  }
  return names;
}

bool is_stuck(const Json& copy, WallTime now) {
  const auto since = deleted_at(copy);
  return since && *since + kTimeToDelete <= now && !other_finalizers(copy).empty();
}

bool is_up_to_date(const Json& copy, const Json& workload) {
  const std::string& source = kube::annotation(copy, kSourceAnnotation);
  if (!source.empty() && !source.starts_with(kube::uid(workload))) return false;
  if (copy["spec"]["podSets"] == workload["spec"]["podSets"]) return true;
  // What the worker itself filled in or pruned on creation is no reason to create it again.
  return copy["metadata"]["generation"].integer() <= 1 && source == source_mark(workload);
}

bool is_copy_of(const Json& job_copy, const Json& job, const Json& workload) {
  if (const std::string& uid = kube::annotation(job_copy, kJobUidAnnotation); !uid.empty())
    return uid == kube::uid(job);
  return workload && prebuilt_workload(job_copy) == kube::name(workload);
}

std::optional<Subject> subject_of_copy(const Json& copy, const Options& options) {
  if (!options.owns(copy)) return std::nullopt;
  const std::string& own_kind = copy["kind"].str();
  const auto [kind, name] = cut(kube::annotation(copy, kJobAnnotation), "/");
  const Subject marked_as{std::string(kind), {kube::ns(copy), std::string(name)}};
  const bool has_mark = kube::is_object_name(name);
  if (own_kind == kueue::kWorkloads.kind) {
    const bool known = std::ranges::count(options.kinds, kind, &adapter::Kind::name) > 0;
    return has_mark && known ? marked_as : subject_of_workload(copy, options);
  }
  // A child inherits the labels and annotations of its parent.
  if (kube::controller(copy) || (has_mark && kind != own_kind)) return std::nullopt;
  return has_mark ? marked_as : Subject{own_kind, kube::key(copy)};
}

Subject subject_of_workload(const Json& workload, const Options& options) {
  const Json& owner = kube::controller(workload);
  for (const adapter::Kind& kind : options.kinds) {
    if (owner["kind"].str() == kind.name() &&
        cut(owner["apiVersion"].str(), "/").first == kind.resource.group) {
      return {kind.name(), {kube::ns(workload), owner["name"].str()}};
    }
  }
  return {kueue::kWorkloads.kind, kube::key(workload)};
}

std::vector<Subject> needs_of(const Json& job_copy) {
  std::vector<Subject> needs;
  for (const std::string& entry : split(kube::annotation(job_copy, kNeedsAnnotation), ',')) {
    const auto [kind, name] = cut(entry, "/");
    if (kind != kube::kConfigMaps.kind && kind != kube::kSecrets.kind) continue;
    needs.push_back({std::string(kind), {kube::ns(job_copy), std::string(name)}});
  }
  return needs;
}

}  // namespace rayferry::dispatcher
