#pragma once

#include <cstdint>
#include <string_view>

namespace rayferry {

// As tail(1) counts them: the last line needs no newline.
inline std::string_view last_lines(std::string_view text, std::int64_t count) {
  std::size_t start = text.size();
  for (; start > 0 && count > 0; --count) {
    // With no newline left, npos + 1 is 0.
    start = text.substr(0, start - 1).rfind('\n') + 1;
  }
  return text.substr(start);
}

}  // namespace rayferry
