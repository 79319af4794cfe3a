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

// Time that passes only when told to, and chance that follows a seed. Timers fire by their due time, and
// those due together in the order they were set, so one seed always gives one run.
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
      // Extracted first, since destroying a callback may cancel other timers.
      if (const auto timers = weak.lock()) timers->extract(slot);
    });
  }

  // Fires all that falls due within `span`. With no span, that is what is due now.
  void advance(Duration span = {}) {
    run_until([] { return false; }, span);
  }

  // Fires timers until `done` holds, which is asked first and after each. False if `limit` passed instead.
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

  // Moves time on and fires nothing, as a paused process sees it. What is overdue fires at the next run.
  void skip(Duration span) { elapsed_ = deadline(span); }

 private:
  using Slot = std::pair<Duration, std::uint64_t>;
  using Timers = std::map<Slot, std::function<void()>>;

  // Far from zero, which code may take for "never".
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
