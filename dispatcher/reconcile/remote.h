#pragma once

#include "dispatcher/model/context.h"

namespace rayferry::dispatcher {

// What an attempt has on its worker. The copies are null if they cannot be seen.
struct Remote {
  // The job must have an attempt.
  explicit Remote(const Context& c);

  Json copy;
  kueue::Workload workload_copy;
  // If the worker's entry now leads to another cluster, this stands for the cluster that the attempt is on.
  std::unique_ptr<const Cluster> displaced;
  const Cluster& worker;

  // True if the worker's entry has been deleted, or now leads to another cluster.
  bool has_lost_entry() const { return displaced || worker.health.reason == Health::kEntryDeleted; }
};

kube::Key key_on(const Cluster& worker, const Context& c, const AttemptWorkload& workload);

}  // namespace rayferry::dispatcher
