#include "net/dial.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/url.h"
#include "kubeconfig/address.h"
#include "net/tunnel.h"

namespace rayferry::net {
namespace {

constexpr Duration kConnectTimeout = 30s;
// An address that does not answer must leave time for the other addresses.
constexpr Duration kFallbackDelay = 3s;
constexpr Duration kHandshakeTimeout = 10s;

class Dial final : Socket::Owner {
 public:
  Dial(Loop& loop, const kubeconfig::Connection& connection, TlsContext tls, Protocols protocols,
       std::function<void(Result<Socket>)> done)
      : loop_(loop),
        connection_(connection),
        tls_(std::move(tls)),
        protocols_(protocols),
        done_(std::move(done)) {
    set_timeout(kConnectTimeout, "looking the name up");
    lookup_ = loop.resolve(first_hop().host, [this](const Result<Addresses>& found) {
      auto allowed = found ? permitted(connection_, *found) : found;
      if (!allowed) return finish(Error{allowed.error()});
      untried_ = std::move(*allowed);
      connect();
    });
  }

 private:
  enum class Stage { kConnecting, kSecuringProxy, kTunnelling, kSecuring };

  const kubeconfig::Url& first_hop() const {
    return connection_.proxy ? *connection_.proxy : connection_.server;
  }

  void set_timeout(Duration time, const char* activity) {
    deadline_ = loop_.after(time, [this, activity] { on_closed(fmt::format("timed out {}", activity)); });
  }

  void connect() {
    socket_ = Socket::connect(loop_, untried_.front(), first_hop().port, *this);
    untried_.erase(untried_.begin());
    set_timeout(untried_.empty() ? kConnectTimeout : kFallbackDelay, "connecting");
  }

  void on_ready() override {
    if (stage_ == Stage::kSecuring) return finish(std::move(socket_));
    if (!connection_.proxy) return secure_server();
    if (stage_ == Stage::kConnecting && connection_.proxy->scheme == "https") {
      // As in client-go, the proxy is trusted on the same terms as the server.
      const auto context = tls_ ? Result<TlsContext>(tls_) : client_context("", true, {});
      return secure(Stage::kSecuringProxy, *context, connection_.proxy->host);
    }
    stage_ = Stage::kTunnelling;
    set_timeout(kConnectTimeout, "waiting for the proxy");
    tunnel_ = Tunnel::through(*connection_.proxy, connection_.server);
    continue_tunnel(tunnel_->start());
  }

  void on_data(std::string_view bytes) override {
    if (stage_ != Stage::kTunnelling) return fail("the peer sent data before it was asked for any");
    continue_tunnel(tunnel_->feed(bytes));
  }

  void on_closed(const std::string& error) override {
    if (stage_ == Stage::kConnecting && !untried_.empty()) return connect();
    fail(error.empty() ? "the connection was closed" : error);
  }

  void continue_tunnel(const Result<Tunnel::Step>& step) {
    if (!step) return fail(step.error());
    if (step->is_open) return secure_server();
    socket_.write(step->to_send);
  }

  void secure_server() {
    if (!tls_) return finish(std::move(socket_));
    const std::string& name = connection_.tls_server_name;
    secure(Stage::kSecuring, tls_, name.empty() ? connection_.server.host : name);
  }

  void secure(Stage stage, const TlsContext& context, const std::string& name) {
    stage_ = stage;
    auto session = client_session(context, name);
    if (!session) return fail(session.error());
    if (stage == Stage::kSecuring && protocols_ == Protocols::kHttp1OrHttp2) offer_http2(**session);
    set_timeout(kHandshakeTimeout, "in the TLS handshake");
    socket_.start_tls(std::move(*session));
  }

  void fail(const std::string& cause) {
    const bool at_proxy = connection_.proxy && stage_ != Stage::kSecuring;
    const kubeconfig::Url& peer = at_proxy ? *connection_.proxy : connection_.server;
    finish(Error{fmt::format("cannot connect {} {}: {}", at_proxy ? "through the proxy" : "to",
                             printable(join_host_port(peer.host, peer.port)), cause)});
  }

  // The callback may destroy this object.
  void finish(Result<Socket> outcome) {
    lookup_ = {};
    deadline_ = {};
    socket_ = {};
    std::exchange(done_, nullptr)(std::move(outcome));
  }

  Loop& loop_;
  const kubeconfig::Connection& connection_;
  TlsContext tls_;
  Protocols protocols_;
  std::function<void(Result<Socket>)> done_;
  Stage stage_ = Stage::kConnecting;
  Addresses untried_;
  Socket socket_;
  std::unique_ptr<Tunnel> tunnel_;
  Handle lookup_;
  Handle deadline_;
};

}  // namespace

Handle dial(Loop& loop, const kubeconfig::Connection& connection, TlsContext tls, Protocols protocols,
            std::function<void(Result<Socket>)> done) {
  return Handle(
      [dial = std::make_shared<Dial>(loop, connection, std::move(tls), protocols, std::move(done))] {});
}

Result<Addresses> permitted(const kubeconfig::Connection& connection, Addresses addresses) {
  if (!connection.refuse_link_local) return addresses;
  std::erase_if(addresses, kubeconfig::is_link_local);
  if (!addresses.empty() && !kubeconfig::is_link_local(connection.server.host)) return addresses;
  return Error{"the server or its proxy has a link-local address, which this kubeconfig may not use"};
}

}  // namespace rayferry::net
