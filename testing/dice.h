#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace rayferry {

// Dice makes seeded choices for property tests, which are the same with every compiler and library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  // This is SplitMix64.
  std::uint64_t bits() {
    std::uint64_t value = state_ += 0x9E3779B97F4A7C15U;
    value = (value ^ value >> 30U) * 0xBF58476D1CE4E5B9U;
    value = (value ^ value >> 27U) * 0x94D049BB133111EBU;
    return value ^ value >> 31U;
  }
  std::size_t below(std::size_t limit) { return bits() % limit; }
  std::string pick(std::initializer_list<std::string_view> choices) {
    return std::string(choices.begin()[below(choices.size())]);
  }
  // Joins up to `max_pieces` random pieces.
  std::string text(std::size_t max_pieces, std::initializer_list<std::string_view> pieces) {
    std::string result;
    for (std::size_t left = below(max_pieces + 1); left > 0; --left) result += pick(pieces);
    return result;
  }

 private:
  std::uint64_t state_;
};

}  // namespace rayferry
