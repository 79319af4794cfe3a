#include "e2e/benchmark/work.h"

#include <fmt/core.h>

#include <array>
#include <random>

#include "base/text.h"
#include "e2e/fakes/objects.h"

namespace rayferry::benchmark {
namespace {

constexpr int kShapes = 10'000;
constexpr int kNamespaces = 8;
constexpr std::array kPriorities{"low", "normal", "high"};

std::int64_t number_in(const std::string& name) {
  return parse_integer(name.substr(name.rfind('-') + 1)).value_or(0);
}

struct Shape {
  explicit Shape(std::int64_t number) : rest_(number * 7919 % kShapes) {}

 private:
  std::int64_t rest_;
  std::size_t choose(std::size_t choices) {
    const auto count = static_cast<std::int64_t>(choices);
    return std::exchange(rest_, rest_ / count) % count;
  }

 public:
  const std::size_t ns = choose(kNamespaces);
  const char* const priority = kPriorities[choose(kPriorities.size())];
  const int replicas = std::array{1, 2, 3, 4}[choose(4)];
  const int cpus = std::array{1, 2, 3, 4, 6, 8}[choose(6)];
  const int gpus = std::array{0, 1, 2}[choose(3)];
  const int gib = std::array{2, 4, 6, 8, 12, 16}[choose(6)];
};

// This text repeats nothing, so it cannot be shared between jobs or compressed well.
class Author {
 public:
  explicit Author(std::int64_t seed) : random_(seed) {}
  std::string hex(int size) { return from("0123456789abcdef", size); }
  std::string word() { return from("abcdefghijklmnopqrstuvwxyz", 4 + static_cast<int>(random_() % 6)); }
  std::string number() { return "0." + from("0123456789", 5); }

 private:
  std::string from(std::string_view letters, int size) {
    std::string text;
    for (int i = 0; i < size; ++i) text += letters[random_() % letters.size()];
    return text;
  }
  std::mt19937_64 random_;
};

Json pod_template(Author& author) {
  static const Json kPod = R"({
    "metadata": {"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
                                 "prometheus.io/scrape": "true", "prometheus.io/port": "8080"},
                 "labels": {"app.kubernetes.io/part-of": "training"}},
    "spec": {
      "containers": [{
        "name": "ray", "imagePullPolicy": "IfNotPresent",
        "env": [{"name": "NCCL_DEBUG", "value": "WARN"}, {"name": "NCCL_SOCKET_IFNAME", "value": "eth0"},
                {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
                {"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
                {"name": "TRACKER_KEY", "valueFrom": {"secretKeyRef": {"name": "tracker", "key": "api-key"}}}],
        "lifecycle": {"preStop": {"exec": {"command": ["/bin/sh", "-c", "ray stop"]}}},
        "ports": [{"name": "metrics", "containerPort": 8080, "protocol": "TCP"}],
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": "logs", "mountPath": "/tmp/ray"}, {"name": "shm", "mountPath": "/dev/shm"},
                         {"name": "data", "mountPath": "/data", "readOnly": true}]}],
      "securityContext": {"runAsNonRoot": true, "runAsUser": 1000, "fsGroup": 100},
      "terminationGracePeriodSeconds": 120,
      "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}],
      "volumes": [{"name": "logs", "emptyDir": {}}, {"name": "shm", "emptyDir": {"medium": "Memory"}},
                  {"name": "data", "persistentVolumeClaim": {"claimName": "datasets"}}]}})"_json;
  Json pod = kPod;
  pod.set({"metadata", "labels", "experiment"}, author.word());
  Json& container = pod.edit({"spec", "containers"}).edit_items().at(0);
  container.set("image", fmt::format("training/{}@sha256:{}", author.word(), author.hex(64)));
  for (int i = 0; i < 20; ++i) {
    const std::string value =
        i % 2 == 0 ? fmt::format("s3://runs/{}/{}/{}", author.word(), author.word(), author.hex(16))
                   : author.word() + "-" + author.hex(8);
    container.edit("env").push(
        Json::object({{"name", fmt::format("TRAIN_{}_{}", author.word(), i)}, {"value", value}}));
  }
  return pod;
}

