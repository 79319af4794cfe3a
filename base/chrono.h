#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace rayferry {

using Duration = std::chrono::nanoseconds;
// For timeouts. Never stored, and never compared across processes.
using Instant = std::chrono::steady_clock::time_point;
// For timestamps in objects.
using WallTime = std::chrono::system_clock::time_point;
using namespace std::chrono_literals;

// As Go writes them: "90s", "1h30m", "1.5h", "0". Negative durations are refused.
Result<Duration> parse_duration(std::string_view text);
std::string format_duration(Duration duration);

// RFC 3339.
std::optional<WallTime> parse_time(std::string_view text);
std::string format_time(WallTime time);
// With the six fractional digits that Leases and Events demand.
std::string format_micro_time(WallTime time);

}  // namespace rayferry
