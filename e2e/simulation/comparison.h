#pragma once

#include <cstdint>

#include "dispatcher/model/options.h"

// The comparison runs the same jobs on the same 20 unequal workers, under different placements.
namespace rayferry::simulation {

struct Experiment {
  dispatcher::Placement placement = dispatcher::Placement::kRanked;
  std::uint64_t seed = 1;
  int jobs = 1000;
  double load = 0.5;    // This is the work that arrives, as a share of what the workers can do.
  int own_percent = 0;  // This share of the jobs is submitted straight to a worker, and is not measured.
  bool out_of_stock = false;  // A fifth of the workers have quota, and no nodes.
  Duration start_timeout = dispatcher::Options().start_timeout;
};

struct Figures {
  // A wait lasts from a job's submission until its program starts, and is given in seconds.
  double mean_wait = 0;
  double p95_wait = 0;
  double large_wait = 0;  // This is the mean wait of the jobs with 32 CPUs or more.
  double quota_use = 0;   // This share of the workers' CPUs runs a program while jobs arrive.
  // Writes are counted per job, and include those that fail.
  double placement_writes = 0;  // These nominate workers, or create or delete offers.
  double worker_writes = 0;
  double all_writes = 0;
  int max_offers = 0;  // No job had more offers than this at one time.
};

// Throws std::runtime_error unless each job runs exactly once.
Figures measure(const Experiment& experiment);

}  // namespace rayferry::simulation
