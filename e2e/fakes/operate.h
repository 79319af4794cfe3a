#pragma once

#include <optional>

#include "e2e/fakes/loop.h"
#include "e2e/fakes/operators.h"

// The operators' decisions about one job.
namespace rayferry::fakes {

// The job's present run.
struct Program {
  bool started = false;
  std::optional<Exit> exit;
  bool finishing = false;  // The program has exited, and the job's other pods have not.
};

struct Operation {
  // This says whether the program should start or go on. A run that has exited is remembered until this is
  // false.
  bool run = false;
  NextAction step;
  Json event;  // It is recorded once for each job.
};

inline bool held_at(const Json& job, std::string_view stage) { return kube::annotation(job, kHold) == stage; }

Operation operate_ray_job(const Json& job, const Program& program, const View& view);
Operation operate_ray_cluster(const Json& cluster, const Program& program, WallTime now);
Operation operate_ray_service(const Json& service, const Program& program, const View& view);
// Handles a batch Job or a JobSet.
Operation operate_batch(const Json& job, const Program& program, WallTime now);

// Returns `step` once the job's ttlSecondsAfterFinished have passed since `end`.
NextAction after_ttl(const Json& job, const Json& end, NextAction step, WallTime now);

}  // namespace rayferry::fakes
