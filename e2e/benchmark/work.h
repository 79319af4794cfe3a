#pragma once

#include <string>

#include "base/chrono.h"
#include "base/json.h"

// The job that both parts of the benchmark run, and what KubeRay would say about it.
namespace rayferry::benchmark {

inline constexpr int kCpusPerJob = 3;
inline constexpr int kGibPerJob = 6;

// Returns a RayJob for a dispatcher, with a head and two Ray workers.
Json sample_job(const std::string& name, const std::string& queue);
Json running_status(const std::string& job, WallTime now);
Json complete_status(Json running, WallTime now);

inline const std::string& state_of(const Json& job) { return job["status"]["jobDeploymentStatus"].str(); }

}  // namespace rayferry::benchmark
