#include "adapter/ray/version.h"

namespace rayferry::adapter {

// The CRDs carry no version, but each release has added a field.
std::optional<int> kuberay_minor(const kube::Schema* ray_job) {
  if (ray_job == nullptr || ray_job->keeps({"spec", "noSuchField"})) return {};
  const std::vector<std::vector<std::string>> newest_first{{"status", "jobStatusCheckFailureStartTime"},
                                                           {"spec", "preRunningDeadlineSeconds"},
                                                           {"spec", "deletionStrategy"},
                                                           {"status", "rayJobInfo"},
                                                           {"spec", "managedBy"}};
  int minor = kNewestKubeRay;
  for (const auto& field : newest_first) {
    if (ray_job->keeps(field)) break;
    --minor;
  }
  return minor;
}

}  // namespace rayferry::adapter
