#pragma once

#include <thread>

#include "kube/client/informer.h"
#include "server/gateway/clusters.h"
#include "server/gateway/stream_limits.h"

namespace rayferry::server {

// The Gateway is the TLS listener, through which users reach their jobs' logs, dashboards and pods. It has a
// thread, an event loop and connections of its own, so users' traffic never makes the controller wait. Its
// public functions are for the controller's thread.
class Gateway {
 public:
  // Only the controller knows enough to answer the webhook's requests, and those for a queue's summary. This
  // is called on the gateway's thread, and `answer` on any thread.
  using Delegate = std::function<void(http::Request request, std::function<void(http::Response)> answer)>;

  // The options must outlive the gateway, and must not change.
  static Result<std::unique_ptr<Gateway>> start(http::Listen listen, const kubeconfig::Connection& manager,
                                                const dispatcher::Options& options, Delegate delegate);
  ~Gateway();

  int port() const { return port_; }
  void tell(ClusterNews news);
  void stop_keep_alive();

 private:
  Gateway(std::unique_ptr<http::Loop> loop, std::shared_ptr<Link> manager, const dispatcher::Options& options,
          Delegate delegate);
  void handle(http::Request request, const std::shared_ptr<http::Responder>& responder);
  void delegate(http::Request request, const std::shared_ptr<http::Responder>& responder);
  void delegate_if_allowed(kube::Request review, http::Request request,
                           const std::shared_ptr<http::Responder>& responder, Handle slot);

  std::unique_ptr<http::Loop> loop_;
  Clusters clusters_;
  kube::Informer front_proxy_;
  StreamLimits limits_;
  Delegate delegate_;
  std::unique_ptr<http::Server> server_;
  int port_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace rayferry::server
