#pragma once

#include <array>

#include "adapter/kind.h"

// These are the controller's rights on a worker. `join` grants them, and `doctor` checks them.
namespace rayferry::cli {

struct Permission {
  std::string_view feature;  // This names the optional feature that needs it, such as "logs", or is empty.
  kube::Resource resource;
  std::string subresource;
  std::vector<std::string> verbs;
  std::string name;  // If set, it covers only the object of this name.

  // Returns the resource as RBAC spells it, such as "workloads/status".
  std::string path() const { return resource.plural + (subresource.empty() ? "" : "/" + subresource); }
};

// `join` grants these features only on request.
inline constexpr std::array<std::string_view, 2> kOnRequest{"secrets", "exec"};

std::vector<Permission> worker_permissions(const std::vector<adapter::Kind>& kinds);
// Returns the `rules` of a ClusterRole.
Json rbac_rules(const std::vector<Permission>& permissions);

}  // namespace rayferry::cli
