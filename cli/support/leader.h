#pragma once

#include "base/chrono.h"
#include "base/json.h"

namespace rayferry::cli {

// Returns who holds the Lease, or nothing if it is absent, free or expired.
inline std::string leader(const Json& lease, WallTime now) {
  const Json& spec = lease["spec"];
  const std::chrono::seconds term(std::min<std::int64_t>(spec["leaseDurationSeconds"].integer(), INT32_MAX));
  return parse_time(spec["renewTime"].str()).value_or(now) + term < now ? "" : spec["holderIdentity"].str();
}

}  // namespace rayferry::cli
