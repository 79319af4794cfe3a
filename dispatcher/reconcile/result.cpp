// Some kinds show their outcome a while before they finish. From then on they must never run again, so if the
// attempt would end in that time, rayferry writes the final status itself.
#include "dispatcher/reconcile/stages.h"

namespace rayferry::dispatcher {
namespace {

// Returns the copy or the job that shows a decided outcome, or null if none does.
Json find_decided(const Context& c, const Remote& remote, const Json& copy) {
  if (c.kind->is_decided(copy)) return copy;
  if (c.kind->is_decided(c.job)) return c.job;
  const bool is_of_attempt =
      c.last_decided.cluster == &remote.worker && c.attempt->owns(c.last_decided.object);
  return is_of_attempt ? c.last_decided.object : Json();
}

bool can_finish_by_itself(const Context& c, const Remote& remote) {
  if (c.attempt->termination || find_withdrawal(c, remote)) return false;
  if (remote.worker.connecting()) return true;
  return c.kind->is_decided(remote.copy) && !kube::deleting(remote.copy) &&
         (!c.attempt->has_workload() || remote.workload_copy.holds_quota() ||
          remote.workload_copy.has_result());
}

// Returns an object that has the job's final status, or null if the job is to get none yet.
Json find_final(const Context& c, const Remote& remote) {
  const bool is_void = c.attempt->termination && is_released(remote.copy);
  if (!c.managed || (is_void && !c.kind->is_decided(c.job))) return {};
  if (!is_void && c.kind->is_over(remote.copy)) return remote.copy;
  const Json decided = find_decided(c, remote, is_void ? Json() : remote.copy);
  return decided && !can_finish_by_itself(c, remote) ? c.kind->conclude(decided, c.wall) : Json();
}

bool only_workload_copy_is_finished(const Context& c, const Remote& remote) {
  return remote.workload_copy.has_result() && c.workload && !c.workload.is_finished();
}

}  // namespace

bool has_result_to_deliver(const Context& c, const Remote& remote) {
  return find_final(c, remote) || (!remote.copy && only_workload_copy_is_finished(c, remote));
}

void deliver_result(Decision& d, const Remote& remote) {
  if (const Json final = find_final(d, remote)) {
    d.set_job_status(d.kind->with_status_of(d.job, final, d.wall), remote.worker.name,
                     "the job has finished");
    const FailedRequest* failure =
        d.failure({kManagerCluster, d.kind->name(), d.ref.key}, kube::Verb::kMergePatch);
    if (failure == nullptr || !failure->reply.refused() || !only_workload_copy_is_finished(d, remote)) return;
  }
  // The job copy has gone, or the manager refuses its status. The worker's Kueue has seen the result all the
  // same.
  const reason::Untrusted message = remote.workload_copy.message(kueue::Condition::kFinished);
  const kueue::Workload finished =
      d.workload.as_finished(remote.workload_copy.has_succeeded(), message.text, d.wall);
  Step step = d.write_workload_status(Action::kClose, finished, "only the Workload copy can tell the result");
  d.add(d.if_copy_unchanged(remote.worker, d.kind->resource, job_copy_key(d.job, remote.worker), remote.copy,
                            std::move(step)));
}

}  // namespace rayferry::dispatcher
