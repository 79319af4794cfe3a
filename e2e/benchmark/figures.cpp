#include "e2e/benchmark/figures.h"

#include <fmt/core.h>

#include <cmath>
#include <functional>

#include "e2e/benchmark/measure.h"

namespace rayferry::benchmark {
namespace {

using Samples = std::vector<double>;
using Reader = std::function<Samples(const Json& turn)>;

Reader field(const char* key) {
  return [key](const Json& turn) {
    Samples samples;
    for (const Json& item : turn[key].items()) samples.push_back(item.real());
    return samples.empty() ? Samples{turn[key].real()} : samples;
  };
}

Spread pooled(const std::vector<Json>& turns, const Reader& read) {
  Samples all;
  for (const Json& turn : turns) std::ranges::copy(read(turn), std::back_inserter(all));
  return spread(all);
}

}  // namespace

Spread spread(const Samples& samples) {
  const std::size_t count = samples.size();
  // With an even number of samples, the two in the middle differ.
  const double upper = percentile(samples, 50 + 25.0 / static_cast<double>(count));
  return {(percentile(samples, 50) + upper) / 2, percentile(samples, 0), percentile(samples, 100)};
}

std::vector<Json> turns_of(const std::vector<Json>& results, const std::string& contender) {
  std::vector<Json> turns;
  for (const Json& result : results) {
    for (const Json& turn : result["turns"].items()) {
      if (turn["contender"].str() == contender) turns.push_back(turn);
    }
  }
  return turns;
}

std::vector<Comparison> comparisons(const std::vector<Json>& results) {
  const auto stock = turns_of(results, "multikueue");
  const auto unlimited = turns_of(results, "multikueue-unlimited");
  const auto rayferry = turns_of(results, "rayferry");
  if (rayferry.empty()) return {};

  enum Better { kLess, kMore };
  const auto compare = [&](const char* name, const char* unit, const Reader& read, Better better) {
    Samples ratios;
    for (std::size_t round = 0; round < rayferry.size(); ++round) {
      const double ratio = spread(read(unlimited.at(round))).median / spread(read(rayferry[round])).median;
      ratios.push_back(better == kLess ? ratio : 1 / ratio);
    }
    return Comparison{
        name, unit, pooled(stock, read), pooled(unlimited, read), pooled(rayferry, read), spread(ratios)};
  };
  const Reader requests = [](const Json& turn) {
    return Samples{turn["reads"].real() + turn["writes"].real()};
  };
  // MultiKueue's share of Kueue is what Kueue saves when rayferry dispatches.
  const double kueue_alone = pooled(rayferry, field("kueue_cpu_ms")).median;
  const Reader own_cpu = [&](const Json& turn) {
    const Json& own = turn["rayferry_cpu_ms"];
    return Samples{own ? own.real() : turn["kueue_cpu_ms"].real() - kueue_alone};
  };
  return {
      compare("Worker's status to manager's", "ms", field("mirror_ms"), kLess),
      compare("Quota reserved to job copy", "ms", field("dispatch_ms"), kLess),
      compare("Life cycles", "per second", field("per_second"), kMore),
      compare("Requests by everyone", "per job", requests, kLess),
      compare("CPU in the dispatcher", "ms per job", own_cpu, kLess),
      compare("CPU in the manager's Kueue", "ms per job", field("kueue_cpu_ms"), kLess),
  };
}

std::string rounded(double value) {
  const double size = std::abs(value);
  const bool whole = size >= 100 || value == std::round(value);
  std::string text = fmt::format("{:.{}f}", value, whole ? 0 : size >= 2 ? 1 : 2);
  for (auto at = static_cast<int>(text.size()) - 3; value >= 100 && at > 0; at -= 3) text.insert(at, ",");
  return text;
}

}  // namespace rayferry::benchmark
