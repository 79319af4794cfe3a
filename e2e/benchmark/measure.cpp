#include "e2e/benchmark/measure.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <ctime>
#include <fstream>
#include <iostream>

#include "base/text.h"
#include "e2e/harness/fleet/wait.h"

namespace rayferry::benchmark {
namespace {

// Reads a field from a file of "KEY: VALUE" lines.
std::string proc_field(const std::string& path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (const auto [name, value] = cut(line, ":"); trim(name) == key) return std::string(trim(value));
  }
  return {};
}

double mib(const std::string& path, std::string_view key) {
  const auto kib = parse_integer(cut(proc_field(path, key), " ").first);
  if (!kib) throw std::runtime_error(fmt::format("{} does not tell {}", path, key));
  return static_cast<double>(*kib) / 1024;
}

}  // namespace

Duration cpu_time(int pid) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) {
    throw std::runtime_error(fmt::format("cannot read the CPU time of process {}", pid));
  }
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

double resident_mib(int pid) { return mib(fmt::format("/proc/{}/status", pid), "VmRSS"); }

double peak_resident_mib(int pid) { return mib(fmt::format("/proc/{}/status", pid), "VmHWM"); }

int child_with(const std::string& argument) {
  std::ifstream children(fmt::format("/proc/self/task/{}/children", getpid()));
  for (int pid = 0; children >> pid;) {
    std::ifstream arguments(fmt::format("/proc/{}/cmdline", pid));
    for (std::string next; std::getline(arguments, next, '\0');) {
      if (next == argument) return pid;
    }
  }
  throw std::runtime_error("no child process has the argument " + argument);
}

Json describe_machine() {
  return Json::object({{"processor", proc_field("/proc/cpuinfo", "model name")},
                       {"cores", static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN))},
                       {"memory_gib", mib("/proc/meminfo", "MemTotal") / 1024}});
}

double percentile(std::vector<double> samples, double percent) {
  if (samples.empty()) throw std::runtime_error("a figure has no samples");
  std::ranges::sort(samples);
  const double rank = std::ceil(static_cast<double>(samples.size()) * percent / 100);
  return samples[static_cast<std::size_t>(std::max(rank, 1.0)) - 1];
}

void let_pass(Duration time) {
  bool due = false;
  const Handle timer = fleet::loop().after(time, [&] { due = true; });
  fleet::loop().run_until([&] { return due; });
}

void announce(const std::string& text) {
  static const Instant kStart = fleet::loop().now();
  std::cerr << fmt::format("{:5.0f} s  {}\n", seconds(fleet::loop().now() - kStart), text);
}

fleet::Command rayferry_run(const std::string& kubeconfig_file) {
  const std::string given = fleet::env("RAYFERRY_BIN");
  return {{given.empty() ? BUILD_DIR "/rayferry" : given, "run", "--kubeconfig", kubeconfig_file,
           "--keep-finished", "0s"}};
}

}  // namespace rayferry::benchmark
