#include <algorithm>

#include "dispatcher/model/copies.h"
#include "dispatcher/model/retention.h"
#include "dispatcher/reconcile/decision.h"
#include "kueue/workload.h"

namespace rayferry::dispatcher {
namespace {

// A copy that stays for longer than this is not watched meanwhile, so that it costs no memory.
constexpr Duration kLongestWatched = 1h;
// A copy whose outcome is decided gets this long to finish, and so to keep its log.
constexpr Duration kTimeToFinish = 1min;

void finish_invalid_workload(Decision& d) {
  if (!d.managed || !d.workload || is_finished(d.workload)) return;
  // Kueue never finishes such a Workload, and before 0.19.1 it also keeps its quota.
  const kube::Condition failed{"Finished", true, "Failed", d.plan.standing.reason};
  d.add(d.write_workload(Action::kClose, kube::with_condition(d.workload, failed, d.wall), failed.message));
}

// Null if none is to stay.
const Copy* copy_to_keep(Decision& d, WallTime until) {
  const auto found = std::ranges::find_if(d.copies, [&](const Copy& copy) {
    if (until <= d.wall || copy.is_workload() || kube::deleting(copy.object) ||
        !is_copy_of(copy.object, d.job, d.workload) || d.kind->leaves_pods_running(copy.object))
      return false;
    // Only the copy that has given the job its result has the log of that result.
    if (d.attempt && kube::uid(copy.object) != kube::uid(job_copy_of(d, *d.attempt))) return false;
    if (d.kind->is_over(copy.object)) return true;
    return d.attempt && d.kind->is_decided(copy.object) && holds_quota(workload_copy_of(d, *d.attempt)) &&
           d.is_ahead(adapter::end_time(d.job) + kTimeToFinish);
  });
  return found == d.copies.end() ? nullptr : &*found;
}

// From now on the copy needs nothing of the manager, and may delete itself.
void keep(Decision& d, const Copy& copy, WallTime until) {
  Json kept = copy.object;
  // One that MultiKueue made does not name its job yet.
  if (kube::annotation(kept, kJobUidAnnotation).empty())
    kept = marked(*d.kind, kept, d.job, d.attempt ? d.attempt->id : "", *copy.cluster);
  kept = claimed(kube::without_finalizer(kept, kResultFinalizer), *d.manager);
  if (until - d.wall > kLongestWatched) {
    kept.set({"metadata", "labels", kKeptUntilLabel}, kept_until_label(until));
  } else {
    kept.erase({"metadata", "annotations", kNeedsAnnotation});
    d.is_ahead(until);
  }
  if (kept == copy.object) return;
  d.add(on_worker(Action::kUpdate, *copy.cluster, kube::update(d.kind->resource, copy.object, kept),
                  "the finished copy is kept until " + format_time(until)));
}

}  // namespace

void clean_up_finished(Decision& d) {
  const bool invalid = d.kind->is_invalid(d.job);
  if (d.managed) {
    d.stand(Phase::kFinished, invalid ? "the job is invalid: " + said(adapter::invalidity_of(d.job)) : "");
    if (d.attempt) d.plan.standing.cluster = d.attempt->cluster;
  }
  if (d.attempt && d.workload && !is_finished(d.workload)) {
    d.set_job_status(Json(d.job).set("status", adapter::with_plain_messages(d.job["status"])), "",
                     "Kueue cannot repeat its message");
  }
  if (invalid && d.check) finish_invalid_workload(d);

  // While a second create may be on its way, the copy stays to keep its name taken.
  const bool in_doubt =
      !d.copies.empty() && d.attempt && d.attempt->in_doubt_until && d.is_ahead(*d.attempt->in_doubt_until);
  const bool out_of_reach = d.attempt && d.cluster(d.attempt->cluster)->health.state == Health::kInactive &&
                            adapter::end_time(d.job) + kTimeToFinish > d.wall;
  if (in_doubt || out_of_reach) {
    // The copy keeps our finalizer for now, and must not be taken for that of a job restored from this one.
    Attempt delivered = *d.attempt;
    delivered.fingerprint.clear();
    d.note(delivered, "");
  }
  if (d.copies.empty()) return;

  const Json own = d.attempt ? job_copy_of(d, *d.attempt) : Json();
  const WallTime until = kept_until(*d.kind, d.job, *d.options);
  const Copy* kept = copy_to_keep(d, until);
  const bool finishing = kept != nullptr && !d.kind->is_over(kept->object);
  if (kept != nullptr && !finishing && !in_doubt) keep(d, *kept, until);
  remove_all_but(
      d,
      [&](const Copy& copy) {
        if (&copy == kept || (in_doubt && own && kube::uid(copy.object) == kube::uid(own))) return true;
        return finishing && kube::controller(copy.object)["uid"].str() == kube::uid(kept->object);
      },
      "the job has finished");
}

}  // namespace rayferry::dispatcher
