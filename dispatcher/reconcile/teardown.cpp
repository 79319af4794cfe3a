// The order matters here. The copy is stopped before the manager's quota is freed, and the record goes last,
// once the copy and its pods are known to have gone.
#include "adapter/elastic.h"
#include "dispatcher/reconcile/stages.h"

namespace rayferry::dispatcher {
namespace {

// A copy that has not stopped within this time is deleted.
constexpr Duration kTimeToStop = 1min;
// If a pod or the copy is still on the worker after this time, the record names it, and the manager's
// Workload is deactivated until it has gone.
constexpr Duration kTimeToLinger = 10s;

const Termination& termination_of(const Context& c) { return *c.attempt->termination; }
bool is_in_doubt(const Context& c) { return c.attempt->in_doubt_until > c.wall; }

// True if the worker's Kueue has found the job past its time limit, and the manager's Kueue has yet to.
bool awaits_expiry(const Context& c) {
  return termination_of(c).cause == TerminationCause::kExpired && has_attempts_workload(c) &&
         !c.workload.is_deactivated() && !c.workload.is_finished();
}

// True if the worker's Kueue is running the copy, or could admit it again.
bool may_be_admitted(const kueue::Workload& copy) {
  return copy && !copy.is_finished() && !kube::deleting(copy) && (copy.is_active() || copy.has_reservation());
}

Step search_for_pods(const Context& c, const Cluster& worker) {
  // The pods of an elastic job may name the Workload copy only as the first of their slices.
  adapter::FieldMatcher of_attempt{"metadata.annotations.*", {key_on(worker, c, c.attempt->workload).name}};
  const kube::Selection running{c.ref.key.ns, std::string(kueue::kPodSetLabel),
                                "status.phase!=Succeeded,status.phase!=Failed", true};
  return search(worker, kube::kPods, running, matching(std::move(of_attempt)));
}

Reason find_lingering(const Context& c, const Remote& remote) {
  const std::string& worker = remote.worker.name;
  const SearchResult pods = c.found(remote.worker, kube::kPods);
  if (!pods.objects.empty()) return reason::kPodLingers(kube::name(pods.objects.front()), worker);
  if (pods.failed) return reason::kPodsUnreadable(worker);
  const std::vector<std::string> finalizers = other_finalizers(remote.copy);
  return finalizers.empty() ? Reason() : reason::kFinalizerLingers(join(finalizers, ", "), worker);
}

// Makes the manager's Kueue take the quota back. The job is read again first, because the quota may belong to
// a later attempt by now.
void ask_for_eviction(Decision& d) {
  if (awaits_expiry(d))
    return d.add(d.if_job_unchanged(
        d.write_workload_status(Action::kRetry, d.workload.as_expired(d.wall), termination_of(d).message)));
  if (!has_attempts_workload(d) || !d.workload.holds_quota()) return;
  const Reason why = reason::kTerminated(termination_of(d).message);
  if (d.is_ready()) {
    Step step = d.write_check(Action::kRetry, kueue::CheckState::kRetry, why);
    step.event = {d.workload, true, "MultiKueue", why.message};
    d.add(d.if_job_unchanged(std::move(step)));
  } else if (d.workload.is_admitted()) {
    // Our check has been taken off the queue, so it cannot ask for a retry.
    d.add(d.if_job_unchanged(
        d.write_workload_status(Action::kRetry, d.workload.as_rejected(why.message, d.wall), why.message)));
  }
}

// Tells users why the next attempt is delayed, if the job has quota again or needs none.
void report_delay(Decision& d, const Reason& why) {
  if (d.check.is(kueue::CheckState::kPending) || !d.attempt->has_workload()) d.report(why);
}

// A pod on a dead node lingers until somebody deletes it by force, and the job must hold no quota meanwhile.
void report_lingering(Decision& d, const Remote& remote) {
  const Reason lingering = find_lingering(d, remote);
  if (!lingering) return;
  if (const WallTime due = termination_of(d).time + kTimeToLinger; d.wall < due) return d.requeue_at(due);
  Attempt attempt = d.attempt->regain_contact();
  attempt.awaits = lingering.message;
  d.plan.event = {d.job, false, "Waiting", lingering.message};
  d.note(attempt, lingering.message);
  if (!awaits_expiry(d)) d.hold(lingering);
}

// If our view of the job is old, a copy that does not have the attempt's id may belong to a later attempt.
void act_on_copy(Decision& d, const Json& copy, std::optional<Step> step) {
  if (step) d.add(d.attempt->owns(copy) ? std::move(*step) : d.if_job_unchanged(std::move(*step)));
}

void remove_copy(Decision& d, const Cluster& worker, const Json& copy) {
  if (copy) act_on_copy(d, copy, plan_removal(d, worker, copy, termination_of(d).message));
}

// A job on a host has no Workload copy to withdraw, so a late create starts it at once. Stopping that copy in
// order to start another would run the job twice.
bool was_only_late(const Context& c, const Remote& remote) {
  const TerminationCause cause = termination_of(c).cause;
  return !c.attempt->has_workload() && c.managed && !c.host.empty() && !remote.workload_copy &&
         (cause == TerminationCause::kManager || cause == TerminationCause::kRefused);
}

bool has_stopped(const Context& c, const Json& copy) {
  return c.kind->is_suspended(copy) && c.kind->is_inactive(copy);
}

// An inactive job frees the manager's quota, so the job stays active there until its copy cannot start again.
void mirror_while_stopping(Decision& d, const Remote& remote) {
  const std::string& worker = remote.worker.name;
  const bool is_deleted = kube::deleting(remote.copy);
  const bool is_stale = is_deleted || termination_of(d).cause == TerminationCause::kLost;
  const Json mirrored = is_stale ? d.job : d.kind->with_status_of(d.job, remote.copy, d.wall);
  if (is_deleted || (has_stopped(d, remote.copy) && !may_be_admitted(remote.workload_copy))) {
    d.set_job_status(d.kind->made_inactive(mirrored), worker, "the copy has stopped");
  } else if (!d.kind->is_inactive(mirrored)) {
    d.set_job_status(mirrored, worker, "the copy is stopping");
  }
  report_delay(d, reason::kStopping(worker));
}

// True while the worker's Kueue should be left to stop the copy gracefully, before the copy is deleted.
bool is_left_to_kueue(const Context& c, const Remote& remote) {
  const kueue::Workload& workload_copy = remote.workload_copy;
  const bool obeys_kueue = kube::controller(workload_copy)["uid"].str() == kube::uid(remote.copy) &&
                           kueue::prebuilt_workload(remote.copy) == kube::name(workload_copy) &&
                           !workload_copy.is_finished() && !kube::deleting(workload_copy) &&
                           c.kind->can_be_suspended(remote.copy);
  const bool manager_is_evicting = has_attempts_workload(c) && c.workload.has_reservation() &&
                                   !c.workload.is_finished() && !kube::deleting(c.workload) &&
                                   (!c.workload.holds_quota() || c.is_ready());
  return obeys_kueue && termination_of(c).cause != TerminationCause::kLost &&
         (!has_stopped(c, remote.copy) || manager_is_evicting) &&
         c.wall < termination_of(c).time + kTimeToStop;
}

// Takes the next step towards closing the attempt, once its job copy has gone or its worker is out of reach.
void close_attempt(Decision& d, const Cluster& worker, bool may_run_again) {
  const bool is_seen = worker.has_synced(d.kind->name());
  const auto add = [&](Step step) {
    d.add(is_seen ? d.if_no_job_copy(worker, std::move(step)) : std::move(step));
  };
  if (const Json inactive = d.kind->made_inactive(d.job); d.managed && inactive != d.job)
    return add({Action::kClose, kManagerCluster, kube::update_status(d.kind->resource, d.job, inactive),
                worker.name, "the job no longer runs"});
  const bool awaits_eviction =
      has_attempts_workload(d) && d.workload.holds_quota() && (d.is_ready() || d.workload.is_admitted());
  if (!may_run_again || awaits_eviction || awaits_expiry(d)) return;

  if (has_attempts_workload(d) && !d.workload.is_finished()) {
    kueue::Workload cleared = d.workload.with_cluster_name("");
    // An external dispatcher would put its nominees back at once.
    if (d.options->placement != Placement::kExternal) cleared = cleared.with_nominees({});
    if (cleared != d.workload) return add(d.write_workload_status(Action::kClose, cleared, ""));
  }
  if (is_in_doubt(d)) {
    if (d.check.is(kueue::CheckState::kPending))
      d.report(reason::kCreateInDoubt(worker.name, *d.attempt->in_doubt_until));
    return d.requeue_at(*d.attempt->in_doubt_until);
  }

  Json job = adapter::with_own_size(with_attempt_closed(d.job, *d.attempt), d.attempt->own_size);
  if (d.kind->forget_attempt != nullptr && termination_of(d).cause != TerminationCause::kRefused)
    job = d.kind->forget_attempt(job);
  Step close = d.write_job(Action::kClose, job, worker.name, "the attempt is over");
  if (!d.attempt->has_workload() || !is_seen) return add(std::move(close));
  Step pods = search_for_pods(d, worker);
  pods.then.push_back(std::move(close));
  add(std::move(pods));
}

}  // namespace

void stop(Decision& d, const Remote& remote) {
  if (was_only_late(d, remote))
    return d.add(d.write_record(Action::kRecord, d.attempt->resume(), "the job copy has appeared after all"));
  // Kueue frees an inactive job's quota at once, which must not happen while the copy could still start.
  if (!may_be_admitted(remote.workload_copy) || !d.kind->is_inactive(d.job)) ask_for_eviction(d);
  mirror_while_stopping(d, remote);
  if (!is_left_to_kueue(d, remote)) {
    remove_copy(d, remote.worker, remote.workload_copy);
    return remove_copy(d, remote.worker, remote.copy);
  }
  d.requeue_at(termination_of(d).time + kTimeToStop);
  if (remote.workload_copy.is_deactivated()) return;
  const Json deactivated =
      remote.workload_copy.as_evicted_on_manager("the end of its attempt on the manager", d.wall);
  const kube::Request request = kube::update_status(kueue::kWorkloads, remote.workload_copy, deactivated);
  act_on_copy(d, remote.workload_copy,
              on_worker(Action::kStop, remote.worker, request, termination_of(d).message));
}

void clean_up(Decision& d, const Remote& remote) {
  ask_for_eviction(d);
  if (!remote.copy) {
    report_lingering(d, remote);
    remove_copy(d, remote.worker, remote.workload_copy);
    return close_attempt(d, remote.worker, true);
  }
  mirror_while_stopping(d, remote);
  remove_copy(d, remote.worker, remote.workload_copy);
  // While a second create may be on its way, our finalizer keeps the copy's name taken.
  is_in_doubt(d) ? d.requeue_at(*d.attempt->in_doubt_until) : remove_copy(d, remote.worker, remote.copy);
  report_lingering(d, remote);
  if (!d.attempt->has_workload()) return;
  const WallTime due = termination_of(d).time + kTimeToLinger;
  d.wall < due ? d.requeue_at(due) : d.add(search_for_pods(d, remote.worker));
}

// Unless the worker is given up, the copy may still run, so the job does not start again. It does give back
// the manager's quota, so that it holds up no other job.
void tear_down_unseen(Decision& d, const Remote& remote) {
  const Cluster& worker = remote.worker;
  ask_for_eviction(d);
  const bool was_lost =
      termination_of(d).cause == TerminationCause::kLost && !worker.active() && lost_timeout(d, worker);
  if (was_lost || is_given_up(d, worker)) return close_attempt(d, worker, true);
  worker.active() ? report_delay(d, reason::kOldCopyUnreadable(worker.name)) : report_outage(d, remote);
  if (const WallTime due = termination_of(d).time + kTimeToStop; d.wall < due) return d.requeue_at(due);
  if (!awaits_expiry(d)) d.hold(reason::kOldCopyMayRun(worker.name));
  close_attempt(d, worker, false);
}

}  // namespace rayferry::dispatcher
