#pragma once

#include "base/result.h"

namespace rayferry {

// A folder, or a file above the limit, is refused. An error starts with the path.
Result<std::string> read_file_within(const std::string& path, std::size_t max_bytes);
inline Result<std::string> read_file(const std::string& path) { return read_file_within(path, 16 << 20); }

}  // namespace rayferry
