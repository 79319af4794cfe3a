#pragma once

#include <list>

#include "http/loop.h"
#include "net/socket.h"

namespace rayferry::http::testing {

// A server that speaks HTTP/2 to the clients that offer it, and HTTP/1.1 to the others, as an API server
// does. It listens on loopback. A failure to set it up throws std::runtime_error.
class Http2Server final : public Server {
 public:
  // Port 0 picks a free one. `listen.address` is not used.
  Http2Server(Loop& loop, int port, const Listen& listen, Handler handler);
  ~Http2Server() override;

  int port() const override { return acceptor_.port(); }
  void hang_up() override;
  // Sends GOAWAY on every connection. The requests that the server has seen there are still answered.
  void stop_keep_alive() override;
  // The present HTTP/2 connections stay open, but the server no longer reads or writes them.
  void fall_silent();
  std::size_t connections() const;

  // These two hold for the connections that are opened from now on.
  std::uint32_t max_streams = 100;
  std::uint32_t refuse_with = 0;  // If this is one of HTTP/2's error codes, every stream is reset with it.

 private:
  class Peer;

  Loop& loop_;
  Handler handler_;
  net::TlsContext tls_;
  std::unique_ptr<Server> http1_;  // This plain server gets the bytes of the peers that speak HTTP/1.1.
  std::list<Peer> peers_;
  net::Acceptor acceptor_;
};

}  // namespace rayferry::http::testing
