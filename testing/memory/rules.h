#pragma once

#include <optional>

#include "kube/meta/request.h"
#include "testing/memory/collection.h"

// What an API server makes of the object that a write proposes.
namespace rayferry::memory {

// Why `proposed` cannot be what `request` means, as to its type, name or namespace.
std::optional<kube::Reply> check_identity(const kube::Request& request, const Json& proposed);
// Why `proposed` may not follow `before`, as to the resourceVersion and UID that it carries.
std::optional<kube::Reply> check_preconditions(const ServedResource& served, const kube::Request& request,
                                               const Json& before, const Json& proposed);
// `before` is null for a creation.
std::optional<kube::Reply> check_metadata(const kube::Resource& resource, const Json& before,
                                          const Json& after);

// Each keeps what the writer may set, and fills in what is the server's, except the resourceVersion.
Json as_created(const ServedResource& served, Json proposed, const std::string& uid, WallTime now);
Json as_updated(const ServedResource& served, const Json& before, Json proposed, bool status_only);
// Null if no finalizer holds the object.
Json as_deleted(Json object, std::string_view propagation_policy, WallTime now);

inline constexpr std::string_view kOrphanFinalizer = "orphan";
inline constexpr std::string_view kForegroundFinalizer = "foregroundDeletion";

}  // namespace rayferry::memory
