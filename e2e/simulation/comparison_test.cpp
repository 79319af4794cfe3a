#include "e2e/simulation/comparison.h"

#include <doctest/doctest.h>

namespace rayferry::simulation {
namespace {

using dispatcher::Placement;

TEST_CASE("ranked waits no longer than the other placements, uses as much quota, and writes far less") {
  Trial trial;
  SUBCASE("at light load") { trial = {.jobs = 60, .load = 0.4}; }
  SUBCASE("at saturating load") { trial = {.jobs = 200, .load = 1.2}; }
  const auto under = [&](Placement placement) {
    trial.placement = placement;
    return measure(trial);
  };
  const Figures ranked = under(Placement::kRanked);
  const Figures all_at_once = under(Placement::kAllAtOnce);

  for (const Figures& other : {all_at_once, under(Placement::kIncremental)}) {
    CHECK(ranked.mean_wait <= other.mean_wait * 1.05 + 0.1);
    CHECK(ranked.quota_use >= other.quota_use - 0.01);
  }
  CHECK(ranked.placement_writes * 5 <= all_at_once.placement_writes);
  CHECK(ranked.worker_writes * 5 <= all_at_once.worker_writes);
  CHECK(ranked.all_writes * 4.5 <= all_at_once.all_writes);
  CHECK(all_at_once.most_offers == 20);
}

TEST_CASE("ranked bounds a job's offers where the workers have users of their own") {
  const Figures figures = measure({.jobs = 200, .load = 2, .own_percent = 25});
  CHECK(figures.most_offers > 1);
  CHECK(figures.most_offers <= 8);
  CHECK(figures.placement_writes < 8);
}

}  // namespace
}  // namespace rayferry::simulation
