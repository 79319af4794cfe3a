#pragma once

#include <memory>
#include <vector>

#include "base/clock.h"

namespace rayferry::net {

// Waiters holds the callbacks that wait for one shared outcome.
template <typename Outcome>
class Waiters {
 public:
  using Callback = std::function<void(const Outcome&)>;

  Handle add(Callback callback) {
    std::erase_if(waiting_, [](const auto& waiter) { return waiter.expired(); });
    auto waiter = std::make_shared<Callback>(std::move(callback));
    waiting_.push_back(waiter);
    return Handle([waiter] {});
  }

  // A callback may destroy this object.
  void notify(const Outcome& outcome) {
    for (const auto& waiter : std::exchange(waiting_, {})) {
      if (const auto callback = waiter.lock()) (*callback)(outcome);
    }
  }

 private:
  std::vector<std::weak_ptr<Callback>> waiting_;  // Each callback lives as long as its handle.
};

}  // namespace rayferry::net
