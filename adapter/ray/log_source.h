#pragma once

#include "adapter/ray/resources.h"
#include "base/json.h"

namespace rayferry::adapter {

// Returns the kinds whose output can be found, which are Ray's three and the batch Job.
const std::vector<kube::Resource>& logged_kinds();

// This tells where a job's output is. Once the job has started, either `pod_labels` or `dashboard` is set.
struct LogSource {
  std::string run;  // This differs for each run of the job's program.
  std::string pod_labels;
  std::string container;           // If it is empty, the pod's main container is meant.
  std::string dashboard;           // The worker's API server relays the dashboard's answer at this path.
  std::string ray_cluster;         // This RayCluster runs the dashboard.
  bool goes_with_cluster = false;  // The output is lost when the Ray cluster is deleted.

  bool started() const { return !pod_labels.empty() || !dashboard.empty(); }
};
Result<LogSource> log_source(const Json& copy);

}  // namespace rayferry::adapter
