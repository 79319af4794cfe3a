#pragma once

#include <optional>
#include "kube/meta/schema.h"

namespace rayferry::adapter {

// Later releases look like this one.
inline constexpr int kNewestKubeRay = 7;

// Returns the N of KubeRay 1.N, as far as the RayJob schema tells. Anything before 1.3 counts as 1.2.
std::optional<int> kuberay_minor(const kube::Schema* ray_job);

}  // namespace rayferry::adapter
