#pragma once

#include "base/json.h"
#include "base/result.h"

namespace rayferry::memory {

// Applies a JSON Patch, as RFC 6902 defines it.
Result<Json> json_patched(Json target, const Json& operations);

// Server-side apply, simplified: it always forces, and arrays are replaced whole. A field that the same
// manager sent in `previous` and now leaves out is removed, unless someone has changed it since.
Json applied(Json target, const Json& previous, const Json& configuration);

}  // namespace rayferry::memory
