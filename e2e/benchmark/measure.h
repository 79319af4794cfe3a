#pragma once

#include <string>
#include <vector>

#include "base/chrono.h"
#include "base/json.h"
#include "e2e/harness/fleet/process.h"

// Clocks and gauges, and the process that they are put on. Linux only.
namespace rayferry::benchmark {

// User and system, of all its threads.
Duration cpu_time(int pid);
double resident_mib(int pid);
double peak_resident_mib(int pid);
// The child of this process that was given that argument.
int child_with(const std::string& argument);
Json describe_machine();

inline double ms(Duration duration) { return std::chrono::duration<double, std::milli>(duration).count(); }
inline double seconds(Duration duration) { return ms(duration) / 1000; }
// By nearest rank. Throws if there are no samples.
double percentile(std::vector<double> samples, double percent);

// Keeps the loop running.
void let_pass(Duration time);
void announce(const std::string& text);

// `rayferry run` with its default settings, except that the last two arguments have it delete finished copies
// at once, as MultiKueue does. It is RAYFERRY_BIN, or else the one that was built with this program.
fleet::Command rayferry_run(const std::string& kubeconfig_file);

}  // namespace rayferry::benchmark
