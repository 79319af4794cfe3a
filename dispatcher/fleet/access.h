#pragma once

#include <optional>

#include "dispatcher/fleet/environment.h"
#include "dispatcher/model/cluster.h"

namespace rayferry::dispatcher {

// How to reach a worker, or why that is not tried.
struct Access {
  std::optional<kubeconfig::Connection> connection;
  Health failure;
  friend bool operator==(const Access&, const Access&) = default;
};

// Empty unless the kubeconfig is in a Secret.
std::string kubeconfig_secret(const Json& multikueue_cluster);
bool has_kubeconfig_file(const Json& multikueue_cluster);
// `secrets` tells whether the Secrets of Kueue's namespace can be read.
Access access_to(const Json& multikueue_cluster, const Json& secret, const Sight& secrets,
                 const Environment& environment);

}  // namespace rayferry::dispatcher
