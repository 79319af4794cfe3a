#pragma once

#include "dispatcher/model/plan.h"

namespace rayferry::dispatcher {

// What to do about one job, from the whole present state. It does no I/O.
Plan decide(const Situation& situation);

}  // namespace rayferry::dispatcher
