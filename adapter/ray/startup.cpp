#include "adapter/ray/startup.h"

#include "adapter/ray/resources.h"
#include "kube/meta/object.h"

namespace rayferry::adapter {

Start start_of_ray_job(const Json& job) {
  const Json& status = job["status"];
  if (status["failed"].integer() > 0 || !status["jobStatus"].str().empty()) return Start::kStarted;
  const std::string& state = status["jobDeploymentStatus"].str();
  if (!state.empty() && state != "Initializing" && state != "Suspended")
    return awaits_submitter(job) ? Start::kAskPods : Start::kStarted;
  // A sidecar submits the program as soon as the head is up, and does not wait for Ray's workers.
  return job["spec"]["submissionMode"] == "SidecarMode" ? Start::kAskPods : Start::kNotYet;
}

Start start_of_ray_cluster(const Json& cluster) {
  const Json& status = cluster["status"];
  const bool was_up = status["state"] == "ready" || status["stateTransitionTimes"]["ready"] ||
                      kube::is_true(cluster, "RayClusterProvisioned");
  return was_up ? Start::kStarted : Start::kNotYet;
}

// A service's first Ray cluster is pending until it serves the applications.
Start start_of_ray_service(const Json& service) {
  return service["status"]["activeServiceStatus"]["rayClusterName"].str().empty() ? Start::kNotYet
                                                                                  : Start::kStarted;
}

bool awaits_submitter(const Json& job) {
  const std::string& mode = job["spec"]["submissionMode"].str();
  return job["kind"] == kRayJobs.kind && (mode.empty() || mode == "K8sJobMode") &&
         job["status"]["jobDeploymentStatus"] == "Running" && job["status"]["jobStatus"].str().empty();
}

const std::string& replica_failure(const Json& job) {
  const Json& status = job["status"];
  for (const Json* cluster :
       {&status, &status["rayClusterStatus"], &status["pendingServiceStatus"]["rayClusterStatus"],
        &status["activeServiceStatus"]["rayClusterStatus"]}) {
    const Json& failure = (*cluster)["conditions"].find("type", "ReplicaFailure");
    if (failure["status"] == "True") return failure["message"].str();
  }
  static const std::string none;
  return none;
}

}  // namespace rayferry::adapter
