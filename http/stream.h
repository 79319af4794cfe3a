#pragma once

#include "http/client.h"

namespace rayferry::http {

// A Stream is one party's end of an exchange whose bodies go in pieces. After the status 101 it carries the
// bytes of the new protocol in both directions. A writer that pauses its source while the stream is full
// holds little memory, however slow the peer is.
class Stream {
 public:
  static constexpr std::size_t kFullAtBytes = 16 << 10;

  struct Listener {
    std::function<void(std::string_view)> on_data;
    std::function<void()> on_end;      // The peer's body is complete.
    std::function<void()> on_drained;  // All that was written has been sent.
  };

  virtual ~Stream() = default;
  virtual void write(std::string_view piece) = 0;
  virtual void end() = 0;
  virtual bool is_full() const = 0;
  // While the stream is paused, the peer's pieces wait. One that is already on its way may still arrive.
  virtual void pause(bool paused) = 0;
};

struct CallListener {
  std::function<void(const Response& head)> on_head;
  Stream::Listener body;
  std::function<void(const std::string& error)> on_broken;  // This takes the place of `body.on_end`.
};

// The real Client can also leave both bodies to its caller.
class StreamingClient : public Client {
 public:
  // Sends the request's head. Its timeout ends when the head of the response arrives, whatever the status is.
  // Destroying the Stream ends the exchange.
  virtual std::unique_ptr<Stream> call(Request request, CallListener listener) = 0;
};

}  // namespace rayferry::http
