#include "http/client.h"

#include "http/transport.h"

namespace rayferry::http {
namespace {

// A Fetch is the exchange behind `send` and `stream`. It tries once more if its credentials are refused.
class Fetch final : public Exchange {
 public:
  Fetch(Transport& transport, Request request, StreamCallbacks callbacks)
      : Exchange(transport, std::move(request)), callbacks_(std::move(callbacks)) {}

 private:
  bool may_share_connection() const override { return header(request_.headers, "Upgrade").empty(); }

  void on_progress() override {
    if (!callbacks_.on_data || response().status / 100 != 2) return;
    if (const auto on_open = std::exchange(callbacks_.on_open, nullptr)) on_open();
    // The piece is moved out, so that a quiet stream holds no buffer.
    const std::string piece = std::exchange(response().body, {});
    if (transport_ != nullptr && !piece.empty()) callbacks_.on_data(piece);
  }

  void on_complete() override {
    release_connection();
    Message& answer = response();
    if (answer.status == 401 && !std::exchange(was_refused_, true) &&
        transport_->authenticator.reject(credentials_)) {
      return authenticate();
    }
    finish({answer.status, std::move(answer.headers), std::move(answer.body)});
  }

  void fail(const std::string& error) override { finish({.error = error}); }

  void finish(Response response) {
    const auto self = shared_from_this();
    cancel();
    callbacks_.on_end(std::move(response));
  }

  StreamCallbacks callbacks_;  // If on_data is not set, the body is collected for on_end.
  bool was_refused_ = false;
};

}  // namespace

Handle Transport::send(Request request, std::function<void(Response)> done) {
  return start(
      std::make_shared<Fetch>(*this, std::move(request), StreamCallbacks{.on_end = std::move(done)}));
}

Handle Transport::stream(Request request, StreamCallbacks callbacks) {
  if (!callbacks.on_data) callbacks.on_data = [](std::string_view) {};
  return start(std::make_shared<Fetch>(*this, std::move(request), std::move(callbacks)));
}

}  // namespace rayferry::http
