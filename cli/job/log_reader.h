#pragma once

#include "cli/job/gateway_client.h"

namespace rayferry::cli {

struct LogOptions {
  bool follow = false;
  std::optional<std::int64_t> tail;
  std::string pod;
  std::string container;
  bool outwaits_worker = false;  // If this is not set, a worker that is unreachable ends the reading.
};

// Copies a job's output to standard output, and makes it safe first if that is a terminal. When a stream
// breaks, it asks again and goes on where it was.
Result<> print_log(Session& session, server::Route route, const LogOptions& options);

}  // namespace rayferry::cli
