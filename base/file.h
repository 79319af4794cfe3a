#pragma once

#include "base/result.h"

namespace rayferry {

// A folder, or a file above the limit, is refused. An error starts with the path.
Result<std::string> read_file_within(const std::string& path, std::size_t max_bytes);
inline Result<std::string> read_file(const std::string& path) { return read_file_within(path, 16 << 20); }
// Reads a text that an editor has saved in UTF-8 or UTF-16. The result is UTF-8, and its lines end in "\n".
Result<std::string> read_text_file(const std::string& path);

}  // namespace rayferry
