#pragma once

#include <map>

#include "http/liveness.h"
#include "http/wire.h"
#include "net/socket.h"

struct nghttp2_session;

namespace rayferry::http {

// An Http2Connection carries many exchanges at once, each on a stream of its own. nghttp2 does the framing
// and the flow control.
class Http2Connection final : public std::enable_shared_from_this<Http2Connection>, net::Socket::Owner {
 public:
  enum class Failure {
    kRefused,        // The server has not looked at the request, so it may be sent again whatever it is.
    kHttp1Required,  // The server has refused it too, and asks for HTTP/1.1.
    kLost,           // The whole connection has ended.
    kReset,          // Only this stream has ended.
  };
  // These functions are called only from the loop. Each may destroy the stream's handle, or the connection.
  class Receiver {
   public:
    // This is called whenever more of the response has arrived, from its head onwards.
    virtual void on_response(bool is_complete) = 0;
    virtual void on_stream_failure(Failure failure, const std::string& error) = 0;

   protected:
    ~Receiver() = default;
  };

  // `max_streams` holds until the server has told its own limit.
  Http2Connection(Clock& clock, net::Socket socket, std::size_t max_streams);

  bool is_open() const { return bool(socket_); }
  bool has_room() const;
  std::size_t max_streams() const;
  // The connection takes no further streams, and closes once the present ones have ended.
  void retire() { is_retired_ = true; }
  // The headers come from `headers_for`. The request's body and `response` must outlive the handle.
  Handle send(const Request& request, const std::string& path, const Headers& headers, Message& response,
              Receiver& receiver);

 private:
  struct Stream {
    Receiver* receiver;
    Message* response;
    std::string_view unsent;
    std::size_t head_bytes = 0;
    bool has_head = false;
    bool is_complete = false;
    std::optional<std::uint32_t> closed_with;  // This is one of HTTP/2's error codes.
  };
  struct Callbacks;

  void on_data(std::string_view bytes) override;
  void on_drained() override { advance(); }
  void on_closed(const std::string& error) override;

  Stream* find(std::int32_t id);
  void touch(std::int32_t id);
  void cancel(std::int32_t id);
  void advance_soon();
  void advance();
  void flush();
  void refuse_unsent();
  void deliver();
  void check_liveness();
  void close(const std::string& error);

  Clock& clock_;
  net::Socket socket_;
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_;
  std::map<std::int32_t, Stream> streams_;
  // nghttp2's callbacks may not reenter it, so they only note here which streams have news.
  std::vector<std::int32_t> touched_;
  bool is_retired_ = false;
  std::uint32_t goaway_code_ = 0;
  Liveness liveness_;
  Instant last_used_;
  std::optional<Handle> advancing_;
  Handle check_;
};

}  // namespace rayferry::http
