#include "http/socket.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>

namespace rayferry::http {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using TcpSocket = asio::basic_stream_socket<tcp, asio::io_context::executor_type>;
using TcpAcceptor = asio::basic_socket_acceptor<tcp, asio::io_context::executor_type>;

void close_on_exec(int descriptor) { fcntl(descriptor, F_SETFD, FD_CLOEXEC); }

// A peer that has vanished is noticed within 45 s, as by client-go's pings.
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

// What came of one attempt to read, write or shake hands.
struct Step {
  enum Kind { kProgress, kWantsRead, kWantsWrite, kClosed } kind;
  std::size_t bytes = 0;
  std::string error;
};

Step plain_step(std::size_t bytes, error_code error, Step::Kind if_blocked) {
  if (!error) return {Step::kProgress, bytes};
  if (error == asio::error::would_block) return {if_blocked};
  return {Step::kClosed, 0, error == asio::error::eof ? "" : error.message()};
}

template <typename Operation>
Step tls_step(SSL* session, Operation operation) {
  ERR_clear_error();
  errno = 0;
  std::size_t bytes = 0;
  switch (SSL_get_error(session, operation(&bytes))) {
    case SSL_ERROR_NONE:
      return {Step::kProgress, bytes};
    case SSL_ERROR_WANT_READ:
      return {Step::kWantsRead};
    case SSL_ERROR_WANT_WRITE:
      return {Step::kWantsWrite};
    case SSL_ERROR_ZERO_RETURN:
      return {Step::kClosed};
    default:
      return {Step::kClosed, 0, tls_failure(*session)};
  }
}

}  // namespace

// OpenSSL works on the descriptor itself: Asio's TLS stream would keep 68 KiB of buffers for each watch.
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

  void write(std::string bytes) {
    if (outgoing_.empty()) {
      outgoing_ = std::move(bytes);
    } else {
      outgoing_ += bytes;
    }
    if (!awaited_[tcp::socket::wait_write]) flush();
  }

  void close() {
    owner_ = nullptr;
    error_code ignored;
    socket_.close(ignored);
  }

 private:
  friend class Socket;
  friend class Acceptor;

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
      const Step step = tls_step(tls_.get(), [&](std::size_t*) { return SSL_do_handshake(tls_.get()); });
      if (step.kind == Step::kClosed) return fail("TLS: " + (step.error.empty() ? "closed" : step.error));
      if (step.kind != Step::kProgress) return await(awaited_by(step));
      shaking_hands_ = false;
      owner_->on_ready();
      if (owner_ == nullptr || shaking_hands_) return;
    }
    flush();
    receive();
  }

  static tcp::socket::wait_type awaited_by(const Step& step) {
    return step.kind == Step::kWantsRead ? tcp::socket::wait_read : tcp::socket::wait_write;
  }

  // Reads the descriptor about once, so that a fast peer cannot starve the others.
  void receive() {
    std::array<char, 16 << 10> buffer;
    const Step step = read_some(buffer.data(), buffer.size());
    if (step.kind == Step::kClosed) return fail(step.error);
    if (step.kind != Step::kProgress) return await(awaited_by(step));
    // What OpenSSL has read ahead will not wake the descriptor.
    if (tls_ && (SSL_has_pending(tls_.get()) == 1 || BIO_pending(SSL_get_rbio(tls_.get())) > 0)) {
      asio::post(socket_.get_executor(), [self = shared_from_this()] {
        if (self->owner_ != nullptr) self->advance();
      });
    } else {
      await(tcp::socket::wait_read);
    }
    owner_->on_data({buffer.data(), step.bytes});
  }

  void flush() {
    while (sent_ < outgoing_.size()) {
      const Step step = write_some(outgoing_.data() + sent_, outgoing_.size() - sent_);
      // Reading reports the failure, after any answer that came before it.
      if (step.kind == Step::kClosed) break;
      if (step.kind != Step::kProgress) {
        if (sent_ > outgoing_.size() / 2) outgoing_.erase(0, std::exchange(sent_, 0));
        return await(awaited_by(step));
      }
      sent_ += step.bytes;
    }
    std::string().swap(outgoing_);
    sent_ = 0;
    if (!std::exchange(finishing_, false)) return;
    if (tls_) SSL_shutdown(tls_.get());
    error_code ignored;
    socket_.shutdown(tcp::socket::shutdown_send, ignored);
  }

  Step read_some(char* data, std::size_t size) {
    SSL* session = tls_.get();
    if (tls_)
      return tls_step(session, [&](std::size_t* got) { return SSL_read_ex(session, data, size, got); });
    error_code error;
    const std::size_t got = socket_.read_some(asio::buffer(data, size), error);
    return plain_step(got, error, Step::kWantsRead);
  }

  Step write_some(const char* data, std::size_t size) {
    SSL* session = tls_.get();
    if (tls_)
      return tls_step(session, [&](std::size_t* put) { return SSL_write_ex(session, data, size, put); });
    error_code error;
    const std::size_t put = socket_.write_some(asio::buffer(data, size), error);
    return plain_step(put, error, Step::kWantsWrite);
  }

  void fail(const std::string& error) {
    Owner* const owner = owner_;
    close();
    if (owner != nullptr) owner->on_closed(error);
  }

  TcpSocket socket_;
  TlsSession tls_{nullptr, SSL_free};
  Owner* owner_ = nullptr;  // Null once closed.
  std::string outgoing_;
  std::size_t sent_ = 0;
  std::array<bool, tcp::socket::wait_error + 1> awaited_{};
  bool shaking_hands_ = false;
  bool finishing_ = false;
};

