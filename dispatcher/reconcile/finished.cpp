#include "dispatcher/model/copy_builder.h"
#include "dispatcher/model/retention.h"
#include "dispatcher/reconcile/stages.h"

namespace rayferry::dispatcher {
namespace {

// A copy that is kept for longer than this is not watched meanwhile, so that it costs no memory.
constexpr Duration kMaxTimeWatched = 1h;
// A copy whose outcome is decided gets this long to finish, and thereby to keep its log.
constexpr Duration kTimeToFinish = 1min;

void help_kueue_finish(Decision& d) {
  if (!d.workload || d.workload.is_finished()) return;
  if (d.attempt) {
    d.set_job_status(Json(d.job).set("status", adapter::with_plain_messages(d.job["status"])), "",
                     "Kueue cannot repeat the job's message");
  }
  if (!d.managed || !d.check) return;
  if (!d.kind->is_invalid(d.job)) {
    // If a job ends while it waits to grow, Kueue finishes only the slice that waits, and the other keeps its
    // quota.
    if (!d.workload.is_elastic()) return;
    const bool succeeded = d.kind->stage_of(d.job) == adapter::Stage::kSucceeded;
    return d.add(d.write_workload_status(Action::kClose,
                                         d.workload.as_finished(succeeded, "The job has ended", d.wall), ""));
  }
  // Kueue never finishes the Workload of an invalid job, and before 0.19.1 it also keeps that Workload's
  // quota.
  const std::string message = reason::kInvalid(adapter::invalidity_of(d.job)).message;
  d.add(d.write_workload_status(Action::kClose, d.workload.as_finished(false, message, d.wall), message));
}

// Only the copy that has given the job its result has the log of that result.
bool has_the_log(const Context& c, const std::optional<Remote>& remote, const Copy& copy) {
  if (!c.is_job_copy(copy) || kube::deleting(copy.object) || c.kind->leaves_pods_running(copy.object))
    return false;
  if (remote && kube::uid(copy.object) != kube::uid(remote->copy)) return false;
  return c.kind->is_over(copy.object) ||
         (remote && c.kind->is_decided(copy.object) && remote->workload_copy.holds_quota() &&
          c.wall < adapter::end_time(c.job) + kTimeToFinish);
}

// From now on the copy needs nothing from the manager, and may delete itself.
void keep(Decision& d, const Copy& copy, WallTime until) {
  Json kept = copy.object;
  // A copy that MultiKueue has made does not name its job yet.
  if (kube::annotation(kept, kJobUidAnnotation).empty())
    kept = claimed_for_attempt(d, kept, *copy.cluster, d.attempt ? d.attempt->id : "");
  kept = claimed(d, kube::without_finalizer(kept, kResultFinalizer));
  if (until - d.wall > kMaxTimeWatched) {
    kept.set({"metadata", "labels", kKeptUntilLabel}, kept_until_label(until));
    // Nobody would notice if its deletion got stuck. On a host, the operator may still have a program to
    // stop.
    if (d.host.empty()) kept = kube::without_finalizer(kept, d.kind->finalizer);
  } else {
    kept.erase({"metadata", "annotations", kNeedsAnnotation});
    d.requeue_at(until);
  }
  if (kept == copy.object) return;
  d.add(on_worker(Action::kUpdate, *copy.cluster, kube::update(d.kind->resource, copy.object, kept),
                  "the finished copy is kept until " + format_time(until)));
}

}  // namespace

void clean_up_finished(Decision& d) {
  help_kueue_finish(d);
  std::optional<Remote> remote;
  bool in_doubt = false;
  if (d.attempt) {
    remote.emplace(d);
    d.plan.status.cluster = d.attempt->cluster;
    // While a second create may be on its way, the copy stays, so that its name is taken.
    in_doubt = !d.copies.empty() && d.attempt->in_doubt_until > d.wall;
    if (in_doubt) d.requeue_at(*d.attempt->in_doubt_until);
    const bool out_of_reach = d.cluster(d.attempt->cluster)->health.state == Health::kInactive &&
                              d.wall < adapter::end_time(d.job) + kTimeToFinish;
    // In these two cases the copy keeps our finalizer although its result is delivered. Clearing the
    // fingerprint stops a job that is created from this job's manifest from adopting that copy.
    Attempt delivered = *d.attempt;
    delivered.fingerprint.clear();
    if (in_doubt || out_of_reach) d.note(delivered, "");
  }
  if (d.copies.empty()) return;

  const WallTime until = kept_until(*d.kind, d.job, *d.options);
  const Copy* kept =
      d.wall < until ? d.find_copy([&](const Copy& copy) { return has_the_log(d, remote, copy); }) : nullptr;
  const bool is_finishing = kept != nullptr && !d.kind->is_over(kept->object);
  if (is_finishing) d.requeue_at(adapter::end_time(d.job) + kTimeToFinish);
  if (kept != nullptr && !is_finishing && !in_doubt) keep(d, *kept, until);
  remove_orphans(d, "the job has finished", [&](const Copy& copy) {
    if (&copy == kept || (in_doubt && kube::uid(copy.object) == kube::uid(remote->copy))) return true;
    return is_finishing && kube::controller(copy.object)["uid"].str() == kube::uid(kept->object);
  });
}

}  // namespace rayferry::dispatcher
