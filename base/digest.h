#pragma once

#include <string>
#include <string_view>

namespace rayferry {

// The first 128 bits of the text's SHA-256, as 32 hex digits.
std::string digest(std::string_view text);

}  // namespace rayferry
