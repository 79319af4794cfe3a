#include "http/transport.h"

#include "http/loop.h"
#include "net/dial.h"

namespace rayferry::http {
namespace {

constexpr std::size_t kMaxResponseBytes = 256 << 20;
constexpr Duration kPluginTimeout = 60s;
constexpr int kMaxRefusals = 5;
constexpr const char* kTooLarge = "the server's answer is larger than 256 MiB";

// Any other request may already have taken effect, and only its caller knows whether that matters.
bool is_safe_to_repeat(const std::string& method) {
  return method == "GET" || method == "HEAD" || method == "OPTIONS" || method == "TRACE";
}

}  // namespace

void Exchange::start() {
  if (const auto valid = validate(request_); !valid) {
    deadline_ = transport_->loop.after(0s, [this, valid] { fail(valid.error()); });
    return;
  }
  deadline_ = transport_->loop.after(request_.timeout, [this] {
    // A NAT may have forgotten the connection, or another API server behind the same address may be healthy.
    if (const auto shared = shared_.lock(); shared && response().status == 0) shared->retire();
    // The timeout may be what a wait for a connection has left of a round one.
    const Duration unit = request_.timeout < 1s ? 1ms : 100ms;
    fail("timed out after " + format_duration((request_.timeout + unit / 2) / unit * unit) + " " + activity_);
  });
  authenticate();
}

void Exchange::cancel() {
  deadline_ = {};
  preparation_ = {};
  disconnect();
  if (Transport* transport = std::exchange(transport_, nullptr))
    transport->exchanges.erase(shared_from_this());
}

void Exchange::disconnect() {
  socket_ = {};
  stream_ = {};
  shared_.reset();
}

bool Exchange::uses_http2() const {
  return credentials_.tls && may_share_connection() && transport_->http2_pool.is_usable();
}

void Exchange::authenticate() {
  disconnect();
  if (const Credentials* credentials = transport_->authenticator.current()) return connect(*credentials);
  activity_ = "waiting for the credential plugin";
  preparation_ = transport_->authenticator.refresh([this](const Result<Credentials>& credentials) {
    credentials ? connect(*credentials) : fail(credentials.error());
  });
}

void Exchange::connect(const Credentials& credentials) {
  credentials_ = credentials;
  if (uses_http2()) {
    may_be_stale_ = transport_->http2_pool.find(credentials_.tls) != nullptr;
    return open_connection();
  }
  // A body that follows could not be sent again if the connection turned out to be stale.
  net::Socket idle = request_.body_follows ? net::Socket() : transport_->pool.take(credentials_.tls);
  may_be_stale_ = bool(idle);
  idle ? transmit(std::move(idle)) : open_connection();
}

void Exchange::open_connection() {
  disconnect();
  activity_ = "connecting";
  if (!uses_http2()) {
    preparation_ = net::dial(
        transport_->loop, transport_->connection, credentials_.tls, net::Protocols::kHttp1,
        [this](Result<net::Socket> socket) { socket ? transmit(std::move(*socket)) : fail(socket.error()); });
  } else if (Http2Connection* shared = transport_->http2_pool.find(credentials_.tls)) {
    transmit(*shared);
  } else {
    preparation_ = transport_->http2_pool.open(credentials_.tls, [this](const Http2Pool::Opened& opened) {
      if (!opened) return fail(opened.error());
      net::Socket& socket = **opened;
      socket ? transmit(std::move(socket)) : open_connection();
    });
  }
}

void Exchange::transmit(Http2Connection& connection) {
  preparation_ = {};
  activity_ = "waiting for the answer";
  http2_response_ = {};
  shared_ = connection.weak_from_this();
  const kubeconfig::Connection& settings = transport_->connection;
  stream_ =
      connection.send(request_, settings.server.path + request_.target,
                      headers_for(request_, settings, credentials_.authorization), http2_response_, *this);
}

void Exchange::on_response(bool is_complete) {
  const auto self = shared_from_this();
  may_be_stale_ = false;
  if (response().body.size() > kMaxResponseBytes) return fail(kTooLarge);
  on_progress();
  if (transport_ != nullptr && is_complete) on_complete();
}

void Exchange::on_stream_failure(Http2Connection::Failure failure, const std::string& error) {
  using enum Http2Connection::Failure;
  if (failure == kHttp1Required) transport_->http2_pool.give_up();
  const bool is_refused = (failure == kRefused || failure == kHttp1Required) && refusals_++ < kMaxRefusals;
  const bool is_stale = std::exchange(may_be_stale_, false) && failure == kLost;
  is_refused || (is_stale && is_safe_to_repeat(request_.method)) ? open_connection() : fail(error);
}

void Exchange::transmit(net::Socket socket) {
  preparation_ = {};
  activity_ = "waiting for the answer";
  reader_.emplace(kMaxResponseBytes, request_.method == "HEAD");
  socket_ = std::move(socket);
  socket_.set_owner(*this);
  socket_.write(encode(request_, transport_->connection, credentials_.authorization));
  on_sent();
}

void Exchange::on_data(std::string_view bytes) {
  const auto self = shared_from_this();
  may_be_stale_ = false;
  const ResponseReader::State state = reader_->feed(bytes);
  if (state == ResponseReader::State::kInHead) return;
  if (state == ResponseReader::State::kMalformed) return fail("the server's answer is not valid HTTP");
  if (state == ResponseReader::State::kTooLarge) return fail(kTooLarge);
  on_progress();
  if (transport_ != nullptr && state == ResponseReader::State::kComplete) on_complete();
}

void Exchange::on_closed(const std::string& error) {
  if (std::exchange(may_be_stale_, false) && is_safe_to_repeat(request_.method)) return open_connection();
  if (error.empty() && reader_->ends_at_close()) return on_complete();
  fail(error.empty() ? "the server closed the connection" : "the connection was lost: " + error);
}

void Exchange::release_connection() {
  if (!socket_ || !reader_->keeps_alive() || socket_.unsent() > 0 || request_.body_follows) return;
  socket_.pause(false);
  transport_->pool.put(std::move(socket_), credentials_.tls);
}

Transport::Transport(net::Loop& loop, kubeconfig::Connection settings)
    : loop(loop),
      connection(std::move(settings)),
      authenticator(loop, connection,
                    [this](auto done) {
                      return run_plugin(this->loop, *connection.exec, kPluginTimeout, std::move(done));
                    }),
      pool(loop),
      http2_pool(loop, connection) {}

Transport::~Transport() {
  for (const auto& exchange : std::exchange(exchanges, {})) exchange->cancel();
}

Handle Transport::start(const std::shared_ptr<Exchange>& exchange) {
  exchanges.insert(exchange);
  exchange->start();
  return Handle([weak = std::weak_ptr(exchange)] {
    if (const auto running = weak.lock()) running->cancel();
  });
}

Result<std::unique_ptr<StreamingClient>> Loop::streaming_client(const kubeconfig::Connection& connection) {
  const kubeconfig::Url& server = connection.server;
  if (server.host.empty() || !validate({.target = "/" + server.host + server.path})) {
    return Error{"the server's URL is not valid"};
  }
  if (const auto valid = validate(connection.impersonation_headers); !valid) return Error{valid.error()};
  auto transport = std::make_unique<Transport>(*this, connection);
  if (const auto loaded = transport->authenticator.load(); !loaded) return Error{loaded.error()};
  return {std::move(transport)};
}

}  // namespace rayferry::http
