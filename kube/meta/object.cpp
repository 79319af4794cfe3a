#include "kube/meta/object.h"

#include <algorithm>
#include <array>

namespace rayferry::kube {

const std::string& label(const Json& object, std::string_view key) {
  return object["metadata"]["labels"][key].str();
}

const std::string& annotation(const Json& object, std::string_view key) {
  return object["metadata"]["annotations"][key].str();
}

WallTime created(const Json& object) {
  return parse_time(object["metadata"]["creationTimestamp"].str()).value_or(WallTime{});
}

bool deleting(const Json& object) { return !object["metadata"]["deletionTimestamp"].is_null(); }

bool has_finalizer(const Json& object, std::string_view finalizer) {
  return std::ranges::any_of(object["metadata"]["finalizers"].items(),
                             [&](const Json& item) { return item.str() == finalizer; });
}

Json with_finalizer(Json object, std::string_view finalizer) {
  if (!has_finalizer(object, finalizer)) object.edit({"metadata", "finalizers"}).push(finalizer);
  return object;
}

Json without_finalizer(Json object, std::string_view finalizer) {
  if (!has_finalizer(object, finalizer)) return object;
  auto& finalizers = object.edit({"metadata", "finalizers"}).edit_items();
  std::erase_if(finalizers, [&](const Json& item) { return item.str() == finalizer; });
  if (finalizers.empty()) object.erase({"metadata", "finalizers"});
  return object;
}

const Json& controller(const Json& object) {
  const Json& owners = object["metadata"]["ownerReferences"];
  std::size_t index = 0;
  while (index < owners.items().size() && !owners.item(index)["controller"].boolean()) ++index;
  return owners.item(index);
}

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

bool newer(std::string_view a, std::string_view b) {
  return a.size() != b.size() ? a.size() > b.size() : a > b;
}

const Json& condition(const Json& object, std::string_view type) {
  return object["status"]["conditions"].find("type", type);
}

bool is_true(const Json& object, std::string_view condition_type) {
  return condition(object, condition_type)["status"].str() == "True";
}

Json with_condition(Json object, const Condition& wanted, WallTime now) {
  const Json status = wanted.status ? "True" : "False";
  Json entry = condition(object, wanted.type);
  if (entry["status"] != status) entry.set("lastTransitionTime", format_time(now));
  entry.set("type", wanted.type)
      .set("status", status)
      .set("reason", wanted.reason)
      .set("message", wanted.message);
  if (const Json& generation = object["metadata"]["generation"]) entry.set("observedGeneration", generation);

  auto& conditions = object.edit({"status", "conditions"}).edit_items();
  const auto place =
      std::ranges::find_if(conditions, [&](const Json& c) { return c["type"].str() == wanted.type; });
  (place == conditions.end() ? conditions.emplace_back() : *place) = std::move(entry);
  return object;
}

}  // namespace rayferry::kube
