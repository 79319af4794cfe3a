#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rayferry {

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }
std::string_view trim(std::string_view text);
// The trimmed, non-empty pieces.
std::vector<std::string> split(std::string_view text, char separator);
// What stands before and after the first `separator`; with none, the whole text and nothing.
std::pair<std::string_view, std::string_view> cut(std::string_view text, std::string_view separator);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);
std::string lower(std::string_view text);
// A whole decimal number, with nothing around it.
std::optional<std::int64_t> parse_integer(std::string_view text);

// At most `max_bytes`, cut between characters, with "..." to show a cut.
std::string shorten(std::string_view text, std::size_t max_bytes);
// One line that is safe for a log or a terminal: control characters and invalid UTF-8 become escapes.
std::string printable(std::string_view text);
// A name or value from outside, for an error: printable, short, and in double quotes.
std::string in_quotes(std::string_view text);
// Eight hex digits that stay the same across releases. For names, not for security.
std::string short_hash(std::string_view text);

}  // namespace rayferry
