#pragma once

#include <string>
#include <vector>

#include "base/json.h"

// This turns raw results into what the tables and the chart show.
namespace rayferry::benchmark {

// The median of several samples, and their extremes.
struct Spread {
  double median = 0;
  double least = 0;
  double most = 0;
};
Spread spread(const std::vector<double>& samples);

// One line of the side-by-side comparison.
struct Comparison {
  std::string name;
  std::string unit;
  Spread stock;
  Spread unlimited;
  Spread rayferry;
  Spread advantage;  // rayferry is this many times better than `unlimited`, round by round.
};
// Returns nothing if no result is of that part.
std::vector<Comparison> comparisons(const std::vector<Json>& results);
std::vector<Json> turns_of(const std::vector<Json>& results, const std::string& contender);

// Prints two or three significant digits, or as many as the number has before the point.
std::string rounded(double value);

}  // namespace rayferry::benchmark
