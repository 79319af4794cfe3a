#pragma once

#include <algorithm>
#include <functional>
#include <utility>

#include "base/chrono.h"

namespace rayferry {

// A Handle owns an operation that will call back later. Destroying or overwriting the handle cancels the
// operation, and no callback runs afterwards. That is safe inside the callback, after the operation has
// ended, and after the object that issued the handle is gone.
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

// A Clock supplies time and random numbers, real or simulated. Everything that shares one runs on one thread.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual Instant now() const = 0;
  virtual WallTime wall() const = 0;
  // Returns a number that is uniformly distributed in [0, 1).
  virtual double random() = 0;
  // The callback never runs before this call returns, even if the delay is zero.
  virtual Handle after(Duration delay, std::function<void()> callback) = 0;
};

// Returns between one and two times `delay`, so that clients do not all retry at once.
inline Duration jittered(Duration delay, Clock& clock) {
  return std::chrono::duration_cast<Duration>(delay * (1 + clock.random()));
}

}  // namespace rayferry
