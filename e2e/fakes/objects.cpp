#include "e2e/fakes/objects.h"

#include "adapter/ray/resources.h"
#include "base/base64.h"
#include "kueue/names.h"
#include "testing/resources.h"

namespace rayferry::fakes {
namespace {

Json pod_template(const JobSpec& spec) {
  Json container = R"({"name": "main", "image": "rayproject/ray:2.52.0"})"_json;
  container.set({"resources", "requests", "cpu"}, spec.cpu);
  if (spec.gpus > 0) {
    container.set({"resources", "requests", kGpu}, std::to_string(spec.gpus));
    container.set({"resources", "limits", kGpu}, std::to_string(spec.gpus));
  }
  return Json().set({"spec", "containers"}, Json::array({container}));
}

Json head_only_cluster(const JobSpec& spec) {
  return Json().set("headGroupSpec",
                    Json::object({{"rayStartParams", Json::object()}, {"template", pod_template(spec)}}));
}

Json batch_job_spec(const JobSpec& spec) {
  return Json().set("template", pod_template(spec).set({"spec", "restartPolicy"}, "Never"));
}

Json job(const kube::Resource& kind, const JobSpec& spec, Json body) {
  Json result = object(kind, {spec.ns, spec.name}).set("spec", std::move(body));
  if (spec.annotations) result.set({"metadata", "annotations"}, spec.annotations);
  if (!spec.queue.empty()) result.set({"metadata", "labels", kQueueLabel}, spec.queue);
  if (!spec.priority_class.empty())
    result.set({"metadata", "labels", kPriorityClassLabel}, spec.priority_class);
  if (!spec.managed_by.empty()) result.set({"spec", "managedBy"}, spec.managed_by);
  return result;
}

Json named(const std::string& name) { return Json().set("name", name); }

}  // namespace

std::vector<kube::Resource> job_kinds() {
  return {adapter::kRayJobs, adapter::kRayClusters, adapter::kRayServices, kube::kBatchJobs, kJobSets};
}

Json object(const kube::Resource& resource, const kube::Key& key) {
  Json metadata = named(key.name);
  if (!key.ns.empty()) metadata.set("namespace", key.ns);
  return Json::object(
      {{"apiVersion", resource.api_version()}, {"kind", resource.kind}, {"metadata", metadata}});
}

Json resource_flavor(const std::string& name, const Json& node_labels) {
  Json flavor = object(kueue::kResourceFlavors, {"", name}).set("spec", Json::object());
  if (node_labels) flavor.set({"spec", "nodeLabels"}, node_labels);
  return flavor;
}

Json cluster_queue(const QueueSpec& spec) {
  const Json quotas = Json::array({named("cpu").set("nominalQuota", spec.cpu),
                                   named("memory").set("nominalQuota", spec.memory),
                                   named(kGpu).set("nominalQuota", spec.gpu)});
  const Json group = Json::object({{"coveredResources", Json::strings({"cpu", "memory", kGpu})},
                                   {"flavors", Json::array({named(spec.flavor).set("resources", quotas)})}});
  Json body = Json::object({{"namespaceSelector", Json::object()}, {"resourceGroups", Json::array({group})}});
  if (!spec.cohort.empty()) body.set("cohortName", spec.cohort);
  if (spec.preempts) body.set({"preemption", "withinClusterQueue"}, "LowerPriority");
  for (const std::string& check : spec.checks) {
    body.edit({"admissionChecksStrategy", "admissionChecks"}).push(named(check));
  }
  return object(kueue::kClusterQueues, {"", spec.name}).set("spec", body);
}

Json local_queue(const kube::Key& key, const std::string& cluster_queue) {
  return object(kueue::kLocalQueues, key).set({"spec", "clusterQueue"}, cluster_queue);
}

Json admission_check(const std::string& name, const std::string& controller, const std::string& config) {
  Json check = object(kueue::kAdmissionChecks, {"", name}).set({"spec", "controllerName"}, controller);
  if (!config.empty()) {
    check.set({"spec", "parameters"},
              named(config).set("apiGroup", "kueue.x-k8s.io").set("kind", "MultiKueueConfig"));
  }
  return check;
}

Json multikueue_config(const std::string& name, const std::vector<std::string>& clusters) {
  return object(kueue::kMultiKueueConfigs, {"", name}).set({"spec", "clusters"}, Json::strings(clusters));
}

Json multikueue_cluster(const std::string& name, const std::string& secret) {
  return object(kueue::kMultiKueueClusters, {"", name})
      .set({"spec", "clusterSource", "kubeConfig"},
           Json::object({{"location", secret}, {"locationType", "Secret"}}));
}

Json kubeconfig_secret(const kube::Key& key, const std::string& kubeconfig) {
  return object(kube::kSecrets, key).set({"data", "kubeconfig"}, to_base64(kubeconfig));
}

Json priority_class(const std::string& name, int value) {
  return object(kWorkloadPriorityClasses, {"", name}).set("value", value);
}

Json ray_job(const JobSpec& spec) {
  Json body = R"({"entrypoint": "python -c 'print(42)'", "submissionMode": "HTTPMode",
                  "shutdownAfterJobFinishes": true})"_json;
  return job(adapter::kRayJobs, spec, body.set("rayClusterSpec", head_only_cluster(spec)));
}

Json ray_cluster(const JobSpec& spec) { return job(adapter::kRayClusters, spec, head_only_cluster(spec)); }

Json ray_service(const JobSpec& spec) {
  return job(
      adapter::kRayServices, spec,
      Json::object({{"rayClusterConfig", head_only_cluster(spec)}, {"serveConfigV2", "applications: []"}}));
}

Json batch_job(const JobSpec& spec) { return job(kube::kBatchJobs, spec, batch_job_spec(spec)); }

Json job_set(const JobSpec& spec) {
  const Json replicated = named("main").set("replicas", 1).set({"template", "spec"}, batch_job_spec(spec));
  return job(kJobSets, spec, Json().set("replicatedJobs", Json::array({replicated})));
}

Json job_of_kind(const kube::Resource& kind, const JobSpec& spec) {
  if (kind == adapter::kRayJobs) return ray_job(spec);
  if (kind == adapter::kRayClusters) return ray_cluster(spec);
  if (kind == adapter::kRayServices) return ray_service(spec);
  return kind == kJobSets ? job_set(spec) : batch_job(spec);
}

}  // namespace rayferry::fakes
