#include "e2e/fakes/jobs.h"

#include <algorithm>

#include "adapter/ray/resources.h"
#include "base/text.h"
#include "kube/meta/quantity.h"

namespace rayferry::fakes {
namespace {

// The API server adds these to a batch Job's template, and they are no part of its Workload.
constexpr const char* kGeneratedLabels[] = {"controller-uid", "batch.kubernetes.io/controller-uid",
                                            "job-name", "batch.kubernetes.io/job-name"};

bool is(const Json& job, const kube::Resource& kind) { return job["kind"].str() == kind.kind; }

Json submitter_container(const Json& job) {
  static const Json kContainer = R"({"name": "ray-job-submitter", "resources": {
      "limits": {"cpu": "1", "memory": "1Gi"}, "requests": {"cpu": "500m", "memory": "200Mi"}}})"_json;
  const Json& head = ray_cluster_spec(job)["headGroupSpec"]["template"]["spec"]["containers"].item(0);
  return Json(kContainer).set("image", head["image"].str());
}

Json autoscaler_container(const Json& cluster) {
  static const Json kResources =
      R"({"limits": {"cpu": "500m", "memory": "512Mi"}, "requests": {"cpu": "500m", "memory": "512Mi"}})"_json;
  const Json& chosen = cluster["autoscalerOptions"]["resources"];
  return Json::object({{"name", "autoscaler"}, {"resources", chosen ? chosen : kResources}});
}

void edit_ray_templates(Json& cluster, const TemplateEditor& edit) {
  edit("head", 1, cluster.edit({"headGroupSpec", "template"}));
  if (!cluster["workerGroupSpecs"]) return;
  for (Json& group : cluster.edit("workerGroupSpecs").edit_items()) {
    const std::string name = lower(group["groupName"].str());
    const std::int64_t count =
        group["replicas"].integer(1) * std::max<std::int64_t>(group["numOfHosts"].integer(), 1);
    edit(name, count, group.edit("template"));
  }
}

// Normalises a value as Go's types would: an empty value is an absent one, and quantities are numbers.
Json normalised(const Json& value, std::string_view key = {}) {
  Json result;
  for (const Json& item : value.items()) result.push(normalised(item));
  for (const auto& [name, member] : value.members()) {
    Json plain = normalised(member, name);
    if (key == "requests" || key == "limits") {
      if (const auto amount = kube::parse_quantity(member)) plain = kube::format_quantity(*amount);
    }
    if (plain && !(name == "protocol" && plain.str() == "TCP")) result.set(name, std::move(plain));
  }
  const bool empty = value.is_array() || value.is_object() || (value.is_string() && value.str().empty());
  return result || empty ? result : value;
}

void copy_member(Json& to, const Json& from, const char* section, const char* key) {
  if (const Json& value = from[section][key]) {
    to.set({section, key}, value);
  } else {
    to.erase({section, key});
  }
}

}  // namespace

const kube::Resource* job_kind(const std::string& kind) {
  static const std::vector<kube::Resource> kKinds = job_kinds();
  const auto found = std::ranges::find(kKinds, kind, &kube::Resource::kind);
  return found == kKinds.end() ? nullptr : &*found;
}

const Json& parent_reference(const Json& object) {
  static const Json kNone;
  const Json& owner = kube::controller(object);
  const kube::Resource* kind = job_kind(owner["kind"].str());
  return kind != nullptr && kind->api_version() == owner["apiVersion"].str() ? owner : kNone;
}

Json controlled_by(Json object, const Json& owner) {
  object.edit({"metadata", "ownerReferences"})
      .push(Json::object({{"apiVersion", owner["apiVersion"]},
                          {"blockOwnerDeletion", true},
                          {"controller", true},
                          {"kind", owner["kind"]},
                          {"name", kube::name(owner)},
                          {"uid", kube::uid(owner)}}));
  return object;
}

bool is_suspended(const Json& job) {
  return (is(job, adapter::kRayServices) ? ray_cluster_spec(job) : job["spec"])["suspend"].boolean();
}

Json with_suspend(Json job, bool suspend) {
  Json& spec = is(job, adapter::kRayServices) ? job.edit({"spec", "rayClusterConfig"}) : job.edit("spec");
  spec.set("suspend", suspend);
  return job;
}

bool is_active(const Json& job) {
  const Json& status = job["status"];
  if (is(job, adapter::kRayJobs)) {
    const std::string& state = status["jobDeploymentStatus"].str();
    return !state.empty() && state != "Suspended";
  }
  if (is(job, adapter::kRayClusters)) return status["state"].str() == "ready";
  if (is(job, adapter::kRayServices)) return kube::is_true(job, "Ready");
  const auto has_active = [](const Json& counts) { return counts["active"].integer() > 0; };
  return has_active(status) || std::ranges::any_of(status["replicatedJobsStatus"].items(), has_active);
}

bool pods_ready(const Json& job) {
  const Json& status = job["status"];
  const auto up = [](const Json& counts) {
    return counts["ready"].integer() + counts["succeeded"].integer();
  };
  if (is(job, adapter::kRayJobs)) return status["rayClusterStatus"]["state"].str() == "ready";
  if (is(job, kube::kBatchJobs)) return up(status) >= parallel_pods(job["spec"]);
  if (!is(job, kJobSets)) return is_active(job);
  return std::ranges::all_of(job["spec"]["replicatedJobs"].items(), [&](const Json& part) {
    return up(status["replicatedJobsStatus"].find("name", part["name"].str())) == part["replicas"].integer(1);
  });
}

