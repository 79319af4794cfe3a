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

// `source` is the Secret or ClusterProfile that the entry names, and `sources` tells whether those can be
// read at all.
Access access_to(const kueue::MultiKueueCluster& entry, const Json& source, const InformerStatus& sources,
                 const Environment& environment);

}  // namespace rayferry::dispatcher
