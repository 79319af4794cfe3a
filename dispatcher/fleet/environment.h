#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "dispatcher/model/options.h"
#include "http/client.h"
#include "kubeconfig/load.h"

namespace rayferry::dispatcher {

// The world outside, real or simulated, and how to behave in it. It must outlive whatever it is given to.
struct Environment {
  Clock& clock;
  http::Network& network;
  kubeconfig::Host host;
  kubeconfig::Connection manager;
  Options options;
  // Told of every exchange with a cluster, whose name is empty for the manager. Optional.
  std::function<void(const std::string& cluster, std::string_view method, int code)> on_reply;
};

}  // namespace rayferry::dispatcher
