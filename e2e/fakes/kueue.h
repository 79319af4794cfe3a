#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "e2e/fakes/objects.h"
#include "kube/client/api.h"

namespace rayferry::fakes {

struct KueueOptions {
  // A kind whose CRD is missing does not hold up the others.
  std::vector<kube::Resource> kinds = job_kinds();
  // waitForPodsReady: evicts a Workload whose pods are not ready this long after its admission.
  std::optional<Duration> pods_ready_timeout;
  // The wait after the first such eviction. It doubles with each further one.
  Duration requeue_delay = 1s;
  // How long the counts in a ClusterQueue's status may lag, as they do in Kueue.
  Duration status_delay = 1s;
};

// Stands in for Kueue 0.19 with its MultiKueue controller off, on one cluster, for as long as it lives.
// The cluster must call `admit`. The Api must outlive it.
class Kueue {
 public:
  explicit Kueue(kube::Api& api, KueueOptions options = {});
  ~Kueue();
  Kueue(const Kueue&) = delete;
  Kueue& operator=(const Kueue&) = delete;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Kueue's webhooks: the object to store, or the refusal. `before` is null on create. Call it for creates and
// updates of the job kinds and of Workloads, and for updates of workloads/status. Other resources pass.
Result<Json> admit(const kube::Resource& resource, const Json& before, const Json& after);

}  // namespace rayferry::fakes
