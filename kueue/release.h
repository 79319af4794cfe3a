#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"

// What differs between the releases of Kueue, as far as it matters to a fleet.
namespace rayferry::kueue {

// The three numbers of a release such as v0.19.2.
using Release = std::array<std::int64_t, 3>;
std::string release_name(const Release& release);
// Reads the tag of the image in Kueue's Deployment.
std::optional<Release> release_of(const Json& deployment);

// A worker's Kueue ends a job as OutOfSync if it counts the job's pods otherwise than the manager's has. This
// names the Ray jobs for which the two releases do that.
std::vector<std::string> jobs_counted_differently(const Release& a, const Release& b);

}  // namespace rayferry::kueue
