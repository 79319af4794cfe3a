#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"

namespace rayferry::cli {

// Those feature gates of the manager's Kueue that matter when rayferry replaces MultiKueue.
struct KueueGates {
  std::string source;  // Where they are to be changed: "ConfigMap kueue-system/kueue-manager-config".
  bool multikueue = true;
  bool ordered_preemption = false;
};

// From the objects in Kueue's namespace; nothing if its ConfigMap is not among them. Kueue's Helm chart
// passes gates as a flag, so the Deployment that mounts the ConfigMap counts too.
std::optional<KueueGates> find_kueue_gates(const std::vector<Json>& config_maps,
                                           const std::vector<Json>& deployments);

}  // namespace rayferry::cli
