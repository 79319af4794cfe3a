#pragma once

#include <string>
#include <tl/expected.hpp>

namespace rayferry {

// A Result holds a value, or one line that tells a person why there is none. `Result<>` has no value.
template <typename T = void>
using Result = tl::expected<T, std::string>;
using Error = tl::unexpected<std::string>;

}  // namespace rayferry
