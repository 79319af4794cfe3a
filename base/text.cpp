#include "base/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <openssl/sha.h>
#include <utf8.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/abseil.h"

namespace rayferry {
namespace {

// Returns the bytes of the first character, or only the first byte if they are not UTF-8.
std::string_view first_character(std::string_view text) {
  auto end = text.begin();
  if (utf8::find_invalid(text.substr(0, 4)) == 0) return text.substr(0, 1);
  utf8::unchecked::next(end);
  return {text.begin(), end};
}

bool is_printable(std::string_view character) {
  if (!utf8::is_valid(character)) return false;
  const std::uint32_t point = utf8::unchecked::peek_next(character.begin());
  const bool is_control = point < 0x20 || (point >= 0x7F && point < 0xA0);
  const bool breaks_or_reverses_line =
      (point >= 0x2028 && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069);
  return !is_control && !breaks_or_reverses_line && point != 0xFEFF && point != 0xFFFE && point != 0xFFFF;
}

}  // namespace

std::string_view trim(std::string_view text) {
  const absl::string_view trimmed = absl::StripAsciiWhitespace(to_absl(text));
  return {trimmed.data(), trimmed.size()};
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces = absl::StrSplit(to_absl(text), separator, absl::SkipWhitespace());
  for (std::string& piece : pieces) absl::StripAsciiWhitespace(&piece);
  return pieces;
}

std::pair<std::string_view, std::string_view> cut(std::string_view text, std::string_view separator) {
  const std::size_t place = text.find(separator);
  if (place == std::string_view::npos) return {text, {}};
  return {text.substr(0, place), text.substr(place + separator.size())};
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  return absl::StrJoin(pieces, to_absl(separator));
}

std::string_view last_lines(std::string_view text, std::int64_t count) {
  std::size_t start = text.size();
  for (; start > 0 && count > 0; --count) {
    // If no newline is left, npos + 1 wraps to 0.
    start = text.substr(0, start - 1).rfind('\n') + 1;
  }
  return text.substr(start);
}

std::string lower(std::string_view text) { return absl::AsciiStrToLower(to_absl(text)); }

std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return {};
  return value;
}

bool is_utf8(std::string_view text) {
  // Most text is ASCII, which is much quicker to skip than to decode.
  return utf8::is_valid(std::ranges::find_if(text, [](unsigned char byte) { return byte >= 0x80; }),
                        text.end());
}

std::size_t count_characters(std::string_view text) {
  return utf8::utf8to32(utf8::replace_invalid(text)).size();
}

std::string shorten(std::string_view text, std::size_t max_bytes) {
  if (text.size() <= max_bytes) return std::string(text);
  const std::string_view dots = std::string_view("...").substr(0, max_bytes);
  std::size_t size = 0;
  for (std::size_t next = 0; next + dots.size() <= max_bytes;
       next += first_character(text.substr(next)).size()) {
    size = next;
  }
  return std::string(text.substr(0, size)).append(dots);
}

std::string printable(std::string_view text) {
  // Most text is plain ASCII, which needs no decoding.
  std::string result(text.begin(), std::ranges::find_if(text, [](char c) { return c < ' ' || c > '~'; }));
  text.remove_prefix(result.size());
  while (!text.empty()) {
    const std::string_view character = first_character(text);
    text.remove_prefix(character.size());
    if (is_printable(character)) {
      result += character;
    } else if (character == "\t") {
      result += ' ';
    } else {
      for (const unsigned char byte : character)
        result += byte == '\n' ? "\\n" : fmt::format("\\x{:02x}", byte);
    }
  }
  return result;
}

std::string in_quotes(std::string_view text) { return '"' + printable(shorten(text, 100)) + '"'; }

std::string short_hash(std::string_view text) {
  std::uint32_t hash = 2166136261U;  // This is FNV-1a.
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 16777619U;
  return fmt::format("{:08x}", hash);
}

std::string digest(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), hash.data());
  return fmt::format("{:02x}", fmt::join(hash.begin(), hash.begin() + hash.size() / 2, ""));
}

}  // namespace rayferry
