#pragma once

#include "http/http2.h"
#include "net/waiters.h"

namespace rayferry::http {

// An Http2Pool holds the HTTP/2 connections to one server. One is enough, unless the server's limit on
// streams is reached, the server has sent GOAWAY or left a request unanswered, or the client's certificate
// has changed.
class Http2Pool {
 public:
  // If the server has chosen HTTP/1.1, the first of those who wait takes the socket. Otherwise it is empty.
  using Opened = Result<net::Socket*>;

  // `connection` must outlive this object.
  Http2Pool(net::Loop& loop, const kubeconfig::Connection& connection)
      : loop_(loop), connection_(connection) {}

  // This is true until the server, or a proxy in front of it, has turned HTTP/2 down.
  bool is_usable() const { return usable_; }
  void give_up() { usable_ = false; }

  // Returns a connection that has room for another stream, or null if there is none.
  Http2Connection* find(const net::TlsContext& tls);
  // Opens a connection, or waits for one that is being opened.
  Handle open(const net::TlsContext& tls, std::function<void(const Opened&)> done);

 private:
  // An Opening lasts for as long as anybody waits for it.
  struct Opening {
    net::TlsContext tls;
    Instant began;
    net::Waiters<Opened> waiters;
    Handle dial;
  };

  void opened(const std::shared_ptr<Opening>& opening, Result<net::Socket> socket);

  net::Loop& loop_;
  const kubeconfig::Connection& connection_;
  bool usable_ = true;
  std::vector<std::pair<net::TlsContext, std::shared_ptr<Http2Connection>>> connections_;
  std::weak_ptr<Opening> opening_;
};

}  // namespace rayferry::http
