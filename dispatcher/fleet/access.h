#pragma once

#include "dispatcher/fleet/environment.h"
#include "dispatcher/model/cluster.h"
#include "kueue/multikueue.h"

namespace rayferry::dispatcher {

// How to reach a worker, or why that is not even tried.
struct Access {
  std::optional<kubeconfig::Connection> connection;
  Health failure;
  friend bool operator==(const Access&, const Access&) = default;
};

// `secret` is the one that the entry names, and `secrets` tells whether Kueue's Secrets can be read at all.
Access access_to(const kueue::MultiKueueCluster& entry, const Json& secret, const InformerStatus& secrets,
                 const Environment& environment);

}  // namespace rayferry::dispatcher
