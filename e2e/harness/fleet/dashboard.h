#pragma once

#include <functional>
#include <vector>

#include "e2e/harness/fleet/programs.h"
#include "http/client.h"

namespace rayferry::fleet {

// Stands in for every Ray dashboard of one cluster, as far as KubeRay uses them.
struct Dashboard {
  // For a request that is addressed to an HTTP proxy, so that its target names the dashboard.
  http::Response answer(const http::Request& request) const;

  Programs& programs;
  std::function<std::vector<Json>()> ray_jobs;
  // Starts the job's program. False if its Ray cluster is not up.
  std::function<bool(const Json& ray_job)> submit;
};

}  // namespace rayferry::fleet
