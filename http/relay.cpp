#include "http/relay.h"

#include <set>

#include "base/weakly.h"

namespace rayferry::http {
namespace {

constexpr std::size_t kMaxFailureBytes = 64 << 10;

struct Relay {
  std::shared_ptr<Responder> caller;
  RelayOptions options;
  std::unique_ptr<Stream> server;
  std::optional<Response> failure;
  bool begun = false;

  static void pass(std::string_view piece, Stream& from, Stream& to) {
    to.write(piece);
    from.pause(to.is_full());
  }

  void on_head(const Response& head) {
    if (head.status >= 400) return void(failure = Response{head.status, content_headers(head.headers)});
    Headers headers = content_headers(head.headers);
    std::erase_if(headers, [&](const auto& one) { return !header(options.headers, one.first).empty(); });
    headers.insert(headers.end(), options.headers.begin(), options.headers.end());
    begun = true;
    if (head.status == 204 || head.status == 304) return caller->send({head.status, headers});
    caller->begin(head.status, headers);
  }

  void on_response_data(std::string_view piece) {
    if (!failure) return pass(piece, *server, *caller);
    failure->body += piece;
    if (failure->body.size() < kMaxFailureBytes) return;
    server.reset();
    on_response_end();
  }

  void on_response_end() { failure ? options.on_failure(*failure) : caller->end(); }
  void on_broken(const std::string& error) { begun ? caller->abort() : options.on_failure({.error = error}); }

  void on_request_data(std::string_view piece) const {
    if (server) pass(piece, *caller, *server);
  }
  void on_request_end() const {
    if (server) server->end();
  }
  void on_server_drained() const { caller->pause(false); }
  void on_caller_drained() const {
    if (server) server->pause(false);
  }
};

}  // namespace

Headers content_headers(const Headers& headers) {
  static const std::set<std::string> kept{"accept",
                                          "accept-encoding",
                                          "accept-ranges",
                                          "cache-control",
                                          "content-disposition",
                                          "content-encoding",
                                          "content-length",
                                          "content-range",
                                          "content-type",
                                          "etag",
                                          "if-modified-since",
                                          "if-none-match",
                                          "last-modified",
                                          "range",
                                          "user-agent"};
  Headers result;
  for (const auto& [given, value] : headers) {
    const std::string name = lower(given);
    const bool of_websocket =
        name.starts_with("sec-websocket-") || (name == "upgrade" && lower(value) == "websocket");
    if (of_websocket || kept.contains(name)) result.emplace_back(given, value);
  }
  return result;
}

Handle relay(StreamingClient& server, Request request, std::shared_ptr<Responder> caller,
             RelayOptions options) {
  const auto self = std::make_shared<Relay>(Relay{std::move(caller), std::move(options)});
  self->server = server.call(std::move(request),
                             {weakly(self, &Relay::on_head),
                              {weakly(self, &Relay::on_response_data), weakly(self, &Relay::on_response_end),
                               weakly(self, &Relay::on_server_drained)},
                              weakly(self, &Relay::on_broken)});
  self->caller->listen({weakly(self, &Relay::on_request_data), weakly(self, &Relay::on_request_end),
                        weakly(self, &Relay::on_caller_drained)});
  return Handle([self] { self->server.reset(); });
}

}  // namespace rayferry::http
