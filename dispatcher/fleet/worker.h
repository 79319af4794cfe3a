#pragma once

#include "dispatcher/fleet/access.h"
#include "dispatcher/fleet/cluster_cache.h"
#include "dispatcher/fleet/fleet.h"
#include "dispatcher/fleet/index.h"

namespace rayferry::dispatcher {

// One MultiKueueCluster. As long as it has a usable kubeconfig, it has a connection that watches our copies
// there.
class Worker {
 public:
  struct Shared {
    const Environment& environment;
    const FleetListener& listener;
    kube::SchemaCache& schemas;
    Index& index;
    std::function<void(const std::string& cluster, const std::set<kube::Key>& local_queues)>
        on_queues_changed;
  };

  Worker(const Shared& shared, const std::string& name);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  const Cluster& cluster() const { return cluster_; }
  const Access& access() const { return access_; }
  void set_aliases(std::vector<const Cluster*> aliases) { cluster_.aliases = std::move(aliases); }
  QuotaCache& quota() { return cluster_.quota; }
  // The result is null while there is no connection to try.
  ClusterCache* cache() const { return cache_.get(); }

  // The connection is kept unless the access has changed.
  void configure(const ClusterSettings& settings, const Access& access);
  // Starts to watch all of the worker's RayClusters. This waits until a job asks for a host, because every
  // RayJob creates a RayCluster and the watch would be large.
  void watch_hosts();

 private:
  void connect();
  void disconnect(const Health& why);
  std::vector<Watch> watches();
  Watch hosts_watch();

  Shared shared_;
  Cluster cluster_;
  Access access_;
  bool watches_hosts_ = false;
  std::unique_ptr<ClusterCache> cache_;
  Handle retry_;
};

}  // namespace rayferry::dispatcher
