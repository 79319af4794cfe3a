#pragma once

#include <optional>
#include <string>

#include "base/chrono.h"

namespace rayferry::http {

// Of the first certificate in `pem`. Nothing if there is none, or it lasts longer than the clock can tell.
std::optional<WallTime> certificate_expiry(const std::string& pem);

}  // namespace rayferry::http
