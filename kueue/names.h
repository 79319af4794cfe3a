#pragma once

#include <array>
#include <string_view>

#include "kube/meta/resource.h"

// Kueue's resources, and the labels and annotations of Kueue's that rayferry reads or writes.
namespace rayferry::kueue {

inline kube::Resource resource(const char* kind, const char* plural) {
  return {"kueue.x-k8s.io", "v1beta2", kind, plural};
}

inline const kube::Resource kWorkloads = resource("Workload", "workloads");
inline const kube::Resource kAdmissionChecks = resource("AdmissionCheck", "admissionchecks");
inline const kube::Resource kMultiKueueConfigs = resource("MultiKueueConfig", "multikueueconfigs");
inline const kube::Resource kMultiKueueClusters = resource("MultiKueueCluster", "multikueueclusters");
inline const kube::Resource kLocalQueues = resource("LocalQueue", "localqueues");
inline const kube::Resource kPriorityClasses = resource("WorkloadPriorityClass", "workloadpriorityclasses");
inline const kube::Resource kClusterQueues = resource("ClusterQueue", "clusterqueues");
inline const kube::Resource kCohorts = resource("Cohort", "cohorts");
inline const kube::Resource kResourceFlavors = resource("ResourceFlavor", "resourceflavors");
// The newest version comes first.
inline const std::array<kube::Resource, 2> kClusterProfiles{
    {{"multicluster.x-k8s.io", "v1alpha2", "ClusterProfile", "clusterprofiles"},
     {"multicluster.x-k8s.io", "v1alpha1", "ClusterProfile", "clusterprofiles"}}};

// This is the controllerName of the AdmissionChecks that Kueue's own MultiKueue serves.
inline constexpr std::string_view kMultiKueueController = "kueue.x-k8s.io/multikueue";
// Kueue's manifests and its Helm chart both give its Deployment this name.
inline constexpr std::string_view kDeploymentName = "kueue-controller-manager";

inline constexpr std::string_view kOriginLabel = "kueue.x-k8s.io/multikueue-origin";
inline constexpr std::string_view kQueueLabel = "kueue.x-k8s.io/queue-name";
inline constexpr std::string_view kPriorityClassLabel = "kueue.x-k8s.io/priority-class";
inline constexpr std::string_view kJobUidLabel = "kueue.x-k8s.io/job-uid";
// Kueue reads this as a label up to 0.17, and as an annotation too since then.
inline constexpr std::string_view kPrebuiltWorkload = "kueue.x-k8s.io/prebuilt-workload-name";
inline constexpr std::string_view kMinParallelism = "kueue.x-k8s.io/job-min-parallelism";
inline constexpr std::string_view kCompletionsEqualParallelism =
    "kueue.x-k8s.io/job-completions-equal-parallelism";
// An elastic job grows by a chain of Workloads, called slices, each of which replaces the one before. The
// first name is also that of the scheduling gate behind which its pods wait for quota.
inline constexpr std::string_view kElasticJob = "kueue.x-k8s.io/elastic-job";
inline constexpr std::string_view kSliceName = "kueue.x-k8s.io/workload-slice-name";
inline constexpr std::string_view kReplacementFor = "kueue.x-k8s.io/workload-slice-replacement-for";
// These two annotations of a Ray job tell what its autoscaler has made of it.
inline constexpr std::string_view kReplicaSizes = "kueue.x-k8s.io/raycluster-podset-replica-sizes";
inline constexpr std::string_view kClusterGeneration = "kueue.x-k8s.io/raycluster-generation";
// Kueue puts this label and this annotation on the pods of every kind of job.
inline constexpr std::string_view kPodSetLabel = "kueue.x-k8s.io/podset";
inline constexpr std::string_view kWorkloadAnnotation = "kueue.x-k8s.io/workload";
inline constexpr std::string_view kInUseFinalizer = "kueue.x-k8s.io/resource-in-use";

}  // namespace rayferry::kueue
