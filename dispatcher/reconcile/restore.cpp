// A manager is restored in one of two ways. Either its jobs are created again from a backup, with their saved
// annotations and new UIDs, or its storage is put back, so that the jobs keep their UIDs and forget later
// attempts.
#include "dispatcher/model/copy_builder.h"
#include "dispatcher/reconcile/stages.h"

namespace rayferry::dispatcher {
namespace {

constexpr Duration kTimeToBeResumed = 1min;

Plan only(Step step) { return {.steps = {std::move(step)}}; }

bool is_alive_or_has_result(const Context& c, const Copy& copy) {
  return !copy.is_workload() &&
         (!kube::deleting(copy.object) || (c.kind->is_over(copy.object) && !is_released(copy.object)));
}

std::optional<Plan> plan_for_new_uid(const Decision& d) {
  const auto saved = d.resubmitted || d.attempt ? std::nullopt : inherited_attempt(d.job);
  if (!saved || saved->termination || saved->fingerprint != d.kind->fingerprint_of(d.job))
    return std::nullopt;
  // Our finalizer shows that the copy's result has yet to be delivered. That tells a restored job from a
  // finished job that is submitted again.
  const Copy* copy = d.find_copy([&](const Copy& one) {
    return is_alive_or_has_result(d, one) && one.cluster->name == saved->cluster && saved->owns(one.object) &&
           kube::annotation(one.object, kProofAnnotation) != proof_of(d.job, saved->id, *one.cluster) &&
           kube::has_finalizer(one.object, kResultFinalizer);
  });
  if (copy != nullptr) {
    // Once the copy names the new UID, the next decision finds it as a forgotten copy.
    const Json ours = claimed_for_attempt(d, copy->object, *copy->cluster, saved->id);
    return only(d.if_job_unchanged(on_worker(Action::kUpdate, *copy->cluster,
                                             kube::update(d.kind->resource, copy->object, ours),
                                             "the job has been restored under a new UID")));
  }
  if (d.route == nullptr) return std::nullopt;
  // A worker whose MultiKueueCluster is missing is as much out of reach as one that does not answer.
  const bool is_missing = std::ranges::count(d.route->missing, saved->cluster) > 0;
  const Cluster* worker = is_missing ? d.cluster(saved->cluster) : d.route->find(saved->cluster);
  if (worker == nullptr || worker->has_synced(d.kind->name()) || is_given_up(d, *worker)) return std::nullopt;
  Decision waiting = d;
  requeue_for_timeout(waiting, *worker);
  waiting.wait(reason::kRestoredAndUnreachable(worker->name, kAttempt));
  return waiting.plan;
}

// Returns the copy of an attempt that began after the backup was made.
const Copy* find_forgotten_copy(const Context& c) {
  return c.find_copy([&](const Copy& copy) {
    const std::string& id = kube::annotation(copy.object, kAttemptIdAnnotation);
    return is_alive_or_has_result(c, copy) && !c.is_past(id) && !(c.attempt && c.attempt->id == id) &&
           kube::annotation(copy.object, kProofAnnotation) == proof_of(c.job, id, *copy.cluster);
  });
}

// The record is that of an earlier attempt, and is replaced only if that attempt's copy is seen to have gone.
std::optional<Plan> plan_for_old_record(const Decision& d, const Copy& forgotten) {
  const Remote earlier(d);
  const Step adopt = adoption(d, *forgotten.cluster, forgotten.object);
  if (d.kind->is_over(forgotten.object) && !d.kind->is_over(earlier.copy)) return only(adopt);
  // A copy that is not running may have come from a late create, while the recorded one is still on its way.
  const bool recorded_has_run = !d.attempt->termination && !d.kind->is_inactive(d.job);
  if (earlier.copy || (d.kind->is_inactive(forgotten.object) && !recorded_has_run)) return std::nullopt;
  const bool can_verify = earlier.worker.has_synced(d.kind->name()) && &earlier.worker != forgotten.cluster;
  return only(can_verify ? d.if_no_job_copy(earlier.worker, adopt) : adopt);
}

}  // namespace

std::optional<Plan> plan_for_restored(const Decision& d) {
  if (!d.managed) return std::nullopt;
  if (auto plan = plan_for_new_uid(d)) return plan;
  const Copy* copy = find_forgotten_copy(d);
  if (copy == nullptr) return std::nullopt;
  if (d.attempt) return plan_for_old_record(d, *copy);
  if (d.kind->is_over(copy->object) || !d.host.empty() || d.workload.holds_quota())
    return only(adoption(d, *copy->cluster, copy->object));
  // A job whose author has removed the record must not escape its eviction.
  if (!d.kind->is_inactive(d.job) || d.workload.is_evicted() || d.workload.is_deactivated() ||
      d.workload.is_finished())
    return std::nullopt;
  if (d.kind->is_suspended(copy->object)) {
    // Such a copy runs nothing, and is removed unless its worker is about to start it.
    const Duration left = kube::created(copy->object) + kTimeToBeResumed - d.wall;
    return left > 0s ? std::optional(Plan{.requeue = {left}}) : std::nullopt;
  }
  return Plan{.event = kube::Event{d.job, false, "Waiting",
                                   reason::kRestoredWithoutQuota(copy->cluster->name).message}};
}

}  // namespace rayferry::dispatcher
