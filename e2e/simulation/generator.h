#pragma once

#include <vector>

#include "e2e/simulation/random.h"
#include "e2e/simulation/world.h"

// These functions generate the clusters, options and jobs of one trial.
namespace rayferry::simulation {

// These are the names of two WorkloadPriorityClasses.
inline constexpr const char* kLow = "low";
inline constexpr const char* kHigh = "high";

Layout generate_layout(Random& random);
// Adds the objects that the jobs refer to, and some that rayferry must leave alone.
void populate(World& world, Random& random);
std::vector<Json> generate_jobs(const Layout& layout, Random& random);

// Returns a ConfigMap that is labelled for propagation to the workers.
Json code_config_map();

}  // namespace rayferry::simulation
