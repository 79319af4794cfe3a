#include "http/transport.h"

namespace rayferry::http {
namespace {

// A Call is the exchange behind `StreamingClient::call`.
class Call final : public Exchange {
 public:
  Call(Transport& transport, Request request, CallListener listener)
      : Exchange(transport, std::move(request)),
        listener_(std::move(listener)),
        chunked_(request_.body_follows && header(request_.headers, "Content-Length").empty()) {}

  // Bytes that belong to no body are dropped, because the server would take them for another request of ours.
  void write(std::string_view piece) {
    if (piece.empty() || (!request_.body_follows && !upgraded_)) return;
    chunked_ ? put(encode_chunk(piece)) : put(piece);
  }
  void end() {
    if (std::exchange(chunked_, false)) put(encode_chunk({}));
  }
  bool is_full() const { return !socket_ || socket_.unsent() >= Stream::kFullAtBytes; }
  void pause(bool paused) {
    if (socket_) socket_.pause(paused);
  }

 private:
  void put(std::string_view bytes) { socket_ ? socket_.write(bytes) : void(early_ += bytes); }

  // A call may switch protocols, and is slowed down by pausing its socket.
  bool may_share_connection() const override { return false; }

  void on_sent() override {
    socket_.outwait_slow_reader();
    if (!request_.body_follows) return;
    socket_.write(std::exchange(early_, {}));
    if (socket_.unsent() == 0) on_drained();
  }

  void on_drained() override {
    const auto self = shared_from_this();
    listener_.body.on_drained();
  }

  void on_data(std::string_view bytes) override {
    const auto self = shared_from_this();
    upgraded_ ? listener_.body.on_data(bytes) : Exchange::on_data(bytes);
  }

  void on_closed(const std::string& error) override { upgraded_ ? finish() : Exchange::on_closed(error); }

  void on_progress() override {
    Message& answer = response();
    if (!std::exchange(has_head_, true)) {
      deadline_ = {};
      upgraded_ = answer.status == kSwitchingProtocols;
      if (upgraded_ && header(request_.headers, "Upgrade").empty())
        return fail("the server has switched to a protocol that was not asked for");
      // This request is not repeated, but the next one gets fresh credentials.
      if (answer.status == 401) transport_->authenticator.reject(credentials_);
      listener_.on_head({answer.status, std::move(answer.headers)});
    }
    const std::string piece = upgraded_ ? reader_->rest() : std::exchange(answer.body, {});
    if (transport_ != nullptr && !piece.empty()) listener_.body.on_data(piece);
  }

  void on_complete() override {
    if (upgraded_) return;
    release_connection();
    finish();
  }

  void finish() {
    const auto self = shared_from_this();
    cancel();
    listener_.body.on_end();
  }

  void fail(const std::string& error) override {
    const auto self = shared_from_this();
    cancel();
    listener_.on_broken(error);
  }

  CallListener listener_;
  bool chunked_;
  bool has_head_ = false;
  bool upgraded_ = false;
  std::string early_;  // This was written before there was a connection.
};

// The caller's end of a Call. It does nothing once that has ended.
class CallerEnd final : public Stream {
 public:
  CallerEnd(const std::shared_ptr<Call>& call, Handle running) : call_(call), running_(std::move(running)) {}

  void write(std::string_view piece) override {
    if (const auto call = call_.lock()) call->write(piece);
  }
  void end() override {
    if (const auto call = call_.lock()) call->end();
  }
  bool is_full() const override {
    const auto call = call_.lock();
    return call && call->is_full();
  }
  void pause(bool paused) override {
    if (const auto call = call_.lock()) call->pause(paused);
  }

 private:
  std::weak_ptr<Call> call_;
  Handle running_;
};

}  // namespace

std::unique_ptr<Stream> Transport::call(Request request, CallListener listener) {
  const auto call = std::make_shared<Call>(*this, std::move(request), std::move(listener));
  return std::make_unique<CallerEnd>(call, start(call));
}

}  // namespace rayferry::http
