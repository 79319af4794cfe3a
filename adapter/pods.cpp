#include "adapter/pods.h"

#include <map>

#include "base/digest.h"
#include "base/text.h"
#include "kube/meta/object.h"
#include "kube/meta/quantity.h"

namespace rayferry::adapter {
namespace {

constexpr std::string_view kPodSetLabel = "kueue.x-k8s.io/podset";

Json restored(Json pod, const Json& original) {
  for (const auto& [section, field] : {std::pair{"metadata", "labels"},
                                       {"metadata", "annotations"},
                                       {"spec", "nodeSelector"},
                                       {"spec", "tolerations"},
                                       {"spec", "schedulingGates"}}) {
    const Json& value = original[section][field];
    value ? pod.set({section, field}, value) : pod.erase({section, field});
  }
  return pod;
}

bool was_admitted(const Json& node) {
  if (node["metadata"]["labels"][kPodSetLabel]) return true;
  for (const Json& item : node.items()) {
    if (was_admitted(item)) return true;
  }
  for (const auto& member : node.members()) {
    if (was_admitted(member.value)) return true;
  }
  return false;
}

Json with_templates_restored(Json node, const Json& pod_sets) {
  if (!was_admitted(node)) return node;
  if (const Json& name = node["metadata"]["labels"][kPodSetLabel]) {
    const Json& pod_set = pod_sets.find("name", name.str());
    return pod_set ? restored(node, pod_set["template"]) : node;
  }
  Json result = node;
  if (node.is_array()) {
    for (Json& item : result.edit_items()) item = with_templates_restored(item, pod_sets);
  }
  for (const auto& [key, child] : node.members()) result.set(key, with_templates_restored(child, pod_sets));
  return result;
}

// The kind that an object refers to by its `name`, given the key that it stands under.
std::string_view kind_named_under(std::string_view key) {
  static const std::map<std::string_view, std::string_view> kinds{
      {"configMap", "ConfigMap"},     {"configMapKeyRef", "ConfigMap"},  {"configMapRef", "ConfigMap"},
      {"secret", "Secret"},           {"secretKeyRef", "Secret"},        {"secretRef", "Secret"},
      {"imagePullSecrets", "Secret"}, {"nodePublishSecretRef", "Secret"}};
  const auto found = kinds.find(key);
  return found == kinds.end() ? "" : found->second;
}

void collect(std::string_view key, const Json& node, Optional optional, std::set<Reference>& found) {
  for (const Json& item : node.items()) collect(key, item, optional, found);
  if (!node.is_object() || (optional == Optional::kLeftOut && node["optional"].boolean())) return;
  if (const std::string& name = node["secretName"].str(); !name.empty()) found.insert({"Secret", name});
  if (const std::string& name = node["name"].str(); !name.empty()) {
    if (const auto kind = kind_named_under(key); !kind.empty()) found.insert({std::string(kind), name});
  }
  for (const auto& member : node.members()) collect(member.key, member.value, optional, found);
}

Json without_annotation(Json node, std::string_view key) {
  if (!was_admitted(node)) return node;
  Json result = Json(node).erase({"metadata", "annotations", key});
  if (node.is_array()) {
    for (Json& item : result.edit_items()) item = without_annotation(item, key);
  }
  for (const auto& [name, child] : node.members()) {
    if (name != "metadata") result.set(name, without_annotation(child, key));
  }
  return result;
}

// Kueue edits these fields, and writes the whole spec back in the spelling of Go's types.
void list_values(const std::string& path, const Json& node, std::vector<std::string>& lines) {
  static const std::set<std::string_view> kueues{"metadata", "nodeSelector", "tolerations", "schedulingGates",
                                                 "suspend",  "parallelism",  "completions"};
  for (std::size_t i = 0; i < node.items().size(); ++i)
    list_values(path + "." + std::to_string(i), node.item(i), lines);
  for (const auto& [key, value] : node.members()) {
    // It also writes out a submitter that has no command of its own.
    const bool default_submitter =
        key == "submitterPodTemplate" && !value["spec"]["containers"].item(0)["command"];
    if (!kueues.contains(key) && !default_submitter) list_values(path + "." + key, value, lines);
  }
  if (!node || node.is_array() || node.is_object() || node == "" || node == 0 || node == false) return;
  const auto amount = contains(path, ".resources.") ? kube::parse_quantity(node) : Error{"no quantity"};
  lines.push_back(path + "=" + (amount ? kube::format_quantity(*amount) : node.dump()));
}

}  // namespace

Json without_workload_name(Json job) {
  Json spec = without_annotation(job["spec"], "kueue.x-k8s.io/workload");
  return job.set("spec", std::move(spec));
}

std::string fingerprint(const Json& spec) {
  std::vector<std::string> lines;
  list_values("", spec, lines);
  return digest(join(lines, "\n"));
}

Json before_admission(Json job, const Json& pod_sets) {
  Json spec = with_templates_restored(job["spec"], pod_sets);
  return job.set("spec", std::move(spec));
}

bool names_own_hosts(const Json& job, const Json& pod_sets, const std::vector<Json>& scripts) {
  std::string text = job["spec"].dump();
  for (const Json& script : scripts) text += script["data"].dump();
  for (const Json& pod_set : pod_sets.items()) {
    // A subdomain is a headless Service, which as a rule selects pods by their job's name.
    if (pod_set["template"]["spec"]["subdomain"]) return true;
    if (contains(text, kube::name(job) + "-" + pod_set["name"].str() + "-")) return true;
  }
  return false;
}

std::set<Reference> references(const Json& job, Optional optional) {
  std::set<Reference> found;
  collect("spec", job["spec"], optional, found);
  return found;
}

}  // namespace rayferry::adapter
