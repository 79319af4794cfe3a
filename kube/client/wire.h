#pragma once

#include "http/client.h"
#include "kube/meta/request.h"

// These functions translate between calls of the Kubernetes API and HTTP.
namespace rayferry::kube {

// This fails on a name that would change the meaning of the path.
Result<http::Request> to_http(const Request& request, std::string_view field_manager);

// A success that should hold an object, but does not, counts as no response.
Reply to_reply(const Request& request, http::Response response,
               JsonParseOptions parse_options = kManagedFields);

// Makes a Reply from the Status of a failure, such as that in a watch's ERROR event.
Reply failure_reply(int code, Json status);

// Gives an item of a list the kind and apiVersion that built-in kinds, and lists of metadata, leave out.
void fill_type(Json& object, const Resource& resource);

}  // namespace rayferry::kube
