#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "base/clock.h"

namespace rayferry::memory {

// Callbacks in the order they were added. Any of them may add or cancel others, or itself, while it runs.
template <typename... Args>
class Subscribers {
 public:
  using Callback = std::function<void(Args...)>;

  Handle add(Callback callback) {
    callbacks_->emplace(++last_id_, std::make_shared<Callback>(std::move(callback)));
    return Handle([weak = std::weak_ptr(callbacks_), id = last_id_] {
      if (const auto callbacks = weak.lock()) callbacks->extract(id);
    });
  }

  void notify(Args... args) const {
    const std::uint64_t last_id = last_id_;
    for (auto next = callbacks_->begin(); next != callbacks_->end() && next->first <= last_id;) {
      const auto [id, callback] = *next;
      (*callback)(args...);
      next = callbacks_->upper_bound(id);
    }
  }

 private:
  using Callbacks = std::map<std::uint64_t, std::shared_ptr<Callback>>;
  std::shared_ptr<Callbacks> callbacks_ = std::make_shared<Callbacks>();
  std::uint64_t last_id_ = 0;
};

}  // namespace rayferry::memory
