#pragma once

#include <vector>

#include "e2e/simulation/chance.h"
#include "e2e/simulation/world.h"

// The clusters and jobs of one story, drawn by chance.
namespace rayferry::simulation {

// Priority classes.
inline constexpr const char* kLow = "low";
inline constexpr const char* kHigh = "high";

Layout draw_layout(Chance& chance);
// Adds what the jobs refer to, and objects that rayferry must leave alone.
void furnish(World& world, Chance& chance);
std::vector<Json> draw_jobs(const Layout& layout, Chance& chance);

// It may travel.
Json code_config_map();

}  // namespace rayferry::simulation
