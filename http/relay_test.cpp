#include "http/relay.h"

#include "testing/http_rig.h"

namespace rayferry::http {
namespace {

// The test plays both the caller and the server by hand, with a relay between them.
struct Relayed : testing::Rig {
  Relayed() {
    serve_by_hand();
    upstream = std::move(loop->streaming_client(connection).value());
    const auto pass_on = [this](Request request, const std::shared_ptr<Responder>& responder) {
      request.headers = content_headers(request.headers);
      const auto on_failure = [responder](const Response& failure) {
        responder->send({502, {}, std::to_string(failure.status) + " " + failure.body});
      };
      responder->on_abandoned([handle = std::make_shared<Handle>(relay(
                                   *upstream, request, responder, {{{"X-Via", "relay"}}, on_failure}))] {});
    };
    front = std::move(loop->serve({"127.0.0.1:0", "", [](const Request&) { return true; }}, pass_on).value());
    caller = connect_by_hand(front->port());
  }

  // Sends the request, and returns the server's end once its head has arrived there.
  testing::Peer& ask(const std::string& request) {
    caller->socket.write(request);
    await([&] { return !peers.empty() && contains(peers.front().received, "\r\n\r\n"); });
    return peers.front();
  }

  // Runs the loop until the sender gets no more bytes out.
  void until_stalled(const testing::Peer& sender) const {
    for (std::size_t unsent = 0; std::exchange(unsent, sender.socket.unsent()) != sender.socket.unsent();) {
      bool due = false;
      const Handle pause = loop->after(100ms, [&] { due = true; });
      await([&] { return due; });
    }
  }

  std::unique_ptr<StreamingClient> upstream;
  std::unique_ptr<Server> front;
  std::unique_ptr<testing::Peer> caller;
};

// This is more than the kernel's buffers and the server's limits together.
constexpr std::size_t kLarge = 48 << 20;

TEST_CASE("a relay reads an upload only as fast as the server takes it") {
  Relayed rig;
  testing::Peer& server =
      rig.ask("PUT /a HTTP/1.1\r\nContent-Length: " + std::to_string(kLarge) + "\r\n\r\n");
  CHECK(contains(std::exchange(server.received, {}), "Content-Length: " + std::to_string(kLarge)));
  server.socket.pause(true);
  rig.caller->socket.write(std::string(kLarge, 'x'));
  rig.until_stalled(*rig.caller);
  CHECK(rig.caller->socket.unsent() > 0);

  server.socket.pause(false);
  rig.await([&] { return server.received.size() == kLarge; });
  server.socket.write("HTTP/1.1 204 No Content\r\n\r\n");
  rig.await([&] { return rig.caller->closed; });
  CHECK(rig.caller->received.starts_with("HTTP/1.1 204"));
}

TEST_CASE("a relay reads a response only as fast as its caller takes it") {
  Relayed rig;
  testing::Peer& server = rig.ask("GET /a HTTP/1.0\r\n\r\n");
  rig.caller->socket.pause(true);
  server.socket.write("HTTP/1.1 200 OK\r\nContent-Length: " + std::to_string(kLarge) + "\r\n\r\n");
  server.socket.write(std::string(kLarge, 'x'));
  rig.until_stalled(server);
  CHECK(server.socket.unsent() > 0);

  rig.caller->socket.pause(false);
  rig.await([&] { return rig.caller->closed; });
  CHECK(cut(rig.caller->received, "\r\n\r\n").second.size() == kLarge);
}

TEST_CASE("a relay passes on chunks and the headers of the content, and nothing that follows the request") {
  Relayed rig;
  testing::Peer& server = rig.ask(
      "POST /a HTTP/1.1\r\nAuthorization: secret\r\nImpersonate-User: secret\r\nContent-Type: a/b\r\n"
      "Transfer-Encoding: chunked\r\n\r\n3\r\none\r\n0\r\n\r\nGET /secret HTTP/1.1\r\n\r\n");
  rig.await([&] { return contains(server.received, "\r\n\r\n3\r\none\r\n0\r\n\r\n"); });
  server.socket.write("HTTP/1.1 200 OK\r\nSet-Cookie: secret\r\nContent-Length: 2\r\n\r\nok");
  rig.await([&] { return rig.caller->closed && server.closed; });
  CHECK(contains(server.received, "Content-Type: a/b"));
  CHECK(contains(rig.caller->received, "X-Via: relay"));
  CHECK_FALSE(contains(server.received + rig.caller->received, "secret"));
}

TEST_CASE("a relay carries another protocol in both directions, but only once the server has agreed") {
  Relayed rig;
  testing::Peer& server = rig.ask("GET /a HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n");
  CHECK(contains(std::exchange(server.received, {}), "Connection: Upgrade"));
  SUBCASE("it agrees") {
    server.socket.write("HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\nhello");
    rig.await([&] { return rig.caller->received.ends_with("\r\n\r\nhello"); });
    rig.caller->socket.write("not HTTP");
    rig.await([&] { return server.received == "not HTTP"; });
    server.socket.write("bye");
    server.socket = {};
    rig.await([&] { return rig.caller->closed; });
    CHECK(rig.caller->received.ends_with("hellobye"));
  }
  SUBCASE("it does not") {
    server.socket.write("HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nno");
    rig.await([&] { return contains(rig.caller->received, "no\r\n"); });
    rig.caller->socket.write("GET /secret HTTP/1.1\r\n\r\n");
    rig.caller->socket = {};
    rig.await([&] { return server.closed; });
    CHECK(server.received.empty());
  }
}

TEST_CASE("a relay hands a failure to its owner, and leaves a response that breaks off unfinished") {
  Relayed rig;
  testing::Peer& server = rig.ask("GET /a HTTP/1.1\r\n\r\n");
  SUBCASE("a refusal") {
    server.socket.write("HTTP/1.1 403 Forbidden\r\nContent-Length: 2\r\n\r\nno");
    rig.await([&] { return rig.caller->received.ends_with("403 no"); });
    CHECK(rig.caller->received.starts_with("HTTP/1.1 502"));
  }
  SUBCASE("a break") {
    server.socket.write("HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nha");
    server.socket = {};
    rig.await([&] { return rig.caller->closed; });
    CHECK(rig.caller->received.ends_with("2\r\nha\r\n"));
  }
}

}  // namespace
}  // namespace rayferry::http
