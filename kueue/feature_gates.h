#pragma once

#include <optional>

#include "base/json.h"

namespace rayferry::kueue {

// These feature gates of the manager's Kueue matter when rayferry replaces MultiKueue.
struct FeatureGates {
  std::string source;  // They are set in this object, such as "ConfigMap kueue-system/kueue-manager-config".
  bool multikueue = true;
  bool ordered_preemption = false;
};

// Reads the objects in Kueue's namespace, and returns nothing if its ConfigMap is not among them. Kueue's
// Helm chart passes gates as a flag, so the Deployment that mounts the ConfigMap counts too.
std::optional<FeatureGates> find_feature_gates(const std::vector<Json>& config_maps,
                                               const std::vector<Json>& deployments);

}  // namespace rayferry::kueue
