// dispatcher/model/attempt.h explains the states.
#include "dispatcher/model/copy_builder.h"
#include "dispatcher/reconcile/stages.h"

namespace rayferry::dispatcher {
namespace {

CopyState observed_copy_state(const Context& c, const Remote& remote) {
  if (has_result_to_deliver(c, remote)) return CopyState::kFinished;
  if (!remote.worker.has_synced(c.kind->name())) return CopyState::kUnknown;
  if (!remote.copy) return CopyState::kAbsent;
  return kube::deleting(remote.copy) ? CopyState::kDeleted : CopyState::kPresent;
}

bool is_needed_by_attempt(const Context& c, const Remote& remote, const Copy& other) {
  const bool is_there = other.cluster == &remote.worker;
  // Every Workload copy on this worker stays until the job copy is in the cache, because the job copy may be
  // running under it.
  if (is_there && other.is_workload() && !remote.copy && !c.attempt->termination) return true;
  // `resize` removes an elastic job's other slices, with more care than an orphan gets.
  if (is_there && c.elastic && !c.attempt->termination && is_slice_of(other.workload(), remote.copy))
    return true;
  const std::string& uid = kube::uid(other.object);
  if (uid == kube::uid(remote.copy) || uid == kube::uid(remote.workload_copy)) return true;
  // A second entry may lead to the same cluster, and show the same copies.
  return c.attempt->owns(other.object) && (other.is_workload() || !is_there);
}

void update_job_copy(Decision& d, const Cluster& worker, const Json& copy) {
  Json wanted = d.kind->with_edits_of(copy, d.job);
  const bool is_claimed =
      kube::annotation(copy, kProofAnnotation) == proof_of(d.job, d.attempt->id, worker) &&
      d.attempt->owns(copy) && kube::has_finalizer(copy, kResultFinalizer) &&
      (!d.kind->deletes_itself() || kube::has_finalizer(copy, kForegroundFinalizer));
  if (!is_claimed) wanted = claimed_for_attempt(d, wanted, worker, d.attempt->id);
  if (wanted != copy)
    d.add(on_worker(Action::kUpdate, worker, kube::update(d.kind->resource, copy, wanted),
                    is_claimed ? "the job was edited" : "the copy is adopted"));
  if (kube::annotation(copy, kNeedsAnnotation).empty()) return;
  for (Step& step : propagation(d, worker)) d.add(std::move(step));
}

void mirror(Decision& d, const Remote& remote) {
  const Cluster& worker = remote.worker;
  if (is_ignored_by_operator(d, remote)) return give_up_on_operator(d, remote);
  const bool has_room = !d.elastic || resize(d, remote);
  if (auto admit = has_room ? admission(d, worker, remote.workload_copy) : std::nullopt)
    d.add(std::move(*admit));
  d.set_job_status(d.kind->with_status_of(d.job, remote.copy, d.wall), worker.name, "the status has changed");
  update_job_copy(d, worker, remote.copy);
  help_operator(d, remote);
  if (remote.workload_copy && !remote.workload_copy.is_finished())
    update_workload_copy(d, worker, remote.workload_copy);
  follow_startup(d, remote);
}

void wait_for_worker(Decision& d, const Remote& remote) {
  if (!remote.worker.active()) return report_outage(d, remote);
  const std::string& error = remote.worker.informer(d.kind->name())->error;
  if (!error.empty() && d.is_ready()) d.report(reason::kCopyUnreadable(remote.worker.name, error));
}

}  // namespace

void follow_attempt(Decision& d) {
  const Remote remote(d);
  const AttemptState state = state_of(*d.attempt, observed_copy_state(d, remote));
  d.plan.status = {.attempt = state, .cluster = d.attempt->cluster};
  if (const Cluster* entry = find_other_entry(d, remote)) {
    Attempt moved = *d.attempt;
    moved.cluster = entry->name;
    return d.add(
        d.write_record(Action::kRecord, moved, "the attempt's cluster is now reached through this entry"));
  }
  remove_orphans(d, "the job is placed on " + d.attempt->cluster,
                 [&](const Copy& other) { return is_needed_by_attempt(d, remote, other); });

  // A result counts for more than any reason to terminate the attempt.
  if (state != AttemptState::kFinishing) {
    // While a write of the job copy is under way, the copy's absence proves nothing.
    if (!remote.copy &&
        d.is_in_flight({d.attempt->cluster, d.kind->name(), job_copy_key(d.job, remote.worker)}))
      return;
    if (auto step = find_termination(d, remote)) return d.add(std::move(*step));
  }
  switch (state) {
    case AttemptState::kStarting:
      return start_copy(d, remote);
    case AttemptState::kRunning:
      return mirror(d, remote);
    case AttemptState::kUnreachable:
      return d.attempt->termination ? tear_down_unseen(d, remote) : wait_for_worker(d, remote);
    case AttemptState::kFinishing:
      return deliver_result(d, remote);
    case AttemptState::kStopping:
      return stop(d, remote);
    case AttemptState::kCleaningUp:
      return clean_up(d, remote);
  }
}

void update_workload_copy(Decision& d, const Cluster& worker, const kueue::Workload& workload_copy) {
  Json wanted = workload_copy.with_priority_of(d.workload);
  const bool has_new_priority = wanted != workload_copy;
  if (kube::label(wanted, kManagerLabel) != d.manager->identity) wanted = claimed(d, wanted);
  if (d.elastic) wanted = with_any_size_allowed(std::move(wanted));
  // A job that is restored from a backup has a new UID.
  if (const std::string& uid = kube::annotation(workload_copy, kJobUidAnnotation);
      d.attempt && !uid.empty() && uid != kube::uid(d.job))
    wanted.set({"metadata", "annotations", kJobUidAnnotation}, kube::uid(d.job));
  if (wanted == workload_copy) return;
  d.add(on_worker(Action::kUpdate, worker, kube::update(kueue::kWorkloads, workload_copy, wanted),
                  has_new_priority ? "the priority has changed" : "the copy is adopted"));
}

}  // namespace rayferry::dispatcher
