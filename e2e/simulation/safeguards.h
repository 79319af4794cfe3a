#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "dispatcher/controller/controller.h"

namespace rayferry::simulation {

// A safeguard is something that the dispatcher does only to keep a promise. Disabling one shows that the
// simulation can fail.
struct Safeguard {
  std::string_view name;
  std::function<void(dispatcher::Options&, dispatcher::ControllerOptions&)> disable;
};

const std::vector<Safeguard>& safeguards();

}  // namespace rayferry::simulation
