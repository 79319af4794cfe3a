#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "e2e/simulation/safeguards.h"

namespace rayferry::simulation {

struct TrialResult {
  std::string failure;  // It is empty if every promise was kept.
  std::uint64_t steps = 0;
  std::uint64_t starts = 0;  // This counts how often a job's program has started.
  friend bool operator==(const TrialResult&, const TrialResult&) = default;
};

// Runs the trial of one seed. The seed decides the clusters, options, jobs and faults. Once the faults have
// stopped, the world must settle.
TrialResult run_trial(std::uint64_t seed, const Safeguard* without = nullptr,
                      std::function<void(const std::string& line)> trace = {});

}  // namespace rayferry::simulation
