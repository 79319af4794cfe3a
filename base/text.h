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
// Each piece is trimmed, and empty pieces are dropped.
std::vector<std::string> split(std::string_view text, char separator);
// Returns the text before and after the first `separator`. If there is none, the second part is empty.
std::pair<std::string_view, std::string_view> cut(std::string_view text, std::string_view separator);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);
// Lines are counted as tail(1) counts them, so the last line needs no newline.
std::string_view last_lines(std::string_view text, std::int64_t count);
std::string lower(std::string_view text);
// The whole text must be one decimal integer.
std::optional<std::int64_t> parse_integer(std::string_view text);

bool is_utf8(std::string_view text);
// Counts Unicode code points. An invalid sequence counts as one.
std::size_t count_characters(std::string_view text);
// Cuts the text between two characters so that it fits in `max_bytes`, and marks the cut with "...".
std::string shorten(std::string_view text, std::size_t max_bytes);
// Returns one line that is safe for a log or a terminal, with control characters and invalid UTF-8 escaped.
std::string printable(std::string_view text);
// Makes a name or value from outside fit for an error message: printable, short and in double quotes.
std::string in_quotes(std::string_view text);
// Returns eight hex digits that stay the same across releases. Use them for names, not for security.
std::string short_hash(std::string_view text);
// Returns the first 128 bits of the text's SHA-256, as 32 hex digits.
std::string digest(std::string_view text);

}  // namespace rayferry
