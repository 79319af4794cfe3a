#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rayferry {

std::string to_base64(std::string_view bytes);
// White space is skipped, and padding is optional.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace rayferry
