#pragma once

#include "cli/membership/membership.h"
#include "dispatcher/model/routes.h"

// These are the objects that a worker lacks in order to take the jobs of all teams. There is no I/O here.
namespace rayferry::cli {

// Returns a LocalQueue for each that the manager has and the worker lacks. It points to `cluster_queue`, or
// if that is empty, to the ClusterQueue that the worker's set-up suggests.
Result<std::vector<Manifest>> missing_local_queues(const dispatcher::Cluster& manager,
                                                   const dispatcher::Routes& routes,
                                                   const dispatcher::Cluster& worker,
                                                   const std::string& cluster_queue);
// The result has the original's labels, since a ClusterQueue selects namespaces by those.
Manifest namespace_like(const Json& original);

}  // namespace rayferry::cli
