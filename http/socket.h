#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "http/reactor.h"
#include "http/tls.h"

namespace rayferry::http {

// A TCP connection, perhaps under TLS, that is always being read. It holds no buffer while it is quiet.
// Destroying it closes it.
class Socket {
 public:
  // Called only from the loop. Each may destroy the socket, or hand it to another owner.
  class Owner {
   public:
    // Connecting, or a TLS handshake, has succeeded.
    virtual void on_ready() {}
    virtual void on_data(std::string_view bytes) = 0;
    // Last. `error` is empty if the peer closed in good order.
    virtual void on_closed(const std::string& error) = 0;

   protected:
    ~Owner() = default;
  };

  Socket() = default;
  Socket(Socket&&) noexcept = default;
  Socket& operator=(Socket&& other) noexcept;
  ~Socket();

  static Socket connect(Reactor& reactor, const std::string& address, int port, Owner& owner);

  explicit operator bool() const { return state_ != nullptr; }
  void set_owner(Owner& owner);
  // May be layered on an earlier session, as through an HTTPS proxy. Write nothing until on_ready.
  void start_tls(TlsSession session);
  // Null without TLS.
  const SSL* tls() const;

  // A failure shows as on_closed.
  void write(std::string bytes);
  std::size_t unsent() const;
  // Tells the peer, once all is sent, that nothing follows.
  void finish();
  // False if the peer has sent something, or closed, and the loop has not yet noticed.
  bool is_quiet() const;

 private:
  friend class Acceptor;
  class State;
  std::shared_ptr<State> state_;
};

// A listening port.
class Acceptor {
 public:
  // `accepted` must give the socket an owner.
  static Result<Acceptor> listen(Reactor& reactor, const std::string& address, int port,
                                 std::function<void(Socket)> accepted);
  int port() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// True for an IP address, false for a name.
bool is_address(const std::string& host);
bool is_link_local(const std::string& address);
// Blocks.
Result<Addresses> look_up(const std::string& host);

}  // namespace rayferry::http