Socket& Socket::operator=(Socket&& other) noexcept {
  if (const auto previous = std::exchange(state_, std::move(other.state_))) previous->close();
  return *this;
}

Socket::~Socket() {
  if (state_) state_->close();
}

Socket Socket::connect(Reactor& reactor, const std::string& address, int port, Owner& owner) {
  Socket socket;
  socket.state_ = std::make_shared<State>(TcpSocket(reactor.io()));
  socket.set_owner(owner);
  socket.state_->connect(address, port);
  return socket;
}

void Socket::set_owner(Owner& owner) { state_->owner_ = &owner; }
void Socket::start_tls(TlsSession session) { state_->start_tls(std::move(session)); }
const SSL* Socket::tls() const { return state_->tls_.get(); }
void Socket::write(std::string bytes) { state_->write(std::move(bytes)); }
std::size_t Socket::unsent() const { return state_->outgoing_.size() - state_->sent_; }

void Socket::finish() {
  state_->finishing_ = true;
  state_->flush();
}

bool Socket::is_quiet() const {
  char byte = 0;
  return recv(state_->socket_.native_handle(), &byte, 1, MSG_PEEK) < 0 && errno == EAGAIN;
}

struct Acceptor::State : std::enable_shared_from_this<State> {
  State(Reactor& reactor, std::function<void(Socket)> accepted)
      : reactor(reactor), acceptor(reactor.io()), accepted(std::move(accepted)) {}

  void accept() {
    acceptor.async_accept([weak = weak_from_this()](error_code error, TcpSocket peer) {
      if (const auto self = weak.lock()) self->on_accept(error, std::move(peer));
    });
  }

  void on_accept(error_code error, TcpSocket peer) {
    if (error) {
      // Probably out of descriptors, which trying again at once does not mend.
      pause = reactor.after(100ms, [this] { accept(); });
      return;
    }
    accept();
    tune(peer);
    Socket socket;
    socket.state_ = std::make_shared<Socket::State>(std::move(peer));
    socket.state_->await(tcp::socket::wait_read);
    accepted(std::move(socket));
  }

  Reactor& reactor;
  TcpAcceptor acceptor;
  std::function<void(Socket)> accepted;
  Handle pause;
};

Result<Acceptor> Acceptor::listen(Reactor& reactor, const std::string& address, int port,
                                  std::function<void(Socket)> accepted) try {
  Acceptor listening;
  listening.state_ = std::make_shared<State>(reactor, std::move(accepted));
  listening.state_->acceptor =
      TcpAcceptor(reactor.io(), tcp::endpoint(asio::ip::make_address(address), port));
  close_on_exec(listening.state_->acceptor.native_handle());
  listening.state_->accept();
  return listening;
} catch (const boost::system::system_error& failure) {
  return Error{failure.code().message()};
}

int Acceptor::port() const { return state_->acceptor.local_endpoint().port(); }

bool is_address(const std::string& host) {
  error_code error;
  asio::ip::make_address(host, error);
  return !error;
}

bool is_link_local(const std::string& address) {
  error_code error;
  const auto parsed = asio::ip::make_address(address, error);
  if (error) return false;
  if (parsed.is_v6() && !parsed.to_v6().is_v4_mapped()) return parsed.to_v6().is_link_local();
  const auto v4 = parsed.is_v4() ? parsed.to_v4() : make_address_v4(asio::ip::v4_mapped, parsed.to_v6());
  return v4.to_bytes()[0] == 169 && v4.to_bytes()[1] == 254;
}

Result<Addresses> look_up(const std::string& host) try {
  asio::io_context io;
  Addresses addresses;
  for (const auto& entry : tcp::resolver(io).resolve(host, "", tcp::resolver::flags())) {
    addresses.push_back(entry.endpoint().address().to_string());
  }
  return addresses;
} catch (const boost::system::system_error& failure) {
  return Error{"cannot resolve " + printable(host) + ": " + failure.code().message()};
}

}  // namespace rayferry::http
