#pragma once

#include "dispatcher/fleet/environment.h"
#include "dispatcher/model/census.h"
#include "dispatcher/model/observed.h"
#include "kube/client/api.h"

namespace rayferry::dispatcher {

// These are told what may need a new decision. They may read the fleet, but must not change it.
struct FleetListener {
  std::function<void(const ObjectRef&)> on_object = [](auto&&) {};
  // A cluster's health, settings or queues have changed. For the manager, this also covers the routes.
  std::function<void(const std::string& cluster)> on_cluster = [](auto&&) {};
  std::function<void(const std::string& cluster)> on_quota_freed = [](auto&&) {};
  // A queue has changed, in a way that concerns no job.
  std::function<void(const std::string& cluster)> on_unused_queue = [](auto&&) {};
  // The requests under way to that cluster will not be answered.
  std::function<void(const std::string& cluster)> on_disconnect = [](auto&&) {};
  // There may be a kept copy that is not watched, and no longer wanted. `copy` is its last state, if that is
  // known. The target's cluster is empty if the copy may be on any worker.
  std::function<void(const Target&, const Json& copy)> on_unwatched = [](auto&&...) {};
};

// A live view of the manager and all its workers. It never writes to a cluster. The pointers in what it
// returns are good until the event loop next runs.
class Fleet {
 public:
  // It fails if the manager's credentials cannot be used. It does not wait for any cluster.
  static Result<std::unique_ptr<Fleet>> create(const Environment& environment, FleetListener listener = {});
  ~Fleet();
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;

  // True once the manager's objects have been read, so that decisions can be made.
  bool ready() const;
  // True while only the lists of jobs and Workloads are still loading.
  bool is_listing_jobs() const;
  // Returns when the fleet last became ready.
  Instant ready_since() const;
  // True if the fleet is ready, and each worker has been read or has failed.
  bool settled() const;

  // The manager's health tells why the fleet is not ready.
  const Cluster& manager() const;
  // There is one for each MultiKueueCluster, and they are sorted by name.
  std::vector<const Cluster*> workers() const;
  // A name that stands for no worker gives a cluster that is inactive.
  const Cluster& worker(const std::string& name) const;
  const Routes& routes() const;
  const Census& census() const;
  // The result is null for a worker that has no usable kubeconfig.
  kube::Api* api(const std::string& cluster) const;
  std::optional<kubeconfig::Connection> connection(const std::string& worker) const;

  // Returns everything that a decision can be about, including jobs that are none of ours.
  std::vector<ObjectRef> objects() const;
  std::vector<ObjectRef> objects_with_copies_on(const std::string& cluster) const;
  // Returns those that have copies, but no Workload on the manager.
  std::vector<ObjectRef> possible_orphans() const;
  // Returns the copies whose deletion is held up by somebody else's finalizer.
  std::vector<Copy> stuck_copies() const;
  // Returns the copies of a ConfigMap or Secret that no job on their workers needs.
  std::vector<Copy> unneeded_copies(const ObjectRef& source) const;
  // True for a Workload that is decided about as part of its job.
  bool has_job(const ObjectRef& workload) const;
  bool has_copies(const ObjectRef& ref) const;
  // It is set for a job that has no copy yet, whose decisions are less urgent than all others.
  std::optional<Rank> rank(const ObjectRef& ref) const;

  // The object is a job or a Workload. A job that is none of ours comes without its spec.
  Observed observe(const ObjectRef& ref) const;
  // Reads from the caches, which hold what we watch on the manager, and our copies on a worker.
  Json get(const Target& target) const;

  // Shows the reply to one of our own requests in the caches, ahead of the watch.
  void assume(const std::string& cluster, const kube::Request& request, const kube::Reply& reply);
  // The result is null if there is no such worker.
  QuotaCache* quota(const std::string& cluster);

 private:
  struct State;
  explicit Fleet(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace rayferry::dispatcher
