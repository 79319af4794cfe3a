#pragma once

#include "base/json.h"
#include "http/server.h"
#include "kube/meta/object.h"

// An aggregated API learns who is calling from the manager's API server, which has authenticated them.
namespace rayferry::server {

// In this ConfigMap the API server says how it can be recognised.
inline const kube::Key kFrontProxyConfig{"kube-system", "extension-apiserver-authentication"};

// Returns the user, groups, uid and extra for a SubjectAccessReview. The result is null unless the peer is
// the API server, since anybody can send the headers.
Json proxied_user(const Json& config_map, const http::Responder& peer, const http::Headers& headers);

}  // namespace rayferry::server
