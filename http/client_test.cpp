#include "http/pool.h"
#include "testing/http_rig.h"

namespace rayferry::http::testing {
namespace {

constexpr const char* kEmptyAnswer = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";

TEST_CASE_FIXTURE(Rig, "a request carries its prefix, identity and body, and the answer comes back whole") {
  connection.server.path = "/k8s/c1";
  connection.token.data = "secret";
  connection.impersonation_headers = {{"Impersonate-User", "jane"}};
  handler = [](Request request, auto reply) { reply->send({201, {{"Warning", "299"}}, request.body}); };
  const std::string body(5 << 20, 'x');

  const Response answer = send(*client(), {"POST", "/api?a=b", {{"Content-Type", "text/plain"}}, body});

  CHECK(answer.status == 201);
  CHECK((answer.body == body));
  CHECK(header(answer.headers, "warning") == "299");
  REQUIRE(seen.size() == 1);
  CHECK(seen[0].method + " " + seen[0].target == "POST /k8s/c1/api?a=b");
  CHECK(header(seen[0].headers, "Host") == "127.0.0.1:" + std::to_string(server->port()));
  CHECK(header(seen[0].headers, "Authorization") == "Bearer secret");
  CHECK(header(seen[0].headers, "Impersonate-User") == "jane");
  CHECK(header(seen[0].headers, "User-Agent") == "rayferry");
  CHECK(header(seen[0].headers, "Content-Type") == "text/plain");
}

TEST_CASE_FIXTURE(Rig, "the server must prove its name to a trusted authority") {
  std::string expected;
  SUBCASE("another address") {
    tls_dir.write_identity(pki::issue(authority, "127.0.0.1", {}, {"127.0.0.2"}));
    expected = "IP address mismatch";
  }
  SUBCASE("another name, whatever the common name says") {
    tls_dir.write_identity(pki::issue(authority, "localhost", {}, {"127.0.0.1"}));
    connection.server.host = "localhost";
    expected = "hostname mismatch";
  }
  SUBCASE("not the tls-server-name") {
    connection.tls_server_name = "other.test";
    expected = "hostname mismatch";
  }
  SUBCASE("a tls-server-name that would match any subdomain") {
    connection.tls_server_name = ".test";
    expected = "not a host name";
  }
  SUBCASE("another authority") {
    connection.certificate_authority.data = pki::make_authority("other").certificate;
    expected = "certificate verify failed";
  }
  SUBCASE("the system's roots") {
    connection.certificate_authority = {};
    expected = "certificate verify failed";
  }
  const Response answer = get();
  CHECK(answer.status == 0);
  CHECK_MESSAGE(contains(answer.error, expected), answer.error);
  CHECK(seen.empty());
}

TEST_CASE_FIXTURE(Rig, "a server is reached by name, under tls-server-name, or unverified") {
  SUBCASE("by name") { connection.server.host = "localhost"; }
  SUBCASE("under tls-server-name") {
    tls_dir.write_identity(pki::issue(authority, "server", {}, {"api.test"}));
    connection.tls_server_name = "api.test";
  }
  SUBCASE("unverified") {
    connection.certificate_authority = {};
    connection.insecure_skip_tls_verify = true;
  }
  CHECK(get().body == "ok");
}

TEST_CASE_FIXTURE(Rig, "plain HTTP carries no credentials") {
  serve_by_hand();
  connection.token.data = "secret";
  const auto plain = client();
  const auto call = stream(*plain);
  await([&] { return !peers.empty() && contains(peers.front().received, "\r\n\r\n"); });
  CHECK_FALSE(contains(peers.front().received, "Authorization"));
}

TEST_CASE_FIXTURE(Rig, "text that would break out of its place in a request is refused") {
  const auto api = client();
  CHECK(contains(send(*api, {.target = "/a\r\nX: y"}).error, "target"));
  CHECK(contains(send(*api, {.target = "/a b"}).error, "target"));
  CHECK(contains(send(*api, {"GET /", "/"}).error, "method"));
  CHECK(send(*api, {"GET", "/", {{"A", "secret\nB: c"}}}).error == "the A header holds a control character");
  CHECK(contains(send(*api, {"GET", "/", {{"A: b\r\nC", "d"}}}).error, "name"));
  CHECK(seen.empty());

  auto bad = connection;
  SUBCASE("prefix") { bad.server.path = "/a\r\n"; }
  SUBCASE("impersonation") { bad.impersonation_headers = {{"Impersonate-User", "a\r\nB: c"}}; }
  SUBCASE("token") { bad.token.data = "a\r\nB: c"; }
  CHECK_FALSE(loop->client(bad));
}

TEST_CASE_FIXTURE(Rig, "a redirect is handed back, not followed") {
  handler = [](Request, auto reply) { reply->send({302, {{"Location", "/elsewhere"}}}); };
  CHECK(get().status == 302);
  CHECK(seen.size() == 1);
}

TEST_CASE_FIXTURE(Rig, "failures name their cause") {
  const auto api = client();
  SUBCASE("a closed port") {
    server.reset();
    CHECK(contains(send(*api).error, "Connection refused"));
  }
  SUBCASE("no answer") {
    hold_requests();
    CHECK(contains(send(*api, {.target = "/", .timeout = 49'998'067ns}).error, "timed out after 50ms "));
  }
  SUBCASE("an answer that is cut short") {
    handler = [](Request, auto reply) {
      reply->begin(200, {});
      reply->write("half");
    };
    const Response answer = send(*api);
    CHECK(answer.status == 0);
    CHECK(answer.error == "the server closed the connection");
  }
}

TEST_CASE_FIXTURE(Rig, "a stream arrives piece by piece, has no size limit, and delays no other request") {
  hold_requests();
  const auto api = client();
  const auto watch = stream(*api);
  await([&] { return held.size() == 1; });
  held[0]->begin(200, {});
  await([&] { return watch->opened; });
  for (std::size_t mebibytes = 1; mebibytes <= 20; ++mebibytes) {
    held[0]->write(std::string(1 << 20, 'x'));
    await([&] { return watch->data.size() == mebibytes << 20; });
  }
  handler = [](Request, auto reply) { reply->send({204}); };
  CHECK(send(*api).status == 204);

  held[0]->end();
  await([&] { return watch->end.has_value(); });
  CHECK(watch->end->status == 200);
  CHECK(watch->end->body.empty());
}

TEST_CASE_FIXTURE(Rig, "a refused stream ends with the whole body") {
  handler = [](Request, auto reply) { reply->send({410, {}, "gone"}); };
  const auto api = client();
  const auto watch = stream(*api);
  await([&] { return watch->end.has_value(); });
  CHECK(watch->end->body == "gone");
  CHECK_FALSE(watch->opened);
  CHECK(watch->data.empty());
}

TEST_CASE_FIXTURE(Rig, "a callback may destroy its handle or its client, and nothing follows") {
  auto api = client();
  Handle call;
  std::function<void()> stop;
  SUBCASE("handle") {
    stop = [&] { call = {}; };
  }
  SUBCASE("client") {
    stop = [&] { api.reset(); };
  }
  bool abandoned = false;
  handler = [&](Request, auto reply) {
    reply->begin(200, {});
    reply->write("data");
    reply->on_abandoned([&abandoned, reply] { abandoned = true; });
  };
  int later_calls = 0;
  call = api->stream({.target = "/"},
                     {stop, [&](std::string_view) { ++later_calls; }, [&](Response) { ++later_calls; }});
  await([&] { return abandoned; });
  CHECK(later_calls == 0);
}

TEST_CASE_FIXTURE(Rig, "on a reused connection that dies, only a read is repeated") {
  serve_by_hand();
  const auto api = client();
  const auto first = stream(*api);
  next_request().socket.write(kEmptyAnswer);
  await([&] { return first->end.has_value(); });

  SUBCASE("a read, once") {
    const auto read = stream(*api);
    next_request().socket = {};
    CHECK(peers.size() == 1);
    next_request().socket = {};
    await([&] { return read->end.has_value(); });
    CHECK(read->end->status == 0);
    CHECK(peers.size() == 2);
  }
  SUBCASE("not a write") {
    const auto write = stream(*api, {"POST", "/"});
    next_request().socket = {};
    await([&] { return write->end.has_value(); });
    CHECK(write->end->status == 0);
    CHECK(peers.size() == 1);
  }
  SUBCASE("a write avoids a connection that is already closed") {
    peers.front().socket = {};
    const auto write = stream(*api, {"POST", "/"});
    next_request().socket.write(kEmptyAnswer);
    await([&] { return write->end.has_value(); });
    CHECK(write->end->status == 200);
  }
}

TEST_CASE_FIXTURE(Rig, "an answer may end with its connection, but must be HTTP") {
  serve_by_hand();
  const auto api = client();
  const auto call = stream(*api);
  Socket& socket = next_request().socket;
  int expected = 200;
  SUBCASE("to the close") { socket.write("HTTP/1.0 200 OK\r\n\r\nall"); }
  SUBCASE("not HTTP") {
    socket.write("SSH-2.0\r\n\r\n");
    expected = 0;
  }
  socket = {};
  await([&] { return call->end.has_value(); });
  CHECK(call->end->status == expected);
}

TEST_CASE_FIXTURE(Rig, "an idle connection is closed when it is old, or its certificate is") {
  serve_by_hand();
  ManualClock clock;
  Pool pool(clock);
  pool.put(std::move(connect_by_hand(acceptor->port())->socket), nullptr);
  SUBCASE("old") { clock.advance(59s); }
  SUBCASE("another certificate") { CHECK_FALSE(pool.take(*net::client_context("", false, {}))); }
  await([&] { return !peers.empty() && peers.front().closed; });
}

}  // namespace
}  // namespace rayferry::http::testing
