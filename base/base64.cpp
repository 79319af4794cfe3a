#include "base/base64.h"

#include <absl/strings/escaping.h>

#include "base/abseil.h"

namespace rayferry {

std::string to_base64(std::string_view bytes) { return absl::Base64Escape(to_absl(bytes)); }

std::optional<std::string> from_base64(std::string_view text) {
  if (std::string bytes; absl::Base64Unescape(to_absl(text), &bytes)) return bytes;
  return {};
}

std::optional<std::string> from_base64url(std::string_view text) {
  if (std::string bytes; absl::WebSafeBase64Unescape(to_absl(text), &bytes)) return bytes;
  return {};
}

}  // namespace rayferry
