#pragma once

#include <vector>

#include "base/chrono.h"
#include "testing/dice.h"

namespace rayferry::simulation {

// Every random choice of a trial comes from here, so the order of the calls is part of what a seed means.
class Random : public Dice {
 public:
  using Dice::Dice;

  bool one_in(std::size_t n) { return below(n) == 0; }
  Duration up_to(Duration limit) { return 1ms * below(limit / 1ms + 1); }
  template <typename T>
  T among(const std::vector<T>& choices) {
    return choices.empty() ? T() : choices[below(choices.size())];
  }
};

}  // namespace rayferry::simulation
