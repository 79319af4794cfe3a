#pragma once

#include "net/loop.h"
#include "net/tls.h"

namespace rayferry::net {

// A Socket is a TCP connection, perhaps under TLS, that is read unless it is paused. It holds no buffer while
// it is quiet, and it closes when it is destroyed.
class Socket {
 public:
  // These functions are called only from the loop. Each may destroy the socket, or hand it to another owner.
  class Owner {
   public:
    // This is called when connecting or a TLS handshake has succeeded.
    virtual void on_ready() {}
    virtual void on_data(std::string_view bytes) = 0;
    // This is called when bytes that had to wait have all been sent.
    virtual void on_drained() {}
    // This is the last call. `error` is empty if the peer closed the connection cleanly.
    virtual void on_closed(const std::string& error) = 0;

   protected:
    ~Owner() = default;
  };

  Socket() = default;
  static Socket connect(Loop& loop, const std::string& address, int port, Owner& owner);
  // Takes over a descriptor that an Acceptor has accepted.
  static Socket adopt(Loop& loop, int descriptor, Owner& owner);

  explicit operator bool() const { return state_ != nullptr; }
  void set_owner(Owner& owner);
  // The session may be layered on an earlier one, as for an HTTPS proxy. Write nothing until on_ready is
  // called.
  void start_tls(TlsSession session);
  // Returns true if the TLS handshake has settled on HTTP/2.
  bool speaks_http2() const;

  // A failure to write is reported through on_closed.
  void write(std::string_view bytes);
  std::size_t unsent() const;
  // While a socket is paused, its peer's bytes wait in the kernel, and so does the news that it has closed.
  void pause(bool paused);
  void outwait_slow_reader();
  // Returns false if the peer has sent something or has closed, even if the loop has not noticed that yet.
  bool is_quiet() const;

 private:
  class State;
  Socket(std::shared_ptr<State> state, Owner& owner);

  std::shared_ptr<State> state_;
  Handle closer_;
};

// A connection normally ends when its peer takes nothing for 45 s. After this call it does not, because a
// person may hold a stream up for as long as they like.
void outwait_slow_reader(int descriptor);

// An Acceptor listens on a port until it is destroyed.
class Acceptor {
 public:
  // `accepted` becomes the owner of each descriptor.
  static Result<Acceptor> listen(Loop& loop, const std::string& address, int port,
                                 std::function<void(int descriptor)> accepted);
  int port() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace rayferry::net