std::optional<Ending> ending(const Json& job) {
  if (is(job, adapter::kRayJobs)) {
    const Json& status = job["status"];
    const std::string& state = status["jobDeploymentStatus"].str();
    if (state != "Complete" && state != "Failed") return std::nullopt;
    return Ending{status["jobStatus"].str() == "SUCCEEDED", status["message"].str()};
  }
  for (const std::string_view type : {"Complete", "Completed", "Failed"}) {
    if (kube::is_true(job, type))
      return Ending{type != "Failed", kube::condition(job, type)["message"].str()};
  }
  return std::nullopt;
}

const Json& ray_cluster_spec(const Json& job) {
  if (is(job, adapter::kRayClusters)) return job["spec"];
  return job["spec"][is(job, adapter::kRayServices) ? "rayClusterConfig" : "rayClusterSpec"];
}

bool selects_cluster(const Json& job) { return !job["spec"]["clusterSelector"].members().empty(); }

std::int64_t parallel_pods(const Json& job_spec) {
  const std::int64_t parallelism = job_spec["parallelism"].integer(1);
  return std::min(parallelism, job_spec["completions"].integer(parallelism));
}

Json edit_templates(Json job, const TemplateEditor& edit) {
  const Json original = job;
  Json& spec = job.edit("spec");
  if (is(original, kube::kBatchJobs)) {
    edit("main", parallel_pods(original["spec"]), spec.edit("template"));
  } else if (is(original, kJobSets)) {
    for (Json& part : spec.edit("replicatedJobs").edit_items()) {
      const std::string name = part["name"].str();
      const std::int64_t count = part["replicas"].integer(1) * parallel_pods(part["template"]["spec"]);
      edit(name, count, part.edit({"template", "spec", "template"}));
    }
  } else if (is(original, adapter::kRayClusters)) {
    edit_ray_templates(spec, edit);
  } else if (is(original, adapter::kRayServices)) {
    edit_ray_templates(spec.edit("rayClusterConfig"), edit);
  } else {
    edit_ray_templates(spec.edit("rayClusterSpec"), edit);
    const std::string& mode = original["spec"]["submissionMode"].str();
    if (!mode.empty() && mode != "K8sJobMode") return job;
    Json& submitter = spec.edit("submitterPodTemplate");
    if (!submitter) {
      submitter.edit("spec")
          .set("restartPolicy", "Never")
          .edit("containers")
          .push(submitter_container(original));
    }
    edit("submitter", 1, submitter);
  }
  return job;
}

Json pod_sets(const Json& job) {
  std::vector<Json> sets;
  edit_templates(job, [&](const std::string& name, std::int64_t count, Json pod) {
    for (const char* label : kGeneratedLabels) pod.erase({"metadata", "labels", label});
    if (sets.empty() && ray_cluster_spec(job)["enableInTreeAutoscaling"].boolean()) {
      pod.edit({"spec", "containers"}).push(autoscaler_container(ray_cluster_spec(job)));
    }
    if (sets.empty() && job["spec"]["submissionMode"].str() == "SidecarMode") {
      pod.edit({"spec", "containers"}).push(submitter_container(job));
    }
    sets.push_back(Json::object({{"count", count}, {"name", name}, {"template", std::move(pod)}}));
    // The fake scheduler ignores this, and admits all of the pods or none.
    if (const auto least = parse_integer(kube::annotation(job, "kueue.x-k8s.io/job-min-parallelism")))
      sets.back().set("minCount", *least);
  });
  return Json::array(std::move(sets));
}

bool same_pod_sets(const Json& a, const Json& b, bool with_tolerations) {
  return std::ranges::equal(a.items(), b.items(), [&](const Json& x, const Json& y) {
    const auto same = [&](const char* key) {
      const Json& left = x["template"]["spec"][key];
      const Json& right = y["template"]["spec"][key];
      return left == right || normalised(left) == normalised(right);
    };
    return x["count"].integer(1) == y["count"].integer(1) && same("containers") && same("initContainers") &&
           (!with_tolerations || same("tolerations"));
  });
}

Json with_templates_restored(Json job, const Json& pod_sets) {
  return edit_templates(std::move(job), [&](const std::string& name, std::int64_t, Json& pod) {
    Json original = pod_sets.find("name", name)["template"];
    if (!original) return;
    for (const char* label : kGeneratedLabels) {
      if (const Json& value = pod["metadata"]["labels"][label])
        original.set({"metadata", "labels", label}, value);
    }
    for (const char* key : {"labels", "annotations"}) copy_member(pod, original, "metadata", key);
    for (const char* key : {"nodeSelector", "tolerations", "schedulingGates"})
      copy_member(pod, original, "spec", key);
  });
}

const std::string& prebuilt_workload(const Json& job) {
  constexpr const char* kKey = "kueue.x-k8s.io/prebuilt-workload-name";
  const std::string& annotated = kube::annotation(job, kKey);
  return annotated.empty() ? kube::label(job, kKey) : annotated;
}

kube::Key workload_key(const Json& job) {
  if (const std::string& name = prebuilt_workload(job); !name.empty()) return {kube::ns(job), name};
  const std::string prefix = lower(job["kind"].str()) + "-" + kube::name(job);
  return {kube::ns(job), prefix.substr(0, 247) + "-" + short_hash(prefix + kube::uid(job)).substr(3)};
}

}  // namespace rayferry::fakes
