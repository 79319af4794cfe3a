#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rayferry {

std::string_view trim(std::string_view text);
// The trimmed, non-empty pieces.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);
std::string lower(std::string_view text);

// At most `max_bytes`, cut between characters, with "..." to show a cut.
std::string shorten(std::string_view text, std::size_t max_bytes);
// One line that is safe for a log or a terminal: control characters and invalid UTF-8 become escapes.
std::string printable(std::string_view text);
// Eight hex digits that stay the same across releases. For names, not for security.
std::string short_hash(std::string_view text);

}  // namespace rayferry
