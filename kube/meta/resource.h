#pragma once

#include <compare>
#include <string>

namespace rayferry::kube {

struct Resource {
  std::string group;  // This is empty for the core group.
  std::string version;
  std::string kind;
  std::string plural;

  std::string api_version() const { return group.empty() ? version : group + "/" + version; }
  // Returns a path such as "/api/v1" or "/apis/ray.io/v1".
  std::string group_path() const { return (group.empty() ? "/api/" : "/apis/") + api_version(); }
  friend auto operator<=>(const Resource&, const Resource&) = default;
};

// These are inline, so that they are initialised before the constants of any file that includes this one.
inline const Resource kNamespaces{"", "v1", "Namespace", "namespaces"};
inline const Resource kSecrets{"", "v1", "Secret", "secrets"};
inline const Resource kConfigMaps{"", "v1", "ConfigMap", "configmaps"};
inline const Resource kServiceAccounts{"", "v1", "ServiceAccount", "serviceaccounts"};
inline const Resource kPods{"", "v1", "Pod", "pods"};
inline const Resource kAccessReviews{"authorization.k8s.io", "v1", "SubjectAccessReview",
                                     "subjectaccessreviews"};
inline const Resource kApiServices{"apiregistration.k8s.io", "v1", "APIService", "apiservices"};
inline const Resource kClusterRoles{"rbac.authorization.k8s.io", "v1", "ClusterRole", "clusterroles"};
inline const Resource kClusterRoleBindings{kClusterRoles.group, "v1", "ClusterRoleBinding",
                                           "clusterrolebindings"};
inline const Resource kEvents{"events.k8s.io", "v1", "Event", "events"};
inline const Resource kLeases{"coordination.k8s.io", "v1", "Lease", "leases"};
inline const Resource kDeployments{"apps", "v1", "Deployment", "deployments"};
inline const Resource kBatchJobs{"batch", "v1", "Job", "jobs"};

}  // namespace rayferry::kube
