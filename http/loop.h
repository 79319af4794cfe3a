#pragma once

#include "http/client.h"
#include "http/server.h"
#include "net/loop.h"

namespace rayferry::http {

// This Loop adds real HTTP clients and servers to the event loop. It must outlive them.
class Loop : public net::Loop, public Network {
 public:
  static std::unique_ptr<Loop> create() { return std::make_unique<Loop>(); }

  Result<std::unique_ptr<Client>> client(const kubeconfig::Connection& connection) override {
    return streaming_client(connection);
  }
  Result<std::unique_ptr<StreamingClient>> streaming_client(const kubeconfig::Connection& connection);
  Result<std::unique_ptr<Server>> serve(const Listen& listen, Handler handler);
};

}  // namespace rayferry::http
