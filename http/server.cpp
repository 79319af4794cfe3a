#include "http/server.h"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/write.hpp>
#include <limits>
#include <set>
#include <sstream>

#include "base/file.h"
#include "base/log.h"
#include "base/url.h"
#include "http/loop.h"
#include "http/parser.h"
#include "net/socket.h"

namespace rayferry::http {
namespace {

namespace asio = boost::asio;
using beast::error_code;

// An AdmissionReview holds two objects of up to 3 MiB.
constexpr std::size_t kMaxRequestBytes = 8 << 20;
constexpr std::size_t kMaxBacklogBytes = 16 << 20;
constexpr std::size_t kReadBytes = 16 << 10;
constexpr Duration kRequestTimeout = 30s;
// This is longer than Go's clients keep a connection (90 s), so that they are the ones who close it.
constexpr Duration kKeepAliveTimeout = 120s;

// `framing` holds the headers that say where the body ends.
std::string response_head(int status, const Headers& headers, bool keep_alive, const Headers& framing) {
  if (const auto valid = validate(headers); !valid) {
    log::error("cannot answer a request", {{"error", valid.error()}});
    return response_head(500, {}, keep_alive, framing);
  }
  beast::http::response_header<> head;
  head.result(status);
  for (const auto& [name, value] : headers) {
    if (!is_framing_header(name)) head.insert(name, value);
  }
  if (!keep_alive) head.set(beast::http::field::connection, "close");
  for (const auto& [name, value] : framing) head.insert(name, value);
  return (std::ostringstream() << head).str();
}

std::string encode(const Response& response, bool keep_alive, bool head_only) {
  if (response.status == 204 || response.status == 304)
    return response_head(response.status, response.headers, keep_alive, {});
  const Headers length = {{"Content-Length", std::to_string(response.body.size())}};
  return response_head(response.status, response.headers, keep_alive, length)
      .append(head_only ? "" : response.body);
}

bool is_disconnect(error_code error) {
  const error_code end = beast::http::error::end_of_stream;
  return error == end || error == beast::http::error::partial_message ||
         (error && error.category() != end.category());
}

// A ServerStream is an accepted connection, with or without TLS, in the shape that Beast reads from. One type
// for both lets Beast's templates be compiled only once.
struct ServerStream {
  using executor_type = asio::io_context::executor_type;
  using Socket = asio::basic_stream_socket<asio::ip::tcp, executor_type>;

  ServerStream(asio::io_context& io, int descriptor, const net::TlsContext& context)
      : socket(io, asio::ip::tcp::v4(), descriptor) {
    if (context) tls.emplace(socket, SSL_new(context.get()));
  }

  executor_type get_executor() { return socket.get_executor(); }

  template <typename Buffers, typename Callback>
  void async_read_some(const Buffers& buffers, Callback done) {
    tls ? tls->async_read_some(buffers, std::move(done)) : socket.async_read_some(buffers, std::move(done));
  }

  template <typename Callback>
  void async_write_some(asio::const_buffer bytes, Callback done) {
    tls ? tls->async_write_some(bytes, std::move(done)) : socket.async_write_some(bytes, std::move(done));
  }

  Socket socket;
  std::optional<asio::ssl::stream<Socket&>> tls;
};

class Session;

// This holds what the sessions of one server share.
struct ServerState {
  net::Loop& loop;
  std::shared_ptr<Handler> handler;  // The handler is shared, because it may destroy the server.
  std::function<bool(const Request&)> streams;
  std::set<std::shared_ptr<Session>> sessions;
  bool keep_alive = true;
};

// A Session serves the requests of one connection in turn. It keeps reading while a request is being
// answered, so that it notices a peer that goes away.
class Session final : public std::enable_shared_from_this<Session> {
 public:
  Session(ServerState& server, int descriptor, const net::TlsContext& tls)
      : server_(&server), stream_(server.loop.io(), descriptor, tls) {}

  void start() {
    buffer_.reserve(kReadBytes);
    set_timeout(kRequestTimeout);
    if (!stream_.tls) return read_request();
    stream_.tls->async_handshake(
        asio::ssl::stream_base::server,
        [self = shared_from_this()](error_code error) { error ? self->abandon() : self->read_request(); });
  }

  // The caller must hold a reference, because this drops the one that the server holds.
  void close() {
    close_socket();
    timer_ = {};
    if (ServerState* server = std::exchange(server_, nullptr)) server->sessions.erase(shared_from_this());
    // The callback is moved out and destroyed last, because it may own the Reply, whose destructor clears it.
    std::exchange(on_abandoned_, nullptr);
  }

