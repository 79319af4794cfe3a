#pragma once

#include "server/logs/request.h"

namespace rayferry::server {

// Streams a container's log to the reader, even across a restart of the kubelet. If the worker refuses the
// log, nothing is sent, and `on_refused` is called.
void relay_pod_log(const LogRequest& log, const Json& pod, const std::string& container,
                   http::Headers headers, std::function<void(const kube::Reply&)> on_refused);

}  // namespace rayferry::server
