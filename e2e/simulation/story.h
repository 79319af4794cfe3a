#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "e2e/simulation/safeguards.h"

namespace rayferry::simulation {

struct Outcome {
  std::string failure;  // Empty if every promise was kept.
  std::uint64_t steps = 0;
  std::uint64_t starts = 0;  // Of jobs' programs.
  friend bool operator==(const Outcome&, const Outcome&) = default;
};

// Plays out all that one seed stands for: clusters, options, jobs, mischief, and the calm after it.
Outcome simulate(std::uint64_t seed, const Safeguard* without = nullptr,
                 std::function<void(const std::string& line)> trace = {});

}  // namespace rayferry::simulation
