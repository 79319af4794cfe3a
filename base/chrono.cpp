#include "base/chrono.h"

#include <absl/strings/str_replace.h>
#include <absl/time/time.h>

#include <algorithm>
#include <array>

#include "base/abseil.h"
#include "base/text.h"

namespace rayferry {

Result<Duration> parse_duration(std::string_view text) {
  // Go also spells microseconds with the micro sign or the Greek letter mu, and Abseil does not.
  const std::string ascii = absl::StrReplaceAll(to_absl(text), {{"µs", "us"}, {"μs", "us"}});
  absl::Duration duration;
  if (!absl::ParseDuration(ascii, &duration) || duration < absl::ZeroDuration()) {
    return Error{in_quotes(text) + " is not a duration such as 90s or 1h30m"};
  }
  // The bound leaves room to add a duration to a time.
  if (absl::ToChronoNanoseconds(duration) > std::chrono::years(100)) {
    return Error{"a duration cannot exceed 100 years"};
  }
  return absl::ToChronoNanoseconds(duration);
}

// Durations appear in stored conditions, and absl::FormatDuration would write "0s" and "1s500ms" differently.
std::string format_duration(Duration duration) {
  constexpr std::array<std::pair<const char*, Duration>, 6> kUnits = {
      {{"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}, {"us", 1us}, {"ns", 1ns}}};
  std::string text;
  for (const auto& [name, unit] : kUnits) {
    if (duration >= unit) text += std::to_string(duration / unit) + name;
    duration %= unit;
  }
  return text.empty() ? "0s" : text;
}

Duration backoff(int earlier_failures, Duration first, Duration limit) {
  for (; earlier_failures > 0 && first < limit; --earlier_failures) first *= 2;
  return std::min(first, limit);
}

std::optional<WallTime> parse_time(std::string_view text) {
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, to_absl(text), &time, nullptr)) return {};
  // Outside the years 1900 to 2150, arithmetic in nanoseconds could overflow.
  constexpr absl::Time kMin = absl::FromUnixSeconds(-2'208'988'800);
  constexpr absl::Time kEnd = absl::FromUnixSeconds(5'711'817'600);
  if (time < kMin || time >= kEnd) return {};
  return absl::ToChronoTime(time);
}

std::string format_time(WallTime time) {
  return absl::FormatTime("%Y-%m-%d%ET%H:%M:%SZ", absl::FromChrono(time), absl::UTCTimeZone());
}

std::string format_micro_time(WallTime time) {
  return absl::FormatTime("%Y-%m-%d%ET%H:%M:%E6SZ", absl::FromChrono(time), absl::UTCTimeZone());
}

}  // namespace rayferry
