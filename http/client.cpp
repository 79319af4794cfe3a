#include "http/client.h"

#include <set>

#include "http/credentials.h"
#include "http/loop.h"
#include "http/pool.h"
#include "http/wire.h"
#include "net/dial.h"

namespace rayferry::http {
namespace {

using kubeconfig::Connection;

constexpr std::size_t kMaxResponseBytes = 256 << 20;
constexpr Duration kPluginTimeout = 60s;

class Exchange;

// A Transport is the real Client. It holds what the exchanges of one client share.
struct Transport final : Client {
  Transport(net::Loop& loop, Connection settings)
      : loop(loop),
        connection(std::move(settings)),
        authenticator(loop, connection,
                      [this](auto done) {
                        return run_plugin(this->loop, *connection.exec, kPluginTimeout, std::move(done));
                      }),
        pool(loop) {}
  ~Transport() override;

  Handle send(Request request, std::function<void(Response)> done) override {
    return start(std::move(request), {.on_end = std::move(done)});
  }

  Handle stream(Request request, StreamCallbacks callbacks) override {
    if (!callbacks.on_data) callbacks.on_data = [](std::string_view) {};
    return start(std::move(request), std::move(callbacks));
  }

  Handle start(Request request, StreamCallbacks callbacks);

  net::Loop& loop;
  Connection connection;
  Authenticator authenticator;
  Pool pool;
  std::set<std::shared_ptr<Exchange>> exchanges;
};

// Any other request may already have taken effect, and only its caller knows whether that matters.
bool is_safe_to_repeat(const std::string& method) {
  return method == "GET" || method == "HEAD" || method == "OPTIONS" || method == "TRACE";
}

// An Exchange takes one request from fetching its credentials to the end of its response.
class Exchange final : public std::enable_shared_from_this<Exchange>, net::Socket::Owner {
 public:
  Exchange(Transport& transport, Request request, StreamCallbacks callbacks)
      : transport_(&transport), request_(std::move(request)), callbacks_(std::move(callbacks)) {}

  void start() {
    if (const auto valid = validate(request_); !valid) {
      deadline_ = transport_->loop.after(0s, [this, valid] { fail(valid.error()); });
      return;
    }
    deadline_ = transport_->loop.after(request_.timeout, [this] {
      fail("timed out after " + format_duration(request_.timeout) + " " + activity_);
    });
    authenticate();
  }

  // The caller must hold a reference, because this drops the one that the Transport holds.
  void cancel() {
    deadline_ = {};
    preparation_ = {};
    socket_ = {};
    if (Transport* transport = std::exchange(transport_, nullptr))
      transport->exchanges.erase(shared_from_this());
  }

 private:
  void authenticate() {
    socket_ = {};
    if (const Credentials* credentials = transport_->authenticator.current()) return connect(*credentials);
    activity_ = "waiting for the credential plugin";
    preparation_ = transport_->authenticator.refresh([this](const Result<Credentials>& credentials) {
      credentials ? connect(*credentials) : fail(credentials.error());
    });
  }

  void connect(const Credentials& credentials) {
    credentials_ = credentials;
    net::Socket idle = transport_->pool.take(credentials_.tls);
    if (!idle) return open_connection();
    may_be_stale_ = true;
    transmit(std::move(idle));
  }

  void open_connection() {
    socket_ = {};
    may_be_stale_ = false;
    activity_ = "connecting";
    preparation_ = net::dial(
        transport_->loop, transport_->connection, credentials_.tls,
        [this](Result<net::Socket> socket) { socket ? transmit(std::move(*socket)) : fail(socket.error()); });
  }

  void transmit(net::Socket socket) {
    preparation_ = {};
    activity_ = "waiting for the answer";
    reader_.emplace(kMaxResponseBytes, request_.method == "HEAD");
    socket_ = std::move(socket);
    socket_.set_owner(*this);
    socket_.write(encode(request_, transport_->connection, credentials_.authorization));
  }

  void on_data(std::string_view bytes) override {
    const auto self = shared_from_this();
    may_be_stale_ = false;
    const ResponseReader::State state = reader_->feed(bytes);
    if (state == ResponseReader::State::kInHead) return;
    if (state == ResponseReader::State::kMalformed) return fail("the server's answer is not valid HTTP");
    if (state == ResponseReader::State::kTooLarge) return fail("the server's answer is larger than 256 MiB");
    if (callbacks_.on_data && reader_->message().status / 100 == 2) pass_on();
    if (transport_ != nullptr && state == ResponseReader::State::kComplete) complete();
  }

  void pass_on() {
    if (const auto on_open = std::exchange(callbacks_.on_open, nullptr)) on_open();
    // The piece is moved out, so that a quiet stream holds no buffer.
    const std::string piece = std::exchange(reader_->message().body, {});
    if (transport_ != nullptr && !piece.empty()) callbacks_.on_data(piece);
  }

  void on_closed(const std::string& error) override {
    if (may_be_stale_ && is_safe_to_repeat(request_.method)) return open_connection();
    if (error.empty() && reader_->ends_at_close()) return complete();
    fail(error.empty() ? "the server closed the connection" : "the connection was lost: " + error);
  }

  void complete() {
    if (reader_->keeps_alive() && socket_.unsent() == 0) {
      transport_->pool.put(std::move(socket_), credentials_.tls);
    }
    Message& answer = reader_->message();
    if (answer.status == 401 && !std::exchange(was_refused_, true) &&
        transport_->authenticator.reject(credentials_)) {
      return authenticate();
    }
    finish({answer.status, std::move(answer.headers), std::move(answer.body)});
  }

  void fail(const std::string& error) { finish({.error = error}); }

  void finish(Response response) {
    const auto self = shared_from_this();
    cancel();
    callbacks_.on_end(std::move(response));
  }

  Transport* transport_;  // This is null once the exchange has ended.
  Request request_;
  StreamCallbacks callbacks_;  // If on_data is not set, the body is collected for on_end.
  Credentials credentials_;
  net::Socket socket_;
  std::optional<ResponseReader> reader_;
  const char* activity_ = "";
  // This is true while nothing has arrived on a connection that came from the pool.
  bool may_be_stale_ = false;
  bool was_refused_ = false;
  Handle preparation_;
  Handle deadline_;
};

Transport::~Transport() {
  for (const auto& exchange : std::exchange(exchanges, {})) exchange->cancel();
}

Handle Transport::start(Request request, StreamCallbacks callbacks) {
  const auto exchange = std::make_shared<Exchange>(*this, std::move(request), std::move(callbacks));
  exchanges.insert(exchange);
  exchange->start();
  return Handle([weak = std::weak_ptr(exchange)] {
    if (const auto running = weak.lock()) running->cancel();
  });
}

}  // namespace

Result<std::unique_ptr<Client>> Loop::client(const Connection& connection) {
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
