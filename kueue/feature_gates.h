#pragma once

#include <optional>

#include "kueue/release.h"

namespace rayferry::kueue {

// These feature gates of the manager's Kueue matter when rayferry replaces MultiKueue.
struct FeatureGates {
  std::string source;  // They are set in this object, such as "ConfigMap kueue-system/kueue-manager-config".
  bool multikueue = true;
  Json given;  // This has each gate that is set, with its value.
  std::optional<Release> release;

  // Returns the settings with which this release starts and has MultiKueue off, such as "MultiKueue=false".
  std::string how_to_switch_off() const;
  // Returns the change without which Kueue `with` does not start, or nothing if it needs none.
  std::string needed_change(const Release& with) const;
};

// Reads the objects in Kueue's namespace, and returns nothing if its ConfigMap is not among them. Kueue's
// Helm chart passes gates as a flag, so the Deployment that mounts the ConfigMap counts too.
std::optional<FeatureGates> find_feature_gates(const std::vector<Json>& config_maps,
                                               const std::vector<Json>& deployments);

}  // namespace rayferry::kueue
