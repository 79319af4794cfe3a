#pragma once

#include "kubeconfig/connection.h"
#include "net/loop.h"
#include "net/tls.h"

namespace rayferry::http {

// An ExecCredential is what an exec credential plugin has printed.
struct ExecCredential {
  std::string token;
  net::KeyPair identity;
  std::optional<WallTime> expiry;
};

// Cancelling the handle kills the plugin. An error never quotes the plugin's output.
Handle run_plugin(net::Loop& loop, const kubeconfig::ExecPlugin& plugin, Duration timeout,
                  std::function<void(Result<ExecCredential>)> done);

}  // namespace rayferry::http
