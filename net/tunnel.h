#pragma once

#include <memory>
#include <string_view>

#include "base/result.h"
#include "kubeconfig/connection.h"

namespace rayferry::net {

// A Tunnel asks a proxy for a byte stream to the server, by CONNECT or SOCKS5. It does no I/O itself.
class Tunnel {
 public:
  struct Step {
    std::string to_send;
    bool is_open = false;
  };

  static std::unique_ptr<Tunnel> through(const kubeconfig::Url& proxy, const kubeconfig::Url& server);
  virtual ~Tunnel() = default;

  virtual Result<Step> start() = 0;
  virtual Result<Step> feed(std::string_view bytes) = 0;
};

}  // namespace rayferry::net
