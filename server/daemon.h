#pragma once

#include "dispatcher/fleet/environment.h"
#include "http/loop.h"
#include "kube/client/api.h"
#include "server/settings.h"

namespace rayferry::server {

// Runs the controller and its listeners until the process is told to stop. It fails only while it starts.
Result<> run_daemon(const Settings& settings, http::Loop& loop, dispatcher::Environment environment,
                    kube::Api& manager);

}  // namespace rayferry::server
