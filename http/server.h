#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "http/client.h"

namespace rayferry::http {

// The answer to one request; it may be given later. Once the peer has gone, every call does nothing.
// Letting go of it unfinished closes the connection.
class Responder {
 public:
  virtual ~Responder() = default;
  virtual void send(Response response) = 0;

  // Or in pieces. A peer that falls more than 16 MiB behind is cut off.
  virtual void begin(int status, Headers headers) = 0;
  virtual void write(std::string_view piece) = 0;
  virtual void end() = 0;
  // Called if the peer goes away before the end.
  virtual void on_abandoned(std::function<void()> callback) = 0;

  // The common name in the peer's certificate, if it has one that `ca_pem` vouches for; else empty.
  virtual std::string verified_peer(const std::string& ca_pem) const = 0;
};

using Handler = std::function<void(Request, std::shared_ptr<Responder>)>;

struct Listen {
  std::string address;  // "HOST:PORT"; port 0 picks a free one.
  // Holds tls.crt and tls.key, which are read again when they change. Empty: plain HTTP.
  std::string tls_dir;
};

// Serves until destroyed.
class Server {
 public:
  virtual ~Server() = default;
  virtual int port() const = 0;
  // Closes every connection, and goes on listening.
  virtual void hang_up() = 0;
  // From now on each connection closes after its next answer, which tells the peer so.
  virtual void stop_keep_alive() = 0;
};

}  // namespace rayferry::http
