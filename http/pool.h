#pragma once

#include <list>

#include "base/clock.h"
#include "net/socket.h"

namespace rayferry::http {

// A Pool holds the idle HTTP/1.1 connections to one server.
class Pool {
 public:
  // This is shorter than the idle timeouts of the API server (90 s) and of common load balancers (60 s).
  static constexpr Duration kIdleTimeout = 50s;

  explicit Pool(Clock& clock) : clock_(clock) {}

  // Returns the connection that was used last, if any. Connections that were made with another `tls` have an
  // old certificate, so they are closed.
  net::Socket take(const net::TlsContext& tls) {
    if (std::exchange(tls_, tls) != tls) idle_.clear();
    while (!idle_.empty()) {
      net::Socket socket = std::move(idle_.back().socket);
      idle_.pop_back();
      if (socket.is_quiet()) return socket;
    }
    return {};
  }

  void put(net::Socket socket, const net::TlsContext& tls) {
    if (tls != tls_) return;
    if (idle_.size() == kMaxIdle) idle_.pop_front();
    idle_.emplace_back(*this, std::move(socket));
  }

 private:
  static constexpr std::size_t kMaxIdle = 128;

  struct Idle final : net::Socket::Owner {
    Idle(Pool& pool, net::Socket idle)
        : pool(pool), socket(std::move(idle)), expiry(pool.clock_.after(kIdleTimeout, [this] { leave(); })) {
      socket.set_owner(*this);
    }
    void on_data(std::string_view) override { leave(); }
    void on_closed(const std::string&) override { leave(); }
    void leave() {
      pool.idle_.remove_if([this](const Idle& other) { return &other == this; });
    }

    Pool& pool;
    net::Socket socket;
    Handle expiry;
  };

  Clock& clock_;
  net::TlsContext tls_;
  std::list<Idle> idle_;
};

}  // namespace rayferry::http
