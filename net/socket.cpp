#include "net/socket.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>

namespace rayferry::net {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using TcpSocket = asio::basic_stream_socket<tcp, asio::io_context::executor_type>;
using TcpAcceptor = asio::basic_socket_acceptor<tcp, asio::io_context::executor_type>;

void close_on_exec(int descriptor) { fcntl(descriptor, F_SETFD, FD_CLOEXEC); }

// With these settings a peer that has vanished is noticed within 45 s, as it is by client-go's pings.
void tune(TcpSocket& socket) {
  const auto set = [&](int level, int option, int value) {
    setsockopt(socket.native_handle(), level, option, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 5);
  set(IPPROTO_TCP, TCP_KEEPCNT, 3);
  set(IPPROTO_TCP, TCP_USER_TIMEOUT, 45'000);
  close_on_exec(socket.native_handle());
  error_code ignored;
  socket.non_blocking(true, ignored);
}

// An IoResult is the outcome of one attempt to read, write or shake hands.
struct IoResult {
  std::size_t bytes = 0;
  std::optional<tcp::socket::wait_type> blocked;  // This is the event to wait for before the next attempt.
  std::optional<std::string> closed;              // This is the error, which is empty for a clean close.
};

// `count` is what recv or send has returned.
IoResult plain_result(ssize_t count, tcp::socket::wait_type if_blocked) {
  if (count > 0) return {.bytes = static_cast<std::size_t>(count)};
  if (count < 0 && errno == EAGAIN) return {.blocked = if_blocked};
  return {.closed = count == 0 ? "" : std::generic_category().message(errno)};
}

}  // namespace

// OpenSSL works directly on the descriptor, because Asio's TLS stream would keep 68 KiB of buffers for each
// watch.
class Socket::State : public std::enable_shared_from_this<State> {
 public:
  explicit State(TcpSocket socket) : socket_(std::move(socket)) {}

  void connect(const std::string& address, int port) {
    error_code error;
    const tcp::endpoint peer(asio::ip::make_address(address, error), port);
    if (!error) socket_.open(peer.protocol(), error);
    auto connected = [self = shared_from_this()](error_code failure) {
      if (failure) return self->fail(failure.message());
      if (self->owner_ == nullptr) return;
      self->await(tcp::socket::wait_read);
      self->owner_->on_ready();
    };
    if (error) return asio::post(socket_.get_executor(), [connected, error] { connected(error); });
    tune(socket_);
    socket_.async_connect(peer, connected);
  }

  void start_tls(TlsSession session) {
    if (tls_) {
      BIO* tunnel = BIO_new(BIO_f_ssl());
      BIO_set_ssl(tunnel, tls_.release(), BIO_CLOSE);
      SSL_set_bio(session.get(), tunnel, tunnel);
    } else {
      SSL_set_fd(session.get(), socket_.native_handle());
    }
    tls_ = std::move(session);
    shaking_hands_ = true;
    await(tcp::socket::wait_write);
  }

  void write(std::string_view bytes) {
    outgoing_ += bytes;
    if (!awaited_[tcp::socket::wait_write]) flush();
  }

  void close() {
    owner_ = nullptr;
    error_code ignored;
    socket_.close(ignored);
  }

 private:
  friend class Socket;

  void await(tcp::socket::wait_type event) {
    if (std::exchange(awaited_[event], true)) return;
    socket_.async_wait(event, [self = shared_from_this(), event](error_code error) {
      self->awaited_[event] = false;
      if (error) return self->fail(error.message());
      if (self->owner_ != nullptr) self->advance();
    });
  }

  void advance() {
    if (shaking_hands_) {
      const IoResult result = try_tls([&](std::size_t*) { return SSL_do_handshake(tls_.get()); });
      if (const auto& error = result.closed)
        return fail("the TLS handshake failed: " + (error->empty() ? "the connection was closed" : *error));
      if (result.blocked) return await(*result.blocked);
      shaking_hands_ = false;
      owner_->on_ready();
      if (owner_ == nullptr || shaking_hands_) return;
    }
    const bool had_backlog = !outgoing_.empty();
    flush();
    if (had_backlog && outgoing_.empty()) owner_->on_drained();
    if (owner_ != nullptr && !paused_) receive();
  }

  void advance_soon() {
    asio::post(socket_.get_executor(), [self = shared_from_this()] {
      if (self->owner_ != nullptr) self->advance();
    });
  }

  // This reads only once per turn of the loop, so that a fast peer cannot starve the others.
  void receive() {
    std::array<char, 16 << 10> buffer;
    const IoResult result = read_some(buffer.data(), buffer.size());
    if (result.closed) return fail(*result.closed);
    if (result.blocked) return await(*result.blocked);
    // Bytes that OpenSSL has read ahead do not make the descriptor readable again.
    if (tls_ && (SSL_has_pending(tls_.get()) == 1 || BIO_pending(SSL_get_rbio(tls_.get())) > 0)) {
      advance_soon();
    } else {
      await(tcp::socket::wait_read);
    }
    owner_->on_data({buffer.data(), result.bytes});
  }

  void flush() {
    while (sent_ < outgoing_.size()) {
      const IoResult result = write_some(outgoing_.data() + sent_, outgoing_.size() - sent_);
      // The next read reports the failure, after any response that arrived before it.
      if (result.closed) break;
      if (result.blocked) {
        if (sent_ > outgoing_.size() / 2) outgoing_.erase(0, std::exchange(sent_, 0));
        return await(*result.blocked);
      }
      sent_ += result.bytes;
    }
    std::string().swap(outgoing_);
    sent_ = 0;
  }

  IoResult read_some(char* data, std::size_t size) {
    if (tls_) return try_tls([&](std::size_t* got) { return SSL_read_ex(tls_.get(), data, size, got); });
    return plain_result(recv(socket_.native_handle(), data, size, 0), tcp::socket::wait_read);
  }

  IoResult write_some(const char* data, std::size_t size) {
    if (tls_) return try_tls([&](std::size_t* put) { return SSL_write_ex(tls_.get(), data, size, put); });
    return plain_result(send(socket_.native_handle(), data, size, MSG_NOSIGNAL), tcp::socket::wait_write);
  }

  template <typename Operation>
  IoResult try_tls(Operation operation) {
    ERR_clear_error();
    errno = 0;
    std::size_t bytes = 0;
    const int outcome = SSL_get_error(tls_.get(), operation(&bytes));
    if (outcome == SSL_ERROR_NONE) return {.bytes = bytes};
    if (outcome == SSL_ERROR_WANT_READ) return {.blocked = tcp::socket::wait_read};
    if (outcome == SSL_ERROR_WANT_WRITE) return {.blocked = tcp::socket::wait_write};
    return {.closed = outcome == SSL_ERROR_ZERO_RETURN ? "" : tls_failure(*tls_)};
  }

  void fail(const std::string& error) {
    Owner* const owner = owner_;
    close();
    if (owner != nullptr) owner->on_closed(error);
  }

  TcpSocket socket_;
  TlsSession tls_{nullptr, SSL_free};
  Owner* owner_ = nullptr;  // This is null once the socket is closed.
  std::string outgoing_;
  std::size_t sent_ = 0;
  std::array<bool, tcp::socket::wait_error + 1> awaited_{};
  bool shaking_hands_ = false;
  bool paused_ = false;
};

Socket::Socket(std::shared_ptr<State> state, Owner& owner)
    : state_(std::move(state)), closer_([state = state_] { state->close(); }) {
  set_owner(owner);
}

Socket Socket::connect(Loop& loop, const std::string& address, int port, Owner& owner) {
  Socket socket(std::make_shared<State>(TcpSocket(loop.io())), owner);
  socket.state_->connect(address, port);
  return socket;
}

Socket Socket::adopt(Loop& loop, int descriptor, Owner& owner) {
  Socket socket(std::make_shared<State>(TcpSocket(loop.io(), tcp::v4(), descriptor)), owner);
  tune(socket.state_->socket_);
  socket.state_->await(tcp::socket::wait_read);
  return socket;
}

void Socket::set_owner(Owner& owner) { state_->owner_ = &owner; }
void Socket::start_tls(TlsSession session) { state_->start_tls(std::move(session)); }
bool Socket::speaks_http2() const { return state_->tls_ && has_chosen_http2(*state_->tls_); }
void Socket::write(std::string_view bytes) { state_->write(bytes); }
std::size_t Socket::unsent() const { return state_->outgoing_.size() - state_->sent_; }

void Socket::pause(bool paused) {
  if (std::exchange(state_->paused_, paused) && !paused) state_->advance_soon();
}

void Socket::outwait_slow_reader() { net::outwait_slow_reader(state_->socket_.native_handle()); }

void outwait_slow_reader(int descriptor) {
  const int never = 0;
  setsockopt(descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, &never, sizeof never);
}

bool Socket::is_quiet() const {
  char byte = 0;
  return recv(state_->socket_.native_handle(), &byte, 1, MSG_PEEK) < 0 && errno == EAGAIN;
}

struct Acceptor::State : std::enable_shared_from_this<State> {
  State(Loop& loop, std::function<void(int)> accepted)
      : loop(loop), acceptor(loop.io()), accepted(std::move(accepted)) {}

  void accept() {
    acceptor.async_accept([weak = weak_from_this()](error_code error, TcpSocket peer) {
      if (const auto self = weak.lock()) self->on_accept(error, std::move(peer));
    });
  }

  void on_accept(error_code error, TcpSocket peer) {
    if (error) {
      // The process is probably out of descriptors, so trying again at once would not help.
      pause = loop.after(100ms, [this] { accept(); });
      return;
    }
    accept();
    tune(peer);
    accepted(peer.release());
  }

  Loop& loop;
  TcpAcceptor acceptor;
  std::function<void(int)> accepted;
  Handle pause;
};

Result<Acceptor> Acceptor::listen(Loop& loop, const std::string& address, int port,
                                  std::function<void(int)> accepted) try {
  Acceptor listening;
  listening.state_ = std::make_shared<State>(loop, std::move(accepted));
  listening.state_->acceptor = TcpAcceptor(loop.io(), tcp::endpoint(asio::ip::make_address(address), port));
  close_on_exec(listening.state_->acceptor.native_handle());
  listening.state_->accept();
  return listening;
} catch (const boost::system::system_error& failure) {
  return Error{failure.code().message()};
}

int Acceptor::port() const { return state_->acceptor.local_endpoint().port(); }

}  // namespace rayferry::net
