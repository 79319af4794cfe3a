#include <fmt/core.h>

#include <algorithm>

#include "dispatcher/model/copies.h"
#include "dispatcher/reconcile/decision.h"
#include "kueue/names.h"
#include "kueue/workload.h"

namespace rayferry::dispatcher {
namespace {

bool is_alive_or_has_result(const Decision& d, const Copy& copy) {
  if (copy.is_workload()) return false;
  if (!kube::deleting(copy.object)) return true;
  return d.kind->is_over(copy.object) && kube::has_finalizer(copy.object, kResultFinalizer);
}

// The record of a job that may have been created again from a backup, under a new UID.
std::optional<Attempt> attempt_of_predecessor(const Decision& d) {
  auto saved = d.resubmitted || d.attempt ? std::nullopt : inherited_attempt(d.job);
  if (!saved || !saved->ending.empty() || saved->fingerprint != d.kind->fingerprint_of(d.job))
    return std::nullopt;
  return saved;
}

// Our finalizer shows that the copy's result has yet to be delivered, which tells a restored job from a
// finished one that is submitted again.
const Copy* copy_of_predecessor(const Decision& d, const Attempt& saved) {
  const auto found = std::ranges::find_if(d.copies, [&](const Copy& copy) {
    return is_alive_or_has_result(d, copy) && copy.cluster->name == saved.cluster &&
           kube::annotation(copy.object, kAttemptIdAnnotation) == saved.id &&
           kube::annotation(copy.object, kJobUidAnnotation) != kube::uid(d.job) &&
           kube::has_finalizer(copy.object, kResultFinalizer);
  });
  return found == d.copies.end() ? nullptr : &*found;
}

bool take_over(Decision& d, const Attempt& saved) {
  if (const Copy* copy = copy_of_predecessor(d, saved)) {
    const Json ours = claimed(marked(*d.kind, copy->object, d.job, saved.id, *copy->cluster), *d.manager);
    d.add(d.if_job_unchanged(on_worker(Action::kUpdate, *copy->cluster,
                                       kube::update(d.kind->resource, copy->object, ours),
                                       "the job has been restored under a new UID")));
    return true;
  }
  const Cluster* worker = d.route == nullptr ? nullptr : d.route->find(saved.cluster);
  if (worker == nullptr || worker->knows(d.kind->name()) || d.is_given_up(*worker)) return false;
  d.wait("OldCopy",
         fmt::format("the job has the record of a run on {0}, which is out of reach; it waits until {0} "
                     "returns or an admin runs 'rayferry abandon {0}'; if it is a new job, remove its "
                     "annotation {1}",
                     worker->name, kAttempt));
  return true;
}

// The copy is of an attempt that began after the backup was made.
const Copy* forgotten_copy(const Decision& d) {
  const auto found = std::ranges::find_if(d.copies, [&](const Copy& copy) {
    const std::string& id = kube::annotation(copy.object, kAttemptIdAnnotation);
    return is_alive_or_has_result(d, copy) && !d.is_past(id) && !(d.attempt && d.attempt->id == id) &&
           kube::annotation(copy.object, kProofAnnotation) == proof_of(d.job, id, *copy.cluster);
  });
  return found == d.copies.end() ? nullptr : &*found;
}

Step record_of(const Decision& d, const Copy& copy) {
  Attempt attempt{.cluster = copy.cluster->name,
                  .id = kube::annotation(copy.object, kAttemptIdAnnotation),
                  .workload = kube::name(d.workload),
                  .workload_uid = kube::uid(d.workload),
                  .adopted = true,
                  .copy = copy.cluster->is_manager() ? kube::name(copy.object) : "",
                  .offer = kube::annotation(copy.object, kueue::kPrebuiltWorkload)};
  Step step = d.write_record(Action::kRecord, located_on(d, attempt, *copy.cluster),
                             "a copy that the manager had forgotten is adopted");
  return d.workload ? d.if_workload_unchanged(kube::key(d.workload), std::move(step)) : step;
}

// The record is of an earlier attempt, whose copy must be seen to have gone.
bool replace_record(Decision& d, const Copy& copy) {
  // A copy that is not running may have come of a late create, and the recorded one may be on its way.
  const bool recorded_has_run = d.attempt->ending.empty() && !d.kind->is_inactive(d.job);
  if (job_copy_of(d, *d.attempt) || (d.kind->is_inactive(copy.object) && !recorded_has_run)) return false;
  const Cluster& earlier = worker_of_attempt(d);
  if (earlier.knows(d.kind->name()) && &earlier != copy.cluster) {
    d.add(
        d.if_copy_unchanged(earlier, d.kind->resource, job_copy_key(d.job, earlier), {}, record_of(d, copy)));
  } else {
    d.add(record_of(d, copy));
  }
  return true;
}

}  // namespace

bool take_up_restored(Decision& d) {
  if (!d.managed) return false;
  if (const auto saved = attempt_of_predecessor(d); saved && take_over(d, *saved)) return true;
  const Copy* copy = forgotten_copy(d);
  if (copy == nullptr || (d.attempt && d.kind->is_over(job_copy_of(d, *d.attempt)))) return false;
  const bool has_result = d.kind->is_over(copy->object);
  if (d.attempt && !has_result) return replace_record(d, *copy);
  if (has_result || !d.kind->host_of(d.job).empty() || holds_quota(d.workload)) {
    d.add(record_of(d, *copy));
    return true;
  }
  // A job whose author has removed the record must not escape its eviction.
  if (!d.kind->is_inactive(d.job) || is_evicted(d.workload) || is_deactivated(d.workload) ||
      is_finished(d.workload))
    return false;
  d.stand(Phase::kQueued,
          "it runs on " + copy->cluster->name + ", and waits for quota on the manager to show that");
  d.plan.notice = {d.job, false, "Waiting", d.plan.standing.reason};
  return true;
}

}  // namespace rayferry::dispatcher
