#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <map>
#include <span>

#include "base/text.h"
#include "e2e/simulation/trial.h"

namespace rayferry::simulation {
namespace {

constexpr const char* kUsage =
    "usage: simulate [--seeds N] [--from SEED] [--jobs PROCESSES] [--without SAFEGUARD]\n"
    "       simulate --replay SEED [--without SAFEGUARD]\n";
constexpr std::size_t kMaxJobs = 256;

struct Arguments {
  std::map<std::string_view, std::int64_t> numbers{
      {"--seeds", 2000}, {"--from", 1}, {"--jobs", 1}, {"--replay", -1}};
  const Safeguard* without = nullptr;
};

// All processes share the totals, so that the seed of a process that dies is known.
struct Totals {
  std::atomic<std::uint64_t> next, done, failed, steps, starts, first_failure;
  std::atomic<std::uint64_t> current_seed[kMaxJobs];
};

Result<Arguments> parse(std::span<char*> words) {
  Arguments arguments;
  for (std::size_t i = 0; i < words.size(); i += 2) {
    const std::string_view flag = words[i];
    const std::string_view value = i + 1 < words.size() ? words[i + 1] : "";
    if (flag == "--without") {
      std::vector<std::string> names;
      for (const Safeguard& safeguard : safeguards()) {
        names.emplace_back(safeguard.name);
        if (safeguard.name == value) arguments.without = &safeguard;
      }
      if (arguments.without == nullptr) return Error{"--without takes one of " + join(names, ", ")};
      continue;
    }
    if (!arguments.numbers.contains(flag)) return Error{"unknown option " + in_quotes(flag)};
    const std::int64_t number = parse_integer(value).value_or(0);
    if (number < 1) return Error{fmt::format("{} takes a positive number", flag)};
    arguments.numbers[flag] = number;
  }
  if (std::cmp_greater(arguments.numbers["--jobs"], kMaxJobs))
    return Error{fmt::format("--jobs is at most {}", kMaxJobs)};
  return arguments;
}

bool replay(std::uint64_t seed, const Safeguard* without) {
  const TrialResult result =
      run_trial(seed, without, [](const std::string& line) { fmt::print("{}\n", line); });
  fmt::print("seed {}: {}\n", seed, result.failure.empty() ? "every promise is kept" : result.failure);
  return result.failure.empty();
}

void record_failure(Totals& totals, std::uint64_t seed, std::string_view failure) {
  if (totals.failed++ == 0) totals.first_failure = seed;
  fmt::print("seed {}: {}\n", seed, failure);
  std::fflush(stdout);
}

void run_share(Totals& totals, std::size_t job, std::uint64_t end, const Safeguard* without) {
  for (std::uint64_t seed = 0; (seed = totals.current_seed[job] = totals.next++) < end; ++totals.done) {
    const TrialResult result = run_trial(seed, without);
    totals.steps += result.steps;
    totals.starts += result.starts;
    if (!result.failure.empty()) record_failure(totals, seed, result.failure);
  }
}

// Prints the last lines of the trace, without the requests.
void print_end_of_trace(std::uint64_t seed, const Safeguard* without) {
  constexpr std::size_t kLines = 60;
  std::vector<std::string> lines;
  run_trial(seed, without, [&](const std::string& line) {
    if (line.find(" -> ") == std::string::npos) lines.push_back(shorten(line, 240));
  });
  for (const std::string& line : std::span(lines).last(std::min(kLines, lines.size())))
    fmt::print("{}\n", line);
}

bool run_seeds(std::uint64_t from, std::uint64_t seeds, std::size_t jobs, const Safeguard* without) {
  void* memory = mmap(nullptr, sizeof(Totals), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return std::perror("mmap"), false;
  Totals& totals = *new (memory) Totals{from};
  std::map<pid_t, std::size_t> children;
  for (std::size_t job = 0; job < jobs; ++job) {
    const pid_t child = fork();
    if (child < 0) return std::perror("fork"), false;
    if (child == 0) {
      run_share(totals, job, from + seeds, without);
      return true;
    }
    children[child] = job;
  }
  bool died = false;
  for (const auto& [child, job] : children) {
    int status = 0;
    if (waitpid(child, &status, 0) == child && status == 0) continue;
    died = true;
    record_failure(totals, totals.current_seed[job], "the process died");
  }

  if (const std::uint64_t seed = totals.first_failure; seed != 0) {
    if (!died) print_end_of_trace(seed, without);
    fmt::print("The whole trace: hack/simulate --replay {}{}\n", seed,
               without != nullptr ? fmt::format(" --without {}", without->name) : "");
  }
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  const auto milliseconds = [](timeval time) { return time.tv_sec * 1000 + time.tv_usec / 1000; };
  fmt::print("{} of {} seeds played, {} failed: {} steps, {} starts of a job, {} ms of CPU\n",
             totals.done.load(), seeds, totals.failed.load(), totals.steps.load(), totals.starts.load(),
             milliseconds(usage.ru_utime) + milliseconds(usage.ru_stime));
  return totals.failed == 0;
}

}  // namespace
}  // namespace rayferry::simulation

int main(int argc, char** argv) {
  using namespace rayferry::simulation;
  auto arguments = parse({argv + 1, argv + argc});
  if (!arguments) {
    fmt::print(stderr, "simulate: {}\n{}", arguments.error(), kUsage);
    return 2;
  }
  auto& [numbers, without] = *arguments;
  if (numbers["--replay"] > 0) return replay(numbers["--replay"], without) ? 0 : 1;
  return run_seeds(numbers["--from"], numbers["--seeds"], numbers["--jobs"], without) ? 0 : 1;
}
