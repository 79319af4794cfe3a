#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "e2e/harness/fleet/process.h"

namespace rayferry::scenarios {

// Returns RAYFERRY_BIN, or else the binary that was built with the tests.
std::string rayferry_binary();

// How a controller differs from the one that the chart installs.
struct RunOptions {
  bool replace_multikueue = false;
  std::string placement;           // If this is empty, rayferry uses its default.
  std::vector<std::string> flags;  // These are added to the command line.
  Json chart_values;               // The controller has the rights that the chart grants with these values.
  std::string kubeconfig_file;     // If this is set, the controller uses it in place of those rights.
  std::string binary;              // If this is set, it is run in place of `rayferry_binary`.
};

// One `rayferry run`. Its log is kept across restarts.
class Controller {
 public:
  // Returns the file of a kubeconfig that fits the options.
  using KubeconfigSource = std::function<std::string(const RunOptions&)>;

  Controller(RunOptions options, KubeconfigSource kubeconfig_for, std::string log_file);

  // A change takes effect at the next start.
  RunOptions options;

  // Starts the process, and does not wait for it to connect.
  void start();
  // Sends SIGTERM, and returns the exit status.
  int stop();
  // Sends SIGKILL, which leaves the Lease held.
  void kill() { process_.reset(); }
  void restart();
  void signal(int number) { process_.value().signal(number); }
  int pid() const { return process_.value().pid(); }
  // Waits for a controller that is meant to end by itself, and returns the exit status.
  int wait();
  // Throws if the process has ended without being told to.
  void require_no_crash();

  const std::string& log_file() const { return log_file_; }
  std::string log() const;

 private:
  KubeconfigSource kubeconfig_for_;
  std::string log_file_;
  std::optional<fleet::Process> process_;
};

}  // namespace rayferry::scenarios
