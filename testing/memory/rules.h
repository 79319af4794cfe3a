#pragma once

#include <optional>

#include "kube/meta/request.h"
#include "testing/memory/collection.h"

// What an API server makes of the object that a write proposes.
namespace rayferry::memory {

// Returns why the type, name or namespace of `proposed` does not fit `request`.
std::optional<kube::Reply> check_identity(const kube::Request& request, const Json& proposed);
// Returns why the resourceVersion or UID of `proposed` does not let it follow `before`.
std::optional<kube::Reply> check_preconditions(const ServedResource& served, const kube::Request& request,
                                               const Json& before, const Json& proposed);
// `before` is null for a creation.
std::optional<kube::Reply> check_metadata(const kube::Resource& resource, const Json& before,
                                          const Json& after);

// Each of these keeps what the writer may set, and fills in the server's fields but the resourceVersion.
Json as_created(const ServedResource& served, Json proposed, const std::string& uid, WallTime now);
Json as_updated(const ServedResource& served, const Json& before, Json proposed, bool status_only);
// Returns null if no finalizer holds the object.
Json as_deleted(Json object, std::string_view propagation_policy, WallTime now);

inline constexpr std::string_view kOrphanFinalizer = "orphan";
inline constexpr std::string_view kForegroundFinalizer = "foregroundDeletion";

}  // namespace rayferry::memory
