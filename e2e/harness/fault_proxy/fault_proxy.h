#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "testing/http2/server.h"

namespace rayferry::proxy {

// What becomes of one request.
struct Fault {
  enum class Kind { kPass, kDropRequest, kDropReply, kDelay, kStall, kAnswer, kForward };

  static Fault pass() { return {}; }
  // The stream is reset, and the server never hears of the request. Under HTTP/1.1 the connection closes.
  static Fault drop_request() { return {Kind::kDropRequest}; }
  // The same happens, but only once the server has answered.
  static Fault drop_reply() { return {Kind::kDropReply}; }
  // The server gets the request after `time` or on release_delayed(), even if the caller has left by then.
  static Fault delay(Duration time = Duration::max()) { return {Kind::kDelay, time}; }
  // The request is never answered, and the server never hears of it.
  static Fault stall() { return {Kind::kStall}; }
  // The fault proxy answers in the server's place, with a Status object.
  static Fault answer(int status, http::Headers headers = {}) {
    return {Kind::kAnswer, {}, status, std::move(headers)};
  }
  // The fault proxy answers with a success, as a Service behind the API server's own proxy would.
  static Fault serve(std::string body) { return {Kind::kAnswer, {}, 200, {}, std::move(body)}; }
  // The request goes to that server, with the part of its path that follows /proxy.
  static Fault forward(http::StreamingClient& service) {
    return {.kind = Kind::kForward, .service = &service};
  }

  Kind kind = Kind::kPass;
  Duration time{};
  int status = 0;
  http::Headers headers;
  std::string body;
  http::StreamingClient* service = nullptr;
};

using Rule = std::function<Fault(const http::Request&)>;

struct Seen {
  http::Request request;
  Fault::Kind fault = Fault::Kind::kPass;
  int status = 0;  // This is the server's own answer, delivered or not. It is 0 until there is one.
};

// Sits on loopback between a client and an API server, and misbehaves on demand. It works only while its
// loop runs. A failure to set it up throws std::runtime_error.
class FaultProxy {
 public:
  // The proxy serves the certificate in `tls_dir`. The caller's Authorization header overrides that of
  // `upstream`.
  FaultProxy(http::Loop& loop, const kubeconfig::Connection& upstream, std::string tls_dir);
  FaultProxy(const FaultProxy&) = delete;

  int port() const { return port_; }
  // Returns "https://127.0.0.1:PORT".
  std::string url() const;
  // Returns all requests so far, in order of arrival.
  const std::vector<Seen>& seen() const { return seen_; }
  // The count includes watches.
  std::size_t open_calls() const { return calls_.size(); }

  // The rule applies to requests from now on. A null rule lets all of them pass.
  void set_rule(Rule rule) { rule_ = std::move(rule); }
  void release_delayed();
  // Watches end. Other requests that were let through still reach the server. The port stays open.
  void cut_all_connections();
  // Cuts all connections, and refuses new ones until up(), which opens the same port.
  void down();
  void up();
  // This gives the faults of HTTP/2, such as GOAWAY. The proxy must be up.
  http::testing::Http2Server& front() { return *front_; }

 private:
  struct Call {
    std::shared_ptr<http::Responder> reply;
    Handle progress;
    bool is_delayed = false;
  };

  // An id is an index into `seen_`.
  void receive(http::Request request, std::shared_ptr<http::Responder> reply);
  void forward(std::size_t id);
  void forward_stream(std::size_t id, http::Request request);
  void conclude(std::size_t id, http::Response response);

  http::Loop& loop_;
  std::string tls_dir_;
  int port_ = 0;
  Rule rule_;
  std::vector<Seen> seen_;
  std::unique_ptr<http::Client> upstream_;
  std::unique_ptr<http::testing::Http2Server> front_;
  std::map<std::size_t, Call> calls_;
};

}  // namespace rayferry::proxy
