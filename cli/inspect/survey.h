#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cli/support/session.h"
#include "dispatcher/fleet/fleet.h"

namespace rayferry::cli {

// A command's own look at the fleet, which needs no controller and waits only so long for a worker.
class Survey {
 public:
  // Adds the flags that `command` reads: those of the controller's options that matter here, and the limit.
  static std::vector<Flag> flags(std::vector<Flag> own);
  static std::function<int(const Arguments&)> command(int (*run)(const Arguments&, Survey&));

  Session& session() { return session_; }
  const dispatcher::Options& options() const { return session_.environment().options; }
  WallTime now() const { return session_.loop().wall(); }
  Duration patience() const { return patience_; }
  // As told. The options always say yes, so that the view covers both modes.
  bool replaces_multikueue() const { return replaces_multikueue_; }

  // Whether the caller may read the workers' credentials, which the live view needs.
  bool may_see_workers();
  // The live view, once the manager has been read.
  Result<const dispatcher::Fleet*> read_manager(dispatcher::FleetListener listener = {});
  // Likewise, once each worker has also been read, has failed or has had its time.
  Result<const dispatcher::Fleet*> read_all(dispatcher::FleetListener listener = {});

  // These run side by side, so a dead cluster costs its time once. `done` is called by `collect`.
  void ask(kube::Api& api, kube::Request request, std::function<void(const kube::Reply&)> done);
  void collect();

 private:
  Survey(Session& session, Duration patience);

  Session& session_;
  Duration patience_;
  bool replaces_multikueue_;
  std::unique_ptr<dispatcher::Fleet> fleet_;
  std::vector<Handle> asked_;
  std::size_t answered_ = 0;
};

// Asks whether the caller may do that; the answer is in status.allowed.
kube::Request access_review(const std::string& verb, const kube::Resource& resource,
                            const std::string& subresource = "", const std::string& ns = "");
// One line on a failed request, with the next step. `what` follows "cannot".
std::string cannot(const std::string& what, const kube::Reply& reply);

}  // namespace rayferry::cli
