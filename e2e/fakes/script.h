#pragma once

#include <optional>

#include "e2e/fakes/operators.h"

// What a job's annotations say about its program.
namespace rayferry::fakes {

struct Script {
  std::optional<Duration> run_time;
  Exit exit;
};

Script script_of(const Json& job, std::optional<Duration> default_run_time);
// It is zero unless the annotation holds a duration.
Duration duration_in(const Json& job, const char* annotation);
// This is Ray's word for the state of a program that has started.
const char* ray_status(const std::optional<Exit>& exit);

}  // namespace rayferry::fakes
