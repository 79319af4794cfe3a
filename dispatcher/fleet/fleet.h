#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "dispatcher/fleet/environment.h"
#include "dispatcher/model/plan.h"
#include "kube/client/api.h"

namespace rayferry::dispatcher {

// Told what may need a new decision. None of these may call back into the fleet, except to read.
struct FleetListener {
  std::function<void(const Subject&)> on_subject = [](auto&&) {};
  // Its health, settings or queues have changed. With no name: anything about the routes or the manager has.
  std::function<void(const std::string& cluster)> on_cluster = [](auto&&) {};
  std::function<void(const std::string& cluster)> on_room = [](auto&&) {};
  // Requests under way to that cluster will not be answered.
  std::function<void(const std::string& cluster)> on_disconnect = [](auto&&) {};
  // A kept copy that is not watched may be there, and may no longer be wanted. `copy` is its last state, if
  // known.
  std::function<void(const Target&, const Json& copy)> on_unwatched = [](auto&&...) {};
};

// A live view of the manager and all its workers. By itself it only reads.
class Fleet {
 public:
  // Fails if the manager's credentials cannot be used. Does not wait for any cluster.
  static Result<std::unique_ptr<Fleet>> create(const Environment& environment, FleetListener listener = {});
  ~Fleet();
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;

  // The manager's objects have been read, so decisions can be made.
  bool ready() const;
  // Ready, and each worker has been read or has failed.
  bool settled() const;

  // Its health tells why the fleet is not ready.
  const Cluster& manager() const;
  // One for each MultiKueueCluster, sorted by name. Good until the loop next runs.
  std::vector<const Cluster*> workers() const;
  const Routes& routes() const;
  // Null for a worker that has no usable kubeconfig. An empty name stands for the manager.
  kube::Api* api(const std::string& cluster) const;

  // All that there are, jobs that are none of ours included.
  std::vector<Subject> subjects() const;
  std::vector<Subject> subjects_on(const std::string& cluster) const;
  // Subjects that have copies and no object on the manager.
  std::vector<Subject> strays() const;
  // Copies whose deletion somebody else's finalizer holds up. Good until the loop next runs.
  std::vector<Copy> stuck_copies() const;
  // Set for a job that has no copy yet, whose decisions are less urgent than all others.
  std::optional<Rank> rank(const Subject& subject) const;
  // For a job or Workload. Good until the loop next runs. A job that is not ours comes without its spec.
  Situation situation(const Subject& subject) const;
  // For any subject. `add` may fill in more of a job's situation.
  Plan plan(const Subject& subject, const std::function<void(Situation&)>& add = {}) const;

  // From the caches: on the manager what we watch there, and on a worker our copies.
  Json get(const Target& target) const;
  // Shows the reply to one's own request in the caches, ahead of the watch.
  void absorb(const std::string& cluster, const kube::Request& request, const kube::Reply& reply);
  // Null if there is no such worker.
  Quota* quota(const std::string& cluster);

 private:
  struct State;
  explicit Fleet(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace rayferry::dispatcher
