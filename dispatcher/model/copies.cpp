#include "dispatcher/model/copies.h"

#include "adapter/pods.h"
#include "base/text.h"
#include "dispatcher/model/record.h"
#include "kube/meta/selector.h"

namespace rayferry::dispatcher {
namespace {

constexpr std::size_t kMaxObjectNameBytes = 253;
constexpr std::size_t kMaxLabelValueBytes = 63;
constexpr Duration kTimeToDelete = 30s;

std::string with_hash(std::string name, const std::string& of, std::size_t max_bytes) {
  const std::string suffix = "-" + short_hash(of);
  name.resize(std::min(name.size(), max_bytes - suffix.size()));
  name.erase(name.find_last_not_of("-.") + 1);
  return name + suffix;
}

}  // namespace

kube::Key job_copy_key(const Json& job, const Cluster& cluster) {
  if (!cluster.is_manager()) return kube::key(job);
  if (const auto attempt = attempt_of(job); attempt && !attempt->copy_name.empty())
    return {kube::ns(job), attempt->copy_name};
  return {kube::ns(job), with_hash(kube::name(job), kube::uid(job), adapter::kMaxNameBytes)};
}

kube::Key workload_copy_key(const kube::Key& workload, const Cluster& cluster) {
  if (!cluster.is_manager()) return workload;
  return {workload.ns, with_hash(workload.name, workload.name, kMaxObjectNameBytes)};
}

kube::Key replacement_key(const kueue::Workload& slice, const kueue::Size& size) {
  std::string growth = kube::uid(slice);
  for (const auto& [pod_set, count] : size) growth += " " + std::to_string(count);
  return {kube::ns(slice), with_hash(slice.chain(), growth, kMaxLabelValueBytes)};
}

bool is_foreign(const Json& copy, const Cluster& manager) {
  const std::string& maker = kube::label(copy, kManagerLabel);
  return !maker.empty() && maker != manager.identity;
}

bool is_copy_of(const Json& job_copy, const Json& job, const Json& workload) {
  if (const std::string& uid = kube::annotation(job_copy, kJobUidAnnotation); !uid.empty())
    return uid == kube::uid(job);
  // While an elastic job waits to grow, its copy names an earlier slice.
  const std::string& chain = kube::annotation(workload, kueue::kSliceName);
  return workload && (kueue::prebuilt_workload(job_copy) == kube::name(workload) ||
                      (!chain.empty() && adapter::chain_of_pods(job_copy) == chain));
}

std::string proof_of(const Json& job, const std::string& attempt_id, const Cluster& cluster) {
  return digest(kube::uid(job) + "/" + attempt_id + "/" + cluster.settings.entry_uid);
}

std::string source_of(const kueue::Workload& workload) {
  return kube::uid(workload) + "/" + short_hash(workload.pod_sets().dump());
}

bool is_up_to_date(const kueue::Workload& copy, const kueue::Workload& workload) {
  const std::string& source = kube::annotation(copy, kSourceAnnotation);
  if (!source.empty() && !source.starts_with(kube::uid(workload))) return false;
  if (copy.pod_sets() == workload.pod_sets()) return true;
  // What the worker itself filled in or pruned when it stored the copy is no reason to create that again.
  return Json(copy)["metadata"]["generation"].integer() <= 1 && source == source_of(workload);
}

bool is_released(const Json& copy) {
  return kube::deleting(copy) && !kube::has_finalizer(copy, kResultFinalizer);
}

std::optional<WallTime> deleted_at(const Json& object) {
  return parse_time(object["metadata"]["deletionTimestamp"].str());
}

std::vector<std::string> other_finalizers(const Json& copy) {
  std::vector<std::string> names = kueue::strings_in(copy["metadata"]["finalizers"]);
  std::erase(names, kResultFinalizer);
  return names;
}

bool is_stuck(const Json& copy, WallTime now) {
  const auto since = deleted_at(copy);
  return since && *since + kTimeToDelete <= now && !other_finalizers(copy).empty();
}

std::optional<ObjectRef> original_of(const Json& copy, const Options& options) {
  if (!options.has_our_origin(copy)) return std::nullopt;
  const std::string& own_kind = copy["kind"].str();
  const auto [kind, name] = cut(kube::annotation(copy, kJobAnnotation), "/");
  const ObjectRef named{std::string(kind), {kube::ns(copy), std::string(name)}};
  const bool names_job = kube::is_object_name(name);
  if (own_kind == kueue::kWorkloads.kind)
    return names_job && options.kind(kind) != nullptr ? named : owner_of(copy, options);
  // A child inherits the labels and annotations of its parent.
  if (kube::controller(copy) || (names_job && kind != own_kind)) return std::nullopt;
  return names_job ? named : ObjectRef{own_kind, kube::key(copy)};
}

ObjectRef owner_of(const Json& workload, const Options& options) {
  const Json& owner = kube::controller(workload);
  const adapter::Kind* kind = options.kind(owner["kind"].str());
  if (kind == nullptr || cut(owner["apiVersion"].str(), "/").first != kind->resource.group)
    return {kueue::kWorkloads.kind, kube::key(workload)};
  return {kind->name(), {kube::ns(workload), owner["name"].str()}};
}

std::vector<ObjectRef> needs_of(const Json& job_copy) {
  std::vector<ObjectRef> needs;
  for (const std::string& entry : split(kube::annotation(job_copy, kNeedsAnnotation), ',')) {
    const auto [kind, name] = cut(entry, "/");
    if (kind == kube::kConfigMaps.kind || kind == kube::kSecrets.kind)
      needs.push_back({std::string(kind), {kube::ns(job_copy), std::string(name)}});
  }
  return needs;
}

const kube::Resource& propagated_resource(const std::string& kind) {
  return kind == kube::kSecrets.kind ? kube::kSecrets : kube::kConfigMaps;
}

bool have_same_data(const Json& a, const Json& b) {
  return a["data"].members() == b["data"].members() && a["binaryData"].members() == b["binaryData"].members();
}

}  // namespace rayferry::dispatcher
