#include "dispatcher/copies.h"
#include "dispatcher/decision.h"
#include "dispatcher/workload.h"

namespace rayferry::dispatcher {
namespace {

void finish_invalid_workload(Decision& d) {
  if (!d.managed || !d.workload || is_finished(d.workload)) return;
  // Kueue never finishes such a Workload, and before 0.19.1 it also keeps its quota.
  const kube::Condition failed{"Finished", true, "Failed", d.plan.standing.reason};
  d.add(d.write_workload(Action::kClose, kube::with_condition(d.workload, failed, d.wall), failed.message));
}

}  // namespace

std::optional<Step> removal(const Decision& d, const Cluster& worker, const Json& copy,
                            const std::string& why) {
  const bool is_workload = copy["kind"].str() == kube::kWorkloads.kind;
  const kube::Resource& resource = is_workload ? kube::kWorkloads : d.kind->resource;
  const std::string_view finalizer = is_workload ? kInUseFinalizer : kResultFinalizer;
  const bool deleting = kube::deleting(copy);
  const auto deletion = [&] { return on_worker(Action::kRemove, worker, kube::remove(resource, copy), why); };

  // A job that may still finish keeps our finalizer until we have seen it being deleted.
  if (!kube::has_finalizer(copy, finalizer) || !(deleting || is_workload || d.kind->is_over(copy))) {
    return deleting ? std::nullopt : std::optional(deletion());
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
    d.stand(Phase::kFinished, invalid ? "the job is invalid: " + said(d.job["status"]["message"].str()) : "");
    if (d.attempt) d.plan.standing.cluster = d.attempt->cluster;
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
