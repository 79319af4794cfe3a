#pragma once

#include <list>

#include "base/clock.h"
#include "http/socket.h"

namespace rayferry::http {

// The idle connections to one server.
class Pool {
 public:
  explicit Pool(Clock& clock) : clock_(clock) {}

  // The one used last, or none. Those made with another `tls` have an old certificate, and are closed.
  Socket take(const TlsContext& tls) {
    if (std::exchange(tls_, tls) != tls) idle_.clear();
    while (!idle_.empty()) {
      Socket socket = std::move(idle_.back().socket);
      idle_.pop_back();
      if (socket.is_quiet()) return socket;
    }
    return {};
  }

  void put(Socket socket, const TlsContext& tls) {
    if (tls != tls_) return;
    if (idle_.size() == kMaxIdle) idle_.pop_front();
    idle_.emplace_back(*this, std::move(socket));
  }

 private:
  static constexpr std::size_t kMaxIdle = 128;
  // Sooner than the API server (90 s) and common load balancers (60 s) close theirs.
  static constexpr Duration kIdleTimeout = 50s;

  struct Idle final : Socket::Owner {
    Idle(Pool& pool, Socket idle)
        : pool(pool), socket(std::move(idle)), expiry(pool.clock_.after(kIdleTimeout, [this] { leave(); })) {
      socket.set_owner(*this);
    }
    void on_data(std::string_view) override { leave(); }
    void on_closed(const std::string&) override { leave(); }
    void leave() {
      pool.idle_.remove_if([this](const Idle& other) { return &other == this; });
    }

    Pool& pool;
    Socket socket;
    Handle expiry;
  };

  Clock& clock_;
  TlsContext tls_;
  std::list<Idle> idle_;
};

}  // namespace rayferry::http
