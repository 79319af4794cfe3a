#pragma once

#include "cli/membership/editor.h"

namespace rayferry::cli {

// This is what the flags of `join` ask for.
struct JoinOptions {
  Membership membership;
  std::vector<Permission> permissions;
  std::vector<std::string> configs;  // If there are none, the manager's only MultiKueueConfig is meant.
  std::string server;  // If it is empty, the controller reaches the worker where its admin does.
  Json labels;
  Json annotations;
  // Of the other features in `kOnRequest`, the worker goes on granting those that it has granted so far.
  std::vector<std::string> requested;
  kubeconfig::Connection admin;
  bool rotate_token = false;

  void leave_out(std::string_view feature) {
    std::erase_if(permissions, [&](const Permission& each) { return each.feature == feature; });
  }
};

// Creates the objects on the worker and the manager, and waits until the controller has connected.
Result<> enrol_worker(FleetView& view, Editor& editor, const JoinOptions& options);
// Returns those objects in the lists "worker" and "manager", and changes nothing.
Result<Json> enrolment_objects(FleetView& view, Editor& editor, const JoinOptions& options);

}  // namespace rayferry::cli
