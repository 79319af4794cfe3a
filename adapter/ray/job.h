#pragma once

#include "adapter/ray/resources.h"
#include "base/json.h"

// These functions read the fields of a RayJob that its row in kinds.cpp does not cover.
namespace rayferry::adapter {

// True if the job starts a Ray cluster, and then waits for its user to submit a program.
bool is_interactive(const Json& job);
// True once the program has been submitted to Ray, or the attempt to submit it has ended.
bool was_submitted(const Json& job);
bool program_has_ended(const Json& job);
bool program_succeeded(const Json& job);
// Returns the last lines of output, which Ray puts into the status of a failed job.
std::string_view lines_in_status(const Json& job);
// Returns the exception that ends the last Python traceback in those lines, if there is one.
std::string exception_in_status(const Json& job);
// Returns the smallest RayJob or batch Job that Kueue's webhook accepts.
Json trial_job(const kube::Resource& kind, const std::string& queue);

}  // namespace rayferry::adapter
