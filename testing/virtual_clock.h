#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "base/clock.h"
#include "testing/dice.h"

namespace rayferry {

// The time of a VirtualClock passes only when a test says so, and its random numbers follow a seed. Timers
// fire by their due time, and then in the order in which they were set, so one seed always gives the same
// run.
class VirtualClock : public Clock {
 public:
  explicit VirtualClock(std::uint64_t seed = 1) : dice_(seed) {}
  VirtualClock(const VirtualClock&) = delete;
  VirtualClock& operator=(const VirtualClock&) = delete;

  Instant now() const override { return kStart + elapsed_; }
  WallTime wall() const override {
    return kWallStart + std::chrono::duration_cast<WallTime::duration>(elapsed_);
  }
  Duration elapsed() const { return elapsed_; }

  double random() override { return static_cast<double>(dice_.bits() >> 11U) * 0x1p-53; }

  Handle after(Duration delay, std::function<void()> callback) override {
    const Slot slot{deadline(delay), ++timers_set_};
    timers_->emplace(slot, std::move(callback));
    return Handle([weak = std::weak_ptr(timers_), slot] {
      // The timer is extracted first, because destroying its callback may cancel other timers.
      if (const auto timers = weak.lock()) timers->extract(slot);
    });
  }

  // Fires every timer that falls due within `span`, or without a span, those that are due now.
  void advance(Duration span = {}) {
    run_until([] { return false; }, span);
  }

  // Fires timers until `done` returns true. It is asked first and after each timer. Returns false if `limit`
  // passes first.
  bool run_until(const std::function<bool()>& done, Duration limit = 1h) {
    const Duration end = deadline(limit);
    while (!done()) {
      if (timers_->empty() || timers_->begin()->first.first > end) {
        elapsed_ = std::max(elapsed_, end);
        return false;
      }
      const auto timer = timers_->extract(timers_->begin());
      elapsed_ = std::max(elapsed_, timer.key().first);
      timer.mapped()();
    }
    return true;
  }

  // Moves time on without firing any timer, as a paused process experiences it. Overdue timers fire at the
  // next run.
  void skip(Duration span) { elapsed_ = deadline(span); }

 private:
  using Slot = std::pair<Duration, std::uint64_t>;
  using Timers = std::map<Slot, std::function<void()>>;

  // The start is far from zero, which code may take to mean "never".
  static constexpr Instant kStart{1000h};
  static constexpr WallTime kWallStart{1'767'225'600s};  // 2026-01-01T00:00:00Z

  Duration deadline(Duration delay) const {
    return elapsed_ + std::clamp(delay, Duration::zero(), Duration::max() - elapsed_);
  }

  Duration elapsed_{};
  Dice dice_;
  std::uint64_t timers_set_ = 0;
  std::shared_ptr<Timers> timers_ = std::make_shared<Timers>();
};

}  // namespace rayferry
