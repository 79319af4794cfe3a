#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "base/result.h"

namespace rayferry {

// Encodes one path segment or query value, by escaping everything but letters, digits and "-._~".
std::string percent_encode(std::string_view text);
// Text with a malformed escape is returned as it is.
std::string percent_decode(std::string_view text);

// A Target is the path and the query of an HTTP request.
struct Target {
  std::string path;                          // The path is still encoded.
  std::map<std::string, std::string> query;  // The names and values are decoded.
};
// A malformed target gives an empty path, which matches no route.
Target split_target(std::string_view target);

struct HostPort {
  std::string host;  // An IPv6 address has no brackets here.
  std::optional<int> port;
};
// Reads "HOST:PORT", in which either part may be missing. An error never quotes the text.
Result<HostPort> parse_host_port(std::string_view text);
// The port is required here, and 0 picks a free one. An empty host stands for all interfaces.
Result<HostPort> parse_listen_address(std::string_view text);
// Writes "HOST:PORT", with brackets around an IPv6 address.
std::string join_host_port(const std::string& host, int port);

}  // namespace rayferry
