#pragma once

#include "base/result.h"

namespace rayferry {

// Unlike `Result::error`, this may be called on a success, for which it returns an empty string.
template <typename T>
std::string error_of(const Result<T>& result) {
  return result ? "" : result.error();
}

}  // namespace rayferry
