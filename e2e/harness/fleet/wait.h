#pragma once

#include <functional>
#include <stdexcept>
#include <string>

#include "http/loop.h"

// Tests, fakes and proxies share one loop, which runs only while somebody waits here.
namespace rayferry::fleet {

// A wait lasts this long only when something is broken, so the limit allows for a very busy machine.
extern const Duration kTimeout;

http::Loop& loop();

// Returns whether `condition` came to hold in time. It is called between callbacks, so it may itself block.
[[nodiscard]] bool holds_within(Duration limit, const std::function<bool()>& condition);
// Throws std::runtime_error, naming `what`, if the condition does not come to hold.
void await(const std::string& what, const std::function<bool()>& condition, Duration limit = kTimeout);

// Returns the value, or throws the error as std::runtime_error.
template <typename T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error());
  return std::move(*result);
}

}  // namespace rayferry::fleet
