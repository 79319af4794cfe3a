#include "e2e/simulation/trial.h"

#include <doctest/doctest.h>

namespace rayferry::simulation {
namespace {

void check_replay(std::uint64_t seed) {
  CAPTURE(seed);
  std::string first;
  std::string second;
  const TrialResult traced = run_trial(seed, nullptr, [&](const std::string& line) { first += line; });
  run_trial(seed, nullptr, [&](const std::string& line) { second += line; });
  CHECK(first.find("creates Workload") != std::string::npos);
  CHECK((first == second));
  CHECK((run_trial(seed) == traced));
}

TEST_CASE("a seed replays exactly, with or without a trace") {
  for (const std::uint64_t seed : {1, 2, 3}) check_replay(seed);
}

}  // namespace
}  // namespace rayferry::simulation
