#pragma once

#include <compare>

#include "kueue/workload.h"

namespace rayferry::dispatcher {

// Where a worker's name could stand, this empty name stands for the manager.
inline const std::string kManagerCluster;

// An object on the manager, which is the key that one decision is about. Mostly it is a job. It can also be a
// Workload with no job of a known kind, a ConfigMap or Secret, an AdmissionCheck, a MultiKueueCluster or a
// ClusterQueue.
struct ObjectRef {
  std::string kind;
  kube::Key key;

  std::string str() const { return kind + "/" + key.str(); }
  friend auto operator<=>(const ObjectRef&, const ObjectRef&) = default;
};

// An object on any cluster.
struct Target {
  std::string cluster;
  std::string kind;
  kube::Key key;
  friend auto operator<=>(const Target&, const Target&) = default;
};

// The job with the lesser rank goes first. That is the one with the higher priority, and then the older one.
struct Rank {
  std::int64_t minus_priority = 0;
  WallTime created;
  friend auto operator<=>(const Rank&, const Rank&) = default;
};

inline Rank rank_of(const kueue::Workload& workload) {
  return {-workload.priority(), kube::created(workload)};
}

}  // namespace rayferry::dispatcher
