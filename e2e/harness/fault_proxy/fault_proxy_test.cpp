#include "e2e/harness/fault_proxy/fault_proxy.h"

#include "base/json.h"
#include "testing/http_rig.h"

namespace rayferry::proxy {
namespace {

// The rig's server plays the API server.
struct Proxied : http::testing::Rig {
  Proxied() {
    connection.server.port = proxy.port();
    connection.token.data = "caller";
    api = client();
  }
  void always(const Fault& fault) {
    proxy.set_rule([fault](const http::Request&) { return fault; });
  }

  FaultProxy proxy{*loop, connection, tls_dir.path()};
  std::unique_ptr<http::Client> api;
  const http::Request create{"POST", "/jobs", {}, "{}"};
  const http::Request watch{"GET", "/jobs?watch=true"};
};

TEST_CASE_FIXTURE(Proxied, "a request passes with its credentials, and is recorded") {
  handler = [](http::Request, auto reply) { reply->send({201, {{"Warning", "299"}}, "made"}); };
  const http::Response answer = send(*api, create);
  CHECK(answer.body == "made");
  CHECK(http::header(answer.headers, "Warning") == "299");
  CHECK(http::header(seen.at(0).headers, "Authorization") == "Bearer caller");
  CHECK(seen.at(0).body == "{}");
  CHECK(proxy.seen().at(0).request.target == "/jobs");
  CHECK(proxy.seen().at(0).status == 201);
}

TEST_CASE_FIXTURE(Proxied, "a dropped request never reaches the server") {
  always(Fault::drop_request());
  CHECK(send(*api, create).status == 0);
  proxy.set_rule(nullptr);
  CHECK(send(*api).status == 200);
  CHECK(seen.size() == 1);
}

TEST_CASE_FIXTURE(Proxied, "a dropped reply comes after the commit") {
  always(Fault::drop_reply());
  SUBCASE("write") { CHECK(send(*api, create).status == 0); }
  SUBCASE("watch") { CHECK(send(*api, watch).status == 0); }
  CHECK(seen.size() == 1);
  CHECK(proxy.seen().at(0).status == 200);
}

TEST_CASE_FIXTURE(Proxied, "a delayed write commits after its caller has gone") {
  always(Fault::delay());
  auto call = stream(*api, create);
  await([&] { return proxy.seen().size() == 1; });
  call.reset();
  proxy.cut_all_connections();
  always(Fault::delay(1ms));
  CHECK(send(*api).status == 200);
  CHECK(seen.size() == 1);

  proxy.release_delayed();
  await([&] { return proxy.seen().at(0).status == 200; });
  CHECK(seen.at(1).method == "POST");
}

TEST_CASE_FIXTURE(Proxied, "a stalled request is neither answered nor passed on") {
  always(Fault::stall());
  const auto call = stream(*api, create);
  await([&] { return proxy.seen().size() == 1; });
  proxy.set_rule(nullptr);
  CHECK(send(*api).status == 200);
  CHECK_FALSE(call->end);
  CHECK(seen.size() == 1);
}

TEST_CASE_FIXTURE(Proxied, "the fault proxy answers with a Status in the server's place") {
  always(Fault::answer(429, {{"Retry-After", "1"}}));
  const http::Response answer = send(*api, create);
  CHECK(answer.status == 429);
  CHECK(http::header(answer.headers, "Retry-After") == "1");
  CHECK((*Json::parse(answer.body))["code"].integer() == 429);
  CHECK(seen.empty());
}

TEST_CASE_FIXTURE(Proxied, "a watch is streamed, and its end on either side reaches the other") {
  hold_requests();
  auto events = stream(*api, watch);
  await([&] { return held.size() == 1; });
  bool abandoned = false;
  held[0]->on_abandoned([&] { abandoned = true; });
  held[0]->begin(200, {});
  held[0]->write("event\n");
  await([&] { return events->data == "event\n"; });
  const auto final_status = [&] {
    await([&] { return events->end.has_value(); });
    return events->end->status;
  };

  SUBCASE("a clean end") {
    held[0]->end();
    CHECK(final_status() == 200);
  }
  SUBCASE("a broken server") {
    held.clear();
    CHECK(final_status() == 0);
  }
  SUBCASE("a caller that leaves") {
    events.reset();
    await([&] { return abandoned; });
  }
  SUBCASE("a cut") {
    proxy.cut_all_connections();
    CHECK(final_status() == 0);
    await([&] { return abandoned; });
  }
}

TEST_CASE_FIXTURE(Proxied, "a refused watch keeps its status") {
  handler = [](http::Request, auto reply) { reply->send({410, {}, "gone"}); };
  CHECK(send(*api, watch).status == 410);
}

TEST_CASE_FIXTURE(Proxied, "a cut turns away no caller who is still connecting") {
  http::testing::Peer caller;
  caller.socket = net::Socket::connect(*loop, "127.0.0.1", proxy.port(), caller);
  proxy.cut_all_connections();
  CHECK(send(*api).status == 200);
  CHECK(caller.ready);
  CHECK_FALSE(caller.closed);
}

TEST_CASE_FIXTURE(Proxied, "a fault proxy that was down returns on the same port") {
  CHECK(send(*api).status == 200);
  proxy.down();
  CHECK(contains(send(*api).error, "Connection refused"));
  proxy.up();
  CHECK(send(*api).status == 200);
  CHECK(proxy.url() == "https://127.0.0.1:" + std::to_string(connection.server.port));
}

}  // namespace
}  // namespace rayferry::proxy
