#include <fmt/core.h>

#include "base/text.h"
#include "e2e/simulation/comparison.h"

// This program prints the table of docs/placement.md.
namespace rayferry::simulation {
namespace {

using dispatcher::Placement;

void print_row(std::string_view load, std::string_view placement, Experiment experiment, int seeds) {
  std::vector<Figures> all;
  for (experiment.seed = 1; std::cmp_less_equal(experiment.seed, seeds); ++experiment.seed)
    all.push_back(measure(experiment));
  const auto mean = [&](double Figures::*figure) {
    double sum = 0;
    for (const Figures& figures : all) sum += figures.*figure;
    return sum / seeds;
  };
  fmt::print("| {} | {} | {:.1f} | {:.1f} | {:.1f} | {:.1f}% | {:.2f} | {:.2f} | {:.2f} |\n", load, placement,
             mean(&Figures::mean_wait), mean(&Figures::p95_wait), mean(&Figures::large_wait),
             100 * mean(&Figures::quota_use), mean(&Figures::placement_writes), mean(&Figures::worker_writes),
             mean(&Figures::all_writes));
  std::fflush(stdout);
}

void print_table(int jobs, int seeds, std::string_view only) {
  fmt::print(
      "| load | placement | mean wait (s) | 95th percentile (s) | large jobs (s) | quota in use | placement "
      "writes "
      "| writes to workers | all writes |\n|---|---|--:|--:|--:|--:|--:|--:|--:|\n");
  const std::pair<std::string_view, Experiment> loads[] = {
      {"light", {.load = 0.4}},
      {"saturating", {.load = 1.2}},
      {"shared", {.load = 1.2, .own_percent = 25}},
      {"out of stock", {.load = 0.4, .out_of_stock = true}}};
  const std::pair<std::string_view, Placement> placements[] = {{"ranked", Placement::kRanked},
                                                               {"all-at-once", Placement::kAllAtOnce},
                                                               {"incremental", Placement::kIncremental}};
  for (auto [load, experiment] : loads) {
    experiment.jobs = jobs;
    for (const auto& [name, placement] : placements) {
      experiment.placement = placement;
      if (only.empty() || only == name) print_row(load, fmt::format("`{}`", name), experiment, seeds);
    }
    if (!experiment.out_of_stock || !(only.empty() || only == "all-at-once")) continue;
    experiment.placement = Placement::kAllAtOnce;
    experiment.start_timeout = 0s;
    print_row(load, "`all-at-once`, no start timeout", experiment, seeds);
  }
}

}  // namespace
}  // namespace rayferry::simulation

int main(int argc, char** argv) {
  const auto number = [&](int index, int otherwise) {
    return index < argc ? rayferry::parse_integer(argv[index]).value_or(0) : otherwise;
  };
  const auto jobs = number(1, 200);
  const auto seeds = number(2, 5);
  const std::string_view only = argc > 3 ? argv[3] : "";
  const bool known = only.empty() || only == "ranked" || only == "all-at-once" || only == "incremental";
  if (argc > 4 || !known || jobs < 50 || jobs > 100'000 || seeds < 1 || seeds > 1000) {
    fmt::print(stderr,
               "usage: placements [JOBS [SEEDS [PLACEMENT]]], with 50 to 100000 jobs and 1 to 1000 seeds\n");
    return 2;
  }
  try {
    rayferry::simulation::print_table(static_cast<int>(jobs), static_cast<int>(seeds), only);
  } catch (const std::exception& error) {
    fmt::print(stderr, "placements: {}\n", error.what());
    return 1;
  }
}
