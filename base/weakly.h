#pragma once

#include <functional>
#include <memory>

namespace rayferry {

// Returns a callback that calls `function` with the object and its own arguments, unless the object has gone.
// The object stays alive during that call, even if the function makes its owner let go of it.
template <typename T, typename Function>
auto weakly(const std::shared_ptr<T>& object, Function function) {
  return [weak = std::weak_ptr(object), function = std::move(function)](auto&&... arguments) {
    if (const auto alive = weak.lock())
      std::invoke(function, *alive, std::forward<decltype(arguments)>(arguments)...);
  };
}

}  // namespace rayferry
