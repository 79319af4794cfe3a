#pragma once

#include <optional>
#include <string>
#include <vector>

#include "e2e/harness/fleet/process.h"

namespace rayferry::scenarios {

// RAYFERRY_BIN, or else the one that was built with the tests.
std::string rayferry_binary();

struct RunOptions {
  bool replace_multikueue = true;
  std::string placement = "all-at-once";  // Empty: rayferry's default.
  bool leader_elect = false;
  std::vector<std::string> flags;  // Any others.
  std::string kubeconfig_file;     // Empty: that of the manager's admin.
  std::string binary;              // Empty: `rayferry_binary`.
};

// One `rayferry run`. Its log goes on across restarts.
class Controller {
 public:
  Controller(RunOptions options, std::string admin_kubeconfig_file, std::string log_file);

  // Takes effect at the next start.
  RunOptions options;

  // Does not wait for it to connect.
  void start();
  // With SIGTERM. Returns the exit status.
  int stop();
  // With SIGKILL.
  void kill() { process_.reset(); }
  void restart();
  void signal(int number) { process_.value().signal(number); }
  int pid() const { return process_.value().pid(); }
  // For a controller that is meant to end by itself. Returns the exit status.
  int wait();
  // Throws if it has ended without being told to.
  void require_no_crash();

  const std::string& log_file() const { return log_file_; }
  std::string log() const;

 private:
  std::string admin_kubeconfig_file_;
  std::string log_file_;
  std::optional<fleet::Process> process_;
};

}  // namespace rayferry::scenarios
