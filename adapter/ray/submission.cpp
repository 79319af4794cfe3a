#include "adapter/ray/submission.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "base/yaml.h"

namespace rayferry::adapter {
namespace {

constexpr const char* kDefaultImage = "rayproject/ray:2.52.0";
constexpr const char* kCodeFolder = "/rayferry/code";
constexpr const char* kPythonPath = "PYTHONPATH";
constexpr const char* kDefaultPythonPath = "/rayferry/code:${PYTHONPATH}";
constexpr const char* kUnpack = "cat /rayferry/parts/* | tar -xzmp -C /rayferry/code";
constexpr const char* kCommandAnnotation = "rayferry.io/command";

// Puts the item in the place of one with the same name, or else at the end.
void put_named(Json& list, Json item) {
  std::vector<Json>& items = list.edit_items();
  const auto same = std::ranges::find(items, item["name"], [](const Json& each) { return each["name"]; });
  same == items.end() ? items.push_back(std::move(item)) : void(*same = std::move(item));
}

// KubeRay starts Ray in the first container.
Json& ray_container(Json& pod) { return pod.edit({"spec", "containers"}).edit_items().front(); }

Json mount_of(const std::string& name) {
  return Json::object({{"name", "rayferry-" + name}, {"mountPath", "/rayferry/" + name}});
}

void add_volume(Json& pod, const std::string& name, const char* type, Json source) {
  put_named(pod.edit({"spec", "volumes"}),
            Json::object({{"name", "rayferry-" + name}, {type, std::move(source)}}));
}

Json default_group(const char* container) {
  Json group = R"({"rayStartParams": {}, "template": {"spec": {"containers": [{"resources": {
    "requests": {"cpu": "2", "memory": "4Gi"}, "limits": {"cpu": "2", "memory": "4Gi"}}}]}}})"_json;
  ray_container(group.edit("template")).set("name", container);
  return group;
}

std::string replaced(std::string_view text, char from, std::string_view to) {
  std::string result;
  for (const char each : text) each == from ? result += to : result += each;
  return result;
}

// Ray's own working_dir would lose the files' modes, so each pod unpacks the folder and starts Ray in it.
void add_code(Json& pod, const std::vector<std::string>& parts) {
  Json sources;
  for (const std::string& name : parts) sources.push(Json().set({"configMap", "name"}, name));
  add_volume(pod, "parts", "projected", Json().set("sources", sources));
  add_volume(pod, "code", "emptyDir", Json::object());
  Json& ray = ray_container(pod).set("workingDir", kCodeFolder);
  put_named(ray.edit("volumeMounts"), mount_of("code"));
  Json unpack = Json::object({{"name", "rayferry-unpack"},
                              {"command", Json::strings({"sh", "-c", kUnpack})},
                              {"volumeMounts", Json::array({mount_of("parts"), mount_of("code")})}});
  // With these it runs as the same user, and adds nothing to the quota that the pod needs.
  for (const char* field : {"image", "imagePullPolicy", "resources", "securityContext"}) {
    if (ray[field]) unpack.set(field, ray[field]);
  }
  put_named(pod.edit({"spec", "initContainers"}), std::move(unpack));
}

// On its way to the head, an entrypoint passes two shells and Kubernetes' own expansion of variables. A
// command that any of them would change goes into a file instead.
std::string add_command(Json& head, const std::vector<std::string>& command) {
  const auto is_plain = [](const std::string& word) {
    return !word.empty() && std::ranges::all_of(word, [](unsigned char c) {
      return std::isalnum(c) != 0 || contains("_-+=:,./@%", std::string(1, static_cast<char>(c)));
    });
  };
  if (std::ranges::all_of(command, is_plain)) return join(command, " ");
  std::string script = "exec env";
  for (const std::string& word : command)
    script += " " + (is_plain(word) ? word : "'" + replaced(word, '\'', "'\\''") + "'");
  head.set({"metadata", "annotations", kCommandAnnotation}, script);
  const Json file =
      Json()
          .set("path", "run")
          .set({"fieldRef", "fieldPath"}, fmt::format("metadata.annotations['{}']", kCommandAnnotation));
  add_volume(head, "command", "downwardAPI", Json().set("items", Json::array({file})));
  put_named(ray_container(head).edit("volumeMounts"), mount_of("command"));
  return "sh /rayferry/command/run";
}

bool has_gpu(const Json& group) {
  const Json& count = group["template"]["spec"]["containers"].item(0)["resources"]["limits"][kGpu];
  return count && count != "0" && count != 0;
}

Result<> add_workers(Json& cluster, const Submission& s) {
  if (!s.workers && s.worker.empty()) return {};
  if (cluster["workerGroupSpecs"].items().size() > 1)
    return Error{"the template has several groups of workers, so set their number and size there"};
  if (s.workers == 0) {
    cluster.erase("workerGroupSpecs");
    return {};
  }
  if (cluster["workerGroupSpecs"].items().empty()) {
    Json group = default_group("ray-worker").set("groupName", "workers");
    const Json image = cluster["headGroupSpec"]["template"]["spec"]["containers"].item(0)["image"];
    if (image) ray_container(group.edit("template")).set("image", image);
    cluster.edit("workerGroupSpecs").push(std::move(group));
  }
  Json& group = cluster.edit("workerGroupSpecs").edit_items().front();
  if (!s.workers && group["replicas"]) return {};
  for (const char* field : {"replicas", "minReplicas", "maxReplicas"})
    group.set(field, s.workers.value_or(1));
  return {};
}

