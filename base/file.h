#pragma once

#include <string>

#include "base/result.h"

namespace rayferry {

// Refuses a folder and a file above 16 MiB. An error starts with the path.
Result<std::string> read_file(const std::string& path);

}  // namespace rayferry
