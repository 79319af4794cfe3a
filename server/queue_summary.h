#pragma once

#include "dispatcher/fleet/fleet.h"
#include "server/gateway/route.h"

namespace rayferry::server {

Json to_json(const dispatcher::QueueLoad& load);
// Tells a user about one of the LocalQueues in the user's namespace. Of other namespaces' jobs it shows only
// how many wait. docs/users.md has the format.
http::Response summarise_queue(const dispatcher::Fleet& fleet, const Route& route, WallTime now);

}  // namespace rayferry::server
