#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "dispatcher/controller/controller.h"

namespace rayferry::simulation {

// Something that the dispatcher does only to keep a promise. Taking it out shows that the simulation can
// fail.
struct Safeguard {
  std::string_view name;
  std::function<void(dispatcher::Options&, dispatcher::ControllerOptions&)> take_out;
};

const std::vector<Safeguard>& safeguards();

}  // namespace rayferry::simulation
