#include <algorithm>

#include "adapter/built_in.h"
#include "kube/meta/object.h"

namespace rayferry::adapter {
namespace {

constexpr const char* kJobSetLabel = "jobset.sigs.k8s.io/jobset-name";

// Kueue takes back the quota of parts that have succeeded, and gets stuck if a later attempt reports fewer.
// It calls a job ready only if its ready and succeeded parts add up exactly, so that sum stays the copy's.
Json keep_successes(const Json& job, const Json& copy, WallTime /*now*/) {
  Json status = copy["status"];
  for (const char* list : {"replicatedJobsStatus", "jobsStatus"}) {
    for (const Json& earlier : job["status"][list].items()) {
      const Json present = status[list].find("name", earlier["name"].str());
      const std::int64_t again = earlier["succeeded"].integer() - present["succeeded"].integer();
      if (again <= 0) continue;
      if (!present) status.edit(list).push(FieldPath("active").replaced(earlier, 0));
      for (Json& part : status.edit(list).edit_items()) {
        if (part["name"] != earlier["name"]) continue;
        part.set("succeeded", earlier["succeeded"]);
        if (part["ready"]) part.set("ready", std::max<std::int64_t>(present["ready"].integer() - again, 0));
      }
    }
  }
  return status;
}

// Kueue counts a failed AppWrapper as finished only once its resources have gone, and they go with the copy.
Json fit_wrapper_status(const Json& /*job*/, const Json& copy, WallTime /*now*/) {
  if (copy["status"]["phase"].str() != "Failed") return copy["status"];
  const Json emptied = FieldPath("status.conditions.type=ResourcesDeployed.status").replaced(copy, "False");
  return FieldPath("status.conditions.type=QuotaReserved.status").replaced(emptied, "False")["status"];
}

Kind kubeflow(const std::string& version, const std::string& kind, const std::string& plural) {
  return {.resource = {"kubeflow.org", version, kind, plural},
          .managed_by = "spec.runPolicy.managedBy",
          .suspend = "spec.runPolicy.suspend",
          .inactive = {{"status.replicaStatuses.*.active", 0}},
          .finished = conditions({"Succeeded", "Failed"}),
          // Otherwise a parameter server would run on for as long as the finished copy is kept.
          .lingering = {{{"spec.runPolicy.cleanPodPolicy", {"None", nullptr}}, "Running"}},
          .pod_label = "training.kubeflow.org/job-name"};
}

}  // namespace

std::vector<FieldMatcher> conditions(std::initializer_list<std::string> types) {
  std::vector<FieldMatcher> matchers;
  for (const std::string& type : types)
    matchers.push_back({FieldPath("status.conditions.type=" + type + ".status"), {"True"}});
  return matchers;
}

const std::vector<Kind>& built_in_kinds() {
  static const std::vector<Kind> kinds{
      ray_job(),
      ray_cluster(),
      ray_service(),
      batch_job(),
      {.resource = {"jobset.x-k8s.io", "v1alpha2", "JobSet", "jobsets"},
       .inactive = {{"status.replicatedJobsStatus.*.active", 0}},
       .finished = conditions({"Completed", "Failed"}),
       .pod_label = kJobSetLabel,
       .fit_status = keep_successes},
      kubeflow("v1", "PyTorchJob", "pytorchjobs"),
      kubeflow("v1", "TFJob", "tfjobs"),
      kubeflow("v1", "XGBoostJob", "xgboostjobs"),
      kubeflow("v1", "PaddleJob", "paddlejobs"),
      kubeflow("v2beta1", "MPIJob", "mpijobs"),
      {.resource = {"trainer.kubeflow.org", "v1alpha1", "TrainJob", "trainjobs"},
       .inactive = {{"status.jobsStatus.*.active", 0}},
       .finished = conditions({"Complete", "Failed"}),
       .generated = {R"(spec.runtimePatches.manager=kueue\.x-k8s\.io/manager)"},
       .pod_label = kJobSetLabel,
       .fit_status = keep_successes},
      {.resource = {"workload.codeflare.dev", "v1beta2", "AppWrapper", "appwrappers"},
       .inactive = {{"status.conditions.type=QuotaReserved.status", "False"}},
       .finished = {{"status.phase", {"Succeeded", "Failed"}}},
       .generated = {"spec.components.*.podSetInfos"},
       .pod_label = "workload.codeflare.dev/appwrapper",
       .fit_status = fit_wrapper_status},
  };
  return kinds;
}

}  // namespace rayferry::adapter
