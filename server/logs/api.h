#pragma once

#include "dispatcher/fleet/fleet.h"
#include "http/server.h"
#include "kube/client/informer.h"

namespace rayferry::server {

// This is the aggregated API of protocol.h. The manager authenticates the user, and its RBAC decides. The
// worker is asked with our credentials, which the user never sees. The fleet must outlive this object.
class LogApi {
 public:
  explicit LogApi(const dispatcher::Fleet& fleet);

  void handle(const http::Request& request, const std::shared_ptr<http::Responder>& responder) const;

 private:
  const dispatcher::Fleet& fleet_;
  kube::Informer front_proxy_;
};

}  // namespace rayferry::server
