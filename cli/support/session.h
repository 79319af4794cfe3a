#pragma once

#include <memory>
#include <string>

#include "cli/support/command.h"
#include "dispatcher/fleet/environment.h"
#include "http/loop.h"
#include "kube/client/api.h"

namespace rayferry::cli {

// A command's link to the manager, with calls that block. Not to be used from inside a callback.
class Session {
 public:
  // From --kubeconfig, --context and --namespace. Does not dial.
  static Result<std::unique_ptr<Session>> open(const Arguments& arguments);

  http::Loop& loop() { return *loop_; }
  // Its options may be changed until it is given to a Fleet.
  dispatcher::Environment& environment() { return environment_; }
  kube::Api& manager() { return *manager_; }
  // That of --namespace, or else the context's.
  const std::string& ns() const { return ns_; }

  // Another cluster. The Api must not outlive the session.
  Result<std::unique_ptr<kube::Api>> connect(const kubeconfig::Connection& connection,
                                             kube::ApiOptions options = {});

  kube::Reply call(kube::Request request) { return call(manager(), std::move(request)); }
  kube::Reply call(kube::Api& api, kube::Request request);
  // On success the body is {"items": [...]}.
  kube::Reply list(const kube::Resource& resource, const kube::Selection& selection = {}) {
    return list(manager(), resource, selection);
  }
  kube::Reply list(kube::Api& api, const kube::Resource& resource, const kube::Selection& selection = {});
  // Runs the loop until `done` holds; false if the time is up first.
  bool wait(const std::function<bool()>& done, Duration timeout);

 private:
  explicit Session(const kubeconfig::Connection& manager);

  std::unique_ptr<http::Loop> loop_;
  dispatcher::Environment environment_;
  std::unique_ptr<kube::Api> manager_;
  std::string ns_;
};

}  // namespace rayferry::cli
