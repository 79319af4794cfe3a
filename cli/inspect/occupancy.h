#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "dispatcher/fleet/fleet.h"

// What is in use on the workers.
namespace rayferry::cli {

// An unfinished job on a worker.
struct Occupant {
  dispatcher::Subject subject;
  Json workload;                              // The manager's; null for a job that has none.
  bool placed = false;                        // Else the worker only holds an offer or a leftover.
  std::string awaits;                         // What is slow to go from the worker after the attempt's end.
  std::optional<WallTime> unreachable_since;  // As the controller has recorded it.
};

// By worker. The manager's record counts, so a worker that cannot be seen still has its jobs.
std::map<std::string, std::vector<Occupant>> occupants(const dispatcher::Fleet& fleet);
std::vector<Occupant> placed_on(const dispatcher::Fleet& fleet, const std::string& worker);
// "RayJob/team/a, RayJob/team/b and 3 more".
std::string name_some(const std::vector<Occupant>& occupants);

// The LocalQueues in which `worker` would get copies, given the manager's.
std::set<kube::Key> needed_queues(const dispatcher::Routes& routes, const std::vector<Json>& local_queues,
                                  const dispatcher::Cluster& worker);

struct Use {
  kube::Quantity used = 0;
  kube::Quantity quota = 0;
};
// By resource, over all flavors. A resource with neither quota nor use is left out.
std::map<std::string, Use> quota_in_use(const std::vector<Json>& cluster_queues);

}  // namespace rayferry::cli
