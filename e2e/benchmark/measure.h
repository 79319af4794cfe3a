#pragma once

#include <string>
#include <vector>

#include "base/chrono.h"
#include "base/json.h"
#include "e2e/harness/fleet/process.h"

// These measure a process's time and memory. They work only on Linux.
namespace rayferry::benchmark {

// Returns the user and system time of all the process's threads.
Duration cpu_time(int pid);
double resident_mib(int pid);
double peak_resident_mib(int pid);
// Returns the child of this process that was given that argument.
int child_with(const std::string& argument);
Json describe_machine();

inline double ms(Duration duration) { return std::chrono::duration<double, std::milli>(duration).count(); }
inline double seconds(Duration duration) { return ms(duration) / 1000; }
// Returns the percentile by nearest rank. Throws if there are no samples.
double percentile(std::vector<double> samples, double percent);

// Waits, and keeps the loop running meanwhile.
void let_pass(Duration time);
void announce(const std::string& text);

// `rayferry run` with its default settings, except that the last two arguments have it delete finished copies
// at once, as MultiKueue does. It is RAYFERRY_BIN, or else the one that was built with this program.
fleet::Command rayferry_run(const std::string& kubeconfig_file);

}  // namespace rayferry::benchmark
