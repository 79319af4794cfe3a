#include "kube/meta/quantity.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>

#include "base/text.h"

namespace rayferry::kube {
namespace {

constexpr Quantity kLargest = kOne * std::numeric_limits<std::int64_t>::max();

// Each suffix is 1000 times the one before, starting at 10^-9.
constexpr std::array<std::string_view, 10> kDecimalSuffixes = {"n", "u", "m", "",  "k",
                                                               "M", "G", "T", "P", "E"};
// Each suffix is 1024 times the one before, starting at 1.
constexpr std::array<std::string_view, 7> kBinarySuffixes = {"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};

// A Scale holds an exponent of 10 and an exponent of 1024.
struct Scale {
  std::int64_t decimal = 0;
  std::int64_t binary = 0;
};

std::optional<Scale> scale_of(std::string_view suffix) {
  if (const auto* found = std::ranges::find(kDecimalSuffixes, suffix); found != kDecimalSuffixes.end()) {
    return Scale{.decimal = 3 * (found - kDecimalSuffixes.begin()) - 9};
  }
  if (const auto* found = std::ranges::find(kBinarySuffixes, suffix); found != kBinarySuffixes.end()) {
    return Scale{.binary = found - kBinarySuffixes.begin()};
  }
  if (suffix[0] != 'e' && suffix[0] != 'E') return {};
  const bool plus = suffix.substr(1).starts_with('+') && !suffix.substr(2).starts_with('-');
  const auto exponent = parse_integer(suffix.substr(plus ? 2 : 1));
  if (!exponent || *exponent != static_cast<std::int32_t>(*exponent)) return {};
  return Scale{.decimal = *exponent};
}

// This works on the digits themselves, because there may be more of them than any integer type holds.
void multiply_by_1024(std::string& digits) {
  int carry = 0;
  for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit) {
    carry += (*digit - '0') * 1024;
    *digit = static_cast<char>('0' + carry % 10);
    carry /= 10;
  }
  digits.insert(0, std::to_string(carry));
}

// Returns `digits` times 10^`exponent`, rounded up and capped.
Quantity scaled(std::string_view digits, std::int64_t exponent) {
  const auto size = std::ssize(digits);
  const auto whole = static_cast<std::size_t>(std::clamp<std::int64_t>(size + exponent, 0, size));
  Quantity value = 0;
  for (const char digit : digits.substr(0, whole)) value = std::min(value * 10 + (digit - '0'), kLargest);
  for (; exponent > 0 && value > 0 && value < kLargest; --exponent) value *= 10;
  if (digits.find_first_not_of('0', whole) != std::string_view::npos) ++value;
  return std::min(value, kLargest);
}

std::optional<Quantity> parse(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  const auto [whole, fraction] = cut(number, ".");
  std::string digits = std::string(whole).append(fraction);
  const auto scale = scale_of(text.substr(number.size()));
  if (!scale || digits.empty() || digits.find('.') != std::string::npos) return {};
  for (int i = 0; i < scale->binary; ++i) multiply_by_1024(digits);
  const Quantity value = scaled(digits, scale->decimal + 9 - std::ssize(fraction));
  return negative ? -value : value;
}

template <std::size_t N>
std::string with_suffix(Quantity count, int step, const std::array<std::string_view, N>& suffixes) {
  std::size_t index = 0;
  for (; index + 1 < N && count % step == 0; ++index) count /= step;
  return fmt::format("{}{}", count, suffixes[index]);
}

}  // namespace

Result<Quantity> parse_quantity(const Json& value) {
  const std::string text = value.is_string() ? value.str() : value.dump();
  if (const auto quantity = parse(trim(text))) return *quantity;
  return Error{fmt::format("{} is not a quantity such as 500m, 4 or 2Gi", in_quotes(text))};
}

std::string format_quantity(Quantity quantity) {
  if (quantity == 0) return "0";
  std::string decimal = with_suffix(quantity, 1000, kDecimalSuffixes);
  if (quantity % kOne != 0) return decimal;
  std::string binary = with_suffix(quantity / kOne, 1024, kBinarySuffixes);
  return binary.size() < decimal.size() ? binary : decimal;
}

}  // namespace rayferry::kube
