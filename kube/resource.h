#pragma once

#include <compare>
#include <string>

namespace rayferry::kube {

struct Resource {
  std::string group;  // Empty for the core group.
  std::string version;
  std::string kind;
  std::string plural;

  std::string api_version() const { return group.empty() ? version : group + "/" + version; }
  friend auto operator<=>(const Resource&, const Resource&) = default;
};

extern const Resource kNamespaces, kSecrets, kConfigMaps, kServiceAccounts, kPods, kEvents, kLeases, kCrds;
extern const Resource kBatchJobs, kRayJobs, kRayClusters, kRayServices;
// Kueue's, at v1beta2.
extern const Resource kWorkloads, kAdmissionChecks, kMultiKueueConfigs, kMultiKueueClusters, kLocalQueues,
    kClusterQueues, kCohorts, kResourceFlavors, kWorkloadPriorityClasses;

}  // namespace rayferry::kube
