#pragma once

#include <absl/strings/string_view.h>

#include <string_view>

// Debian builds Abseil with a string_view of its own. Only the source files of base/ include this header.
namespace rayferry {

inline absl::string_view to_absl(std::string_view text) { return {text.data(), text.size()}; }

}  // namespace rayferry
