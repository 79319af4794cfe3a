#pragma once

#include <vector>

#include "dispatcher/model/plan.h"

namespace rayferry::dispatcher {

const kube::Resource& travelling_resource(const std::string& kind);
// For two ConfigMaps, or two Secrets.
bool have_same_data(const Json& a, const Json& b);
// Removes the copies of a ConfigMap or Secret that no job on their workers needs.
Plan decide_unneeded(const std::vector<Copy>& copies, WallTime now);

}  // namespace rayferry::dispatcher
