#pragma once

#include "kube/meta/resource.h"

namespace rayferry::adapter {

inline const kube::Resource kRayJobs{"ray.io", "v1", "RayJob", "rayjobs"};
inline const kube::Resource kRayClusters{"ray.io", "v1", "RayCluster", "rayclusters"};
inline const kube::Resource kRayServices{"ray.io", "v1", "RayService", "rayservices"};

}  // namespace rayferry::adapter
