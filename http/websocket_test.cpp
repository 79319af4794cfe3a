#include "http/websocket.h"

#include <doctest/doctest.h>

namespace rayferry::http {
namespace {

using namespace std::string_literals;

TEST_CASE("a WebSocket's messages are the same wherever its bytes are cut, and its pings are answered") {
  const std::string bytes = "\x01\x02on\x89\x01?\x80\x01"s + "e\x82\x00\x82\x03two\x88\x00"s;
  for (std::size_t cut = 0; cut < bytes.size(); ++cut) {
    WebSocket socket;
    std::string shown;
    std::string sent;
    for (const std::string& part : {bytes.substr(0, cut), bytes.substr(cut, bytes.size() - cut - 1)}) {
      const auto pieces = socket.feed(part);
      for (const auto& piece : pieces.value()) shown += (piece.begins_message ? "|" : "") + piece.data;
      sent += socket.answers();
    }
    CHECK(shown == "|one|two");
    CHECK(sent.starts_with("\x8a\x81"));
    CHECK_FALSE(socket.is_closed());
    CHECK(socket.feed(bytes.substr(bytes.size() - 1)));
    CHECK(socket.is_closed());
  }
}

TEST_CASE("a WebSocket masks what it sends, and refuses what is no frame") {
  WebSocket socket;
  const std::string frame = socket.message("a");
  REQUIRE(frame.size() == 7);
  CHECK(frame.starts_with("\x82\x81"));
  CHECK((frame[2] ^ frame[6]) == 'a');
  CHECK_FALSE(socket.feed("HTTP/1.1 200 OK\r\n"));
}

}  // namespace
}  // namespace rayferry::http
