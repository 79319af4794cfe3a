#include "base/chrono.h"

#include <doctest/doctest.h>

#include "base/clock.h"
#include "testing/dice.h"
#include "testing/result.h"

namespace rayferry {
namespace {

TEST_CASE("durations are written as in Go") {
  CHECK(*parse_duration("1h30m") == 90min);
  CHECK(*parse_duration("1.5h") == 90min);
  CHECK(*parse_duration(".5s1µs") == 500'001us);
  CHECK(*parse_duration("0") == 0s);
  CHECK(format_duration(5400s) == "1h30m");
  CHECK(format_duration(1500ms) == "1s500ms");
  CHECK(format_duration(0s) == "0s");
}

TEST_CASE("a malformed duration is refused") {
  for (const char* text : {"", "15", "-1s", "1d", "s", "1..5s", "1 s", "1e3s"}) CHECK(!parse_duration(text));
  CHECK(error_of(parse_duration("soon\n")) == "\"soon\\n\" is not a duration such as 90s or 1h30m");
  CHECK(error_of(parse_duration("9999999999999999999999h"))
            .ends_with("is not a duration such as 90s or 1h30m"));
  for (const char* text : {"900000h", "999999999999h", "inf"}) {
    CHECK(error_of(parse_duration(text)) == "a duration cannot exceed 100 years");
  }
}

TEST_CASE("timestamps are read in any zone and written in UTC") {
  const auto time = parse_time("2024-02-29T00:30:45.1234567+01:00");
  REQUIRE(time);
  CHECK(format_time(*time) == "2024-02-28T23:30:45Z");
  CHECK(format_micro_time(*time) == "2024-02-28T23:30:45.123456Z");
}

TEST_CASE("a malformed timestamp is refused") {
  for (const char* text :
       {"", "2024-01-02", "2024-01-02T03:04:05", "2024-01-02T03:04:05Zx", "9999-01-02T03:04:05Z",
        "2023-02-30T03:04:05Z", "2024-01-02T03:04:05.1.2Z", "infinite-future"}) {
    CHECK_MESSAGE(!parse_time(text), std::string(text));
  }
}

TEST_CASE("property: durations and timestamps read back as written") {
  for (int seed = 0; seed < 2000; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const std::uint64_t nanoseconds = dice.bits() >> 3U;
    const Duration duration(nanoseconds >> dice.below(61));
    REQUIRE(*parse_duration(format_duration(duration)) == duration);
    const WallTime time(std::chrono::floor<std::chrono::microseconds>(duration));
    REQUIRE(parse_time(format_micro_time(time)) == time);
  }
}

TEST_CASE("backoff doubles up to its limit") {
  CHECK(backoff(0, 1s, 30s) == 1s);
  CHECK(backoff(3, 1s, 30s) == 8s);
  CHECK(backoff(1'000'000, 1s, 30s) == 30s);
}

TEST_CASE("a handle cancels once, when it is overwritten or destroyed") {
  int cancelled = 0;
  {
    Handle first([&] { ++cancelled; });
    Handle second = std::move(first);
    CHECK(cancelled == 0);
    second = Handle([&] { cancelled += 10; });
    CHECK(cancelled == 1);
  }
  CHECK(cancelled == 11);
}

}  // namespace
}  // namespace rayferry
