#pragma once

#include <doctest/doctest.h>

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "http/loop.h"
#include "net/socket.h"
#include "testing/pki.h"

// The tests of net/, http/ and the fault proxy share these fixtures. Everything listens on loopback.
namespace rayferry::http::testing {

using net::Socket;

// A Folder is a temporary folder that is removed with its content.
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

// The time of a ManualClock moves only when `advance` is called.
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

// A Peer is one end of a connection, on which a test reads and writes raw bytes.
struct Peer final : Socket::Owner {
  void on_ready() override { ready = true; }
  void on_data(std::string_view bytes) override { received += bytes; }
  void on_closed(const std::string&) override { closed = true; }

  Socket socket;
  std::string received;
  bool ready = false;
  bool closed = false;
};

// A Stream holds as much of a streamed response as has arrived.
struct Stream {
  bool opened = false;
  std::string data;
  std::optional<Response> end;
  Handle handle;
};

// A Rig is a loop and a TLS server that answers "ok" until `handler` is replaced.
struct Rig {
  Rig();

  void await(const std::function<bool()>& condition) const;
  std::unique_ptr<Client> client() const;
  Response send(Client& client, Request request = {.target = "/"}) const;
  // Sends a GET with a new client.
  Response get() const { return send(*client()); }
  std::unique_ptr<Stream> stream(Client& client, Request request = {.target = "/"}) const;

  // From now on, the server leaves each response to the test, which finds the responders in `held`.
  void hold_requests();
  // Points `connection` at a plain port whose connections land in `peers`.
  void serve_by_hand();
  // Waits until one of `peers` has received a request's head, clears what it received, and returns it.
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
  std::optional<net::Acceptor> acceptor;
  std::list<Peer> peers;
};

}  // namespace rayferry::http::testing
