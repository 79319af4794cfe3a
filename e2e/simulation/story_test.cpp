#include "e2e/simulation/story.h"

#include <doctest/doctest.h>

namespace rayferry::simulation {
namespace {

TEST_CASE("a seed replays exactly, with or without a trace") {
  for (std::uint64_t seed = 1; seed <= 3; ++seed) {
    CAPTURE(seed);
    std::string first;
    std::string second;
    const Outcome traced = simulate(seed, nullptr, [&](const std::string& line) { first += line; });
    simulate(seed, nullptr, [&](const std::string& line) { second += line; });
    CHECK(first.find("creates Workload") != std::string::npos);
    CHECK((first == second));
    CHECK((simulate(seed) == traced));
  }
}

}  // namespace
}  // namespace rayferry::simulation
