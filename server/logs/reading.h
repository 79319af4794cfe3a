#pragma once

#include "server/logs/request.h"

namespace rayferry::server {

// Finds the job's output and answers the request, if the manager allows that to `user`, who comes from
// `proxied_user`.
void read_log(LogRequest log, const Json& user);

}  // namespace rayferry::server
