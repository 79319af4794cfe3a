#include <algorithm>

#include "adapter/kind.h"
#include "kube/object.h"

namespace rayferry::adapter {
namespace {

std::vector<Sign> conditions(std::initializer_list<std::string> types) {
  std::vector<Sign> signs;
  for (const std::string& type : types)
    signs.push_back({Field("status.conditions.type=" + type + ".status"), {"True"}});
  return signs;
}

// The API server checks each change to a Job's status as if one controller had made them all.
Json fit_job_status(const Json& job, const Json& copy, WallTime now) {
  const bool suspended = job["spec"]["suspend"].boolean();
  const bool over = kube::is_true(copy, "Complete") || kube::is_true(copy, "Failed");
  Json status = copy["status"];
  if (suspended && !over && !copy["spec"]["suspend"].boolean()) {
    // With a start time, Kueue could no longer edit the template, which it must to resume the Job.
    if (kube::is_true(job, "Suspended")) return job["status"];
    const kube::Condition waiting{"Suspended", true, "Dispatched", "Waits for Kueue to resume it"};
    return Field("status.conditions.*.observedGeneration")
        .replaced(kube::with_condition(job, waiting, now), nullptr)["status"];
  }
  const Json& earlier = job["status"];
  if (!suspended && earlier["startTime"]) status.set("startTime", earlier["startTime"]);
  if (!over && earlier["succeeded"].integer() > status["succeeded"].integer()) {
    for (const char* indexes : {"completedIndexes", "failedIndexes"})
      earlier[indexes] ? status.set(indexes, earlier[indexes]) : status.erase(indexes);
  }
  for (const char* counter : {"failed", "succeeded"}) {
    if (earlier[counter].integer() > status[counter].integer()) status.set(counter, earlier[counter]);
  }
  return status;
}

// Kueue takes back the quota of parts that have succeeded, and gets stuck if a later attempt reports fewer.
Json keep_successes(const Json& job, const Json& copy, WallTime /*now*/) {
  Json status = copy["status"];
  for (const char* list : {"replicatedJobsStatus", "jobsStatus"}) {
    for (const Json& earlier : job["status"][list].items()) {
      const Json present = status[list].find("name", earlier["name"].str());
      if (earlier["succeeded"].integer() <= present["succeeded"].integer()) continue;
      if (!present) status.edit(list).push(Field("active").replaced(earlier, 0));
      for (Json& part : status.edit(list).edit_items()) {
        if (part["name"] == earlier["name"]) part.set("succeeded", earlier["succeeded"]);
      }
    }
  }
  return status;
}

// Kueue counts a failed AppWrapper as finished only once its resources have gone, and they go with the copy.
Json fit_wrapper_status(const Json& /*job*/, const Json& copy, WallTime /*now*/) {
  if (copy["status"]["phase"].str() != "Failed") return copy["status"];
  const Json emptied = Field("status.conditions.type=ResourcesDeployed.status").replaced(copy, "False");
  return Field("status.conditions.type=QuotaReserved.status").replaced(emptied, "False")["status"];
}

Kind ray_job() {
  const Field state = "status.jobDeploymentStatus";
  return {
      .resource = kube::kRayJobs,
      .inactive = {{state, "Suspended"},
                   {"status.jobStatus", nullptr},
                   {"status.rayClusterStatus.state", nullptr}},
      .finished = {{state, {"Complete", "Failed"}}},
      .invalid = {{state, {"ValidationFailed"}}},
      .ignores_suspend = {{state, {"Waiting"}}},
      .dropped = {"spec.rayClusterSpec.managedBy"},
      .forwarded = {"spec.jobId", R"(metadata.annotations.ray\.io/ray-job-submission-id)"},
      .host = R"(spec.clusterSelector.ray\.io/cluster)",
      .runs_elastic = true,
  };
}

Kind batch_job() {
  return {
      .resource = kube::kBatchJobs,
      .inactive = {{"status.active", 0}, {"status.ready", 0}},
      .finished = conditions({"Complete", "Failed"}),
      .dropped = {"spec.selector", "spec.manualSelector", "spec.ttlSecondsAfterFinished",
                  "spec.template.metadata.labels.controller-uid", "spec.template.metadata.labels.job-name",
                  R"(spec.template.metadata.labels.batch\.kubernetes\.io/controller-uid)",
                  R"(spec.template.metadata.labels.batch\.kubernetes\.io/job-name)"},
      .fit_status = fit_job_status,
  };
}

Kind kubeflow(const std::string& version, const std::string& kind, const std::string& plural) {
  return {.resource = {"kubeflow.org", version, kind, plural},
          .managed_by = "spec.runPolicy.managedBy",
          .suspend = "spec.runPolicy.suspend",
          .inactive = {{"status.replicaStatuses.*.active", 0}},
          .finished = conditions({"Succeeded", "Failed"})};
}

}  // namespace

const std::vector<Kind>& built_in_kinds() {
  static const std::vector<Kind> kinds{
      ray_job(),
      {.resource = kube::kRayClusters, .inactive = {{"status.state", "suspended"}}},
      {.resource = kube::kRayServices,
       .suspend = "spec.rayClusterConfig.suspend",
       .inactive = {{"status.conditions.type=Ready.status", "False"}, {"status.serviceStatus", nullptr}},
       .dropped = {"spec.rayClusterConfig.managedBy"},
       .forwarded = {"spec.serveConfigV2"}},
      batch_job(),
      {.resource = {"jobset.x-k8s.io", "v1alpha2", "JobSet", "jobsets"},
       .inactive = {{"status.replicatedJobsStatus.*.active", 0}},
       .finished = conditions({"Completed", "Failed"}),
       .fit_status = keep_successes},
      kubeflow("v1", "PyTorchJob", "pytorchjobs"),
      kubeflow("v1", "TFJob", "tfjobs"),
      kubeflow("v1", "XGBoostJob", "xgboostjobs"),
      kubeflow("v1", "PaddleJob", "paddlejobs"),
      kubeflow("v1", "JAXJob", "jaxjobs"),
      kubeflow("v2beta1", "MPIJob", "mpijobs"),
      {.resource = {"trainer.kubeflow.org", "v1alpha1", "TrainJob", "trainjobs"},
       .inactive = {{"status.jobsStatus.*.active", 0}},
       .finished = conditions({"Complete", "Failed"}),
       .dropped = {R"(spec.runtimePatches.manager=kueue\.x-k8s\.io/manager)"},
       .fit_status = keep_successes},
      {.resource = {"workload.codeflare.dev", "v1beta2", "AppWrapper", "appwrappers"},
       .inactive = {{"status.conditions.type=QuotaReserved.status", "False"}},
       .finished = {{"status.phase", {"Succeeded", "Failed"}}},
       .dropped = {"spec.components.*.podSetInfos"},
       .fit_status = fit_wrapper_status},
  };
  return kinds;
}

}  // namespace rayferry::adapter
