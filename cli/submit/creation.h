#pragma once

#include "cli/support/session.h"

namespace rayferry::cli {

// Returns the names of the ConfigMaps in which that archive is stored.
std::vector<std::string> part_names(const std::string& archive);

// Creates the job, and makes it an owner of the snapshot that it refers to, if any. Without an archive, that
// snapshot must exist already. After a failure, SIGINT or SIGTERM the job is deleted, and takes the parts
// with it.
Result<> create_job(Session& session, const kube::Resource& kind, const Json& job,
                    const std::string& archive = {});

}  // namespace rayferry::cli
