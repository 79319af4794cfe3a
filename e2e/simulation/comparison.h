#pragma once

#include <cstdint>

#include "dispatcher/model/options.h"

// The same jobs on the same 20 unequal workers, under different placements.
namespace rayferry::simulation {

struct Trial {
  dispatcher::Placement placement = dispatcher::Placement::kRanked;
  std::uint64_t seed = 1;
  int jobs = 1000;
  double load = 0.5;    // The work that arrives, as a share of what the workers can do.
  int own_percent = 0;  // So many of the jobs are submitted straight to a worker, and are not measured.
};

struct Figures {
  // From submission until the program starts, in seconds.
  double mean_wait = 0;
  double p95_wait = 0;
  double large_wait = 0;  // The mean of jobs with 32 CPUs or more.
  double quota_use = 0;   // The share of the workers' CPUs that run a program, while jobs arrive.
  // Requests per job, failed ones too.
  double placement_writes = 0;  // Nominating, and creating and deleting Workload copies.
  double worker_writes = 0;
  double all_writes = 0;
  int most_offers = 0;  // That one job had at one time.
};

// Throws std::runtime_error unless each job runs exactly once.
Figures measure(const Trial& trial);

}  // namespace rayferry::simulation
