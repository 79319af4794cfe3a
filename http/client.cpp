#include "http/client.h"

#include <set>

#include "http/credentials.h"
#include "http/dial.h"
#include "http/pool.h"
#include "http/wire.h"

namespace rayferry::http {
namespace {

using kubeconfig::Connection;

constexpr std::size_t kBodyLimit = 256 << 20;
constexpr Duration kPluginTimeLimit = 60s;

class Exchange;

// What the exchanges of one client share.
struct Link {
  Link(Reactor& reactor, Connection settings)
      : reactor(reactor),
        connection(std::move(settings)),
        credentials(reactor, connection,
                    [this](auto done) {
                      return run_plugin(this->reactor, *connection.exec, kPluginTimeLimit, std::move(done));
                    }),
        pool(reactor) {}

  Reactor& reactor;
  Connection connection;
  Credentials credentials;
  Pool pool;
  std::set<std::shared_ptr<Exchange>> exchanges;
};

std::string host_header(const kubeconfig::Url& server) {
  const std::string host = host_and_port(server.host, server.port);
  return server.port == (server.scheme == "https" ? 443 : 80) ? host.substr(0, host.rfind(':')) : host;
}

std::string encode(const Request& request, const Connection& connection, const std::string& authorization) {
  std::string out;
  out.reserve(512 + request.target.size() + authorization.size() + request.body.size());
  out.append(request.method).append(" ").append(connection.server.path).append(request.target);
  out.append(" HTTP/1.1\r\nHost: ").append(host_header(connection.server)).append("\r\n");
  const auto unless_given = [&](std::string_view name, std::string_view value) {
    if (value.empty() || !header(request.headers, name).empty()) return;
    out.append(name).append(": ").append(value).append("\r\n");
  };
  unless_given("User-Agent", "rayferry");
  unless_given("Authorization", authorization);
  append_headers(out, connection.impersonation_headers);
  append_headers(out, request.headers);
  if (request.body.empty() && request.method == "GET") return out.append("\r\n");
  append_body(out, request.body);
  return out;
}

// Any other request may have taken effect, and only its caller knows whether that matters.
bool is_safe_to_repeat(const std::string& method) {
  return method == "GET" || method == "HEAD" || method == "OPTIONS" || method == "TRACE";
}

// One request, from its credentials to the end of its answer.
class Exchange final : public std::enable_shared_from_this<Exchange>, Socket::Owner {
 public:
  Exchange(Link& link, Request request, StreamCallbacks callbacks)
      : link_(&link), request_(std::move(request)), callbacks_(std::move(callbacks)) {}

  void start() {
    if (const std::string flaw = flaw_in(request_); !flaw.empty()) {
      deadline_ = link_->reactor.after(0s, [this, flaw] { fail(flaw); });
      return;
    }
    deadline_ = link_->reactor.after(request_.timeout, [this] {
      fail("timed out after " + format_duration(request_.timeout) + " " + activity_);
    });
    authenticate();
  }

  // The caller must hold a reference.
  void cancel() {
    deadline_ = {};
    preparation_ = {};
    socket_ = {};
    if (Link* link = std::exchange(link_, nullptr)) link->exchanges.erase(shared_from_this());
  }

 private:
  void authenticate() {
    socket_ = {};
    if (const Proof* proof = link_->credentials.current()) return connect(*proof);
    activity_ = "waiting for the credential plugin";
    preparation_ = link_->credentials.refresh(
        [this](const Result<Proof>& proof) { proof ? connect(*proof) : fail(proof.error()); });
  }

  void connect(const Proof& proof) {
    proof_ = proof;
    Socket idle = link_->pool.take(proof_.tls);
    if (!idle) return open_connection();
    may_be_stale_ = true;
    transmit(std::move(idle));
  }

  void open_connection() {
    socket_ = {};
    may_be_stale_ = false;
    activity_ = "connecting";
    preparation_ = dial(link_->reactor, link_->connection, proof_.tls, [this](Result<Socket> socket) {
      socket ? transmit(std::move(*socket)) : fail(socket.error());
    });
  }

