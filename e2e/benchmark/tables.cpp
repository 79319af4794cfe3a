#include <fmt/core.h>

#include <functional>

#include "base/text.h"
#include "e2e/benchmark/figures.h"
#include "e2e/benchmark/parts.h"

namespace rayferry::benchmark {
namespace {

using Cells = std::vector<std::string>;

std::string row(const Cells& cells) { return "| " + join(cells, " | ") + " |\n"; }
std::string head(const Cells& cells) { return row(cells) + row(Cells(cells.size(), "---")); }

std::string show(const Spread& figure, const char* suffix = "") {
  std::string median = rounded(figure.median) + suffix;
  if (figure.least == figure.most) return median;
  return fmt::format("{} ({} to {})", median, rounded(figure.least), rounded(figure.most));
}

std::string side_by_side_table(const std::vector<Json>& results) {
  const auto lines = comparisons(results);
  if (lines.empty()) return {};
  const auto turns = turns_of(results, "rayferry");
  std::string text = fmt::format(
      "### Side by side\n\nEach figure is the median, with the least and the most in brackets, of {} rounds "
      "with bursts of {} jobs.\n\n",
      turns.size(), turns.front()["jobs"].integer());
  text += head({"", "rayferry", "MultiKueue, no limit", "Times better", "MultiKueue, stock"});
  for (const Comparison& line : lines) {
    text += row({line.name + ", " + line.unit, show(line.rayferry), show(line.unlimited),
                 show(line.advantage, "×"), show(line.stock)});
  }
  std::vector<double> peaks;
  peaks.reserve(turns.size());
  for (const Json& turn : turns) peaks.push_back(turn["rayferry_mib"].real());
  return text + row({"Most resident memory, MiB", show(spread(peaks)), "", "", ""}) + "\n";
}

struct Line {
  const char* name;
  std::function<double(const Json& run)> read;
};

auto at(std::vector<std::string> path) {
  return [path = std::move(path)](const Json& run) { return run.at(path).real(); };
}

auto per_core(auto cpu_ms) {
  return [cpu_ms](const Json& run) { return 1000 / cpu_ms(run); };
}

std::vector<Line> scale_lines() {
  const auto peak = [](const Json& run) {
    return std::max(run["backlog"]["waiting_mib"].real(), run["backlog"]["peak_mib"].real());
  };
  return {
      {"**With room:** life cycles per second of rayferry's CPU", per_core(at({"usual", "cpu_ms"}))},
      {"life cycles per second on the clock", at({"usual", "per_second"})},
      {"reads per job", at({"usual", "reads"})},
      {"writes per job", at({"usual", "writes"})},
      {"**Burst:** seconds until all are dispatched", at({"burst", "dispatched_s"})},
      {"status mirrored, 99th percentile, ms", at({"burst", "mirror_p99_ms"})},
      {"**Backlog:** CPU per job that arrives, ms", at({"backlog", "arrival", "cpu_ms"})},
      {"CPU while all wait, % of a core", at({"backlog", "idle_percent"})},
      {"CPU for a Secret that no worker uses, ms", at({"backlog", "secret_ms"})},
      {"CPU for a LocalQueue that no job uses, ms", at({"backlog", "queue_ms"})},
      {"CPU for a worker that fails and comes back, ms", at({"backlog", "flap", "cpu_ms"})},
      {"most connections to one worker", at({"backlog", "connections"})},
      {"**Restart:** seconds until a status is mirrored", at({"backlog", "restart", "first_s"})},
      {"seconds of CPU until every job is decided", at({"backlog", "restart", "cpu_s"})},
      {"writes", at({"backlog", "restart", "writes"})},
      {"**25 jobs end each second:** status mirrored, 99th percentile, ms",
       at({"backlog", "steady", "mirror_p99_ms"})},
      {"**Jobs end as fast as they can:** CPU per job, ms", at({"backlog", "drain", "cpu_ms"})},
      {"jobs per second on the clock", at({"backlog", "drain", "per_second"})},
      {"status mirrored, 99th percentile, ms", at({"backlog", "drain", "mirror_p99_ms"})},
      {"**Memory:** before the backlog, MiB", at({"backlog", "before_mib"})},
      {"at most, MiB", peak},
      {"when all jobs have gone, MiB", at({"backlog", "after_mib"})},
      {"**One worker answers 429:** requests refused", at({"throttled", "refused"})},
      {"requests sent before Retry-After was over", at({"throttled", "too_early"})},
      {"a life cycle on the others, 99th percentile, ms", at({"throttled", "life_p99_ms"})},
      {"**A tenth of the workers hang:** status mirrored, 99th percentile, ms",
       at({"hanging", "mirror_p99_ms"})},
      {"a life cycle on the others, 99th percentile, ms", at({"hanging", "life_p99_ms"})},
  };
}

std::string scale_table(std::vector<Json> runs) {
  std::erase_if(runs, [](const Json& run) { return run["part"].str() != "scale"; });
  if (runs.empty()) return {};
  Cells titles{""};
  for (const Json& run : runs) {
    titles.push_back(
        fmt::format("{} workers, {} waiting", run["workers"].integer(), rounded(run["jobs"].real())));
  }
  std::string text = "### At scale\n\nEach column comes from one run.\n\n" + head(titles);
  for (const Line& line : scale_lines()) {
    Cells cells{line.name};
    for (const Json& run : runs) cells.push_back(rounded(line.read(run)));
    text += row(cells);
  }
  return text + "\n";
}

}  // namespace

std::string tables(const std::vector<Json>& results) {
  if (results.empty()) throw std::runtime_error("there are no results");
  const Json& machine = results.front()["machine"];
  return fmt::format("Measured on {} cores ({}) with {:.0f} GiB, which all processes share.\n\n{}{}",
                     machine["cores"].integer(), machine["processor"].str(), machine["memory_gib"].real(),
                     side_by_side_table(results), scale_table(results));
}

}  // namespace rayferry::benchmark
