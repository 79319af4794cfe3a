#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "base/result.h"

namespace rayferry {

using Duration = std::chrono::nanoseconds;
// An Instant is for timeouts. It is never stored, and never compared across processes.
using Instant = std::chrono::steady_clock::time_point;
// A WallTime is for the timestamps in objects.
using WallTime = std::chrono::system_clock::time_point;
using namespace std::chrono_literals;

// Durations use Go's syntax: "90s", "1h30m", "1.5h" or "0". A negative duration is refused.
Result<Duration> parse_duration(std::string_view text);
std::string format_duration(Duration duration);

// Returns `first`, doubled for each earlier failure, but no more than `limit`.
Duration backoff(int earlier_failures, Duration first, Duration limit);

// Timestamps follow RFC 3339, and are written in UTC.
std::optional<WallTime> parse_time(std::string_view text);
std::string format_time(WallTime time);
// This writes the six fractional digits that Leases and Events require.
std::string format_micro_time(WallTime time);

}  // namespace rayferry
