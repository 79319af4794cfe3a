#pragma once

#include "base/json.h"
#include "http/server.h"
#include "kube/meta/object.h"

// An aggregated API learns who is calling from the manager's API server, which has authenticated them.
namespace rayferry::cli {

// The ConfigMap in which the API server tells how to know it.
inline const kube::Key kFrontProxyConfig{"kube-system", "extension-apiserver-authentication"};

// The user, groups, uid and extra of a SubjectAccessReview's spec. Null unless the peer is the API server,
// since anybody can send the headers.
Json proxied_user(const Json& config_map, const http::Responder& peer, const http::Headers& headers);

}  // namespace rayferry::cli
