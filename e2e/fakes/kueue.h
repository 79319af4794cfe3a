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
  // This is waitForPodsReady, which evicts a Workload whose pods are not ready this long after its admission.
  std::optional<Duration> pods_ready_timeout;
  // A Workload waits this long after the first such eviction, and twice as long after each further one.
  Duration requeue_delay = 1s;
  // The counts in a ClusterQueue's status may lag by this long, as they do in Kueue.
  Duration status_delay = 1s;
  // This is the feature gate MultiKueueOrchestratedPreemption.
  bool obeys_preemption_gates = false;
  // Kueue tries only once to finish a slice that it has replaced. If this is false, that always fails.
  bool finishes_replaced_slices = true;
  // From v0.20 on, a manager takes the size of an autoscaling Ray job from its annotations. This follows the
  // proposal for that release, and has not been compared with the release itself.
  bool follows_replica_sizes = false;
};

// A fake of Kueue 0.19, with its MultiKueue controller off, on one cluster. The cluster must call `admit`,
// and the Api must outlive this object.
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

// Does what Kueue's webhooks do, and returns the object to store or the refusal. `before` is null on a
// create. Call it for creates and updates of the job kinds and of Workloads, and for updates of
// workloads/status.
Result<Json> admit(const kube::Resource& resource, const Json& before, const Json& after);

}  // namespace rayferry::fakes
