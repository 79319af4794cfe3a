#pragma once

#include "http/stream.h"

namespace rayferry::http {

// A Responder answers one request, now or later. Once the peer has gone, every call does nothing. If it is
// destroyed before the response has ended, the connection is closed.
class Responder : public Stream {
 public:
  virtual void send(Response response) = 0;

  // Begins a response whose body goes through `write` and `end`. A peer that falls more than 16 MiB behind is
  // disconnected.
  virtual void begin(int status, Headers headers) = 0;
  // Leaves the response unfinished, so that the peer can tell that it has failed.
  virtual void abort() = 0;
  // A body that follows its request is not read before this call.
  virtual void listen(Listener listener) = 0;
  // The callback runs if the peer goes away before the response has ended. It is kept for just as long as the
  // response is unfinished, so it may own whatever produces that.
  virtual void on_abandoned(std::function<void()> callback) = 0;

  // Returns the common name in the peer's certificate, or an empty string unless `ca_pem` vouches for it.
  virtual std::string verified_peer(const std::string& ca_pem) const = 0;
};

using Handler = std::function<void(Request, std::shared_ptr<Responder>)>;

struct Listen {
  std::string address;  // This has the form "HOST:PORT". Port 0 picks a free one.
  // This folder holds tls.crt and tls.key, which are read again when they change. Without it, plain HTTP is
  // served.
  std::string tls_dir;
  // A request that passes this test reaches the handler ahead of its body, which may then have any size. Only
  // such a request can switch to another protocol.
  std::function<bool(const Request& head)> streams;
};

// A Server serves until it is destroyed.
class Server {
 public:
  virtual ~Server() = default;
  virtual int port() const = 0;
  // Closes every connection, and goes on listening.
  virtual void hang_up() = 0;
  // From now on, each connection is closed after its next response, which tells the peer so.
  virtual void stop_keep_alive() = 0;
};

}  // namespace rayferry::http
