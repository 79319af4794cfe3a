#include <algorithm>

#include "adapter/pods.h"
#include "dispatcher/copies.h"
#include "dispatcher/decision.h"
#include "dispatcher/workload.h"

namespace rayferry::dispatcher {
namespace {

bool is_alive_or_has_result(const Decision& d, const Copy& copy) {
  if (copy.is_workload() || d.route == nullptr || d.route->find(copy.cluster->name) == nullptr) return false;
  if (!kube::deleting(copy.object)) return true;
  return d.kind->is_over(copy.object) && kube::has_finalizer(copy.object, kResultFinalizer);
}

// The job has been created again from a backup, under a new UID. Our finalizer shows that the copy's result
// has yet to be delivered, which tells this from a finished job that is submitted again.
const Copy* copy_of_predecessor(const Decision& d) {
  const auto saved = d.resubmitted || d.attempt ? std::nullopt : inherited_attempt(d.job);
  if (!saved || !saved->ending.empty()) return nullptr;
  const auto found = std::ranges::find_if(d.copies, [&](const Copy& copy) {
    return is_alive_or_has_result(d, copy) && copy.cluster->name == saved->cluster &&
           kube::annotation(copy.object, kAttemptMark) == saved->id &&
           kube::annotation(copy.object, kJobUidMark) != kube::uid(d.job) &&
           kube::has_finalizer(copy.object, kResultFinalizer) &&
           saved->fingerprint == d.kind->fingerprint_of(d.job);
  });
  return found == d.copies.end() ? nullptr : &*found;
}

// The copy is of an attempt that began after the backup was made.
const Copy* forgotten_copy(const Decision& d) {
  const auto found = std::ranges::find_if(d.copies, [&](const Copy& copy) {
    const std::string& id = kube::annotation(copy.object, kAttemptMark);
    return is_alive_or_has_result(d, copy) && !d.is_past(id) && !(d.attempt && d.attempt->id == id) &&
           kube::annotation(copy.object, kProofMark) == proof_of(d.job, id, *copy.cluster);
  });
  return found == d.copies.end() ? nullptr : &*found;
}

Step record_of(const Decision& d, const Copy& copy) {
  Attempt attempt{.cluster = copy.cluster->name,
                  .id = kube::annotation(copy.object, kAttemptMark),
                  .workload = kube::name(d.workload),
                  .workload_uid = kube::uid(d.workload),
                  .adopted = true,
                  .offer = kube::annotation(copy.object, kPrebuiltWorkload)};
  const Json job = d.attempt || !d.kind->is_suspended(d.job) ? d.job : adapter::without_workload_name(d.job);
  const Json recorded = with_attempt(job, located_on(d, attempt, *copy.cluster));
  Step step{Action::kRecord, "", kube::update(d.kind->resource, d.job, recorded), attempt.cluster,
            "a copy that the manager had forgotten is adopted"};
  return d.workload ? d.if_workload_unchanged(kube::key(d.workload), std::move(step)) : step;
}

// The record is of an earlier attempt, whose copy must be seen to have gone.
bool replace_record(Decision& d, const Copy& copy) {
  if (!d.attempt->ending.empty() || d.kind->is_inactive(d.job) || job_copy_of(d, *d.attempt)) return false;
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
  if (const Copy* copy = copy_of_predecessor(d)) {
    const std::string& id = kube::annotation(copy->object, kAttemptMark);
    const Json ours = claimed(marked(*d.kind, copy->object, d.job, id, *copy->cluster), *d.manager);
    d.add(d.if_job_unchanged(on_worker(Action::kUpdate, *copy->cluster,
                                       kube::update(d.kind->resource, copy->object, ours),
                                       "the job has been restored under a new UID")));
    return true;
  }
  const Copy* copy = forgotten_copy(d);
  if (copy == nullptr) return false;
  if (d.attempt) return replace_record(d, *copy);
  const bool needs_no_quota = d.kind->is_over(copy->object) || !d.kind->host_of(d.job).empty();
  if (needs_no_quota || holds_quota(d.workload)) {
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
