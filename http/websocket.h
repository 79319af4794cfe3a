#pragma once

#include "http/client.h"

namespace rayferry::http {

// The client's side of a WebSocket that is open. It does no I/O, and never holds a whole message of the
// server's.
class WebSocket {
 public:
  struct Piece {
    bool begins_message = false;
    std::string data;
  };

  // Returns the headers that ask for a WebSocket. `protocols` is a list with commas, and may be empty.
  static Headers upgrade_headers(const std::string& protocols = {});

  WebSocket();
  ~WebSocket();

  Result<std::vector<Piece>> feed(std::string_view bytes);
  // True if the server has said that nothing follows, rather than just going away.
  bool is_closed() const;

  // These three return the bytes to send. `feed` may also give cause for some, such as the answer to a ping.
  std::string message(std::string_view binary);
  std::string ping();
  std::string answers();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rayferry::http
