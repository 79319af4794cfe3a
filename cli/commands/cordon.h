#pragma once

#include <string>

#include "cli/support/session.h"

namespace rayferry::cli {

inline const Flag kWorkerArgument{
    .name = "NAME", .value = "WORKER", .help = "The name of its MultiKueueCluster", .required = true};

// Returns whether that changed anything.
Result<bool> set_cordon(Session& session, const std::string& worker, bool cordoned);
// All of `cordon` or `uncordon`.
int switch_cordon(const Arguments& arguments, bool cordoned);

}  // namespace rayferry::cli
