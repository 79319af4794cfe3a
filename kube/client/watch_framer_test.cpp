#include "kube/client/watch_framer.h"

#include <doctest/doctest.h>

#include <random>
#include <vector>

namespace rayferry::kube {
namespace {

struct Framed {
  std::vector<std::string> lines;
  bool overflowed = false;
  friend bool operator==(const Framed&, const Framed&) = default;
};

Framed frame(const std::vector<std::string>& pieces, std::size_t limit) {
  WatchFramer framer(limit);
  Framed result;
  for (const std::string& piece : pieces) {
    framer.feed(piece);
    while (const auto line = framer.next()) result.lines.emplace_back(*line);
  }
  result.overflowed = framer.overflowed();
  return result;
}

TEST_CASE("blank lines and an unfinished last line are not events") {
  CHECK(frame({"a\n\n \r\nb", "c\nd"}, 10) == Framed{{"a", "bc"}});
}

TEST_CASE("the limit is on one event, not on the stream") {
  CHECK(frame({"abc\nabc\nabc\n"}, 3) == Framed{{"abc", "abc", "abc"}});
  CHECK(frame({"abc\nab", "cd", "\nabc\n"}, 3) == Framed{{"abc"}, true});
}

TEST_CASE("a stream gives the same events wherever it is split") {
  constexpr std::size_t kLimit = 24;
  for (unsigned seed = 1; seed <= 200; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    Framed expected;
    std::string stream;
    for (auto left = random() % 8; left > 0; --left) {
      std::string line = "{";
      for (auto size = random() % (kLimit + 2); size > 0; --size)
        line += static_cast<char>(random() % 245 + 11);
      expected.overflowed = expected.overflowed || line.size() > kLimit;
      if (!expected.overflowed) expected.lines.push_back(line);
      stream += line + (random() % 4 == 0 ? "\n\n" : "\n");
    }
    stream += "{cut";

    std::vector<std::string> bytes;
    for (std::size_t at = 0; at < stream.size(); ++at) {
      REQUIRE(frame({stream.substr(0, at), stream.substr(at)}, kLimit) == expected);
      bytes.push_back(stream.substr(at, 1));
    }
    REQUIRE(frame(bytes, kLimit) == expected);
  }
}

}  // namespace
}  // namespace rayferry::kube
