#pragma once

#include <memory>

#include "dispatcher/fleet/access.h"
#include "dispatcher/fleet/cluster_cache.h"
#include "dispatcher/fleet/fleet.h"
#include "dispatcher/fleet/index.h"

namespace rayferry::dispatcher {

// One MultiKueueCluster: its connection, as long as it has a usable kubeconfig, and our copies there.
class Worker {
 public:
  struct Context {
    const Environment& environment;
    const FleetListener& listener;
    kube::SchemaCache& schemas;
    Index& index;
  };

  Worker(const Context& context, const std::string& name);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  const Cluster& cluster() const { return cluster_; }
  void set_twins(std::vector<const Cluster*> twins) { cluster_.twins = std::move(twins); }
  Quota& quota() { return cluster_.quota; }
  // Null while there is no connection to try.
  Site* site() const { return site_.get(); }

  // Keeps the connection unless the access differs.
  void configure(const ClusterSettings& settings, const Access& access);
  // From now on, also all its RayClusters. Most fleets never need them, and each job makes one.
  void watch_hosts();

 private:
  void connect();
  void disconnect(const Health& why);
  std::vector<Watch> watches();
  Watch hosts();

  Context context_;
  Cluster cluster_;
  Access access_;
  bool watches_hosts_ = false;
  std::unique_ptr<Site> site_;
  Handle retry_;
};

}  // namespace rayferry::dispatcher