 private:
  class Reply;
  // While it is streaming, the session reads the rest of the request that is being answered, and no other.
  enum class Stage { kIdle, kReading, kAnswering, kStreaming, kClosing };

  bool is_open() const { return stream_.socket.is_open(); }

  void close_socket() {
    error_code ignored;
    stream_.socket.close(ignored);
  }

  void set_timeout(Duration timeout) {
    timer_ = server_->loop.after(timeout, [this] { abandon(); });
  }

  void abandon() {
    const auto self = shared_from_this();
    const auto callback = std::exchange(on_abandoned_, nullptr);
    close();
    if (callback) callback();
  }

  void read_request() {
    parser_.emplace().body_limit(std::numeric_limits<std::uint64_t>::max());
    read();
  }

  void read() {
    reading_ = true;
    beast::http::async_read_some(
        stream_, buffer_, *parser_,
        [self = shared_from_this()](error_code error, std::size_t) { self->on_read(error); });
  }

  void on_read(error_code error) {
    reading_ = false;
    if (!is_open() || is_disconnect(error)) return abandon();
    if (stage_ == Stage::kClosing) return discard_input();
    if (stage_ == Stage::kStreaming) return error ? abandon() : pass_body_on();
    if (stage_ == Stage::kAnswering) {
      pipelined_ = error;
      return;
    }
    if (error) return refuse(400, "the request is not valid HTTP\n");
    const Message& request = parser_->message;
    const bool is_whole = parser_->is_done();
    const bool streams = (!is_whole || !header(request.headers, "Upgrade").empty()) && server_->streams &&
                         server_->streams(request);
    if (!streams && parser_->content_length().value_or(request.body.size()) > kMaxRequestBytes)
      return refuse(413, "the request is larger than 8 MiB\n");
    if (!is_whole && std::exchange(stage_, Stage::kReading) == Stage::kIdle) {
      set_timeout(kRequestTimeout);
      if (lower(header(request.headers, "Expect")) == "100-continue") write(response_head(100, {}, true, {}));
    }
    is_whole || streams ? dispatch(streams) : read();
  }

  void dispatch(bool streams);

  // Reads on in a streamed request. What follows its body counts only after a switch of protocols, but
  // reading it shows when the peer goes away.
  void receive() {
    if (stage_ != Stage::kStreaming || reading_ || paused_ || !is_open()) return;
    if (!parser_->is_done()) return listener_.on_data ? read() : void();
    reading_ = true;
    buffer_.clear();
    stream_.async_read_some(buffer_.prepare(kReadBytes),
                            [self = shared_from_this()](error_code error, std::size_t size) {
                              self->buffer_.commit(size);
                              error ? self->abandon() : self->on_read({});
                            });
  }

  void pass_body_on() {
    // The listener is copied, because it may end the response, which removes it.
    const Stream::Listener listener = listener_;
    const std::string piece =
        upgraded_ ? std::string(static_cast<const char*>(buffer_.data().data()), buffer_.size())
                  : std::exchange(parser_->message.body, {});
    if (!piece.empty() && listener.on_data) listener.on_data(piece);
    if (parser_->is_done() && std::exchange(parser_->message.body_follows, false)) listener.on_end();
    receive();
  }

  void refuse(int status, std::string reason) {
    write(encode({status, {}, std::move(reason)}, false, false));
    end_response(false);
    discard_input();
  }

  // Closing a socket with unread input would reset the connection, and the peer could lose the response.
  void discard_input() {
    reading_ = true;
    buffer_.clear();
    stream_.socket.async_read_some(buffer_.prepare(kReadBytes),
                                   [self = shared_from_this()](error_code error, std::size_t) {
                                     error ? self->abandon() : self->discard_input();
                                   });
  }

  std::size_t unsent() const { return queued_.size() + sending_.size() - sent_; }

  void write(std::string_view bytes) {
    if (unsent() > kMaxBacklogBytes) close_socket();
    if (!is_open()) return;
    queued_ += bytes;
    if (sending_.empty()) flush();
  }

  void flush() {
    if (sent_ == sending_.size()) {
      std::exchange(queued_, {}).swap(sending_);
      sent_ = 0;
    }
    if (sending_.empty() && stage_ == Stage::kClosing) shut_down();
    if (sending_.empty()) return;
    stream_.async_write_some(asio::buffer(sending_) + sent_,
                             [self = shared_from_this()](error_code error, std::size_t size) {
                               error ? self->abandon() : self->on_written(size);
                             });
  }

