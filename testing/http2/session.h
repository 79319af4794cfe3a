#pragma once

#include <map>

#include "http/server.h"
#include "net/socket.h"

struct nghttp2_session;

namespace rayferry::http::testing {

// The server's end of one HTTP/2 connection. A request reaches the handler once its whole body has arrived.
class Http2Session final : public std::enable_shared_from_this<Http2Session>, net::Socket::Owner {
 public:
  struct Options {
    Handler handler;
    std::function<void()> on_closed;
    std::uint32_t max_streams = 0;
    std::uint32_t refuse_with = 0;
  };

  Http2Session(Clock& clock, net::Socket socket, Options options);

  void go_away();
  void fall_silent() { silent_ = true; }

 private:
  struct Stream {
    enum Stage { kUnanswered, kAnswering, kEnded, kAborted };
    Request request;
    Stage stage = kUnanswered;
    std::string body;
    std::size_t sent = 0;
    std::function<void()> on_drained;
    std::function<void()> on_abandoned;
  };
  struct Callbacks;
  class Reply;

  void on_data(std::string_view bytes) override;
  void on_drained() override { advance(); }
  void on_closed(const std::string& error) override;
  void advance_soon();
  void advance();

  Clock& clock_;
  net::Socket socket_;
  Options options_;
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_;
  std::map<std::int32_t, Stream> streams_;
  // nghttp2's callbacks may not reenter it, so they leave their work here.
  std::vector<std::function<void()>> deferred_;
  bool silent_ = false;
  std::optional<Handle> advancing_;
};

}  // namespace rayferry::http::testing
