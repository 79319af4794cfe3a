#pragma once

#include <functional>
#include <stdexcept>
#include <string>

#include "http/loop.h"

// Tests, stand-ins and relays share one loop, which runs only while somebody waits here.
namespace rayferry::fleet {

// Reached only when something is broken, so it allows for a very busy machine.
inline constexpr Duration kPatience = 60s;

http::Loop& loop();

// Whether `condition` came to hold in time. It is asked between callbacks, so it may itself block.
[[nodiscard]] bool holds_within(Duration limit, const std::function<bool()>& condition);
// Throws std::runtime_error, naming `what`, if it does not.
void await(const std::string& what, const std::function<bool()>& condition, Duration limit = kPatience);

// The value, or throws its error as std::runtime_error.
template <typename T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error());
  return std::move(*result);
}

}  // namespace rayferry::fleet
