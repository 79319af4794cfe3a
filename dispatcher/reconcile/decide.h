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

struct QuotaContext {
  const Cluster& manager;
  const Routes& routes;
  std::map<std::string, int> stranded;  // These workers are out of reach, and have that many jobs.
  Instant watching_since;
  Instant now;
  WallTime wall;
};
// Makes the quota of one of the manager's ClusterQueues follow its workers', if its config asks for that.
Plan decide_quota(const Json& cluster_queue, const QuotaContext& context);

}  // namespace rayferry::dispatcher
