#include "dispatcher/copies.h"
#include "dispatcher/decision.h"
#include "dispatcher/workload.h"

namespace rayferry::dispatcher {
namespace {

// By then a copy's operator has as a rule let go of it.
constexpr Duration kTimeToFinalize = 10s;
// By then the worker's Kueue has as a rule finished the Workload of a finished copy.
constexpr Duration kTimeToFinish = 10s;

// The garbage collector waits for an object to go, so a finalizer that is never removed would keep its pods.
std::optional<Step> force_out(Decision& d, const Cluster& worker, const Json& copy) {
  if (kube::has_finalizer(copy, kForegroundFinalizer) ||
      d.is_ahead(deleted_at(copy).value_or(d.wall) + kTimeToFinalize)) {
    return std::nullopt;
  }
  if (kube::annotation(copy, kEmptiedMark).empty()) {
    Step step = on_worker(Action::kRemove, worker, kube::remove(d.kind->resource, copy),
                          "the copy is slow to go, so its pods go first");
    step.request.body.set("propagationPolicy", "Foreground");
    const Json mark = Json()
                          .set({"metadata", "uid"}, kube::uid(copy))
                          .set({"metadata", "annotations", kEmptiedMark}, "true");
    step.then.push_back(
        on_worker(Action::kUpdate, worker, kube::merge_patch(d.kind->resource, kube::key(copy), mark), ""));
    return step;
  }
  // For a job on an existing RayCluster, only the operator can stop the program.
  if (!kube::has_finalizer(copy, d.kind->finalizer) || !d.kind->host_of(copy).empty()) return std::nullopt;
  return on_worker(Action::kRemove, worker,
                   kube::update(d.kind->resource, copy, kube::without_finalizer(copy, d.kind->finalizer)),
                   "its operator has nothing left to clean up");
}

// The worker's Kueue cannot finish a Workload with a message that holds control characters.
void free_workers_quota(Decision& d, const Copy& kept) {
  for (const Copy& copy : d.copies) {
    if (kube::controller(copy.object)["uid"].str() != kube::uid(kept.object) || is_finished(copy.object) ||
        d.is_ahead(adapter::end_time(kept.object) + kTimeToFinish)) {
      continue;
    }
    const bool succeeded = kube::condition(d.workload, "Finished")["reason"] == "Succeeded";
    const kube::Condition finished{"Finished", true, succeeded ? "Succeeded" : "Failed",
                                   "The job has finished"};
    d.add(on_worker(Action::kStop, *copy.cluster,
                    kube::update_status(kube::kWorkloads, copy.object,
                                        kube::with_condition(copy.object, finished, d.wall)),
                    "its Kueue has not finished the Workload copy"));
  }
}

void finish_invalid_workload(Decision& d) {
  if (!d.managed || !d.workload || is_finished(d.workload)) return;
  // Kueue never finishes such a Workload, and before 0.19.1 it also keeps its quota.
  const kube::Condition failed{"Finished", true, "Failed", d.plan.standing.reason};
  d.add(d.write_workload(Action::kClose, kube::with_condition(d.workload, failed, d.wall), failed.message));
}

}  // namespace

std::optional<Step> removal(Decision& d, const Cluster& worker, const Json& copy, const std::string& why) {
  const bool is_workload = copy["kind"].str() == kube::kWorkloads.kind;
  const kube::Resource& resource = is_workload ? kube::kWorkloads : d.kind->resource;
  const std::string_view finalizer = is_workload ? kInUseFinalizer : kResultFinalizer;
  const bool deleting = kube::deleting(copy);
  const auto deletion = [&] { return on_worker(Action::kRemove, worker, kube::remove(resource, copy), why); };

  // A job that may still finish keeps our finalizer until we have seen it being deleted.
  if (!kube::has_finalizer(copy, finalizer) || !(deleting || is_workload || d.kind->is_over(copy))) {
    if (!deleting) return deletion();
    return is_workload ? std::nullopt : force_out(d, worker, copy);
  }
  Step release = on_worker(Action::kRemove, worker,
                           kube::update(resource, copy, kube::without_finalizer(copy, finalizer)), "");
  if (!deleting) release.then.push_back(deletion());
  return release;
}

void remove_all_but(Decision& d, const std::function<bool(const Copy&)>& needed, const std::string& why) {
  const bool job_is_over = d.kind != nullptr && d.kind->is_over(d.job);
  for (const Copy& copy : d.copies) {
    if (needed(copy)) continue;
    auto step = removal(d, *copy.cluster, copy.object, why);
    if (!step) continue;
    // A new leader's view of the manager may lag, and what looks left over may be the running attempt.
    if (copy.is_workload() && !kube::controller(copy.object) && step->request.verb == kube::Verb::kDelete) {
      d.add(on_worker(Action::kWithdraw, *copy.cluster,
                      kube::remove_if_unchanged(kube::kWorkloads, copy.object), why));
    } else if (d.kind == nullptr) {
      d.add(d.if_workload_unchanged(d.subject.key, std::move(*step)));
    } else if (job_is_over && kube::annotation(copy.object, kJobUidMark) == kube::uid(d.job)) {
      d.add(std::move(*step));
    } else {
      d.add(d.if_job_unchanged(std::move(*step)));
    }
  }
}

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
  const Json own = d.attempt ? job_copy_of(d, *d.attempt) : Json();
  const Duration keep = invalid ? 0s : d.wishes.keep_finished.value_or(d.options->keep_finished);
  const Copy* kept = nullptr;
  for (const Copy& copy : d.copies) {
    if (keep == 0s || copy.is_workload() || kube::deleting(copy.object)) continue;
    if (d.kind->is_over(copy.object) && is_copy_of(copy.object, d.job, d.workload) &&
        d.is_ahead(adapter::end_time(copy.object) + keep)) {
      kept = &copy;
    }
  }
  if (kept != nullptr && !in_doubt && kube::has_finalizer(kept->object, kResultFinalizer)) {
    const Json released = kube::without_finalizer(kept->object, kResultFinalizer);
    d.add(on_worker(Action::kUpdate, *kept->cluster, kube::update(d.kind->resource, kept->object, released),
                    "the finished copy is kept for " + format_duration(keep)));
  }
  if (kept != nullptr) free_workers_quota(d, *kept);
  remove_all_but(
      d,
      [&](const Copy& copy) {
        if (in_doubt && own && kube::uid(copy.object) == kube::uid(own)) return true;
        return kept != nullptr && copy.cluster == kept->cluster &&
               (&copy == kept || kube::controller(copy.object)["uid"].str() == kube::uid(kept->object));
      },
      "the job has finished");
}

}  // namespace rayferry::dispatcher
