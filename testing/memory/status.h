#pragma once

#include <string>
#include <string_view>

#include "kube/meta/request.h"

// Failures, with the Status bodies that a real API server gives them.
namespace rayferry::memory {

kube::Reply failure(int code, std::string_view reason, std::string message, Json details = {});

// How a Status names an object.
Json details(const kube::Resource& resource, const std::string& name);

kube::Reply bad_request(std::string message);
kube::Reply no_route();
kube::Reply not_found(const kube::Resource& resource, const std::string& name);
kube::Reply already_exists(const kube::Resource& resource, const std::string& name);
kube::Reply conflict(const kube::Resource& resource, const std::string& name, std::string_view why);
kube::Reply invalid(const kube::Resource& resource, const std::string& name, std::string_view field,
                    std::string_view why);
kube::Reply expired();

// Returns one line of a watch.
std::string watch_event(std::string_view type, std::string_view object_text);

}  // namespace rayferry::memory
