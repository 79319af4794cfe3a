#pragma once

#include <memory>

#include "base/clock.h"
#include "base/text.h"
#include "kubeconfig/connection.h"

namespace rayferry::http {

using Headers = std::vector<std::pair<std::string, std::string>>;

// Returns the first header of that name, ignoring case, or an empty string if there is none.
inline std::string header(const Headers& headers, std::string_view name) {
  for (const auto& [key, value] : headers) {
    if (key.size() == name.size() && lower(key) == lower(name)) return value;
  }
  return {};
}

struct Request {
  std::string method = "GET";
  std::string target;  // This is the encoded path and query, without the server's prefix.
  Headers headers;
  std::string body;
  Duration timeout = 30s;  // This covers the whole exchange, including connecting.
  // If this is set, the body goes in pieces through a Stream. The header Content-Length may give its size.
  bool body_follows = false;
};

struct Response {
  // A status of 0 means that no complete response arrived. `error` says why, and the request may have taken
  // effect.
  int status = 0;
  Headers headers;
  std::string body;
  std::string error;
};

struct StreamCallbacks {
  // This is optional, and is called when the head of a 2xx response has arrived.
  std::function<void()> on_open;
  std::function<void(std::string_view)> on_data;  // This is called for each piece of a 2xx body.
  // This is called once, at the end. A clean end has the 2xx status and no body. Any other status comes with
  // its whole body.
  std::function<void(Response)> on_end;
};

// A Client talks to one server with one identity. It never queues: an exchange that finds no connection with
// room for it opens a new one. No callback runs before the call returns, or after the client is destroyed. A
// callback may destroy the client.
class Client {
 public:
  virtual ~Client() = default;
  virtual Handle send(Request request, std::function<void(Response)> done) = 0;
  virtual Handle stream(Request request, StreamCallbacks callbacks) = 0;
};

// A Network makes clients, which are either real or the simulation's.
class Network {
 public:
  virtual ~Network() = default;
  // This does not connect yet. It fails if a certificate or key cannot be used.
  virtual Result<std::unique_ptr<Client>> client(const kubeconfig::Connection& connection) = 0;
};

}  // namespace rayferry::http
