#pragma once

#include "dispatcher/fleet/worker.h"

namespace rayferry::dispatcher {

// A WorkerSet has a Worker for each MultiKueueCluster, and gives it the access that its entry describes.
class WorkerSet {
 public:
  // Returns the Secret or ClusterProfile that the entry names, and whether such objects can be read at all.
  using FindSource = std::function<std::pair<Json, InformerStatus>(const kueue::MultiKueueCluster&)>;

  WorkerSet(Worker::Shared shared, FindSource find_source)
      : shared_(std::move(shared)), find_source_(std::move(find_source)) {}

  // Makes the set follow all of the manager's entries.
  void resync(const std::vector<Json>& entries);
  // Takes up a change to the annotations or the kubeconfig of an entry that is listed already.
  void configure(const kueue::MultiKueueCluster& entry);
  // Call this whenever a worker's identity may have changed.
  void find_aliases();
  void watch_hosts();

  // There is one for each entry.
  const std::vector<const Cluster*>& listed() const { return listed_; }
  // The result is null for a name that has never had an entry.
  Worker* find(const std::string& name);
  // A name that has never had an entry gives a cluster that is inactive, and valid until the next call.
  const Cluster& cluster(const std::string& name);

 private:
  Worker::Shared shared_;
  FindSource find_source_;
  // A worker whose entry is deleted stays here, because it counts as lost from that moment.
  std::map<std::string, Worker> workers_;
  std::vector<const Cluster*> listed_;
  Cluster unknown_;
};

}  // namespace rayferry::dispatcher
