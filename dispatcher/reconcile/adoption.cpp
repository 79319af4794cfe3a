#include <algorithm>

#include "dispatcher/model/copies.h"
#include "dispatcher/reconcile/decision.h"
#include "kueue/names.h"
#include "kueue/workload.h"

// A job can be running with no record: MultiKueue started it, or its author replaced its annotations.
namespace rayferry::dispatcher {
namespace {

bool is_own_job_copy(const Decision& d, const Copy& copy) {
  return !copy.is_workload() && is_copy_of(copy.object, d.job, d.workload);
}

// Only a worker that the job may have been given to is believed.
bool is_credible(const Decision& d, const Cluster& worker) {
  return (d.route != nullptr && d.route->find(worker.name) != nullptr &&
          (!d.workload || !is_reserved(d.workload) || !d.kind->is_inactive(d.job) || d.check_is("Ready") ||
           std::ranges::count(nominees_of(d.workload), worker.name) > 0)) ||
         worker.name == cluster_name(d.workload);
}

// Our check was put on the queue while the job ran, and the default mode cannot see MultiKueue's copies.
bool was_placed_by_another(const Decision& d) {
  return !d.options->replace_multikueue && !cluster_name(d.workload).empty() && is_admitted(d.workload) &&
         holds_quota(d.workload) && d.check_is("Pending");
}

const Copy* late_result(const Decision& d) {
  const auto found = std::ranges::find_if(d.copies, [&](const Copy& copy) {
    const auto ran_there = [&](const Attempt& past) { return past.cluster == copy.cluster->name; };
    const bool has_outcome = d.kind->is_over(copy.object) || d.kind->is_decided(copy.object);
    const bool emptied = kube::deleting(copy.object) && !kube::has_finalizer(copy.object, kResultFinalizer);
    return is_own_job_copy(d, copy) && has_outcome && !emptied && std::ranges::any_of(d.past, ran_there);
  });
  return found == d.copies.end() ? nullptr : &*found;
}

const Copy* unrecorded_copy(const Decision& d) {
  const std::string& named = cluster_name(d.workload);
  const auto found = std::ranges::find_if(d.copies, [&](const Copy& copy) {
    return is_own_job_copy(d, copy) && !d.is_past(kube::annotation(copy.object, kAttemptIdAnnotation)) &&
           (named.empty() || named == copy.cluster->name) && is_credible(d, *copy.cluster);
  });
  return found == d.copies.end() ? nullptr : &*found;
}

void record_adoption(Decision& d, const std::string& worker, const Json& copy) {
  Attempt attempt{worker, kube::annotation(copy, kAttemptIdAnnotation), kube::name(d.workload),
                  kube::uid(d.workload), true};
  if (attempt.id.empty()) attempt.id = kube::uid(d.job) + "-" + kube::version(d.job);
  // A job that should have a Workload and has none gets an attempt that ends at once.
  if (!d.workload && d.kind->host_of(d.job).empty()) attempt.workload = kube::name(d.job);
  if (d.cluster(worker)->is_manager()) attempt.copy = kube::name(copy);
  // Its pods name the Workload copy that it was made for.
  attempt.offer = kube::annotation(copy, kueue::kPrebuiltWorkload);
  Step step = d.write_record(Action::kRecord, attempt, "an attempt with no record is adopted");
  d.add(d.workload ? d.if_workload_unchanged(kube::key(d.workload), std::move(step)) : std::move(step));
  d.stand(Phase::kPlaced, "");
  d.plan.standing.cluster = worker;
}

// The job looks as if it ran, and nothing says where.
void account_for(Decision& d) {
  for (const Cluster* worker : d.route->clusters) {
    if (worker->knows(d.kind->name()) || d.is_given_up(*worker)) continue;
    return d.wait(
        "OldCopy",
        "the job may be running on " + worker->name +
            ", which is out of reach; it waits until that returns or an admin runs 'rayferry abandon'");
  }
  for (const std::string& name : d.route->missing) {
    if (d.is_given_up(*d.cluster(name))) continue;
    return d.wait("OldCopy",
                  "the job may be running on " + name +
                      ", which has no MultiKueueCluster; it waits until an admin adds that, or takes "
                      "the name off the MultiKueueConfig");
  }
  const std::string why = "no worker has a copy of the job";
  d.stand(Phase::kEnding, why);
  remove_all_but(
      d, [](const Copy&) { return false; }, "no attempt needs it");
  if (std::ranges::any_of(d.copies, [&](const Copy& copy) { return is_own_job_copy(d, copy); })) return;
  if (d.check_is("Ready") && holds_quota(d.workload)) d.add(d.write_check(Action::kRetry, "Retry", why));
  d.set_job_status(d.kind->made_inactive(d.job), "", why);
}

}  // namespace

bool adopt(Decision& d) {
  if (!d.managed) return false;
  if (const Copy* copy = late_result(d)) {
    d.stand(Phase::kPlaced, "");
    const Json last = d.kind->is_over(copy->object) ? copy->object : d.kind->conclude(copy->object, d.wall);
    d.set_job_status(d.kind->with_status_of(d.job, last, d.wall), copy->cluster->name,
                     "a worker that was given up has returned with the result");
    return true;
  }
  if (is_finished(d.workload)) return false;
  if (const Copy* copy = unrecorded_copy(d)) {
    record_adoption(d, copy->cluster->name, copy->object);
    return true;
  }
  if (d.route == nullptr) return false;
  if (was_placed_by_another(d)) {
    d.wait("OldCopy", "another dispatcher runs the job on " + said(cluster_name(d.workload)) +
                          "; give the queue its check back, or adopt the job with --replace-multikueue");
  } else if (d.kind->is_decided(d.job)) {
    conclude_if_decided(d, nullptr, {}, {});
  } else if (!cluster_name(d.workload).empty()) {
    // An attempt clears this name before it drops its record.
    record_adoption(d, cluster_name(d.workload), {});
  } else if (d.removed_record && !d.is_past(d.removed_record->id)) {
    // Its copy has gone, but its pods may not have.
    d.add(d.write_record(Action::kRecord, *d.removed_record, "a record that was removed is put back"));
    d.stand(Phase::kEnding, "no worker has a copy of the job");
  } else if (!d.kind->is_inactive(d.job) || (d.check_is("Ready") && holds_quota(d.workload))) {
    account_for(d);
  } else {
    return false;
  }
  return true;
}

}  // namespace rayferry::dispatcher
