#include "adapter/pods.h"

#include <algorithm>
#include <array>

#include "adapter/ray/dashboard.h"
#include "base/text.h"

namespace rayferry::adapter {
namespace {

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

// Returns the kind that the `name` of an object under this key refers to.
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

bool is_pod_template(const Json& node) {
  return node["spec"]["containers"].is_array() || node["metadata"]["labels"][kueue::kPodSetLabel];
}

bool has_pod_template(const Json& node) {
  return is_pod_template(node) || std::ranges::any_of(node.items(), has_pod_template) ||
         std::ranges::any_of(node.members(), has_pod_template, &Json::Member::value);
}

Json edit_templates(const Json& node, const std::function<Json(Json)>& edit) {
  if (is_pod_template(node)) return edit(node);
  Json result = node;
  if (!has_pod_template(node)) return result;
  for (std::size_t i = 0; i < node.items().size(); ++i)
    result.edit_items()[i] = edit_templates(node.item(i), edit);
  for (const auto& [key, child] : node.members()) result.set(key, edit_templates(child, edit));
  return result;
}

using Keys = std::set<std::string_view>;

// Kueue writes the whole spec back in the spelling of Go's types, so this spells all values in one way.
void list_values(const std::string& path, const Json& node, const Keys& ignored,
                 std::vector<std::string>& lines) {
  for (std::size_t i = 0; i < node.items().size(); ++i)
    list_values(path + "." + std::to_string(i), node.item(i), ignored, lines);
  for (const auto& [key, value] : node.members()) {
    // Kueue also writes out a submitter that has no command of its own.
    const bool default_submitter =
        key == "submitterPodTemplate" && !value["spec"]["containers"].item(0)["command"];
    if (!ignored.contains(key) && !default_submitter) list_values(path + "." + key, value, ignored, lines);
  }
  static const Json kNoText = "";
  if (!node || node.is_array() || node.is_object() || node == kNoText || node == 0 || node == false) return;
  const auto amount = contains(path, ".resources.") ? kube::parse_quantity(node) : Error{"no quantity"};
  lines.push_back(path + "=" + (amount ? kube::format_quantity(*amount) : node.dump()));
}

}  // namespace

Json with_workload_name(Json job, const std::string& name) {
  return job.set("spec", edit_templates(job["spec"], [&](Json pod) {
                   return name.empty()
                              ? pod.erase({"metadata", "annotations", kueue::kWorkloadAnnotation})
                              : pod.set({"metadata", "annotations", kueue::kWorkloadAnnotation}, name);
                 }));
}

std::string fingerprint(const Json& spec) {
  static const Keys edited_by_kueue{"metadata", "nodeSelector", "tolerations", "schedulingGates",
                                    "suspend",  "parallelism",  "completions"};
  std::vector<std::string> lines;
  list_values("", spec, edited_by_kueue, lines);
  return digest(join(lines, "\n"));
}

// Of a job that runs, Kueue compares only the containers and the number of pods.
bool needs_new_workload(const Json& before, const Json& after) {
  const auto compared = [](const Json& job) {
    std::vector<std::string> lines;
    list_values("", job["spec"], {"metadata", "protocol"}, lines);
    std::erase_if(lines, [](const std::string& line) {
      const std::string path = std::string(cut(line, "=").first) + ".";
      return std::ranges::none_of(std::array{".containers.", ".initContainers.", ".replicas.", ".numOfHosts.",
                                             ".parallelism.", ".numNodes."},
                                  [&](const char* step) { return contains(path, step); });
    });
    return lines;
  };
  return compared(before) != compared(after);
}

std::string chain_of_pods(const Json& job) {
  std::string chain;
  edit_templates(job["spec"], [&](const Json& pod) {
    if (chain.empty()) chain = kube::annotation(pod, kueue::kSliceName);
    return pod;
  });
  return chain;
}

bool has_gated_pods(const Json& job) {
  bool is_gated = false;
  edit_templates(job["spec"], [&](const Json& pod) {
    is_gated = is_gated || pod["spec"]["schedulingGates"].find("name", kueue::kElasticJob);
    return pod;
  });
  return is_gated;
}

Json before_admission(Json job, const kueue::PodTemplates& originals) {
  return job.set("spec", edit_templates(job["spec"], [&](const Json& pod) {
                   const Json& pod_set = pod["metadata"]["labels"][kueue::kPodSetLabel];
                   const auto original = originals.find(pod_set.str());
                   return !pod_set || original == originals.end() ? pod : restored(pod, original->second);
                 }));
}

bool names_own_hosts(const Json& job, const kueue::PodTemplates& templates,
                     const std::vector<Json>& scripts) {
  std::string text = job["spec"].dump();
  for (const Json& script : scripts) text += script["data"].dump();
  for (const auto& [pod_set, pod] : templates) {
    // A subdomain is a headless Service, which as a rule selects pods by their job's name.
    if (pod["spec"]["subdomain"]) return true;
    if (contains(text, kube::name(job) + "-" + pod_set + "-")) return true;
  }
  return false;
}

// Each pod template of a copy names its Workload. A RayJob's default submitter has no template, but KubeRay
// gives it the id of the submission, and a Job of the same name.
bool is_pod_of(const Json& pod, const Json& copy) {
  const auto same = [](const std::string& ours, const Json& theirs) {
    return !ours.empty() && theirs == ours;
  };
  // An elastic job goes on under other Workloads than the one that its pods name.
  if (const std::string& chain = kube::annotation(pod, kueue::kSliceName);
      !chain.empty() && chain == chain_of_pods(copy))
    return true;
  if (const std::string& workload = kube::annotation(pod, kueue::kWorkloadAnnotation); !workload.empty())
    return workload == kueue::prebuilt_workload(copy);
  const Json& environment = pod["spec"]["containers"].item(0)["env"];
  const bool is_submitter =
      same(kube::name(copy), pod["metadata"]["labels"]["batch.kubernetes.io/job-name"]) &&
      same(copy["status"]["jobId"].str(), environment.find("name", "RAY_JOB_SUBMISSION_ID")["value"]);
  if (is_submitter || same(kube::uid(copy), kube::controller(pod)["uid"])) return true;
  return same(own_ray_cluster(copy), pod["metadata"]["labels"]["ray.io/cluster"]);
}

bool is_leader(const Json& pod) {
  const std::string& role = kube::label(pod, "training.kubeflow.org/job-role");
  return role == "master" || role == "launcher" ||
         (kube::label(pod, "jobset.sigs.k8s.io/job-index") == "0" &&
          kube::annotation(pod, "batch.kubernetes.io/job-completion-index") == "0");
}

std::set<Reference> references(const Json& job, Optional optional) {
  std::set<Reference> found;
  collect("spec", job["spec"], optional, found);
  return found;
}

}  // namespace rayferry::adapter
