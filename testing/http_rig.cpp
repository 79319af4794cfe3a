#include "testing/http_rig.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace rayferry::http::testing {

Folder::Folder() : path_(std::filesystem::temp_directory_path() / "rayferry-http-XXXXXX") {
  REQUIRE(mkdtemp(path_.data()) != nullptr);
}

Folder::~Folder() { std::filesystem::remove_all(path_); }

std::string Folder::write(const std::string& name, const std::string& text) const {
  std::ofstream(path_ + "/" + name) << text;
  return path_ + "/" + name;
}

void Folder::write_identity(const pki::Identity& identity) const {
  write("tls.crt", identity.certificate);
  write("tls.key", identity.key);
}

Handle ManualClock::after(Duration delay, std::function<void()> callback) {
  const auto wanted = std::make_shared<std::function<void()>>(std::move(callback));
  timers_.emplace_back(elapsed_ + delay, wanted);
  return Handle([wanted] {});
}

void ManualClock::advance(Duration time) {
  elapsed_ += time;
  for (const auto& timer : std::exchange(timers_, {})) {
    if (timer.first > elapsed_) {
      timers_.push_back(timer);
    } else if (const auto callback = timer.second.lock()) {
      (*callback)();
    }
  }
}

Rig::Rig() {
  tls_dir.write_identity(pki::issue(authority, "server", {}, {"127.0.0.1", "localhost", "api.test"}));
  auto serving = loop->serve({"127.0.0.1:0", tls_dir.path()}, [this](Request request, auto reply) {
    seen.push_back(request);
    handler(std::move(request), std::move(reply));
  });
  REQUIRE_MESSAGE(serving, serving.error());
  server = std::move(*serving);
  connection.server = {"https", "127.0.0.1", server->port()};
  connection.certificate_authority.data = authority.certificate;
}

void Rig::await(const std::function<bool()>& condition) const {
  bool late = false;
  const Handle deadline = loop->after(60s, [&] { late = true; });
  loop->run_until([&] { return late || condition(); });
  REQUIRE_FALSE(late);
}

std::unique_ptr<Client> Rig::client() const {
  auto made = loop->client(connection);
  REQUIRE_MESSAGE(made, made.error());
  return std::move(*made);
}

Response Rig::send(Client& client, Request request) const {
  std::optional<Response> answer;
  const Handle call =
      client.send(std::move(request), [&](Response response) { answer = std::move(response); });
  REQUIRE_FALSE(answer);
  await([&] { return answer.has_value(); });
  return std::move(*answer);
}

std::unique_ptr<Stream> Rig::stream(Client& client, Request request) const {
  auto stream = std::make_unique<Stream>();
  stream->handle = client.stream(std::move(request),
                                 {[&stream = *stream] { stream.opened = true; },
                                  [&stream = *stream](std::string_view piece) { stream.data += piece; },
                                  [&stream = *stream](Response end) { stream.end = std::move(end); }});
  return stream;
}

void Rig::hold_requests() {
  handler = [this](Request, std::shared_ptr<Responder> reply) { held.push_back(std::move(reply)); };
}

void Rig::serve_by_hand() {
  auto listening = net::Acceptor::listen(*loop, "127.0.0.1", 0, [this](int descriptor) {
    Peer& peer = peers.emplace_back();
    peer.socket = Socket::adopt(*loop, descriptor, peer);
  });
  REQUIRE_MESSAGE(listening, listening.error());
  acceptor = std::move(*listening);
  connection.server = {"http", "127.0.0.1", acceptor->port()};
}

Peer& Rig::next_request() {
  const auto has_head = [](const Peer& peer) { return contains(peer.received, "\r\n\r\n"); };
  await([&] { return std::ranges::any_of(peers, has_head); });
  Peer& peer = *std::ranges::find_if(peers, has_head);
  peer.received.clear();
  return peer;
}

std::unique_ptr<Peer> Rig::connect_by_hand(int port) const {
  auto peer = std::make_unique<Peer>();
  peer->socket = Socket::connect(*loop, "127.0.0.1", port, *peer);
  await([&] { return peer->ready || peer->closed; });
  return peer;
}

}  // namespace rayferry::http::testing
