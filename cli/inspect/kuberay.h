#pragma once

#include <optional>

#include "dispatcher/model/cluster.h"

namespace rayferry::cli {

// Later releases look like this one.
inline constexpr int kNewestKubeRay = 7;

// The N of KubeRay 1.N, as far as the cluster's RayJob schema tells. Anything before 1.3 counts as 1.2.
std::optional<int> kuberay_minor(const dispatcher::Cluster& cluster);

}  // namespace rayferry::cli
