#include <fmt/core.h>

#include "base/text.h"
#include "dispatcher/model/copies.h"
#include "dispatcher/reconcile/decision.h"
#include "kueue/names.h"
#include "kueue/workload.h"

namespace rayferry::dispatcher {
namespace {

// A copy that has not stopped by then is deleted.
constexpr Duration kTimeToStop = 1min;
// What has not gone from the worker by then is named, and the job gives up its place in the queue meanwhile.
constexpr Duration kTimeToLinger = 10s;

// The worker's Kueue has found the job past its time limit, and the manager's has yet to.
bool awaits_expiry(const Decision& d) {
  return d.attempt->blame == Blame::kExpired && d.has_attempts_workload() && !is_deactivated(d.workload) &&
         !is_finished(d.workload);
}

// The worker's Kueue is running the copy, or could admit it again.
bool may_be_admitted(const Json& workload_copy) {
  return workload_copy && !is_finished(workload_copy) && !kube::deleting(workload_copy) &&
         (workload_copy["spec"]["active"].boolean(true) || is_reserved(workload_copy));
}

Step search_for_pods(const Decision& d, const Cluster& worker) {
  const kube::Key workload = d.offer_key(worker);
  return search(
      worker, kube::kPods,
      {workload.ns, std::string(kueue::kPodSetLabel), "status.phase!=Succeeded,status.phase!=Failed", true},
      {R"(metadata.annotations.kueue\.x-k8s\.io/workload)", {workload.name}});
}

// Empty if nothing does.
std::string what_lingers(const Decision& d, const Cluster& worker, const Json& copy) {
  const SearchResult pods = d.found(worker, kube::kPods);
  if (!pods.objects.empty())
    return fmt::format("the pod {} has yet to end on {}", said(kube::name(pods.objects.front())),
                       worker.name);
  if (pods.failed)
    return fmt::format("the pods on {} cannot be listed, to see that the job's have ended", worker.name);
  if (const std::vector<std::string> finalizers = other_finalizers(copy); !finalizers.empty()) {
    return fmt::format("the finalizer {} holds the copy on {}", said(join(finalizers, ", ")), worker.name);
  }
  return "";
}

// Makes the manager's Kueue take the quota back, unless a later attempt holds it by now.
void ask_for_eviction(Decision& d) {
  if (!d.has_attempts_workload()) return;
  if (awaits_expiry(d)) {
    return d.add(d.if_job_unchanged(
        d.write_workload(Action::kRetry, as_expired(d.workload, d.wall), d.attempt->ending)));
  }
  if (!holds_quota(d.workload)) return;
  const std::string message = "The attempt has ended: " + d.attempt->ending;
  if (d.check_is("Ready")) {
    Step step = d.write_check(Action::kRetry, "Retry", message);
    step.event = {d.workload, true, "MultiKueue", message};
    d.add(d.if_job_unchanged(std::move(step)));
  } else if (is_admitted(d.workload)) {
    // Our check has been taken off the queue, so it cannot ask for a retry.
    const kube::Condition target{"DeactivationTarget", true, "AdmissionCheck", message};
    d.add(d.if_job_unchanged(
        d.write_workload(Action::kRetry, kube::with_condition(d.workload, target, d.wall), message)));
  }
}

// The job copy has gone, or its worker is given up. The record goes last, once the pods have.
std::optional<Step> next_closing_step(Decision& d, const Cluster& worker, bool may_run_again) {
  const Json inactive = d.kind->made_inactive(d.job);
  if (d.managed && inactive != d.job) {
    return Step{Action::kClose, "", kube::update_status(d.kind->resource, d.job, inactive),
                d.attempt->cluster, "the job no longer runs"};
  }
  const bool awaits_eviction = d.has_attempts_workload() && holds_quota(d.workload) &&
                               (d.check_is("Ready") || is_admitted(d.workload));
  if (!may_run_again || awaits_eviction || awaits_expiry(d)) return std::nullopt;
  if (d.has_attempts_workload() && !is_finished(d.workload)) {
    // An external dispatcher would put its nominees back at once.
    Json cleared = d.options->placement == Placement::kExternal ? d.workload : with_nominees(d.workload, {});
    cleared.erase({"status", "clusterName"});
    if (cleared != d.workload) return d.write_workload(Action::kClose, cleared, "");
  }
  if (d.attempt->in_doubt_until && d.is_ahead(*d.attempt->in_doubt_until)) {
    d.plan.standing.reason = fmt::format(
        "a request to create the job on {} may still take effect, so no new attempt starts before {}",
        d.attempt->cluster, format_time(*d.attempt->in_doubt_until));
    if (d.check_is("Pending")) d.report(d.plan.standing.reason);
    return std::nullopt;
  }
  Json job = with_attempt_over(d.job, *d.attempt);
  if (d.kind->forget_attempt != nullptr && d.attempt->blame != Blame::kRefused)
    job = d.kind->forget_attempt(job);
  Step close{Action::kClose, "", kube::update(d.kind->resource, d.job, job), worker.name,
             "the attempt is over"};
  if (!d.attempt_is_gated() || !worker.knows(d.kind->name())) return close;
  Step pods = search_for_pods(d, worker);
  pods.then.push_back(std::move(close));
  return pods;
}

// Says what a job that has quota again is waiting for.
void report_delay(Decision& d, const std::string& reason) {
  d.plan.standing.reason = reason;
  if (d.check_is("Pending") || !d.attempt_is_gated()) d.report(reason);
}

// A pod on a dead node lingers until somebody deletes it by force, and the job holds no quota meanwhile.
void report_lingering(Decision& d, const Cluster& worker, const Json& copy) {
  Attempt attempt = *d.attempt;
  attempt.unreachable_since.reset();
  attempt.awaits = what_lingers(d, worker, copy);
  if (attempt.awaits.empty()) return;
  d.plan.standing.reason = attempt.awaits;
  if (d.is_ahead(attempt.ended + kTimeToLinger)) return;
  d.plan.notice = {d.job, false, "Waiting", attempt.awaits};
  d.note(attempt, attempt.awaits);
  if (!awaits_expiry(d)) d.hold(attempt.awaits);
}

// A copy without the attempt's id may be a later attempt's, if this view of the job is old.
void act_on(Decision& d, const Json& copy, std::optional<Step> step) {
  if (!step) return;
  const bool has_id =
      kube::uid(copy) == d.attempt->id || kube::annotation(copy, kAttemptIdAnnotation) == d.attempt->id;
  d.add(has_id ? std::move(*step) : d.if_job_unchanged(std::move(*step)));
}

// With no Workload copy to withdraw, a late create starts at once. To stop it would run the job twice.
bool resume_if_only_late(Decision& d, const Json& copy) {
  Attempt attempt = *d.attempt;
  const bool ended_for_want_of_copy = attempt.blame == Blame::kManager || attempt.blame == Blame::kRefused;
  const bool is_guest =
      !d.attempt_is_gated() && d.managed && !d.kind->host_of(d.job).empty() && !workload_copy_of(d, attempt);
  if (!is_guest || !ended_for_want_of_copy || !copy || kube::deleting(copy)) return false;
  attempt.ending.clear();
  d.add(d.write_record(Action::kRecord, attempt, "the job copy has appeared after all"));
  return true;
}

void stop_copy(Decision& d, const Cluster& worker, const Json& copy, const Json& workload_copy) {
  const Attempt& attempt = *d.attempt;
  const bool stopped = d.kind->is_suspended(copy) && d.kind->is_inactive(copy);
  const bool given_up = attempt.blame == Blame::kLost;
  // An inactive job frees the manager's quota, so the copy must first be unable to start again.
  const Json mirrored =
      given_up || kube::deleting(copy) ? d.job : d.kind->with_status_of(d.job, copy, d.wall);
  if (kube::deleting(copy) || (stopped && !may_be_admitted(workload_copy))) {
    d.set_job_status(d.kind->made_inactive(mirrored), worker.name, "the copy has stopped");
  } else if (!d.kind->is_inactive(mirrored)) {
    d.set_job_status(mirrored, worker.name, "the copy is stopping");
  }
  report_delay(d, "the earlier copy is being stopped on " + worker.name);

  const bool obeys_kueue = kube::controller(workload_copy)["uid"].str() == kube::uid(copy) &&
                           !is_finished(workload_copy) && !kube::deleting(workload_copy) &&
                           !kube::deleting(copy) && d.kind->can_be_suspended(copy);
  const bool manager_is_evicting = d.has_attempts_workload() && is_reserved(d.workload) &&
                                   !is_finished(d.workload) &&
                                   (!holds_quota(d.workload) || d.check_is("Ready"));
  if (obeys_kueue && !given_up && (!stopped || manager_is_evicting) &&
      d.is_ahead(attempt.ended + kTimeToStop)) {
    if (is_deactivated(workload_copy)) return;
    const kube::Condition target{"DeactivationTarget", true, "EvictedOnManagerCluster",
                                 "the end of its attempt on the manager"};
    const Json deactivated = kube::with_condition(workload_copy, target, d.wall);
    return act_on(
        d, workload_copy,
        on_worker(Action::kStop, worker, kube::update_status(kueue::kWorkloads, workload_copy, deactivated),
                  attempt.ending));
  }
  for (const Json& object : {workload_copy, copy}) {
    // While a second create may be on its way, our finalizer keeps the name taken.
    const bool holds_name = object == copy && kube::deleting(copy) && attempt.in_doubt_until &&
                            d.is_ahead(*attempt.in_doubt_until);
    if (object && !holds_name) act_on(d, object, removal(d, worker, object, attempt.ending));
  }
}

// The copy may still run, so the job does not start again. But it keeps no other job from the manager's
// quota.
void wind_up_unseen(Decision& d, const Cluster& worker) {
  const bool lost = d.attempt->blame == Blame::kLost && !worker.active() && d.lost_timeout();
  const bool given_up = lost || d.is_given_up(worker);
  if (!given_up) {
    worker.active() ? report_delay(d, fmt::format("the earlier copy on {} cannot be read", worker.name))
                    : report_outage(d, worker);
    if (d.is_ahead(d.attempt->ended + kTimeToStop)) return;
    if (!awaits_expiry(d)) d.hold(fmt::format("the earlier copy may still run on {}", worker.name));
  }
  if (auto step = next_closing_step(d, worker, given_up)) d.add(std::move(*step));
}

}  // namespace

void wind_up(Decision& d, const Cluster& worker, const Json& copy, const Json& workload_copy) {
  if (resume_if_only_late(d, copy)) return;
  const bool could_restart = copy && !kube::deleting(copy) && may_be_admitted(workload_copy);
  if (!could_restart || !d.kind->is_inactive(d.job)) ask_for_eviction(d);
  if (!worker.knows(d.kind->name())) return wind_up_unseen(d, worker);
  if (copy) stop_copy(d, worker, copy, workload_copy);
  if (copy && !kube::deleting(copy)) return;
  report_lingering(d, worker, copy);
  if (copy) {
    if (d.attempt_is_gated() && !d.is_ahead(d.attempt->ended + kTimeToLinger))
      d.add(search_for_pods(d, worker));
    return;
  }
  if (workload_copy) act_on(d, workload_copy, removal(d, worker, workload_copy, d.attempt->ending));
  if (auto step = next_closing_step(d, worker, true)) {
    d.add(d.if_copy_unchanged(worker, d.kind->resource, job_copy_key(d.job, worker), {}, std::move(*step)));
  }
}

}  // namespace rayferry::dispatcher
