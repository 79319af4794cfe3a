#pragma once

#include <map>
#include <string>
#include <string_view>

namespace rayferry {

// For one path segment or query value: all but letters, digits and "-._~" is escaped.
std::string percent_encode(std::string_view text);
std::string percent_decode(std::string_view text);

struct Target {
  std::string path;                          // Still encoded.
  std::map<std::string, std::string> query;  // Decoded.
};
Target split_target(std::string_view target);

}  // namespace rayferry
