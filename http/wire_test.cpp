#include "http/wire.h"

#include <doctest/doctest.h>

namespace rayferry::http {
namespace {

using State = Reader::State;

TEST_CASE("a response reads the same in pieces of every size") {
  const std::string_view bytes =
      "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
      "3\r\nabc\r\n2;x=y\r\nde\r\n0\r\nLate: trailer\r\n\r\n";
  for (std::size_t size = 1; size <= bytes.size(); ++size) {
    CAPTURE(size);
    Reader reader(Reader::Expect::kResponse, 5);
    State state = State::kInHead;
    for (std::size_t at = 0; at < bytes.size(); at += size) state = reader.feed(bytes.substr(at, size));
    CHECK(state == State::kComplete);
    CHECK(reader.message().body == "abcde");
    CHECK(reader.message().headers.size() == 1);
    CHECK(reader.keeps_alive());
  }
}

TEST_CASE("the body limit counts only what the caller leaves") {
  Reader reader(Reader::Expect::kResponse, 4);
  CHECK(reader.feed("HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nabcd") == State::kInBody);
  reader.message().body.clear();
  CHECK(reader.feed("efgh") == State::kInBody);
  CHECK(reader.feed("i") == State::kTooLarge);
}

TEST_CASE("a head may be large, but neither it nor a chunk's header is endless") {
  const auto state_after = [](std::string_view start, const std::string& piece, int count) {
    Reader reader(Reader::Expect::kResponse, 0);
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

TEST_CASE("a request with two lengths is malformed") {
  for (const std::string second : {"Content-Length: 2", "Transfer-Encoding: chunked"}) {
    Reader reader(Reader::Expect::kRequest, 100);
    CHECK(reader.feed("POST / HTTP/1.1\r\nContent-Length: 1\r\n" + second + "\r\n\r\n") == State::kMalformed);
  }
}

TEST_CASE("an IPv6 host keeps its brackets") { CHECK(host_and_port("fd00::1", 6443) == "[fd00::1]:6443"); }

}  // namespace
}  // namespace rayferry::http
