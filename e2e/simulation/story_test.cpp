#include "e2e/simulation/story.h"

#include <doctest/doctest.h>
#include <fmt/core.h>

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

TEST_CASE("each safeguard is missed when it is taken out" * doctest::test_suite("many-seeds")) {
  constexpr std::uint64_t kMostSeeds = 3000;
  for (const Safeguard& safeguard : safeguards()) {
    CAPTURE(std::string(safeguard.name));
    std::uint64_t seed = 0;
    std::string failure;
    while (failure.empty() && ++seed <= kMostSeeds) failure = simulate(seed, &safeguard).failure;
    CHECK(failure != "");
    CHECK(simulate(seed).failure == "");
    fmt::print("without {}: seed {}: {}\n", safeguard.name, seed, failure);
  }
}

}  // namespace
}  // namespace rayferry::simulation
