#pragma once

#include "dispatcher/fleet/fleet.h"

// These functions tell what is in use on the workers.
namespace rayferry::cli {

// A WorkerJob is an unfinished job that has something on a worker.
struct WorkerJob {
  dispatcher::ObjectRef ref;
  kueue::Workload workload;  // This is the manager's Workload, if the job has one.
  bool placed = false;       // If this is false, the worker holds only an offer or an orphaned copy.
  std::string awaits;        // This says what holds the attempt up.
  std::optional<WallTime> unreachable_since;  // The controller has recorded this time.
};

// The manager's records count too, so a worker that cannot be seen still has its jobs.
std::map<std::string, std::vector<WorkerJob>> jobs_by_worker(const dispatcher::Fleet& fleet);
std::vector<WorkerJob> placed_on(const dispatcher::Fleet& fleet, const std::string& worker);
// Returns a text such as "RayJob/team/a, RayJob/team/b and 3 more".
std::string name_some(const std::vector<WorkerJob>& jobs);

// Returns the LocalQueues in which `worker` would get copies, given those of the manager.
std::set<kube::Key> needed_queues(const dispatcher::Routes& routes, const std::vector<Json>& local_queues,
                                  const dispatcher::Cluster& worker);

// Returns the N of the cluster's KubeRay 1.N, if its RayJob schema tells.
std::optional<int> kuberay_of(const dispatcher::Cluster& cluster);

struct Use {
  kube::Quantity used = 0;
  kube::Quantity quota = 0;
};
// Adds up all flavors of each resource, and leaves out a resource with neither quota nor use.
std::map<std::string, Use> quota_in_use(const std::set<const kueue::ClusterQueue*>& queues);

}  // namespace rayferry::cli
