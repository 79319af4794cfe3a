#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/chrono.h"
#include "base/json.h"
#include "kube/meta/selector.h"

namespace rayferry::dispatcher {

// What a job's author asks for in its annotations.
struct Wishes {
  std::vector<std::string> clusters;  // Empty: any.
  std::optional<kube::Selector> selector;
  std::optional<bool> wait_for_lost_worker;
  std::optional<Duration> keep_finished;
  std::string problem;  // An annotation is malformed, so the job is not placed.

  static Wishes of(const Json& job);
};

}  // namespace rayferry::dispatcher
