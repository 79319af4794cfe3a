#pragma once

#include <functional>
#include <optional>
#include <string>

#include "http/reactor.h"
#include "http/tls.h"

namespace rayferry::http {

// What an exec credential plugin gave.
struct Grant {
  std::string token;
  KeyPair identity;
  std::optional<WallTime> expiry;
};

// Cancelling kills the plugin. No error quotes its output.
Handle run_plugin(Reactor& reactor, const kubeconfig::ExecPlugin& plugin, Duration time_limit,
                  std::function<void(Result<Grant>)> done);

}  // namespace rayferry::http
