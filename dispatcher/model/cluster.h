#pragma once

#include <memory>
#include <set>

#include "adapter/kind.h"
#include "dispatcher/quota/quota_cache.h"
#include "kube/meta/schema.h"

namespace rayferry::dispatcher {

// What admins have said about a worker on its MultiKueueCluster, which is also called the worker's entry.
struct ClusterSettings {
  Json labels;
  std::int64_t tier = 100;
  bool cordoned = false;
  bool out_of_service = false;  // An admin has said that the worker runs nothing any more.
  std::string entry_uid;        // No worker knows this UID, so `proof_of` uses it as a secret.
  std::string manager_queue;    // It is set if the entry stands for the manager itself.
  Reason error;                 // An annotation is malformed, so the worker gets no new jobs.

  static ClusterSettings of(const Json& multikueue_cluster);
  friend bool operator==(const ClusterSettings&, const ClusterSettings&) = default;
};

// The reason and the message are those of the MultiKueueCluster's Active condition.
struct Health {
  enum State { kConnecting, kActive, kInactive };
  static constexpr const char* kEntryDeleted = "Deleted";

  State state = kConnecting;
  std::string reason = "Connecting";
  std::string message = "no answer yet";
  friend bool operator==(const Health&, const Health&) = default;
};

// The state of our cache of one resource on one cluster.
struct InformerStatus {
  bool synced = false;  // The cache may be taken for the truth.
  std::string error;
  std::shared_ptr<const kube::Schema> schema;
  bool forbidden = false;  // The error is a lack of permission.

  bool is_loading() const { return !synced && error.empty(); }
  friend bool operator==(const InformerStatus&, const InformerStatus&) = default;
};

// The parts of snapshots have an informer of their own, with this name, which caches only their metadata.
inline const std::string kSnapshotsWatch = "snapshots";

// What a decision knows about one cluster.
struct Cluster {
  std::string name;  // For the manager, it is `kManagerCluster`.
  ClusterSettings settings;
  Health health;
  std::string identity;  // This is the UID of its namespace kube-system, or empty if that may not be read.
  std::string address;   // This is a hash of its API server's URL.
  std::vector<const Cluster*> aliases;  // These other entries lead to the same cluster.
  Instant lost_since;                   // It has a meaning only while the cluster is not active.
  // There is one informer for each watched kind that the cluster serves.
  std::map<std::string, InformerStatus> informers;
  QuotaCache quota;
  std::set<kube::Key> hosts;  // These are watched only once a job has asked for a host: see `Kind::host`.
  InformerStatus hosts_informer;

  bool active() const { return health.state == Health::kActive; }
  bool connecting() const { return health.state == Health::kConnecting; }
  // True for a worker's entry that stands for the manager itself.
  bool is_manager() const { return !settings.manager_queue.empty(); }
  // Returns the LocalQueue on this cluster for a job that is in `queue` on the manager.
  kube::Key queue_for(const kube::Key& queue) const {
    return {queue.ns, is_manager() ? settings.manager_queue : queue.name};
  }
  // The result is null if the cluster does not serve that kind.
  const InformerStatus* informer(const std::string& kind) const;
  // True if we can tell which objects of that kind the cluster has. One that lacks the CRD has none.
  bool has_synced(const std::string& kind) const;
  // True if the cluster's CRD is too old for managedBy, and prunes that field.
  bool lacks_managed_by(const adapter::Kind& kind) const;
  // This is false if the identity of either cluster is unknown.
  bool is_known_to_differ(const std::string& other_identity) const {
    return !identity.empty() && !other_identity.empty() && identity != other_identity;
  }
};

}  // namespace rayferry::dispatcher
