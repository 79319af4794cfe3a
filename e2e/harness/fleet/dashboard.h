#pragma once

#include <functional>
#include <vector>

#include "e2e/harness/fleet/programs.h"
#include "http/client.h"

namespace rayferry::fleet {

// A fake of every Ray dashboard of one cluster, as far as KubeRay uses them.
struct Dashboard {
  // The request is addressed to an HTTP proxy, so its target names the dashboard.
  http::Response answer(const http::Request& request) const;

  Programs& programs;
  std::function<std::vector<Json>()> ray_jobs;
  // Starts the job's program. Returns false if its Ray cluster is not up.
  std::function<bool(const Json& ray_job)> submit;
};

}  // namespace rayferry::fleet
