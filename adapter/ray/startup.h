#pragma once

#include "adapter/kind.h"

// What the status of each of Ray's kinds tells about its start.
namespace rayferry::adapter {

Start start_of_ray_job(const Json& job);
Start start_of_ray_cluster(const Json& cluster);
Start start_of_ray_service(const Json& service);

// True for a RayJob whose Ray cluster is up, and whose submitter pod has yet to hand the program to Ray.
bool awaits_submitter(const Json& job);
// Returns why KubeRay could not create a pod of the job's Ray cluster, or nothing.
const std::string& replica_failure(const Json& job);

}  // namespace rayferry::adapter