Json sized(Json pod, int cpus, int gib, int gpus) {
  Json amounts = Json().set("cpu", std::to_string(cpus)).set("memory", fmt::format("{}Gi", gib));
  if (gpus > 0) amounts.set(fakes::kGpu, std::to_string(gpus));
  pod.edit({"spec", "containers"})
      .edit_items()
      .at(0)
      .set("resources", Json().set("requests", amounts).set("limits", amounts));
  return pod;
}

}  // namespace

std::vector<std::string> namespaces() {
  std::vector<std::string> names{"default"};
  for (int i = 1; i < kNamespaces; ++i) names.push_back(fmt::format("team-{}", i));
  return names;
}

std::vector<Json> priority_classes() {
  std::vector<Json> classes;
  classes.reserve(kPriorities.size());
  for (const char* name : kPriorities)
    classes.push_back(fakes::priority_class(name, static_cast<int>(classes.size())));
  return classes;
}

kube::Key key_of(const std::string& name) { return {namespaces().at(Shape(number_in(name)).ns), name}; }

Json sample_job(const std::string& name, const std::string& queue) {
  const Shape shape(number_in(name));
  Author author(number_in(name));
  Json job = fakes::ray_job({.name = name,
                             .ns = key_of(name).ns,
                             .queue = queue,
                             .managed_by = fakes::kMultiKueue,
                             .priority_class = shape.priority});
  std::string command = "python train.py", packages = "pip:\n", notes;
  for (int i = 0; i < 24; ++i) command += fmt::format(" --{}={}", author.word(), author.number());
  for (int i = 0; i < 24; ++i) packages += fmt::format("  - {}=={}\n", author.word(), author.number());
  for (int i = 0; i < 40; ++i) notes += author.word() + " ";
  job.edit({"metadata", "annotations"})
      .set("example.com/commit", author.hex(40))
      .set("example.com/notes", notes);
  job.edit("spec").set("entrypoint", command).set("runtimeEnvYAML", packages);

  const Json pod = pod_template(author);
  Json group = R"({"groupName": "workers", "rayStartParams": {}})"_json;
  for (const char* field : {"replicas", "minReplicas", "maxReplicas"}) group.set(field, shape.replicas);
  group.set("template", sized(pod, shape.cpus, shape.gib, shape.gpus));
  job.edit({"spec", "rayClusterSpec"})
      .set({"headGroupSpec", "template"}, sized(pod, 1, 2, 0))
      .set("workerGroupSpecs", Json::array({group}));
  return job;
}

Json running_status(const std::string& job, WallTime now) {
  static const Json kStatus = R"({"jobDeploymentStatus": "Running", "jobStatus": "RUNNING",
    "message": "Job is currently running.",
    "rayClusterStatus": {"state": "ready", "availableWorkerReplicas": 2, "desiredWorkerReplicas": 2,
      "readyWorkerReplicas": 2, "desiredCPU": "3", "desiredMemory": "6Gi",
      "endpoints": {"client": "10001", "dashboard": "8265", "gcs-server": "6379", "metrics": "8080"}}})"_json;
  return Json(kStatus)
      .set("jobId", job + "-x7k2p")
      .set("rayClusterName", job + "-9qd4w")
      .set("dashboardURL", job + "-9qd4w-head-svc.default.svc.cluster.local:8265")
      .set("startTime", format_time(now));
}

Json complete_status(Json running, WallTime now) {
  return running.set("jobDeploymentStatus", "Complete")
      .set("jobStatus", "SUCCEEDED")
      .set("message", "Job finished successfully.")
      .set("succeeded", 1)
      .set("endTime", format_time(now));
}

}  // namespace rayferry::benchmark