  void transmit(Socket socket) {
    preparation_ = {};
    activity_ = "waiting for the answer";
    reader_.emplace(request_.method == "HEAD" ? Reader::Expect::kResponseHead : Reader::Expect::kResponse,
                    kBodyLimit);
    socket_ = std::move(socket);
    socket_.set_owner(*this);
    socket_.write(encode(request_, link_->connection, proof_.authorization));
  }

  void on_data(std::string_view bytes) override {
    const auto self = shared_from_this();
    may_be_stale_ = false;
    const Reader::State state = reader_->feed(bytes);
    if (state == Reader::State::kInHead) return;
    if (state == Reader::State::kMalformed) return fail("the server's answer is not valid HTTP");
    if (state == Reader::State::kTooLarge) return fail("the server's answer is larger than 256 MiB");
    if (callbacks_.on_data && reader_->message().status / 100 == 2) pass_on();
    if (link_ != nullptr && state == Reader::State::kComplete) complete();
  }

  void pass_on() {
    if (const auto on_open = std::exchange(callbacks_.on_open, nullptr)) on_open();
    // Moved out, so that a quiet stream holds no buffer.
    const std::string piece = std::exchange(reader_->message().body, {});
    if (link_ != nullptr && !piece.empty()) callbacks_.on_data(piece);
  }

  void on_closed(const std::string& error) override {
    if (may_be_stale_ && is_safe_to_repeat(request_.method)) return open_connection();
    if (error.empty() && reader_->ends_at_close()) return complete();
    fail(error.empty() ? "the server closed the connection" : "the connection was lost: " + error);
  }

  void complete() {
    if (reader_->keeps_alive() && reader_->surplus().empty() && socket_.unsent() == 0) {
      link_->pool.put(std::move(socket_), proof_.tls);
    }
    Message& answer = reader_->message();
    if (answer.status == 401 && !std::exchange(was_refused_, true) && link_->credentials.reject(proof_)) {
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

  Link* link_;  // Null once this has ended.
  Request request_;
  StreamCallbacks callbacks_;  // Without on_data, the body is gathered.
  Proof proof_;
  Socket socket_;
  std::optional<Reader> reader_;
  const char* activity_ = "";
  bool may_be_stale_ = false;  // The connection came from the pool, and nothing has come over it since.
  bool was_refused_ = false;
  Handle preparation_;
  Handle deadline_;
};

class PooledClient final : public Client {
 public:
  explicit PooledClient(std::unique_ptr<Link> link) : link_(std::move(link)) {}
  ~PooledClient() override {
    for (const auto& exchange : std::exchange(link_->exchanges, {})) exchange->cancel();
  }

  Handle send(Request request, std::function<void(Response)> done) override {
    return start(std::move(request), {.on_end = std::move(done)});
  }

  Handle stream(Request request, StreamCallbacks callbacks) override {
    if (!callbacks.on_data) callbacks.on_data = [](std::string_view) {};
    return start(std::move(request), std::move(callbacks));
  }

 private:
  Handle start(Request request, StreamCallbacks callbacks) {
    const auto exchange = std::make_shared<Exchange>(*link_, std::move(request), std::move(callbacks));
    link_->exchanges.insert(exchange);
    exchange->start();
    return Handle([weak = std::weak_ptr(exchange)] {
      if (const auto running = weak.lock()) running->cancel();
    });
  }

  std::unique_ptr<Link> link_;
};

}  // namespace

Result<std::unique_ptr<Client>> make_client(Reactor& reactor, const Connection& connection) {
  const kubeconfig::Url& server = connection.server;
  if (server.host.empty() || !flaw_in({.target = "/" + server.host + server.path}).empty()) {
    return Error{"server: not a valid URL"};
  }
  if (const std::string flaw = flaw_in(connection.impersonation_headers); !flaw.empty()) return Error{flaw};
  auto link = std::make_unique<Link>(reactor, connection);
  if (const auto error = link->credentials.load()) return *error;
  return {std::make_unique<PooledClient>(std::move(link))};
}

}  // namespace rayferry::http
