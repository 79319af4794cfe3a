#pragma once

#include "dispatcher/model/plan.h"

// The Active conditions of AdmissionChecks and MultiKueueClusters.
namespace rayferry::dispatcher {

Plan decide_check(const Json& check, const Route& route, WallTime now);
Plan decide_cluster(const Json& multikueue_cluster, const Cluster& cluster, WallTime now);

}  // namespace rayferry::dispatcher
