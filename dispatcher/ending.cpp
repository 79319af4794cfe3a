#include <fmt/core.h>

#include "dispatcher/copies.h"
#include "dispatcher/decision.h"
#include "dispatcher/workload.h"

namespace rayferry::dispatcher {
namespace {

// A copy that has not stopped by then is deleted.
constexpr Duration kTimeToStop = 1min;
constexpr int kMostFailedCreates = 5;

kube::Key workload_key(const Decision& d) { return {d.subject.key.ns, d.attempt->workload}; }
bool is_gated(const Decision& d) { return !d.attempt->workload.empty(); }
bool has_same_workload(const Decision& d) {
  return d.workload && kube::uid(d.workload) == d.attempt->workload_uid;
}

std::string message_of(const Json& workload, std::string_view condition) {
  return said(kube::condition(workload, condition)["message"].str());
}

// Why the manager no longer wants the attempt; empty if it does.
std::string withdrawal(const Decision& d, const Cluster& worker, const Json& copy) {
  if (!d.managed) return fmt::format("{} was changed", d.kind->managed_by.str());
  if (!is_gated(d)) {
    // The job's author can edit the record, and must not escape preemption that way.
    if (workload_copy_of(d, *d.attempt)) return "its record names no Workload";
    const bool allowed =
        d.route != nullptr && d.route->find(worker.name) != nullptr && !d.kind->host_of(d.job).empty();
    const bool unstarted = worker.knows(d.kind->name()) && !copy;
    return unstarted && !allowed ? "it is no worker of the job's queue" : "";
  }
  if (!has_same_workload(d) || kube::deleting(d.workload)) return "its Workload was deleted";
  if (is_finished(d.workload)) return "its Workload has finished: " + message_of(d.workload, "Finished");
  if (is_evicted(d.workload)) return "it was evicted on the manager: " + message_of(d.workload, "Evicted");
  if (!holds_quota(d.workload)) return "it has lost its quota on the manager";
  if (is_admitted(d.workload) || d.check_is("Ready") || cluster_name(d.workload).empty()) return "";
  return "it was evicted on the manager, and has been queued again";
}

// Whether there has been a job copy, so that its create cannot still be on its way.
bool has_started(const Decision& d, const Json& copy, const Json& workload_copy) {
  return copy || d.attempt->adopted || kube::controller(workload_copy) || !d.kind->is_inactive(d.job);
}

Step ending(const Decision& d, Blame blame, const std::string& why, bool create_is_settled) {
  Attempt attempt = *d.attempt;
  attempt.ending = why;
  attempt.blame = blame;
  attempt.ended = d.wall;
  if (!create_is_settled) attempt.in_doubt_until = d.wall + d.options->late_write_window;
  return d.write_record(Action::kEnd, attempt, why);
}

std::optional<Step> end_for_workload_copy(const Decision& d, const Cluster& worker, const Json& workload_copy,
                                          bool started) {
  const kube::Key key = workload_copy_key(workload_key(d), worker);
  Json cached = workload_copy;
  for (const Copy& other : d.copies) {
    if (other.cluster == &worker && other.is_workload() && kube::key(other.object) == key)
      cached = other.object;
  }
  const auto end = [&](Blame blame, const std::string& why) {
    return d.if_copy_unchanged(worker, kube::kWorkloads, key, cached, ending(d, blame, why, started));
  };
  if (!workload_copy || kube::deleting(workload_copy)) {
    Step step = end(Blame::kWorker, "the Workload copy was deleted on " + worker.name);
    if (!cached || workload_copy || job_copy_of(d, *d.attempt)) return step;
    // The later offer counts as the Workload copy if the job copy is there after all.
    return d.if_copy_unchanged(worker, d.kind->resource, job_copy_key(d.job, worker), {}, std::move(step));
  }
  if (has_result(workload_copy)) return std::nullopt;
  if (is_finished(workload_copy)) {
    const std::string& reason = kube::condition(workload_copy, "Finished")["reason"].str();
    if (reason == "OwnerNotFound") return end(Blame::kWorker, "the job copy was deleted on " + worker.name);
    return end(Blame::kRefused, fmt::format("{} gave the job up as {}: {}", worker.name, said(reason),
                                            message_of(workload_copy, "Finished")));
  }
  if (holds_quota(workload_copy)) return std::nullopt;
  return end(Blame::kWorker,
             fmt::format("it was evicted on {}: {}", worker.name, message_of(workload_copy, "Evicted")));
}

std::optional<Step> end_for_job_copy(const Decision& d, const Cluster& worker, const Json& copy,
                                     bool started) {
  const kube::Key key = job_copy_key(d.job, worker);
  const auto end_if_absent = [&](Blame blame, const std::string& why) {
    return d.if_copy_unchanged(worker, d.kind->resource, key, {},
                               ending(d, blame, why, started || blame == Blame::kRefused));
  };
  const std::string deleted = "the job copy was deleted on " + worker.name;
  if (kube::deleting(copy)) return ending(d, Blame::kWorker, deleted, true);
  if (copy) return std::nullopt;
  if (started) return end_if_absent(Blame::kWorker, deleted);

  const Setback* failure = d.setback({worker.name, d.kind->name(), key}, kube::Verb::kCreate);
  if (failure == nullptr) return std::nullopt;
  if (failure->reply.already_exists()) {
    return end_if_absent(Blame::kRefused, worker.name + " already has a job of this name, which is not ours");
  }
  const std::string refused =
      fmt::format("{} refused the job copy: {}", worker.name, said(failure->reply.error));
  if (failure->reply.refused()) return end_if_absent(Blame::kRefused, refused);
  if (failure->failures < kMostFailedCreates) return std::nullopt;
  return ending(d, Blame::kRefused, refused, false);
}

std::optional<Step> end_for_host(const Decision& d, const Cluster& worker, bool started) {
  const kube::Key host{d.subject.key.ns, host_name(d, worker)};
  if (host.name.empty() || !worker.ray_clusters_sight.known || worker.ray_clusters.contains(host))
    return std::nullopt;
  Step step{.cluster = worker.name, .request = kube::get(kube::kRayClusters, host)};
  step.then.push_back(ending(d, Blame::kWorker, "its RayCluster has gone from " + worker.name, started));
  return step;
}

// Makes the manager's Kueue take the quota back, unless a later attempt holds it by now.
void ask_for_eviction(Decision& d) {
  if (!has_same_workload(d) || !holds_quota(d.workload)) return;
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

// The job copy has gone, or its worker is given up. The record goes last.
std::optional<Step> next_closing_step(Decision& d, bool may_run_again) {
  const Json inactive = d.kind->made_inactive(d.job);
  if (d.managed && inactive != d.job) {
    return Step{Action::kClose, "", kube::update_status(d.kind->resource, d.job, inactive),
                d.attempt->cluster, "the job no longer runs"};
  }
  const bool awaits_eviction =
      has_same_workload(d) && holds_quota(d.workload) && (d.check_is("Ready") || is_admitted(d.workload));
  if (!may_run_again || awaits_eviction) return std::nullopt;
  if (has_same_workload(d) && !is_finished(d.workload)) {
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
  return Step{Action::kClose, "", kube::update(d.kind->resource, d.job, with_attempt_over(d.job, *d.attempt)),
              d.attempt->cluster, "the attempt is over"};
}

// Says what a job that has quota again is waiting for.
void report_delay(Decision& d, const std::string& reason) {
  d.plan.standing.reason = reason;
  if (d.check_is("Pending") || !is_gated(d)) d.report(reason);
}

// A copy without the attempt's id may be a later attempt's, if this view of the job is old.
void act_on(Decision& d, const Json& copy, std::optional<Step> step) {
  if (!step) return;
  const bool has_id =
      kube::uid(copy) == d.attempt->id || kube::annotation(copy, kAttemptMark) == d.attempt->id;
  d.add(has_id ? std::move(*step) : d.if_job_unchanged(std::move(*step)));
}

// With no Workload copy to withdraw, a late create starts at once. To stop it would run the job twice.
bool resume_if_only_late(Decision& d, const Json& copy) {
  Attempt attempt = *d.attempt;
  const bool ended_for_want_of_copy = attempt.blame == Blame::kManager || attempt.blame == Blame::kRefused;
  const bool is_guest =
      !is_gated(d) && d.managed && !d.kind->host_of(d.job).empty() && !workload_copy_of(d, attempt);
  if (!is_guest || !ended_for_want_of_copy || !copy || kube::deleting(copy)) return false;
  attempt.ending.clear();
  d.add(d.write_record(Action::kRecord, attempt, "the job copy has appeared after all"));
  return true;
}

void stop_copy(Decision& d, const Cluster& worker, const Json& copy, const Json& workload_copy) {
  const Attempt& attempt = *d.attempt;
  const bool stopped = d.kind->is_suspended(copy) && d.kind->is_inactive(copy);
  const bool given_up = attempt.blame == Blame::kLost;
  const Json mirrored = given_up ? d.job : d.kind->with_status_of(d.job, copy, d.wall);
  d.set_job_status(stopped ? d.kind->made_inactive(mirrored) : mirrored, worker.name, "the copy is stopping");
  report_delay(d, "the earlier copy is being stopped on " + worker.name);

  const bool obeys_kueue = kube::controller(workload_copy)["uid"].str() == kube::uid(copy) &&
                           !is_finished(workload_copy) && !kube::deleting(workload_copy) &&
                           !kube::deleting(copy) && d.kind->can_be_suspended(copy);
  const bool manager_is_evicting = has_same_workload(d) && is_reserved(d.workload) &&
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
        on_worker(Action::kStop, worker, kube::update_status(kube::kWorkloads, workload_copy, deactivated),
                  attempt.ending));
  }
  for (const Json& object : {workload_copy, copy}) {
    // While a second create may be on its way, our finalizer keeps the name taken.
    const bool holds_name = object == copy && kube::deleting(copy) && attempt.in_doubt_until &&
                            d.is_ahead(*attempt.in_doubt_until);
    if (object && !holds_name) act_on(d, object, removal(d, worker, object, attempt.ending));
  }
}

}  // namespace

// Ending an attempt restarts a job, so each sign is first read again from its source.
bool end_if_broken(Decision& d, const Cluster& worker, const Json& copy, const Json& workload_copy) {
  const bool started = has_started(d, copy, workload_copy);
  std::optional<Step> step;
  if (const std::string why = withdrawal(d, worker, copy); !why.empty()) {
    step = ending(d, Blame::kManager, why, started);
    if (is_gated(d)) step = d.if_workload_unchanged(workload_key(d), std::move(*step));
  } else if (worker.knows(d.kind->name())) {
    step = is_gated(d) ? end_for_workload_copy(d, worker, workload_copy, started)
                       : end_for_host(d, worker, started);
    if (!step) step = end_for_job_copy(d, worker, copy, started);
  } else if (d.has_timed_out(worker) && !d.wishes.wait_for_lost_worker) {
    step = ending(
        d, Blame::kLost,
        fmt::format("{} has been lost for {}", worker.name, format_duration(d.options->worker_lost_timeout)),
        true);
  }
  if (step) d.add(std::move(*step));
  return step.has_value();
}

void wind_up(Decision& d, const Cluster& worker, const Json& copy, const Json& workload_copy) {
  if (resume_if_only_late(d, copy)) return;
  ask_for_eviction(d);
  if (!worker.knows(d.kind->name())) {
    const bool given_up = (d.attempt->blame == Blame::kLost && !worker.active()) || d.has_timed_out(worker);
    const bool may_run_again = given_up && !d.wishes.wait_for_lost_worker;
    if (!may_run_again)
      report_delay(d,
                   fmt::format("the earlier copy may still run on {}, which is out of reach", worker.name));
    if (!given_up) return;
    if (auto step = next_closing_step(d, may_run_again)) d.add(std::move(*step));
    return;
  }
  if (copy) return stop_copy(d, worker, copy, workload_copy);
  if (workload_copy) act_on(d, workload_copy, removal(d, worker, workload_copy, d.attempt->ending));
  if (auto step = next_closing_step(d, true)) {
    d.add(d.if_copy_unchanged(worker, d.kind->resource, job_copy_key(d.job, worker), {}, std::move(*step)));
  }
}

}  // namespace rayferry::dispatcher
