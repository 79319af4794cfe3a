#include "net/dial.h"

#include <openssl/ssl.h>

#include "net/tunnel.h"
#include "testing/http_rig.h"

namespace rayferry::http::testing {
namespace {

net::TlsSession server_session(const pki::Identity& identity) {
  const net::TlsContext context = net::server_context({identity.certificate, identity.key}).value();
  net::TlsSession session(SSL_new(context.get()), SSL_free);
  SSL_set_accept_state(session.get());
  return session;
}

using namespace std::string_literals;

// The test plays the proxy, and joins the client to the rig's server whatever name it asks for.
struct Proxied : Rig {
  void use_proxy(const std::string& scheme) {
    serve_by_hand();
    connection.proxy = {scheme, "127.0.0.1", acceptor->port(), "", "user:password"};
    connection.server = {"https", "api.test", 443};
    api = client();
    call = stream(*api);
    await([&] { return !peers.empty(); });
  }
  void expect(const std::string& question, std::string answer) {
    Peer& peer = peers.front();
    await([&] { return peer.received.size() >= question.size(); });
    CHECK(std::exchange(peer.received, {}) == question);
    peer.socket.write(std::move(answer));
  }
  Response joined_to_server() {
    Peer& near = peers.front();
    const auto far = connect_by_hand(server->port());
    await([&] {
      if (!near.received.empty()) far->socket.write(std::exchange(near.received, {}));
      if (!far->received.empty()) near.socket.write(std::exchange(far->received, {}));
      return call->end.has_value();
    });
    return *call->end;
  }

  std::unique_ptr<Client> api;
  std::unique_ptr<Stream> call;
};

constexpr const char* kConnect =
    "CONNECT api.test:443 HTTP/1.1\r\nHost: api.test:443\r\nUser-Agent: rayferry\r\n"
    "Proxy-Authorization: Basic dXNlcjpwYXNzd29yZA==\r\n\r\n";

TEST_CASE_FIXTURE(Proxied, "a request passes through each kind of proxy") {
  handler = [](Request, auto reply) { reply->send({200, {}, std::string(1 << 20, 'x')}); };
  SUBCASE("http") {
    use_proxy("http");
    expect(kConnect, "HTTP/1.1 200 Connection established\r\n\r\n");
  }
  SUBCASE("http, with a long answer") {
    use_proxy("http");
    expect(kConnect, "HTTP/1.1 200 OK\r\nVia: " + std::string(20'000, 'x') + "\r\n\r\n");
  }
  SUBCASE("https") {
    use_proxy("https");
    const pki::Identity identity = pki::issue(authority, "proxy", {}, {"127.0.0.1"});
    peers.front().socket.start_tls(server_session(identity));
    expect(kConnect, "HTTP/1.1 200 OK\r\n\r\n");
  }
  SUBCASE("socks5") {
    use_proxy("socks5");
    expect("\5\2\0\2"s, "\5\2");
    expect("\1\4user\10password", "\1\0"s);
    expect("\5\1\0\3\10api.test\1\273"s, "\5\0\0\1\0\0\0\0\0\0"s);
  }
  CHECK(joined_to_server().error == "");
  CHECK(call->data.size() == 1 << 20);
  CHECK(header(seen.at(0).headers, "Host") == "api.test");
  CHECK(header(seen.at(0).headers, "Proxy-Authorization").empty());
}

TEST_CASE_FIXTURE(Proxied, "a proxy that refuses, or cannot be trusted, is named without its password") {
  std::string cause;
  SUBCASE("http") {
    use_proxy("http");
    expect(kConnect, "HTTP/1.1 407 No\r\nContent-Length: 2\r\n\r\nno");
    cause = "it refused with status 407";
  }
  SUBCASE("https") {
    use_proxy("https");
    const pki::Identity identity = pki::issue(authority, "proxy", {}, {"api.test"});
    peers.front().socket.start_tls(server_session(identity));
    cause = "the TLS handshake failed: certificate verify failed: IP address mismatch";
  }
  SUBCASE("socks5") {
    use_proxy("socks5");
    expect("\5\2\0\2"s, "\5\377");
    cause = "it wants another user and password";
  }
  await([&] { return call->end.has_value(); });
  CHECK(call->end->error ==
        "cannot connect through the proxy 127.0.0.1:" + std::to_string(acceptor->port()) + ": " + cause);
}

TEST_CASE("SOCKS5 takes an address as such, and its replies in any pieces") {
  const auto tunnel = net::Tunnel::through({"socks5"}, {"https", "::1", 1});
  CHECK(tunnel->start()->to_send == "\5\1\0"s);
  CHECK(tunnel->feed("\5")->to_send.empty());
  CHECK(tunnel->feed("\0"s)->to_send == "\5\1\0\4"s + std::string(15, 0) + "\1\0\1"s);
  for (const char byte : "\5\0\0\3\2ab\0"s) CHECK_FALSE(tunnel->feed({&byte, 1})->is_open);
  CHECK(tunnel->feed("\1")->is_open);
}

TEST_CASE("a kubeconfig from a Secret is permitted no link-local address") {
  kubeconfig::Connection connection{.refuse_link_local = true};
  for (const char* address :
       {"169.254.0.1", "169.254.255.255", "::ffff:169.254.0.1", "fe80::1", "febf::1%1"}) {
    CAPTURE(address);
    CHECK_FALSE(net::permitted(connection, {address}));
    CHECK(*net::permitted(connection, {address, "::1"}) == net::Addresses{"::1"});
    CHECK(net::permitted({}, {address}));
  }
  const net::Addresses ordinary = {"127.0.0.1", "169.253.0.1", "10.169.254.1", "fd00::1"};
  CHECK(*net::permitted(connection, ordinary) == ordinary);

  connection.server.host = "169.254.0.1";  // The server is behind a proxy, whose own address is allowed.
  CHECK_FALSE(net::permitted(connection, {"127.0.0.1"}));
}

}  // namespace
}  // namespace rayferry::http::testing
