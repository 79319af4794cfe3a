#pragma once

#include <optional>
#include <string>

#include "cli/inspect/survey.h"

namespace rayferry::cli {

// Sets rayferry.io/out-of-service on the worker's MultiKueueCluster.
std::optional<Error> take_out_of_service(Session& session, const std::string& worker);
// Says the same in the record of each job that is placed there, for a worker that has no MultiKueueCluster.
std::optional<Error> abandon_jobs(Session& session, const dispatcher::Fleet& fleet,
                                  const std::string& worker);

}  // namespace rayferry::cli
