#include <fmt/core.h>

#include <iostream>

#include "base/file.h"
#include "e2e/benchmark/measure.h"
#include "e2e/benchmark/parts.h"
#include "e2e/harness/fleet/wait.h"

namespace rayferry::benchmark {
namespace {

constexpr const char* kUsage = R"(Usage: bench COMMAND        hack/benchmark runs these in turn

  side-by-side ROUNDS JOBS          MultiKueue and rayferry on real control planes; prints a result
  scale WORKERS JOBS IDLE-SECONDS   rayferry against clusters in memory; prints a result
  kept JOBS                         rayferry's memory with that many finished jobs; prints a result
  streams FOLLOWERS UPLOAD-MIB      what users' traffic costs rayferry; prints a result
  tables FILE                       Markdown, from a file with one result per line
  chart FILE                        SVG, likewise
  smoke                             a small run at scale, which fails if a job takes too many requests
)";

// rayferry nominates, offers, records, admits, starts, mirrors twice, and writes three times to remove the
// copies.
constexpr int kChangesPerJob = 10;
// This allows for writes that lose a race with Kueue or the garbage collector.
constexpr int kMaxFutilePerJob = 2;

int number(const std::string& text, int least) {
  const auto value = parse_integer(text);
  if (value >= least && value <= 1'000'000) return static_cast<int>(*value);
  throw std::invalid_argument(fmt::format("{} is not a number from {} to 1000000", in_quotes(text), least));
}

std::vector<Json> results_in(const std::string& path) {
  std::vector<Json> results;
  for (const auto& line : split(fleet::must(read_file(path)), '\n'))
    results.push_back(fleet::must(Json::parse(line)));
  return results;
}

std::string line(Json result) { return result.set("machine", describe_machine()).dump() + "\n"; }

std::string smoke() {
  const Json usual = at_scale(3, 40, 1s)["usual"];
  const double reads = usual["reads"].real();
  const double changes = usual["changes"].real();
  const double futile = usual["writes"].real() - changes;
  const std::string found = fmt::format("per job: {:.2f} reads, {:.2f} writes with effect and {:.2f} without",
                                        reads, changes, futile);
  if (reads == 0 && changes <= kChangesPerJob && futile <= kMaxFutilePerJob) return found + "\n";
  throw std::runtime_error(
      fmt::format("{}; expected at most 0, {} and {}", found, kChangesPerJob, kMaxFutilePerJob));
}

std::string run(const std::vector<std::string>& args) {
  const auto is = [&](const char* command, std::size_t count) {
    return args.size() == count + 1 && args[0] == command;
  };
  if (is("side-by-side", 2)) return line(side_by_side(number(args[1], 1), number(args[2], 1)));
  if (is("scale", 3)) {
    return line(at_scale(number(args[1], 2), number(args[2], 10), std::chrono::seconds(number(args[3], 1))));
  }
  if (is("kept", 1)) return line(with_kept_copies(number(args[1], 10)));
  if (is("streams", 2)) return line(with_streams(number(args[1], 1), number(args[2], 1)));
  if (is("tables", 1)) return tables(results_in(args[1]));
  if (is("chart", 1)) return chart(results_in(args[1]));
  if (is("smoke", 0)) return smoke();
  throw std::invalid_argument("expected one of these commands");
}

}  // namespace
}  // namespace rayferry::benchmark

int main(int argc, char** argv) try {
  std::cout << rayferry::benchmark::run({argv + 1, argv + argc});
} catch (const std::invalid_argument& error) {
  std::cerr << "bench: " << error.what() << "\n\n" << rayferry::benchmark::kUsage;
  return 2;
} catch (const std::exception& error) {
  std::cerr << "bench: " << error.what() << '\n';
  return 1;
}