  void on_written(std::size_t size) {
    sent_ += size;
    flush();
    if (const auto on_drained = unsent() == 0 ? listener_.on_drained : nullptr) on_drained();
  }

  // Tells the peer that nothing follows.
  void shut_down() {
    const auto end_tcp = [self = shared_from_this()](error_code ignored) {
      self->stream_.socket.shutdown(asio::socket_base::shutdown_send, ignored);
    };
    if (!stream_.tls) return end_tcp({});
    // With this flag, OpenSSL sends its close_notify and does not wait for the peer's.
    SSL_set_shutdown(stream_.tls->native_handle(), SSL_RECEIVED_SHUTDOWN);
    stream_.tls->async_shutdown(end_tcp);
  }

  void end_response(bool keep_alive) {
    if (!is_open()) return;
    const Stage earlier = std::exchange(stage_, keep_alive ? Stage::kIdle : Stage::kClosing);
    if (earlier == Stage::kStreaming && !reading_) discard_input();
    listener_ = {};
    set_timeout(keep_alive ? kKeepAliveTimeout : kRequestTimeout);
    if (sending_.empty()) flush();
    if (const auto error = std::exchange(pipelined_, std::nullopt)) {
      resume_ = server_->loop.after(0s, [this, error] { shared_from_this()->on_read(*error); });
    }
    on_abandoned_ = nullptr;
  }

  ServerState* server_;  // This is null once the session is closed.
  ServerStream stream_;
  Stage stage_ = Stage::kIdle;
  beast::flat_buffer buffer_{kMaxHeadBytes};
  std::optional<MessageParser<true>> parser_;
  // This is the outcome of a read that ended before the last response did.
  std::optional<error_code> pipelined_;
  std::string queued_;  // These bytes wait until all of `sending_` is written.
  std::string sending_;
  std::size_t sent_ = 0;
  bool reading_ = false;
  bool paused_ = false;
  bool upgraded_ = false;
  Stream::Listener listener_;
  std::function<void()> on_abandoned_;
  Handle timer_;
  Handle resume_;
};

class Session::Reply final : public Responder {
 public:
  Reply(std::weak_ptr<Session> session, const Message& request, bool keep_alive)
      : session_(std::move(session)),
        keep_alive_(keep_alive),
        chunked_(request.is_http_1_1),
        head_only_(request.method == "HEAD") {}

  ~Reply() override {
    const auto session = session_.lock();
    if (!session || stage_ == Stage::kEnded) return;
    session->on_abandoned_ = nullptr;
    session->end_response(false);
  }

  void abort() override {
    keep_alive_ = false;
    if (stage_ != Stage::kEnded) finish("");
  }

  void send(Response response) override {
    if (stage_ == Stage::kUnanswered) finish(encode(response, keep_alive_, head_only_));
  }

  void begin(int status, Headers headers) override {
    const auto session = session_.lock();
    if (!session || stage_ != Stage::kUnanswered) return;
    stage_ = Stage::kStreaming;
    net::outwait_slow_reader(session->stream_.socket.native_handle());
    if (status == kSwitchingProtocols) {
      chunked_ = false;
      session->upgraded_ = true;
      return session->write(response_head(status, headers, true, {{"Connection", "Upgrade"}}));
    }
    const Headers framing = chunked_ ? Headers{{"Transfer-Encoding", "chunked"}} : Headers{};
    session->write(response_head(status, headers, keep_alive_, framing));
  }

  void write(std::string_view piece) override {
    const auto session = session_.lock();
    if (!session || stage_ != Stage::kStreaming || piece.empty() || head_only_) return;
    chunked_ ? session->write(encode_chunk(piece)) : session->write(piece);
  }

  void end() override {
    if (stage_ == Stage::kStreaming) finish(chunked_ && !head_only_ ? encode_chunk({}) : "");
  }

  bool is_full() const override {
    const auto session = session_.lock();
    return session && session->unsent() >= kFullAtBytes;
  }

  void pause(bool paused) override {
    const auto session = session_.lock();
    if (!session || stage_ == Stage::kEnded) return;
    session->paused_ = paused;
    session->receive();
  }

  void listen(Listener listener) override {
    const auto session = session_.lock();
    if (!session || stage_ == Stage::kEnded) return;
    session->listener_ = std::move(listener);
    session->receive();
  }

