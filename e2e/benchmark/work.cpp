#include "e2e/benchmark/work.h"

#include "e2e/fakes/objects.h"

namespace rayferry::benchmark {
namespace {

Json with_ray_workers(Json job) {
  Json& cluster = job.edit({"spec", "rayClusterSpec"});
  Json& pod = cluster.edit({"headGroupSpec", "template"});
  pod.edit({"spec", "containers"}).edit_items().at(0).set({"resources", "requests", "memory"}, "2Gi");
  Json group = R"({"groupName": "workers", "replicas": 2, "minReplicas": 2, "maxReplicas": 2,
                   "rayStartParams": {}})"_json;
  group.set("template", pod);
  cluster.set("workerGroupSpecs", Json::array({group}));
  return job;
}

}  // namespace

Json sample_job(const std::string& name, const std::string& queue) {
  static const Json kJob = with_ray_workers(fakes::ray_job({.managed_by = fakes::kMultiKueue}));
  return Json(kJob).set({"metadata", "name"}, name).set({"metadata", "labels", fakes::kQueueLabel}, queue);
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
