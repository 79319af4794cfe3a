#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "adapter/kind.h"
#include "dispatcher/quota/quota_cache.h"
#include "kube/meta/schema.h"

namespace rayferry::dispatcher {

// What admins have said about a worker, on its MultiKueueCluster.
struct ClusterSettings {
  Json labels;
  std::int64_t tier = 100;
  bool cordoned = false;
  bool out_of_service = false;  // An admin has said that it runs nothing any more.
  std::string entry_uid;        // That of the MultiKueueCluster, which no worker is ever told.
  std::string manager_queue;    // Set if this entry is the manager itself.
  std::string problem;          // An annotation is malformed, so it gets nothing new.

  static ClusterSettings of(const Json& multikueue_cluster);
  friend bool operator==(const ClusterSettings&, const ClusterSettings&) = default;
};

struct Health {
  enum State { kConnecting, kActive, kInactive };
  State state = kConnecting;
  std::string reason = "Connecting";  // As in the Active condition.
  std::string message = "no answer yet";
  friend bool operator==(const Health&, const Health&) = default;
};

// How well one resource of a cluster can be seen.
struct Sight {
  bool known = false;  // The cache may be taken for the truth.
  std::string problem;
  std::shared_ptr<const kube::Schema> schema;
  bool forbidden = false;  // The problem is a lack of permission.
  friend bool operator==(const Sight&, const Sight&) = default;
};

// What a decision knows about one cluster.
struct Cluster {
  std::string name;  // Empty for the manager.
  ClusterSettings settings;
  Health health;
  std::string identity;  // The UID of its namespace kube-system; empty if that may not be read.
  std::string address;   // A hash of its server's URL.
  // The other entries that lead to the same cluster.
  std::vector<const Cluster*> twins;
  Instant lost_since;                   // Unless active.
  std::map<std::string, Sight> sights;  // By kind, for those that it serves and we watch.
  Quota quota;
  std::set<kube::Key> ray_clusters;  // All that it has, once a job has asked for one.
  Sight ray_clusters_sight;

  bool active() const { return health.state == Health::kActive; }
  bool is_manager() const { return !settings.manager_queue.empty(); }
  // The LocalQueue there for a job in that one of the manager.
  kube::Key queue_for(const kube::Key& queue) const {
    return {queue.ns, is_manager() ? settings.manager_queue : queue.name};
  }
  // Null if it does not serve that kind.
  const Sight* sight(const std::string& kind) const;
  // Whether we can tell which objects of that kind it has, be it none for lack of the CRD.
  bool knows(const std::string& kind) const;
  // Its CRD is too old for the field, and prunes it.
  bool lacks_managed_by(const adapter::Kind& kind) const;
};

}  // namespace rayferry::dispatcher
