#pragma once

#include "dispatcher/model/options.h"

// For how long the copy of a finished job stays on its worker, and with it the job's log.
namespace rayferry::dispatcher {

// What the job asks for, or else the option.
Duration keep_time(const Json& job, const Options& options);
WallTime kept_until(const adapter::Kind& kind, const Json& job, const Options& options);
// That time as the value of the label kKeptUntilLabel.
std::string kept_until_label(WallTime time);

}  // namespace rayferry::dispatcher
