#include "http/transport.h"

#include "http/loop.h"
#include "net/dial.h"

namespace rayferry::http {
namespace {

constexpr std::size_t kMaxResponseBytes = 256 << 20;
constexpr Duration kPluginTimeout = 60s;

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
    // The timeout may be what a wait for a connection has left of a round one.
    const Duration unit = request_.timeout < 1s ? 1ms : 100ms;
    fail("timed out after " + format_duration((request_.timeout + unit / 2) / unit * unit) + " " + activity_);
  });
  authenticate();
}

void Exchange::cancel() {
  deadline_ = {};
  preparation_ = {};
  socket_ = {};
  if (Transport* transport = std::exchange(transport_, nullptr))
    transport->exchanges.erase(shared_from_this());
}

void Exchange::authenticate() {
  socket_ = {};
  if (const Credentials* credentials = transport_->authenticator.current()) return connect(*credentials);
  activity_ = "waiting for the credential plugin";
  preparation_ = transport_->authenticator.refresh([this](const Result<Credentials>& credentials) {
    credentials ? connect(*credentials) : fail(credentials.error());
  });
}

void Exchange::connect(const Credentials& credentials) {
  credentials_ = credentials;
  // A body that follows could not be sent again if the connection turned out to be stale.
  net::Socket idle = request_.body_follows ? net::Socket() : transport_->pool.take(credentials_.tls);
  if (!idle) return open_connection();
  may_be_stale_ = true;
  transmit(std::move(idle));
}

void Exchange::open_connection() {
  socket_ = {};
  may_be_stale_ = false;
  activity_ = "connecting";
  preparation_ = net::dial(
      transport_->loop, transport_->connection, credentials_.tls,
      [this](Result<net::Socket> socket) { socket ? transmit(std::move(*socket)) : fail(socket.error()); });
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
  if (state == ResponseReader::State::kTooLarge) return fail("the server's answer is larger than 256 MiB");
  on_progress();
  if (transport_ != nullptr && state == ResponseReader::State::kComplete) on_complete();
}

void Exchange::on_closed(const std::string& error) {
  if (may_be_stale_ && is_safe_to_repeat(request_.method)) return open_connection();
  if (error.empty() && reader_->ends_at_close()) return on_complete();
  fail(error.empty() ? "the server closed the connection" : "the connection was lost: " + error);
}

void Exchange::release_connection() {
  if (!reader_->keeps_alive() || socket_.unsent() > 0 || request_.body_follows) return;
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
      pool(loop) {}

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
