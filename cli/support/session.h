#pragma once

#include "cli/support/command.h"
#include "dispatcher/fleet/environment.h"
#include "http/loop.h"
#include "kube/client/api.h"

namespace rayferry::cli {

// A Session is a command's connection to the manager. Its calls block, so a callback must not make any.
class Session {
 public:
  // Reads --kubeconfig, --context and --namespace. It does not connect yet.
  static Result<std::unique_ptr<Session>> open(const Arguments& arguments);

  http::Loop& loop() { return *loop_; }
  // Its options may be changed until it is given to a Fleet.
  dispatcher::Environment& environment() { return environment_; }
  kube::Api& manager() { return *manager_; }
  // This is the client behind `manager`, for the gateway's streams.
  http::StreamingClient& streams() { return *client_; }
  // Returns the value of --namespace, or else the context's namespace.
  const std::string& ns() const { return ns_; }

  // Returns an Api for another cluster, which must not outlive the session.
  Result<std::unique_ptr<kube::Api>> connect(const kubeconfig::Connection& connection,
                                             kube::ApiOptions options = {});

  kube::Reply call(kube::Request request) { return call(manager(), std::move(request)); }
  kube::Reply call(kube::Api& api, kube::Request request) {
    return await([&](Done done) { return api.send(std::move(request), std::move(done)); });
  }
  // On success the body is {"items": [...]}.
  kube::Reply list(const kube::Resource& resource, const kube::Selection& selection = {}) {
    return list(manager(), resource, selection);
  }
  kube::Reply list(kube::Api& api, const kube::Resource& resource, const kube::Selection& selection = {}) {
    return await([&](Done done) { return api.list(resource, selection, std::move(done)); });
  }
  // Runs the loop until `done` holds, and returns false if the time is up first.
  bool wait(const std::function<bool()>& done, Duration timeout);
  void sleep(Duration time) {
    wait([] { return false; }, time);
  }

 private:
  explicit Session(const kubeconfig::Connection& manager);
  using Done = std::function<void(kube::Reply)>;
  kube::Reply await(const std::function<Handle(Done)>& start);

  std::unique_ptr<http::Loop> loop_;
  dispatcher::Environment environment_;
  std::shared_ptr<http::StreamingClient> client_;
  std::unique_ptr<kube::Api> manager_;
  std::string ns_;
};

}  // namespace rayferry::cli
