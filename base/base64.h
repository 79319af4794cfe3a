#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rayferry {

std::string to_base64(std::string_view bytes);
// The decoders skip white space, and do not require padding.
std::optional<std::string> from_base64(std::string_view text);
// This reads the URL-safe alphabet, which JSON Web Tokens use.
std::optional<std::string> from_base64url(std::string_view text);

}  // namespace rayferry