  void on_abandoned(std::function<void()> callback) override {
    const auto session = session_.lock();
    if (session && session->server_ != nullptr && stage_ != Stage::kEnded)
      session->on_abandoned_ = std::move(callback);
  }

  std::string verified_peer(const std::string& ca_pem) const override {
    const auto session = session_.lock();
    if (!session || !session->is_open() || !session->stream_.tls) return {};
    return net::verified_name(*session->stream_.tls->native_handle(), ca_pem);
  }

 private:
  enum class Stage { kUnanswered, kStreaming, kEnded };

  // This may destroy the Reply, if the on_abandoned callback owns it.
  void finish(std::string_view last_bytes) {
    stage_ = Stage::kEnded;
    const auto session = session_.lock();
    if (!session) return;
    session->write(last_bytes);
    session->end_response(keep_alive_);
  }

  std::weak_ptr<Session> session_;
  Stage stage_ = Stage::kUnanswered;
  bool keep_alive_;
  bool chunked_;
  bool head_only_;
};

void Session::dispatch(bool streams) {
  const auto handler = server_->handler;
  auto reply = std::make_shared<Reply>(weak_from_this(), parser_->message,
                                       !streams && parser_->keeps_alive() && server_->keep_alive);
  stage_ = streams ? Stage::kStreaming : Stage::kAnswering;
  timer_ = {};
  paused_ = false;
  parser_->message.body_follows = !parser_->is_done();
  (*handler)(std::move(parser_->message), std::move(reply));
  streams ? receive() : read_request();
}

class Listener final : public Server {
 public:
  Listener(net::Loop& loop, const Listen& listen, Handler handler)
      : tls_dir_(listen.tls_dir),
        state_{loop, std::make_shared<Handler>(std::move(handler)), listen.streams} {}
  ~Listener() override { Listener::hang_up(); }

  Result<> listen(const HostPort& local) {
    auto addresses = net::look_up(local.host.empty() ? "0.0.0.0" : local.host);
    if (!addresses) return Error{addresses.error()};
    // As in Go, a name's IPv4 address is preferred.
    std::ranges::stable_partition(*addresses,
                                  [](const std::string& address) { return !contains(address, ":"); });
    return net::Acceptor::listen(state_.loop, addresses->front(), *local.port,
                                 [this](int peer) { admit(peer); })
        .map([this](net::Acceptor acceptor) { acceptor_ = std::move(acceptor); });
  }

  // Reading two small files costs little beside a handshake, and it notices every way of replacing them.
  Result<> load_certificate() {
    if (tls_dir_.empty()) return {};
    const auto certificate = read_file(tls_dir_ + "/tls.crt");
    if (!certificate) return Error{certificate.error()};
    const auto key = read_file(tls_dir_ + "/tls.key");
    if (!key) return Error{key.error()};
    const net::KeyPair identity{*certificate, *key};
    if (tls_ && identity == identity_) return {};
    const auto tls = net::server_context(identity);
    if (!tls) return Error{printable(tls_dir_) + ": " + tls.error()};
    identity_ = identity;
    tls_ = *tls;
    return {};
  }

  int port() const override { return acceptor_.port(); }

  void hang_up() override {
    for (const auto& session : std::exchange(state_.sessions, {})) session->close();
  }

  void stop_keep_alive() override { state_.keep_alive = false; }

 private:
  void admit(int descriptor) {
    const auto loaded = load_certificate();
    if (!loaded && !stale_) log::warn("keeping the last good certificate", {{"error", loaded.error()}});
    stale_ = !loaded;
    const auto session = std::make_shared<Session>(state_, descriptor, tls_);
    state_.sessions.insert(session);
    session->start();
  }

  std::string tls_dir_;
  net::KeyPair identity_;
  net::TlsContext tls_;
  bool stale_ = false;
  ServerState state_;
  net::Acceptor acceptor_;
};

}  // namespace

Result<std::unique_ptr<Server>> Loop::serve(const Listen& listen, Handler handler) {
  auto server = std::make_unique<Listener>(*this, listen, std::move(handler));
  if (const auto loaded = server->load_certificate(); !loaded) return Error{loaded.error()};
  const auto listening = parse_listen_address(listen.address).and_then([&](const HostPort& local) {
    return server->listen(local);
  });
  if (!listening) return Error{"cannot listen on " + printable(listen.address) + ": " + listening.error()};
  return {std::move(server)};
}

}  // namespace rayferry::http
