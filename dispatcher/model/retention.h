#pragma once

#include "dispatcher/model/options.h"

// How long the copy of a finished job stays on its worker, and with it the job's log.
namespace rayferry::dispatcher {

// Returns what the job asks for, or else what the option says.
Duration keep_time(const Json& job, const Options& options);
WallTime kept_until(const adapter::Kind& kind, const Json& job, const Options& options);
// Returns that time as the value of `kKeptUntilLabel`.
std::string kept_until_label(WallTime time);

}  // namespace rayferry::dispatcher
