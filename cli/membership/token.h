#pragma once

#include "cli/membership/editor.h"

namespace rayferry::cli {

// The token of the controller's ServiceAccount on one worker. While it is being replaced there are two, and
// each has a Secret of its own.
class WorkerToken {
 public:
  // `usual` is the Secret that a new worker gets.
  WorkerToken(FleetView& view, Editor& editor, kube::Api& worker, Manifest usual)
      : view_(view), editor_(editor), worker_(worker), secret_(std::move(usual)) {}

  // Returns the newest token, which is made first if there is none or if `renew` is set.
  Result<std::string> obtain(bool renew);
  // Waits until the worker has seen that token in a request.
  Result<> await_use();
  // Deletes the Secrets of all other tokens, which revokes those.
  Result<> revoke_others();

 private:
  // Reads the Secret until it passes the test. The result is null if the time is up first.
  Json await_secret(const std::function<bool(const Json&)>& test);

  FleetView& view_;
  Editor& editor_;
  kube::Api& worker_;
  Manifest secret_;
  std::vector<Json> others_;
};

}  // namespace rayferry::cli
