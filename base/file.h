#pragma once

#include "base/result.h"

namespace rayferry {

// A folder, or a file above 16 MiB, is refused. An error starts with the path.
Result<std::string> read_file(const std::string& path);

}  // namespace rayferry
