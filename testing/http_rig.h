#pragma once

#include <doctest/doctest.h>

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "http/reactor.h"
#include "http/socket.h"
#include "testing/pki.h"

// What the tests of this folder, and of the relay, share. Everything listens on loopback.
namespace rayferry::http::testing {

// A temporary folder.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  ~Folder();
  const std::string& path() const { return path_; }
  // Returns the file's path.
  std::string write(const std::string& name, const std::string& text) const;
  void write_identity(const pki::Identity& identity) const;

 private:
  std::string path_;
};

// Time that moves only when told to.
class ManualClock final : public Clock {
 public:
  Instant now() const override { return Instant(elapsed_); }
  WallTime wall() const override { return WallTime(elapsed_); }
  double random() override { return 0; }
  Handle after(Duration delay, std::function<void()> callback) override;
  void advance(Duration time);

 private:
  Duration elapsed_{};
  std::vector<std::pair<Duration, std::weak_ptr<std::function<void()>>>> timers_;
};

// One end of a connection, byte by byte.
struct Peer final : Socket::Owner {
  void on_ready() override { ready = true; }
  void on_data(std::string_view bytes) override { received += bytes; }
  void on_closed(const std::string&) override { closed = true; }

  Socket socket;
  std::string received;
  bool ready = false;
  bool closed = false;
};

// A streamed answer, as far as it has come.
struct Stream {
  bool opened = false;
  std::string data;
  std::optional<Response> end;
  Handle handle;
};

// A loop and a TLS server that answers "ok" until `handler` is replaced.
struct Rig {
  Rig();

  Reactor& reactor() const { return static_cast<Reactor&>(*loop); }
  void await(const std::function<bool()>& condition) const;
  std::unique_ptr<Client> client() const;
  Response send(Client& client, Request request = {.target = "/"}) const;
  // With a new client.
  Response get() const { return send(*client()); }
  std::unique_ptr<Stream> stream(Client& client, Request request = {.target = "/"}) const;

  // From now on the server leaves its answers to the test, in `held`.
  void hold_requests();
  // Points `connection` at a plain port whose connections land in `peers`.
  void serve_by_hand();
  // Waits for one of `peers` to have a request's head, and takes that away.
  Peer& next_request();
  std::unique_ptr<Peer> connect_by_hand(int port) const;

  std::unique_ptr<Loop> loop = Loop::create();
  pki::Identity authority = pki::make_authority("test authority");
  Folder tls_dir;
  Handler handler = [](Request, std::shared_ptr<Responder> reply) { reply->send({200, {}, "ok"}); };
  std::vector<Request> seen;
  std::vector<std::shared_ptr<Responder>> held;
  std::unique_ptr<Server> server;
  kubeconfig::Connection connection;
  std::optional<Acceptor> acceptor;
  std::list<Peer> peers;
};

}  // namespace rayferry::http::testing