void resize(Json& group, const PodSize& size) {
  Json& ray = ray_container(group.edit("template"));
  for (const auto& [resource, quantity] : size) {
    for (const char* bound : {"requests", "limits"}) ray.set({"resources", bound, resource}, quantity);
  }
}

void fill_in(Json& group, const Submission& s, const std::string& default_image) {
  if (!s.gpu_type.empty() && has_gpu(group)) {
    const std::string label = (contains(s.gpu_type, "=") ? "" : "nvidia.com/gpu.product=") + s.gpu_type;
    group.set({"template", "spec", "nodeSelector", cut(label, "=").first}, cut(label, "=").second);
  }
  Json& pod = group.edit("template");
  Json& ray = ray_container(pod);
  if (!s.image.empty() || !ray["image"]) ray.set("image", s.image.empty() ? default_image : s.image);
  // Kubernetes would expand $(NAME) in a value, unless its dollar sign is doubled.
  for (const auto& [name, value] : s.environment)
    put_named(ray.edit("env"), Json::object({{"name", name}, {"value", replaced(value, '$', "$$")}}));
  if (!s.code_parts.empty()) add_code(pod, s.code_parts);
}

Result<> shape_cluster(Json& cluster, const Submission& s) {
  const auto has_container = [](const Json& group) {
    return group["template"]["spec"]["containers"].item(0).is_object();
  };
  if (!has_container(cluster["headGroupSpec"]) ||
      !std::ranges::all_of(cluster["workerGroupSpecs"].items(), has_container))
    return Error{
        "the template needs a rayClusterSpec in which the head and each group of workers has a container"};
  if (auto added = add_workers(cluster, s); !added) return added;
  std::vector<Json> groups = cluster["workerGroupSpecs"].items();
  for (Json& group : groups) resize(group, s.worker);
  resize(groups.emplace_back(cluster["headGroupSpec"]), s.head);
  const bool uses_gpus = std::ranges::any_of(groups, has_gpu);
  if (!s.gpu_type.empty() && !uses_gpus) return Error{"a type of GPU is given, but no pod has a GPU"};
  for (Json& group : groups) fill_in(group, s, kDefaultImage + std::string(uses_gpus ? "-gpu" : ""));
  cluster.set("headGroupSpec", groups.back());
  groups.pop_back();
  if (!groups.empty()) cluster.set("workerGroupSpecs", Json::array(std::move(groups)));
  return {};
}

// Ray puts its own working_dir first on this path too. Returns nothing if the image's path is the one to
// keep.
Json chosen_python_path(const Json& runtime_env, const Json& head) {
  const Json& own = runtime_env["env_vars"][kPythonPath];
  if (own && own != kDefaultPythonPath) return own;
  const Json& variable = head["spec"]["containers"].item(0)["env"].find("name", kPythonPath);
  if (!variable) return {};
  return variable["valueFrom"] || contains(variable["value"].str(), "$") ? Json("${PYTHONPATH}")
                                                                         : variable["value"];
}

Result<> set_runtime_env(Json& spec, Json runtime_env, bool has_code) {
  const Json path = chosen_python_path(runtime_env, spec["rayClusterSpec"]["headGroupSpec"]["template"]);
  if (has_code) runtime_env.erase({"env_vars", kPythonPath});
  if (has_code && path) {
    runtime_env.set({"env_vars", kPythonPath},
                    path.str().starts_with(kCodeFolder) ? path.str() : kCodeFolder + (":" + path.str()));
  }
  // KubeRay's submitter gets the runtime environment in a shell's double quotes. Only HTTPMode has no
  // submitter.
  const std::string& mode = spec["submissionMode"].str();
  if (runtime_env.dump().find_first_of("$`") != std::string::npos && mode != "InteractiveMode") {
    if (mode == "SidecarMode")
      return Error{
          "in SidecarMode, a shell would change the $ or ` in the runtime environment; use HTTPMode"};
    spec.set("submissionMode", "HTTPMode").erase("submitterPodTemplate").erase("submitterConfig");
  }
  // The submitter has the head's image, so either it or Ray fills in the right value.
  if (has_code && !path) runtime_env.set({"env_vars", kPythonPath}, kDefaultPythonPath);
  spec.erase("runtimeEnvYAML");
  if (!runtime_env.members().empty()) spec.set("runtimeEnvYAML", to_yaml(runtime_env));
  return {};
}

}  // namespace

Result<Json> make_ray_job(const Submission& s) {
  Json job = s.job_template;
  if (!job) job.set({"spec", "rayClusterSpec", "headGroupSpec"}, default_group("ray-head"));
  Json cluster = job["spec"]["rayClusterSpec"];
  if (const auto shaped = shape_cluster(cluster, s); !shaped) return Error{shaped.error()};
  Json& spec = job.edit("spec");
  const bool is_interactive = spec["submissionMode"] == "InteractiveMode";
  if (!s.command.empty()) {
    spec.set("entrypoint", add_command(cluster.edit({"headGroupSpec", "template"}), s.command));
    if (is_interactive) spec.erase("submissionMode");
  } else if (!is_interactive && spec["entrypoint"].str().empty()) {
    return Error{"the template has no entrypoint, so put the command after --"};
  }
  // Kueue demands this.
  spec.set("shutdownAfterJobFinishes", true).set("rayClusterSpec", std::move(cluster));
  return set_runtime_env(spec, s.runtime_env, !s.code_parts.empty()).map([&] { return job; });
}

}  // namespace rayferry::adapter
