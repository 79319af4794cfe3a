#pragma once

#include "base/json.h"

// A snapshot is the folder that `rayferry submit` stores with a job. Its archive is cut into parts, each of
// which is an immutable ConfigMap that the job's pods mount. The jobs own one more ConfigMap, the snapshot's
// index, and that owns the parts. So jobs share a snapshot without rewriting its parts, and it goes with the
// last of them.
namespace rayferry::dispatcher {

// Returns the name of the index for that archive.
std::string snapshot_name(std::string_view archive);
std::string part_name(const std::string& snapshot, std::size_t number);
// Returns the name of the snapshot, or nothing if that is not the name of a part.
std::string_view snapshot_of_part(std::string_view name);
inline bool is_snapshot_part(std::string_view kind, std::string_view name) {
  return kind == "ConfigMap" && !snapshot_of_part(name).empty();
}
// Returns the names of the parts that the job refers to.
std::vector<std::string> snapshot_parts(const Json& job);

}  // namespace rayferry::dispatcher
