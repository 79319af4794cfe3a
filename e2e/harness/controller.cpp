#include "e2e/harness/controller.h"

#include <limits>

namespace rayferry::scenarios {

std::string rayferry_binary() {
  const std::string given = fleet::env("RAYFERRY_BIN");
  return given.empty() ? BUILD_DIR "/rayferry" : given;
}

Controller::Controller(RunOptions options, KubeconfigSource kubeconfig_for, std::string log_file)
    : options(std::move(options)),
      kubeconfig_for_(std::move(kubeconfig_for)),
      log_file_(std::move(log_file)) {}

void Controller::start() {
  if (!fleet::env("FLEET_HAS_CONTROLLER").empty()) return;
  std::vector<std::string> args{
      options.binary.empty() ? rayferry_binary() : options.binary, "run", "--kubeconfig",
      options.kubeconfig_file.empty() ? kubeconfig_for_(options) : options.kubeconfig_file};
  if (options.replace_multikueue) args.emplace_back("--replace-multikueue");
  if (!options.placement.empty()) args.insert(args.end(), {"--placement", options.placement});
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
