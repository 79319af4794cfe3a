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
  // "/api/v1" or "/apis/ray.io/v1".
  std::string group_path() const { return (group.empty() ? "/api/" : "/apis/") + api_version(); }
  friend auto operator<=>(const Resource&, const Resource&) = default;
};

// Inline, so that they are ready before the constants of any file that includes this one.
inline const Resource kNamespaces{"", "v1", "Namespace", "namespaces"};
inline const Resource kSecrets{"", "v1", "Secret", "secrets"};
inline const Resource kConfigMaps{"", "v1", "ConfigMap", "configmaps"};
inline const Resource kServiceAccounts{"", "v1", "ServiceAccount", "serviceaccounts"};
inline const Resource kPods{"", "v1", "Pod", "pods"};
inline const Resource kEvents{"events.k8s.io", "v1", "Event", "events"};
inline const Resource kLeases{"coordination.k8s.io", "v1", "Lease", "leases"};
inline const Resource kCrds{"apiextensions.k8s.io", "v1", "CustomResourceDefinition",
                            "customresourcedefinitions"};
inline const Resource kDeployments{"apps", "v1", "Deployment", "deployments"};
inline const Resource kBatchJobs{"batch", "v1", "Job", "jobs"};
inline const Resource kRayJobs{"ray.io", "v1", "RayJob", "rayjobs"};
inline const Resource kRayClusters{"ray.io", "v1", "RayCluster", "rayclusters"};
inline const Resource kRayServices{"ray.io", "v1", "RayService", "rayservices"};
inline const Resource kWorkloads{"kueue.x-k8s.io", "v1beta2", "Workload", "workloads"};
inline const Resource kAdmissionChecks{"kueue.x-k8s.io", "v1beta2", "AdmissionCheck", "admissionchecks"};
inline const Resource kMultiKueueConfigs{"kueue.x-k8s.io", "v1beta2", "MultiKueueConfig",
                                         "multikueueconfigs"};
inline const Resource kMultiKueueClusters{"kueue.x-k8s.io", "v1beta2", "MultiKueueCluster",
                                          "multikueueclusters"};
inline const Resource kLocalQueues{"kueue.x-k8s.io", "v1beta2", "LocalQueue", "localqueues"};
inline const Resource kClusterQueues{"kueue.x-k8s.io", "v1beta2", "ClusterQueue", "clusterqueues"};
inline const Resource kCohorts{"kueue.x-k8s.io", "v1beta2", "Cohort", "cohorts"};
inline const Resource kResourceFlavors{"kueue.x-k8s.io", "v1beta2", "ResourceFlavor", "resourceflavors"};
inline const Resource kWorkloadPriorityClasses{"kueue.x-k8s.io", "v1beta2", "WorkloadPriorityClass",
                                               "workloadpriorityclasses"};

}  // namespace rayferry::kube
