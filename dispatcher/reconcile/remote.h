#pragma once

#include "dispatcher/model/context.h"

namespace rayferry::dispatcher {

// What an attempt has on its worker. The copies are null if they cannot be seen.
struct Remote {
  // The job must have an attempt.
  explicit Remote(const Context& c);

  Json copy;
  kueue::Workload workload_copy;  // Of an elastic job's slices, this is the one that has quota, if any has.
  // If the worker's entry now leads to another cluster, this stands for the cluster that the attempt is on.
  std::unique_ptr<const Cluster> displaced;
  const Cluster& worker;

  // True if the worker's entry has been deleted, or now leads to another cluster.
  bool has_lost_entry() const { return displaced || worker.health.reason == Health::kEntryDeleted; }
};

kube::Key key_on(const Cluster& worker, const Context& c, const AttemptWorkload& workload);
// Returns the Workload copy that the job copy names. That is the attempt's first, unless the job has grown.
kube::Key named_by(const Context& c, const Cluster& worker, const Json& job_copy);

}  // namespace rayferry::dispatcher
