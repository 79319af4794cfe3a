#pragma once

#include <compare>
#include <cstdint>
#include <string>

#include "kube/meta/object.h"

namespace rayferry::dispatcher {

// What one decision is about: mostly a job. Else a Workload that has no job of a kind that we know, a
// ConfigMap or Secret that travels, an AdmissionCheck or a MultiKueueCluster.
struct Subject {
  std::string kind;
  kube::Key key;
  std::string str() const { return kind + "/" + key.str(); }
  friend auto operator<=>(const Subject&, const Subject&) = default;
};

// Who goes first: the lesser. That is the higher priority, and then the older.
struct Rank {
  std::int64_t minus_priority = 0;
  WallTime created;
  friend auto operator<=>(const Rank&, const Rank&) = default;
};

inline Rank rank_of(const Json& workload) {
  return {-workload["spec"]["priority"].integer(), kube::created(workload)};
}

}  // namespace rayferry::dispatcher
