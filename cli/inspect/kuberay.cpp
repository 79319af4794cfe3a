#include "cli/inspect/kuberay.h"

#include "adapter/ray/resources.h"

namespace rayferry::cli {

// The CRDs carry no version, but each release has added a field.
std::optional<int> kuberay_minor(const dispatcher::Cluster& cluster) {
  const dispatcher::Sight* sight = cluster.sight(adapter::kRayJobs.kind);
  if (sight == nullptr || !sight->schema || sight->schema->keeps({"spec", "noSuchField"})) return {};
  const std::vector<std::vector<std::string>> newest_first{{"status", "jobStatusCheckFailureStartTime"},
                                                           {"spec", "preRunningDeadlineSeconds"},
                                                           {"spec", "deletionStrategy"},
                                                           {"status", "rayJobInfo"},
                                                           {"spec", "managedBy"}};
  int minor = kNewestKubeRay;
  for (const auto& field : newest_first) {
    if (sight->schema->keeps(field)) break;
    --minor;
  }
  return minor;
}

}  // namespace rayferry::cli
