#pragma once

#include <algorithm>
#include <functional>
#include <utility>

#include "base/chrono.h"

namespace rayferry {

// Owns something that will call back later. Destroying or overwriting the handle cancels it: no callback
// runs afterwards. That is allowed from inside the callback, after the end, and after the issuer is gone.
class [[nodiscard]] Handle {
 public:
  Handle() = default;
  explicit Handle(std::function<void()> cancel) : cancel_(std::move(cancel)) {}
  Handle(Handle&& other) noexcept : cancel_(std::exchange(other.cancel_, nullptr)) {}
  Handle& operator=(Handle&& other) noexcept {
    const Handle previous(std::exchange(cancel_, std::exchange(other.cancel_, nullptr)));
    return *this;
  }
  ~Handle() {
    if (cancel_) cancel_();
  }

 private:
  std::function<void()> cancel_;
};

// Time and chance, real or simulated. Everything that shares a Clock runs on one thread.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual Instant now() const = 0;
  virtual WallTime wall() const = 0;
  // Uniform in [0, 1).
  virtual double random() = 0;
  // Never calls back before it returns, even with no delay.
  virtual Handle after(Duration delay, std::function<void()> callback) = 0;
};

// `first`, doubled for each earlier failure, up to `limit`.
inline Duration backoff(int earlier_failures, Duration first, Duration limit) {
  for (; earlier_failures > 0 && first < limit; --earlier_failures) first *= 2;
  return std::min(first, limit);
}

// Between the whole and the double of `delay`, so that clients do not retry in step.
inline Duration jittered(Duration delay, Clock& clock) {
  return std::chrono::duration_cast<Duration>(delay * (1 + clock.random()));
}

}  // namespace rayferry
