#pragma once

#include "dispatcher/model/plan.h"

// Each of these is a pure function from the present state of one object to a plan. None does any I/O, reads a
// clock, or knows which event has led to the call.
namespace rayferry::dispatcher {

// Decides about a job, or about a Workload that has no job of a known kind.
Plan decide(const Observed& observed);
// Removes those copies of a ConfigMap or Secret that no job on their workers needs.
Plan decide_unneeded(const std::vector<Copy>& copies, WallTime now);
// These two keep the Active conditions of our AdmissionChecks and of the MultiKueueClusters up to date.
Plan decide_check(const Json& check, const Route& route, WallTime now);
Plan decide_cluster(const Json& multikueue_cluster, const Cluster& cluster, WallTime now);

}  // namespace rayferry::dispatcher
