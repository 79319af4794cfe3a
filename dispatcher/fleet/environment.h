#pragma once

#include "base/clock.h"
#include "dispatcher/model/options.h"
#include "http/client.h"
#include "kubeconfig/load.h"

namespace rayferry::dispatcher {

// The world outside, real or simulated, and the options. It must outlive whatever it is given to.
struct Environment {
  Clock& clock;
  http::Network& network;
  kubeconfig::Host host;
  kubeconfig::Connection manager;
  Options options;
  // If it is set, it is told of every exchange with a cluster. The manager's name is empty.
  std::function<void(const std::string& cluster, std::string_view method, int code)> on_reply;
};

}  // namespace rayferry::dispatcher
