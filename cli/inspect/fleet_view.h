#pragma once

#include "cli/support/client.h"
#include "dispatcher/fleet/fleet.h"

namespace rayferry::cli {

// A FleetView is a command's own view of the fleet. It needs no controller, and waits only so long for a
// worker.
class FleetView {
 public:
  static inline const Flag kConfigFlag{"--config", "FILE",
                                       "The controller's options, if they differ from the defaults"};
  // Adds the flags that `command` reads, which are the timeout and some of the controller's options.
  static std::vector<Flag> flags(std::vector<Flag> own);
  static std::function<int(const Arguments&)> command(int (*run)(const Arguments&, FleetView&));

  Session& session() { return session_; }
  const dispatcher::Options& options() const { return session_.environment().options; }
  Client manager() { return {session_}; }
  WallTime now() const { return session_.loop().wall(); }
  Duration timeout() const { return timeout_; }
  // This is what the admin has said. `options` always says yes, so that the view covers both modes.
  bool replaces_multikueue() const { return replaces_multikueue_; }

  // These two start the live view. The first waits for the manager, and the second also waits until each
  // worker has been read, has failed or has timed out.
  Result<> read_manager();
  Result<> read_all();
  const dispatcher::Fleet& fleet() const { return *fleet_; }

  // Requests run side by side, so a dead cluster costs only one timeout. `collect` waits for all of them.
  void ask(kube::Api& api, kube::Request request, std::function<void(const kube::Reply&)> done);
  void collect();

 private:
  FleetView(Session& session, Duration timeout);

  Session& session_;
  Duration timeout_;
  bool replaces_multikueue_;
  std::unique_ptr<dispatcher::Fleet> fleet_;
  std::vector<Handle> asked_;
  std::size_t answered_ = 0;
};

// Asks whether the caller may do that; the answer is in status.allowed.
kube::Request access_review(const std::string& verb, const kube::Resource& resource,
                            const std::string& subresource = "", const std::string& ns = "");

}  // namespace rayferry::cli
