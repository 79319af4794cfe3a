#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/text.h"
#include "kubeconfig/connection.h"

namespace rayferry::http {

using Headers = std::vector<std::pair<std::string, std::string>>;

// The first header of that name, in any case; empty if there is none.
inline std::string header(const Headers& headers, std::string_view name) {
  for (const auto& [key, value] : headers) {
    if (key.size() == name.size() && lower(key) == lower(name)) return value;
  }
  return {};
}

struct Request {
  std::string method = "GET";
  std::string target;  // Encoded path and query, without the server's prefix.
  Headers headers;
  std::string body;
  Duration timeout = 30s;  // For the whole exchange, connecting included.
};

struct Response {
  int status = 0;  // 0: no complete answer came, `error` says why, and the request may have taken effect.
  Headers headers;
  std::string body;
  std::string error;
};

struct StreamCallbacks {
  std::function<void()> on_open;                  // The head of a 2xx answer has come. Optional.
  std::function<void(std::string_view)> on_data;  // A piece of a 2xx body.
  // Once, last. A clean end has the 2xx status and no body; another status comes with its whole body.
  std::function<void(Response)> on_end;
};

// Talks to one server with one identity. It never queues: each exchange takes an idle connection or opens
// one. No callback runs before the call returns, or after the client is destroyed, which a callback may do.
class Client {
 public:
  virtual ~Client() = default;
  virtual Handle send(Request request, std::function<void(Response)> done) = 0;
  virtual Handle stream(Request request, StreamCallbacks callbacks) = 0;
};

// Makes clients: real ones, or the simulation's.
class Network {
 public:
  virtual ~Network() = default;
  // Does not dial. Fails on a certificate or key that cannot be used.
  virtual Result<std::unique_ptr<Client>> client(const kubeconfig::Connection& connection) = 0;
};

}  // namespace rayferry::http
