#include "e2e/harness/fleet/wait.h"

namespace rayferry::fleet {

constexpr Duration kTimeout = 2min;

http::Loop& loop() {
  static const auto instance = http::Loop::create();
  return *instance;
}

bool holds_within(Duration limit, const std::function<bool()>& condition) {
  const Instant start = loop().now();
  while (!condition()) {
    const Duration waited = loop().now() - start;
    if (waited > limit) return false;
    // Short waits end promptly, and long ones do not load the API servers.
    bool due = false;
    const Handle timer = loop().after(std::clamp<Duration>(waited / 8, 5ms, 200ms), [&] { due = true; });
    loop().run_until([&] { return due; });
  }
  return true;
}

void await(const std::string& what, const std::function<bool()>& condition, Duration limit) {
  if (!holds_within(limit, condition)) {
    throw std::runtime_error("waited " + format_duration(limit) + " in vain for " + what);
  }
}

}  // namespace rayferry::fleet
