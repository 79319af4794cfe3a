#pragma once

#include "http/client.h"
#include "kube/meta/request.h"
#include "server/gateway/route.h"

// How the gateway asks the manager's RBAC, and how it says no. There is no I/O here.
namespace rayferry::server {

// Returns a response with a Status.
http::Response refusal(int code, const std::string& message, const std::string& reason = {});

// `user` comes from `proxied_user`.
kube::Request review_access(Json user, const std::string& verb, const Route& route);
// Takes the reply to that request, and returns nothing if the user may go on.
std::optional<http::Response> denial(const kube::Reply& reply);

}  // namespace rayferry::server
