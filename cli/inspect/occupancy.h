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

// Returns why no other worker could take the job, even when idle, or nothing if one could.
std::string why_nowhere_else(const dispatcher::Fleet& fleet, const WorkerJob& job, const std::string& worker);

// Returns the N of the cluster's KubeRay 1.N, if its RayJob schema tells.
std::optional<int> kuberay_of(const dispatcher::Cluster& cluster);

}  // namespace rayferry::cli
