// A job can be running with no record, if MultiKueue has started it or its author has replaced its
// annotations.
#include "adapter/pods.h"
#include "dispatcher/reconcile/stages.h"
#include "kube/meta/selector.h"

namespace rayferry::dispatcher {
namespace {

// Only a worker that the job may have been given to is believed.
bool is_credible(const Context& c, const Cluster& worker) {
  const bool may_have_won = !c.workload.has_reservation() || !c.kind->is_inactive(c.job) || c.is_ready() ||
                            c.workload.is_nominated(worker.name);
  return (c.route != nullptr && c.route->find(worker.name) != nullptr && may_have_won) ||
         worker.name == c.workload.cluster_name();
}

// True if our check was put on the queue while the job ran. The default mode cannot see MultiKueue's copies.
bool was_placed_by_another(const Context& c) {
  return !c.options->replace_multikueue && !c.workload.cluster_name().empty() && c.workload.is_admitted() &&
         c.awaits_placement();
}

// A worker that was given up may come back with the job's result.
const Copy* find_late_result(const Context& c) {
  return c.find_copy([&](const Copy& copy) {
    return std::ranges::count(c.past, copy.cluster->name, &PastAttempt::cluster) > 0 && c.is_job_copy(copy) &&
           (c.kind->is_over(copy.object) || c.kind->is_decided(copy.object)) && !is_released(copy.object);
  });
}

const Copy* find_unrecorded_copy(const Context& c) {
  const std::string& named = c.workload.cluster_name();
  return c.find_copy([&](const Copy& copy) {
    return c.is_job_copy(copy) && !c.is_past(kube::annotation(copy.object, kAttemptIdAnnotation)) &&
           (named.empty() || named == copy.cluster->name) && is_credible(c, *copy.cluster);
  });
}

void set_final_status(Decision& d, const Json& source, const std::string& worker, std::string why) {
  const Json final = d.kind->is_over(source) ? source : d.kind->conclude(source, d.wall);
  d.plan.status.attempt = AttemptState::kFinishing;
  d.set_job_status(d.kind->with_status_of(d.job, final, d.wall), worker, std::move(why));
}

void adopt_on(Decision& d, const Cluster& worker, const Json& copy) {
  d.plan.status = {.attempt = AttemptState::kStarting, .cluster = worker.name};
  d.add(adoption(d, worker, copy));
}

// The job looks as if it has run, and nothing says where. It starts again only once no worker can have it.
void search_all_workers(Decision& d) {
  for (const Cluster* worker : d.route->clusters) {
    if (worker->has_synced(d.kind->name()) || is_given_up(d, *worker)) continue;
    requeue_for_timeout(d, *worker);
    return d.wait(reason::kMayRunOnUnreachable(worker->name));
  }
  for (const std::string& name : d.route->missing) {
    if (is_given_up(d, *d.cluster(name))) continue;
    requeue_for_timeout(d, *d.cluster(name));
    return d.wait(reason::kMayRunOnMissing(name));
  }
  d.plan.status.attempt = AttemptState::kCleaningUp;
  remove_orphans(d, "no attempt needs it");
  if (d.find_copy([&](const Copy& copy) { return d.is_job_copy(copy); }) != nullptr) return;
  if (d.is_ready() && d.workload.holds_quota())
    d.add(d.write_check(Action::kRetry, kueue::CheckState::kRetry, reason::kNoCopy()));
  d.set_job_status(d.kind->made_inactive(d.job), "", reason::kNoCopy().message);
}

}  // namespace

bool may_have_started(const Context& c) {
  if (!c.managed) return false;
  if (find_late_result(c) != nullptr) return true;
  const bool looks_started = !c.kind->is_inactive(c.job) || c.kind->is_decided(c.job) ||
                             !c.workload.cluster_name().empty() || (c.is_ready() && c.workload.holds_quota());
  return !c.workload.is_finished() &&
         (find_unrecorded_copy(c) != nullptr || (c.route != nullptr && looks_started));
}

void adopt(Decision& d) {
  const std::string& named = d.workload.cluster_name();
  if (const Copy* late = find_late_result(d)) {
    set_final_status(d, late->object, late->cluster->name,
                     "a worker that was given up has returned with the result");
  } else if (const Copy* copy = find_unrecorded_copy(d)) {
    adopt_on(d, *copy->cluster, copy->object);
  } else if (was_placed_by_another(d)) {
    d.wait(reason::kOtherDispatcher(named));
  } else if (d.kind->is_decided(d.job)) {
    set_final_status(d, d.job, "", "the outcome was decided before the attempt ended");
  } else if (!named.empty()) {
    // An attempt clears this name before it drops its record, so the job is still on that worker.
    adopt_on(d, *d.cluster(named), {});
  } else if (d.removed_record && !d.is_past(d.removed_record->id)) {
    // The copy has gone, but its pods may not have.
    d.plan.status.attempt = AttemptState::kCleaningUp;
    d.add(d.write_record(Action::kRecord, *d.removed_record, "a record that was removed is put back"));
  } else {
    search_all_workers(d);
  }
}

Step adoption(const Decision& d, const Cluster& worker, const Json& copy) {
  Attempt attempt{
      .cluster = worker.name, .id = kube::annotation(copy, kAttemptIdAnnotation), .adopted = true};
  if (attempt.id.empty()) attempt.id = kube::uid(d.job) + "-" + kube::version(d.job);
  if (worker.is_manager()) attempt.copy_name = kube::name(copy);
  // A job that should have a Workload and has none gets an attempt that is terminated at once.
  if (d.workload || d.host.empty()) {
    AttemptWorkload workload{.name = kube::name(d.workload ? d.workload : d.job),
                             .uid = kube::uid(d.workload),
                             .copy_name = kube::annotation(copy, kueue::kPrebuiltWorkload)};
    // The pods of an elastic job name its first slice.
    if (std::string chain = adapter::chain_of_pods(copy); kube::is_object_name(chain))
      workload.copy_name = std::move(chain);
    for (const Copy& other : d.copies) {
      if (other.cluster == &worker && other.is_workload() && kube::name(other.object) == workload.copy_name)
        workload.copy_uid = kube::uid(other.object);
    }
    attempt.workload = std::move(workload);
  }
  attempt.chain = d.workload.chain();
  const Step step = d.write_record(Action::kRecord, copy ? located_on(d, attempt, worker) : attempt,
                                   "an attempt with no record is adopted");
  return d.workload ? d.if_workload_unchanged(kube::key(d.workload), step) : step;
}

}  // namespace rayferry::dispatcher
