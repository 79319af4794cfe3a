#include "e2e/harness/controller.h"

#include <limits>

namespace rayferry::scenarios {

std::string rayferry_binary() {
  const std::string given = fleet::env("RAYFERRY_BIN");
  return given.empty() ? BUILD_DIR "/rayferry" : given;
}

Controller::Controller(RunOptions options, std::string admin_kubeconfig_file, std::string log_file)
    : options(std::move(options)),
      admin_kubeconfig_file_(std::move(admin_kubeconfig_file)),
      log_file_(std::move(log_file)) {}

void Controller::start() {
  if (!fleet::env("FLEET_HAS_CONTROLLER").empty()) return;
  std::vector<std::string> args{
      options.binary.empty() ? rayferry_binary() : options.binary, "run", "--kubeconfig",
      options.kubeconfig_file.empty() ? admin_kubeconfig_file_ : options.kubeconfig_file};
  if (options.replace_multikueue) args.emplace_back("--replace-multikueue");
  if (!options.placement.empty()) args.insert(args.end(), {"--placement", options.placement});
  if (!options.leader_elect) args.emplace_back("--no-leader-elect");
  args.insert(args.end(), options.flags.begin(), options.flags.end());
  process_.emplace(fleet::Command{args}, log_file_);
}

int Controller::stop() {
  signal(SIGTERM);
  return wait();
}

int Controller::wait() {
  const int status = process_.value().wait();
  process_.reset();
  return status;
}

void Controller::restart() {
  if (process_) stop();
  start();
}

void Controller::require_no_crash() {
  if (process_) process_->require_running();
}

std::string Controller::log() const { return fleet::tail(log_file_, std::numeric_limits<int>::max()); }

}  // namespace rayferry::scenarios
