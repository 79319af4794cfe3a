#include "base/chrono.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>

#include "base/text.h"

namespace rayferry {
namespace {

namespace chrono = std::chrono;

constexpr std::array<std::pair<std::string_view, Duration>, 8> kUnits = {
    {{"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}, {"us", 1us}, {"ns", 1ns}, {"µs", 1us}, {"μs", 1us}}};

std::string_view take(std::string_view& text, std::size_t size) {
  const std::string_view taken = text.substr(0, size);
  text.remove_prefix(taken.size());
  return taken;
}

std::optional<long double> decimal(std::string_view digits) {
  if (digits.empty() || digits == "." || std::count(digits.begin(), digits.end(), '.') > 1) return {};
  long double value = 0;
  long double scale = 1;
  bool fraction = false;
  for (const char digit : digits) {
    if (digit == '.') {
      fraction = true;
      continue;
    }
    value = value * 10 + (digit - '0');
    if (fraction) scale *= 10;
  }
  return value / scale;
}

std::string up_to_seconds(WallTime time) {
  const auto day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(day);
  const chrono::hh_mm_ss clock(chrono::floor<chrono::seconds>(time - day));
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count());
}

}  // namespace

Result<Duration> parse_duration(std::string_view text) {
  if (text == "0") return Duration::zero();
  const Error malformed{in_quotes(text) + " is not a duration such as 90s or 1h30m"};
  if (text.empty()) return malformed;
  long double total = 0;
  while (!text.empty()) {
    const auto count = decimal(take(text, text.find_first_not_of("0123456789.")));
    const std::string_view name = take(text, text.find_first_of("0123456789."));
    const auto* unit = std::find_if(kUnits.begin(), kUnits.end(), [&](auto& u) { return u.first == name; });
    if (!count || unit == kUnits.end()) return malformed;
    total += *count * static_cast<long double>(unit->second.count());
  }
  // The bound leaves room to add a duration to a time.
  if (!(total <= Duration(chrono::years(100)).count())) return Error{"a duration cannot exceed 100 years"};
  return Duration(std::llroundl(total));
}

std::string format_duration(Duration duration) {
  std::string text;
  for (const auto& [name, unit] : kUnits) {
    if (duration < unit) continue;
    text += fmt::format("{}{}", duration / unit, name);
    duration %= unit;
  }
  return text.empty() ? "0s" : text;
}

std::optional<WallTime> parse_time(std::string_view text) {
  const std::string terminated(text);
  std::tm parts{};
  const char* end = strptime(terminated.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  // Outside these years nanoseconds overflow.
  if (end == nullptr || parts.tm_year < 0 || parts.tm_year > 250) return {};
  std::string_view rest(end);
  const auto fraction =
      decimal(rest.starts_with('.') ? take(rest, rest.find_first_not_of("0123456789", 1)) : "0");
  std::tm zone{};
  end = strptime(rest.data(), "%z", &zone);
  if (end != terminated.c_str() + terminated.size() || !fraction || !(*fraction <= 1)) return {};
  const int written_day = parts.tm_mday;
  const chrono::seconds seconds(timegm(&parts) - zone.tm_gmtoff);
  // timegm carries a day that the month does not have into the next.
  if (parts.tm_mday != written_day) return {};
  return WallTime(seconds) + Duration(std::llroundl(*fraction * 1e9L));
}

std::string format_time(WallTime time) { return up_to_seconds(time) + "Z"; }

std::string format_micro_time(WallTime time) {
  return fmt::format("{}.{:06}Z", up_to_seconds(time), (time - chrono::floor<chrono::seconds>(time)) / 1us);
}

}  // namespace rayferry
