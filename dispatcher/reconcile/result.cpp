#include "dispatcher/model/copies.h"
#include "dispatcher/reconcile/decision.h"
#include "kueue/workload.h"

// Some kinds show their outcome a while before they finish. From then on they must never run again.
namespace rayferry::dispatcher {
namespace {

// The copy or the job that shows the outcome; null if none does.
Json witness(const Decision& d, const Cluster* worker, const Json& copy) {
  if (d.kind->is_decided(copy)) return copy;
  if (d.kind->is_decided(d.job)) return d.job;
  const Json& erased = d.erased.object;
  const bool of_attempt = worker != nullptr && d.erased.cluster == worker &&
                          kube::annotation(erased, kAttemptIdAnnotation) == d.attempt->id;
  return of_attempt ? erased : Json();
}

bool can_finish_by_itself(const Decision& d, const Cluster& worker, const Json& copy,
                          const Json& workload_copy) {
  if (!d.attempt->ending.empty() || !withdrawal(d, worker, copy).empty()) return false;
  if (worker.health.state == Health::kConnecting) return true;
  return d.kind->is_decided(copy) && !kube::deleting(copy) &&
         (!d.attempt_is_gated() || holds_quota(workload_copy) || has_result(workload_copy));
}

}  // namespace

bool conclude_if_decided(Decision& d, const Cluster* worker, const Json& copy, const Json& workload_copy) {
  const Json decided = d.managed ? witness(d, worker, copy) : Json();
  if (!decided || (worker != nullptr && can_finish_by_itself(d, *worker, copy, workload_copy))) return false;
  d.set_job_status(d.kind->with_status_of(d.job, d.kind->conclude(decided, d.wall), d.wall),
                   worker == nullptr ? "" : worker->name, "the outcome was decided before the attempt ended");
  return true;
}

}  // namespace rayferry::dispatcher
