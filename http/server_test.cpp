#include <filesystem>

#include "testing/http_rig.h"
#include "testing/result.h"

namespace rayferry::http::testing {
namespace {

// This fixture serves the same handler on a plain port, and has a peer that writes raw bytes to it.
struct Plain : Rig {
  Plain() {
    server = std::move(*loop->serve({"localhost:0"}, [this](Request request, auto reply) {
      handler(std::move(request), std::move(reply));
    }));
    peer = connect_by_hand(server->port());
  }
  std::string everything_after(std::string_view bytes) {
    peer->socket.write(bytes);
    await([&] { return peer->closed; });
    return peer->received;
  }

  std::unique_ptr<Peer> peer;
};

TEST_CASE_FIXTURE(Plain, "pipelined requests are answered in order on one connection") {
  handler = [](Request request, auto reply) { reply->send({200, {}, request.target + request.body}); };
  CHECK(everything_after("POST /a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n"
                         "HEAD /b HTTP/1.1\r\n\r\n"
                         "GET /c HTTP/1.1\r\nConnection: close\r\n\r\n") ==
        "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n/ax"
        "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n"
        "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\n/c");
}

TEST_CASE_FIXTURE(Plain, "an HTTP/1.0 peer gets a stream without chunks") {
  handler = [](Request, auto reply) {
    reply->begin(200, {});
    reply->write("piece");
    reply->end();
  };
  CHECK(everything_after("GET / HTTP/1.0\r\n\r\n") == "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\npiece");
}

TEST_CASE_FIXTURE(Plain, "a peer that waits for leave to send its body gets it") {
  peer->socket.write(
      "PUT / HTTP/1.1\r\nExpect: 100-continue\r\nConnection: close\r\nContent-Length: 1\r\n\r\n");
  await([&] { return peer->received == "HTTP/1.1 100 Continue\r\n\r\n"; });
  CHECK(everything_after("x").ends_with("ok"));
}

TEST_CASE_FIXTURE(Plain, "what is not HTTP is refused") {
  CHECK(everything_after("\x16\x03\x01 hello\r\n\r\n").starts_with("HTTP/1.1 400 "));
}

TEST_CASE_FIXTURE(Plain, "a request with two lengths is refused") {
  std::string second;
  SUBCASE("two numbers") { second = "Content-Length: 2"; }
  SUBCASE("a number and chunks") { second = "Transfer-Encoding: chunked"; }
  CHECK(everything_after("POST / HTTP/1.1\r\nContent-Length: 1\r\n" + second + "\r\n\r\n")
            .starts_with("HTTP/1.1 400 "));
}

TEST_CASE_FIXTURE(Plain, "a header may be long, and a trailer does not count as one") {
  handler = [](Request request, auto reply) {
    reply->send(
        {200, {}, std::to_string(header(request.headers, "Long").size()) + header(request.headers, "Late")});
  };
  CHECK(everything_after("POST / HTTP/1.1\r\nConnection: close\r\nTransfer-Encoding: chunked\r\nLong: " +
                         std::string(100'000, 'x') + "\r\n\r\n0\r\nLate: trailer\r\n\r\n")
            .ends_with("\r\n100000"));
}

TEST_CASE_FIXTURE(Plain, "a pipelined request waits for a response that comes later") {
  Handle timer;
  handler = [&](Request request, auto reply) {
    timer = loop->after(1ms, [request, reply] { reply->send({200, {}, request.target}); });
  };
  CHECK(everything_after("GET /a HTTP/1.1\r\n\r\nGET /b HTTP/1.1\r\nConnection: close\r\n\r\n") ==
        "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n/a"
        "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\n/b");
}

TEST_CASE_FIXTURE(Plain, "a peer that falls far behind is cut off") {
  bool abandoned = false;
  handler = [&](Request, auto reply) {
    reply->on_abandoned([&abandoned, reply] { abandoned = true; });
    reply->begin(200, {});
    for (int mebibytes = 0; mebibytes < 64; ++mebibytes) reply->write(std::string(1 << 20, 'x'));
    reply->end();
    CHECK_FALSE(abandoned);
  };
  CHECK(everything_after("GET / HTTP/1.1\r\n\r\n").size() < 32 << 20);
  await([&] { return abandoned; });
}

TEST_CASE_FIXTURE(Rig, "a request may have 8 MiB and no more") {
  const auto api = client();
  CHECK(send(*api, {"POST", "/", {}, std::string(8 << 20, 'x')}).status == 200);
  CHECK(send(*api, {"POST", "/", {}, std::string((8 << 20) + 1, 'x')}).status == 413);
  CHECK(seen.size() == 1);
}

TEST_CASE_FIXTURE(Rig, "an answer with a line break in a header is not sent") {
  handler = [](Request, auto reply) { reply->send({200, {{"A", "b\r\nC: d"}}}); };
  const Response answer = get();
  CHECK(answer.status == 500);
  CHECK(header(answer.headers, "C").empty());
}

TEST_CASE_FIXTURE(Rig, "a responder outlives its peer and its server") {
  hold_requests();
  const auto api = client();
  const auto call = stream(*api);
  await([&] { return held.size() == 1; });
  bool abandoned = false;
  held[0]->on_abandoned([&] { abandoned = true; });
  SUBCASE("peer") {
    call->handle = {};
    held[0]->begin(200, {});
    for (int i = 0; i < 3; ++i) held[0]->write("into a closed socket, which raises SIGPIPE");
    await([&] { return abandoned; });
  }
  SUBCASE("server") {
    server.reset();
    await([&] { return call->end.has_value(); });
    CHECK_FALSE(abandoned);
  }
  held[0]->send({200});
  CHECK(held[0]->verified_peer(authority.certificate).empty());
}

TEST_CASE_FIXTURE(Rig, "a server that stops releases a responder that only its own callback holds") {
  const auto token = std::make_shared<int>();
  const auto spare = token;
  handler = [&](Request, auto reply) {
    reply->on_abandoned([reply, token] {});
    reply->begin(200, {});
  };
  const auto api = client();
  const auto call = stream(*api);
  await([&] { return call->opened; });
  SUBCASE("by hanging up") { server->hang_up(); }
  SUBCASE("by being destroyed") { server.reset(); }
  CHECK(token.use_count() == 2);
  await([&] { return call->end.has_value(); });
}

TEST_CASE_FIXTURE(Rig, "a handler may destroy its server") {
  handler = [&](Request, auto) { server.reset(); };
  CHECK(get().status == 0);
}

TEST_CASE_FIXTURE(Rig, "a client certificate is optional, and counts only under its authority") {
  handler = [&](Request, auto reply) {
    reply->send({200, {}, "<" + reply->verified_peer(authority.certificate) + ">"});
  };
  const auto name_with = [&](const pki::Identity& identity) {
    connection.client_certificate.data = identity.certificate;
    connection.client_key.data = identity.key;
    return get().body;
  };
  CHECK(name_with({}) == "<>");
  CHECK(name_with(pki::issue(authority, "front-proxy", {"group"}, {})) == "<front-proxy>");
  CHECK(name_with(pki::issue(pki::make_authority("test authority"), "front-proxy", {}, {})) == "<>");
}

TEST_CASE_FIXTURE(Rig, "a certificate swapped in by symlink is served, and half of one is not") {
  namespace fs = std::filesystem;
  const pki::Identity next_authority = pki::make_authority("next");
  const pki::Identity next = pki::issue(next_authority, "server", {}, {"127.0.0.1"});
  const Folder next_dir;
  next_dir.write_identity(next);
  const auto swap_in = [&](const std::string& name) {
    fs::create_symlink(next_dir.path() + "/" + name, tls_dir.path() + "/link");
    fs::rename(tls_dir.path() + "/link", tls_dir.path() + "/" + name);
  };
  swap_in("tls.crt");
  CHECK(get().status == 200);
  swap_in("tls.key");
  CHECK(get().status == 0);
  connection.certificate_authority.data = next_authority.certificate;
  CHECK(get().status == 200);
}

TEST_CASE_FIXTURE(Rig, "a server that cannot start says why") {
  const auto refusal = [&](const Listen& listen) { return error_of(loop->serve(listen, handler)); };
  CHECK(refusal({"8080"}) == "cannot listen on 8080: the address must have the form HOST:PORT");
  CHECK(contains(refusal({"127.0.0.1:65536"}), "port"));
  CHECK(contains(refusal({"127.0.0.1:"}), "port"));
  CHECK(contains(refusal({"127.0.0.1:" + std::to_string(server->port())}), "Address already in use"));
  const Folder other;
  CHECK(contains(refusal({"127.0.0.1:0", other.path()}), "tls.crt"));
  other.write_identity({authority.certificate, pki::make_authority("other").key});
  CHECK(contains(refusal({"127.0.0.1:0", other.path()}), "the key does not belong to the certificate"));
}

}  // namespace
}  // namespace rayferry::http::testing
