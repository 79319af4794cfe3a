#pragma once

#include "adapter/kind.h"
#include "adapter/ray/resources.h"

namespace rayferry::adapter {

// This tells where a job's output is. It is in one of the job's pods, unless `dashboard` is set.
struct LogSource {
  std::string run;  // This differs for each run of the job's program, and is empty until that has started.
  std::string pod_labels;   // If it is empty, any of the job's pods will do.
  std::string container;    // If it is empty, the pod's main container is meant.
  std::string dashboard;    // The worker's API server relays the dashboard's answer at this encoded path.
  std::string ray_cluster;  // This RayCluster runs the dashboard.
  bool goes_with_cluster = false;  // The output is lost when the Ray cluster is deleted.

  bool started() const { return !run.empty(); }
};
Result<LogSource> log_source(const Kind& kind, const Json& copy);

}  // namespace rayferry::adapter
