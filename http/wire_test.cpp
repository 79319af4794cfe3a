#include "http/wire.h"

#include <doctest/doctest.h>

namespace rayferry::http {
namespace {

using State = ResponseReader::State;

TEST_CASE("a response reads the same in pieces of every size") {
  const std::string_view bytes =
      "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
      "3\r\nabc\r\n2;x=y\r\nde\r\n0\r\nLate: trailer\r\n\r\n";
  for (std::size_t size = 1; size <= bytes.size(); ++size) {
    CAPTURE(size);
    ResponseReader reader(5);
    State state = State::kInHead;
    for (std::size_t at = 0; at < bytes.size(); at += size) state = reader.feed(bytes.substr(at, size));
    CHECK(state == State::kComplete);
    CHECK(reader.message().body == "abcde");
    CHECK(reader.message().headers.size() == 1);
    CHECK(reader.keeps_alive());
  }
}

TEST_CASE("the body limit counts only what the caller leaves") {
  ResponseReader reader(4);
  CHECK(reader.feed("HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nabcd") == State::kInBody);
  reader.message().body.clear();
  CHECK(reader.feed("efgh") == State::kInBody);
  CHECK(reader.feed("i") == State::kTooLarge);
}

TEST_CASE("a head may be large, but neither it nor a chunk's header is endless") {
  const auto state_after = [](std::string_view start, const std::string& piece, int count) {
    ResponseReader reader(0);
    State state = reader.feed(start);
    for (; count > 0 && state != State::kMalformed; --count) state = reader.feed(piece);
    return state;
  };
  const std::string warning = "Warning: " + std::string(1000, 'x') + "\r\n";
  CHECK(state_after("HTTP/1.1 200 OK\r\n", warning, 200) == State::kInHead);
  CHECK(state_after("HTTP/1.1 200 OK\r\n", warning, 300) == State::kMalformed);
  CHECK(state_after("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;", std::string(1000, 'x'), 300) ==
        State::kMalformed);
}

}  // namespace
}  // namespace rayferry::http
