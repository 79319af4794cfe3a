#include "http/liveness.h"
#include "http/nghttp2.h"
#include "testing/http2/server.h"
#include "testing/http_rig.h"

namespace rayferry::http::testing {
namespace {

struct Http2Rig : Rig {
  Http2Rig() {
    connection.server.port = front.port();
    api = client();
  }
  // Opens that many streams, which the server leaves open.
  void watch(std::size_t count) {
    const Handler usual = handler;
    hold_requests();
    for (std::size_t i = 0; i < count; ++i) watches.push_back(stream(*api));
    await([&] { return held.size() == watches.size(); });
    for (const auto& reply : held) reply->begin(200, {});
    await([&] { return std::ranges::all_of(watches, [](const auto& one) { return one->opened; }); });
    handler = usual;
  }
  void await_event(std::size_t index) {
    held.at(index)->write("event");
    await([&] { return std::ranges::any_of(watches, [](const auto& one) { return one->data == "event"; }); });
  }

  Http2Server front{*loop, 0, {.tls_dir = tls_dir.path()}, [this](Request request, auto reply) {
                      seen.push_back(request);
                      handler(std::move(request), std::move(reply));
                    }};
  std::unique_ptr<Client> api;
  std::vector<std::unique_ptr<Stream>> watches;
  const Request create{"POST", "/jobs", {}, "{}"};
};

TEST_CASE_FIXTURE(Http2Rig, "under HTTP/2, watches and requests share one connection") {
  watch(30);
  CHECK(send(*api).body == "ok");
  await_event(29);
  CHECK(front.connections() == 1);
}

TEST_CASE_FIXTURE(Http2Rig, "under HTTP/2, a request keeps its identity, and bodies may exceed the windows") {
  connection.server.path = "/k8s/c1";
  connection.token.data = "secret";
  handler = [](Request request, auto reply) { reply->send({201, {{"Warning", "299"}}, request.body}); };
  const std::string body(10 << 20, 'x');

  const Response answer = send(*client(), {"POST", "/api?a=b", {{"Content-Type", "text/plain"}}, body});

  CHECK(answer.status == 201);
  CHECK((answer.body == body));
  CHECK(header(answer.headers, "Warning") == "299");
  REQUIRE(seen.size() == 1);
  CHECK(seen[0].method + " " + seen[0].target == "POST /k8s/c1/api?a=b");
  CHECK(header(seen[0].headers, "Host") == "127.0.0.1:" + std::to_string(front.port()));
  CHECK(header(seen[0].headers, "Authorization") == "Bearer secret");
  CHECK(seen[0].headers.back().first == "content-length");  // Only HTTP/2 puts names in lower case.
}

TEST_CASE_FIXTURE(Http2Rig, "beyond the server's limit on streams, further connections are opened") {
  front.max_streams = 3;
  SUBCASE("before the limit is known") {}
  SUBCASE("afterwards") { CHECK(send(*api).status == 200); }
  watch(20);
  CHECK(send(*api, create).status == 200);
  CHECK(front.connections() == 7);
}

TEST_CASE_FIXTURE(Http2Rig, "after a GOAWAY, a watch goes on and a write arrives exactly once") {
  watch(1);
  seen.clear();
  // The write is on its way when the server sends GOAWAY.
  const auto write = stream(*api, create);
  front.stop_keep_alive();
  await([&] { return write->end.has_value(); });
  CHECK(write->end->status == 200);
  CHECK(seen.size() == 1);
  CHECK(front.connections() == 2);
  await_event(0);

  held[0]->end();
  await([&] { return front.connections() == 1; });
  CHECK(watches[0]->end->status == 200);
}

TEST_CASE_FIXTURE(Http2Rig, "a write that the server may have seen is not repeated") {
  watch(1);
  seen.clear();
  hold_requests();
  const auto write = stream(*api, create);
  await([&] { return held.size() == 2; });
  std::string expected = "the stream was reset: INTERNAL_ERROR";
  SUBCASE("its stream is reset") { held.pop_back(); }
  SUBCASE("its connection is cut") {
    front.hang_up();
    expected = "connection";
  }
  await([&] { return write->end.has_value(); });
  CHECK(write->end->status == 0);
  CHECK_MESSAGE(contains(write->end->error, expected), write->end->error);
  CHECK(seen.size() == 1);
}

TEST_CASE_FIXTURE(Http2Rig, "a response that is cut short is no success") {
  handler = [](Request, auto reply) {
    reply->begin(200, {});
    reply->write("half");
  };
  CHECK(send(*api).status == 0);
}

TEST_CASE_FIXTURE(Http2Rig, "a server that refuses every stream is not asked for ever") {
  front.refuse_with = NGHTTP2_REFUSED_STREAM;
  CHECK(send(*api).error == "the stream was reset: REFUSED_STREAM");
}

TEST_CASE_FIXTURE(Http2Rig, "a server that demands HTTP/1.1 gets it") {
  front.refuse_with = NGHTTP2_HTTP_1_1_REQUIRED;
  CHECK(send(*api, create).status == 200);
  REQUIRE(seen.size() == 1);
  CHECK(seen[0].headers.back().first == "Content-Length");
}

TEST_CASE_FIXTURE(Http2Rig, "a cancelled stream ends on the server, and leaves the others alone") {
  watch(2);
  bool abandoned = false;
  held[0]->on_abandoned([&] { abandoned = true; });
  watches.erase(watches.begin());
  await([&] { return abandoned; });
  await_event(1);
}

TEST_CASE_FIXTURE(Http2Rig, "under HTTP/2, a callback may destroy its client, and nothing follows") {
  int calls = 0;
  const auto stop = [&](const Response&) {
    ++calls;
    api.reset();
  };
  const Handle first = api->send(create, stop), second = api->send(create, stop);
  await([&] { return calls > 0 && front.connections() == 0; });
  CHECK(calls == 1);
}

TEST_CASE_FIXTURE(Http2Rig, "once a request has timed out unanswered, the next takes a new connection") {
  watch(1);
  const Handler usual = handler;
  SUBCASE("the link is dead") { front.fall_silent(); }
  SUBCASE("the server hangs, but answers pings") { hold_requests(); }
  CHECK(send(*api, {.target = "/", .timeout = 50ms}).status == 0);
  handler = usual;
  CHECK(send(*api).status == 200);
  CHECK(front.connections() == 2);
}

TEST_CASE_FIXTURE(Http2Rig, "under HTTP/2, a header may have spaces around its value") {
  handler = [](Request, auto reply) { reply->send({200, {{"Via", " proxy "}}}); };
  CHECK(send(*api).status == 200);
}

TEST_CASE("a quiet connection is pinged, and counts as dead only if the ping stays unanswered") {
  const Instant start;
  Liveness liveness(start);
  CHECK_FALSE(liveness.needs_ping(start + 29s));
  CHECK(liveness.needs_ping(start + 30s));
  liveness.requested(start + 3s);
  CHECK(liveness.needs_ping(start + 4s));

  liveness.pinged(start + 4s);
  CHECK_FALSE(liveness.needs_ping(start + 5s));
  CHECK_FALSE(liveness.is_dead(start + 18s));
  CHECK(liveness.is_dead(start + 19s));
  liveness.heard(start + 18s);
  CHECK_FALSE(liveness.is_dead(start + 40s));
}

}  // namespace
}  // namespace rayferry::http::testing
