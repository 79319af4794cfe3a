#include "base/url.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/text.h"

namespace rayferry {
namespace {

std::string decode_query_part(std::string part) {
  std::replace(part.begin(), part.end(), '+', ' ');
  return percent_decode(part);
}

}  // namespace

std::string percent_encode(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (std::isalnum(byte) != 0 || std::string_view("-._~").find(letter) != std::string_view::npos) {
      result += letter;
    } else {
      result += fmt::format("%{:02X}", byte);
    }
  }
  return result;
}

std::string percent_decode(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool escape = text.size() >= 3 && text[0] == '%' &&
                        std::from_chars(text.data() + 1, text.data() + 3, byte, 16).ptr == text.data() + 3;
    result += escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(escape ? 3 : 1);
  }
  return result;
}

Target split_target(std::string_view target) {
  const auto [path, query] = cut(target, "?");
  Target result{.path = std::string(path)};
  for (const std::string& pair : split(query, '&')) {
    const auto [name, value] = cut(pair, "=");
    result.query.emplace(decode_query_part(std::string(name)), decode_query_part(std::string(value)));
  }
  return result;
}

}  // namespace rayferry
