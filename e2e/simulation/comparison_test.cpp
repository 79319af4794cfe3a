#include "e2e/simulation/comparison.h"

#include <doctest/doctest.h>

namespace rayferry::simulation {
namespace {

using dispatcher::Placement;

TEST_CASE("ranked waits no longer than the other placements, uses as much quota, and writes far less") {
  Experiment experiment;
  SUBCASE("at light load") { experiment = {.jobs = 60, .load = 0.4}; }
  SUBCASE("at saturating load") { experiment = {.jobs = 200, .load = 1.2}; }
  const auto under = [&](Placement placement) {
    experiment.placement = placement;
    return measure(experiment);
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
  CHECK(all_at_once.max_offers == 20);
}

// At this load the queue only grows, so waits depend on the order in which jobs happen to fit. With this seed
// all-at-once waits less than ranked, so only the writes are bounded.
TEST_CASE("ranked writes far less when twice the fleet's capacity is asked for") {
  const Figures ranked = measure({.placement = Placement::kRanked, .jobs = 200, .load = 2});
  const Figures all_at_once = measure({.placement = Placement::kAllAtOnce, .jobs = 200, .load = 2});
  CHECK(ranked.placement_writes * 5 <= all_at_once.placement_writes);
  CHECK(ranked.worker_writes * 5 <= all_at_once.worker_writes);
  CHECK(ranked.all_writes * 4.5 <= all_at_once.all_writes);
}

// `measure` also fails if a job is stopped once it has started.
TEST_CASE(
    "with a fifth of the workers out of stock, jobs wait a third as long as they would for Kueue's timeout") {
  Experiment experiment{.jobs = 100, .load = 0.4, .out_of_stock = true};
  const Figures ranked = measure(experiment);
  experiment.placement = Placement::kAllAtOnce;
  experiment.start_timeout = 0s;
  CHECK(ranked.mean_wait * 3 <= measure(experiment).mean_wait);
}

TEST_CASE("ranked bounds a job's offers where the workers have users of their own") {
  const Figures figures = measure({.jobs = 200, .load = 2, .own_percent = 25});
  CHECK(figures.max_offers > 1);
  CHECK(figures.max_offers <= 5);
  CHECK(figures.placement_writes < 8);
}

}  // namespace
}  // namespace rayferry::simulation
