#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "adapter/kind.h"

// What the controller may do on a worker. `join` grants it, and `doctor` checks it.
namespace rayferry::cli {

inline const kube::Resource kAccessReviews{"authorization.k8s.io", "v1", "SubjectAccessReview",
                                           "subjectaccessreviews"};

struct Permission {
  std::string_view feature;  // What is lost without it, such as "logs". Empty: everything.
  kube::Resource resource;
  std::string subresource;
  std::vector<std::string> verbs;
  std::string name;  // If set, it covers only the object of this name.

  // As RBAC spells it: "workloads/status".
  std::string path() const { return resource.plural + (subresource.empty() ? "" : "/" + subresource); }
};

std::vector<Permission> worker_permissions(const std::vector<adapter::Kind>& kinds);
// The `rules` of a ClusterRole.
Json rbac_rules(const std::vector<Permission>& permissions);

}  // namespace rayferry::cli
