#pragma once

#include <string>
#include <vector>

#include "dispatcher/model/observed.h"

// Where a job's output is. No I/O.
namespace rayferry::cli {

// The kinds whose output can be found.
const std::vector<kube::Resource>& logged_kinds();

// Whether that object on a worker is marked as a copy of this very job, and not of an earlier one of its
// name.
bool is_marked_for(const Json& job, const Json& copy);
// The job copy of the attempt that stands or has finished; null if none can be seen. A copy of an earlier job
// of the same name, or of an earlier attempt, is never it.
const dispatcher::Copy* current_copy(const Json& job, const std::vector<dispatcher::Copy>& copies);

// At most one of `pod_labels` and `dashboard` is set; neither, while the copy has not started.
struct LogSource {
  std::string run;  // Differs for each run of the job's program.
  std::string pod_labels;
  std::string container;           // Empty: the pod's main one.
  std::string dashboard;           // The path at which the worker's API server relays Ray's answer.
  std::string ray_cluster;         // The dashboard's.
  bool goes_with_cluster = false;  // A RayJob's output does not outlast its Ray cluster.

  bool started() const { return !pod_labels.empty() || !dashboard.empty(); }
};
Result<LogSource> log_source(const Json& copy);
// The Secret with the token that a RayCluster's dashboard demands; empty if it demands none.
std::string token_secret(const Json& ray_cluster);

// The newest of those pods that have started and are not older than the copy; null if there is none.
Json pod_to_read(const std::vector<Json>& pods, const Json& copy);
std::string container_to_read(const Json& pod, const LogSource& source);
kube::Request log_request(const kube::Key& pod, const std::string& container);
bool is_running(const Json& pod, const std::string& container);
// Sorts after that of every earlier pod, and of every earlier start of that container.
std::string position_of(const Json& pod, const std::string& container);

}  // namespace rayferry::cli
