#include "e2e/simulation/invariant_checker.h"

#include <fmt/core.h>

#include "adapter/pods.h"
#include "adapter/ray/resources.h"
#include "e2e/fakes/jobs.h"
#include "e2e/fakes/slices.h"
#include "e2e/fakes/workload.h"
#include "kueue/names.h"

namespace rayferry::simulation {
namespace {

using dispatcher::kJobUidAnnotation;

bool is_job(const Json& object) {
  return fakes::job_kind(object["kind"].str()) != nullptr && !fakes::parent_reference(object);
}

bool is_dispatched(const Json& job) { return job["spec"]["managedBy"].str() == fakes::kMultiKueue; }

// True if Kueue takes the Workload's quota away by its own choice, and not at rayferry's request.
bool displaces(const Json& before, const Json& after) {
  if (!after || !kube::is_true(before, "QuotaReserved") || kube::is_true(before, "Evicted")) return false;
  if (!kube::is_true(after, "Evicted")) return !kube::is_true(after, "QuotaReserved");
  const std::string& reason = kube::condition(after, "Evicted")["reason"].str();
  return reason == "Preempted" || reason.ends_with("QueueStopped");
}

// True if the job's outcome can no longer change.
bool is_decided(const Json& job) {
  const Json& outcome = job["status"]["jobStatus"];
  return outcome == "SUCCEEDED" || (outcome == "FAILED" && !job["spec"]["backoffLimit"]) ||
         kube::is_true(job, "FailureTarget") || kube::is_true(job, "SuccessCriteriaMet");
}

bool is_success(const Json& job) {
  if (const auto ending = fakes::ending(job)) return ending->success;
  return job["status"]["jobStatus"] == "SUCCEEDED" || kube::is_true(job, "SuccessCriteriaMet");
}

// Only an interactive job's submission, or the name of an earlier Workload, may be taken out of a spec. The
// size that an autoscaler has chosen may be put in, and an elastic job may be resumed.
bool keeps_spec(Json before, const Json& after) {
  if (fakes::is_elastic(before) && !fakes::is_suspended(after) && fakes::is_suspended(before))
    before = fakes::with_suspend(before, false);
  if (fakes::ray_cluster_spec(before)["enableInTreeAutoscaling"].boolean())
    before = fakes::with_count(before, fakes::count_of(after));
  return before["spec"] == after["spec"] ||
         adapter::with_workload_name(before, "")["spec"] == after["spec"] ||
         (before["spec"]["submissionMode"] == "InteractiveMode" &&
          Json(before["spec"]).erase("jobId") == after["spec"]);
}

}  // namespace

InvariantChecker::InvariantChecker(World& world) : world_(world) {
  for (memory::ApiServer* cluster : world.clusters()) {
    subscriptions_.push_back(cluster->observe(
        [this, cluster](const memory::Change& change) { on_commit(cluster->name(), change); }));
  }
  subscriptions_.push_back(world.on_process.add([this](Process& process) { track_contacts(process); }));
  subscriptions_.push_back(world.on_execution.add([this](const Execution& execution) {
    if (!execution.stopped) check_start(execution);
  }));
}

void InvariantChecker::allow_restart(const Json& object) {
  if (const auto job = jobs_.find(job_uid(object)); job != jobs_.end()) ++job->second.allowed_restarts;
}

// A worker counts as lost once some process has had no successful reply from it for the whole timeout.
void InvariantChecker::track_contacts(Process& process) {
  const auto record_contact = [this, name = process.name](const std::string& worker) {
    if (worker.empty()) return;
    Contact& contact = contacts_[name][worker];
    if (std::exchange(contact.past_timeout, false)) last_lost_[worker] = world_.clock.now();
    contact.timer =
        world_.clock.after(world_.layout.options.failover_timeout(), [this, name, worker, &contact] {
          contact.past_timeout = std::ranges::count(world_.processes, name, &Process::name) > 0;
          if (contact.past_timeout) world_.trace(fmt::format("{} is lost to {}", worker, name));
        });
  };
  contacts_[process.name];
  for (const memory::ApiServer* cluster : world_.clusters()) {
    if (cluster->name() != kManager) record_contact(cluster->name());
  }
  subscriptions_.push_back(process.on_contact.add(record_contact));
}

bool InvariantChecker::may_be_given_up(const Job& job, const Copy& copy) const {
  const std::string& policy = kube::annotation(job.object, dispatcher::kOnWorkerLost);
  if (policy == "wait" || (policy.empty() && !world_.layout.options.worker_lost_timeout)) return false;
  for (const auto& [process, contacts] : contacts_) {
    const auto contact = contacts.find(copy.cluster);
    if (contact != contacts.end() && contact->second.past_timeout) return true;
  }
  const auto lost = last_lost_.find(copy.cluster);
  return lost != last_lost_.end() && lost->second >= copy.created;
}

bool InvariantChecker::is_copy(const Json& object) const {
  const bool child = object["kind"].str() != kueue::kWorkloads.kind && fakes::parent_reference(object);
  return world_.layout.options.has_our_origin(object) && !child &&
         kube::label(object, dispatcher::kManagerLabel) != kOtherManager;
}

const std::string& InvariantChecker::job_uid(const Json& object) const {
  if (is_copy(object)) return kube::annotation(object, kJobUidAnnotation);
  return is_job(object) ? kube::uid(object) : kube::controller(object)["uid"].str();
}

void InvariantChecker::on_commit(const std::string& cluster, const memory::Change& change) {
  if (change.resource == kube::kLeases || change.resource == kube::kEvents) return;
  if (contacts_.contains(change.writer)) check_write(cluster, change);
  const Json& object = change.after;
  if (change.resource == kueue::kWorkloads && displaces(change.before, object)) allow_restart(object);
  if (change.resource == kueue::kWorkloads && fakes::is_elastic(object) && fakes::is_reserved(object))
    check_reservation(object);
  if (change.resource == adapter::kRayClusters && !object && is_job(change.before)) {
    for (auto& [uid, job] : jobs_) job.allowed_restarts += fakes::selects_cluster(job.object) ? 1 : 0;
  }
  if (!is_job(object)) return;
  if (!change.before && is_dispatched(object)) jobs_[kube::uid(object)].object = object;
  const auto job = jobs_.find(job_uid(object));
  if (job == jobs_.end()) return;

  const bool ends = fakes::ending(object) && !fakes::ending(change.before);
  if (is_copy(object)) {
    if (jobs_.contains(job_uid(change.before)) && job_uid(change.before) != job->first)
      transfer_copy(change.before, job->second);
    // A RayCluster that has only just gone is as much of a cause as one that goes a moment later.
    const kube::Key host{kube::ns(object), object["spec"]["clusterSelector"]["ray.io/cluster"].str()};
    if (!change.before && !host.name.empty() && !world_.cluster(cluster).get(adapter::kRayClusters, host))
      ++job->second.allowed_restarts;
    Copy& copy = job->second.copies.try_emplace(kube::uid(object), cluster, world_.clock.now()).first->second;
    if (ends && !copy.result) copy.result = object;
    if (ends || is_decided(object)) copy.outcomes.insert(is_success(object));
  } else if (ends || is_decided(object)) {
    job->second.decided = true;
    check_result(job->second, object);
  } else if (change.before && is_decided(change.before)) {
    report(fmt::format("promise 2: the decided outcome of {} was erased", kube::name(object)));
  } else if (change.before && fakes::ending(change.before) && !fakes::ending(object)) {
    report(fmt::format("promise 2: the result of {} was overwritten", kube::name(object)));
  }
}

// A job that was created again from its saved annotations adopts its predecessor's copy.
void InvariantChecker::transfer_copy(const Json& copy, Job& successor) {
  const auto taken =
      successor.copies.insert(jobs_.at(job_uid(copy)).copies.extract(kube::uid(copy))).position;
  // It is a cause to start again if the copy has already lost its Workload or been evicted.
  const std::string& name = kube::annotation(copy, kueue::kPrebuiltWorkload);
  const Json workload = world_.cluster(taken->second.cluster).get(kueue::kWorkloads, {kube::ns(copy), name});
  if (!name.empty() && (!workload || fakes::is_evicted(workload))) ++successor.allowed_restarts;
  successor.largest_reservation =
      std::max(successor.largest_reservation, jobs_.at(job_uid(copy)).largest_reservation);
  for (Execution& execution : world_.executions) {
    if (kube::uid(execution.job) == kube::uid(copy))
      execution.job.set({"metadata", "annotations", kJobUidAnnotation}, kube::uid(successor.object));
  }
}

void InvariantChecker::check_write(const std::string& cluster, const memory::Change& change) {
  const Json& object = change.before ? change.before : change.after;
  const bool orphaned =
      world_.layout.options.has_our_origin(object) && change.resource == adapter::kRayClusters &&
      fakes::parent_reference(object)["kind"] == "RayService" && fakes::is_suspended(object);
  bool allowed = is_copy(object) || (orphaned && !change.after);
  // A slice that somebody has deleted goes with its last finalizer.
  const bool releases_slice =
      change.resource == kueue::kWorkloads && fakes::is_elastic(object) && kube::deleting(object);
  if (!allowed && cluster == kManager && change.before && (change.after || releases_slice)) {
    const bool status = change.subresource == "status";
    if (change.resource == kueue::kWorkloads) {
      allowed = jobs_.contains(job_uid(object));
    } else if (change.resource == kueue::kMultiKueueClusters) {
      allowed = status && world_.layout.options.replace_multikueue;
    } else if (change.resource == kueue::kAdmissionChecks) {
      allowed = status && world_.layout.options.serves(object["spec"]["controllerName"].str());
    } else {
      allowed = is_dispatched(object) && keeps_spec(change.before, change.after);
    }
  }
  if (allowed) return;
  report(fmt::format("promise 4: {} wrote {} {} on {}, which is not ours", change.writer,
                     change.resource.kind, kube::name(object), cluster));
}

void InvariantChecker::check_result(const Job& job, const Json& mirrored) {
  for (const auto& [uid, copy] : job.copies) {
    if (copy.outcomes.contains(is_success(mirrored))) return;
  }
  report(fmt::format("promise 4: {} shows a result that none of its copies had", kube::name(mirrored)));
}

void InvariantChecker::check_reservation(const Json& slice) {
  const auto job = jobs_.find(job_uid(slice));
  if (job == jobs_.end()) return;
  std::int64_t& largest = job->second.largest_reservation;
  if (!is_copy(slice)) largest = std::max(largest, fakes::count_of(slice));
  if (fakes::count_of(slice) > largest)
    report(fmt::format("promise 4: {} has more pods than the manager has ever had quota for",
                       kube::name(slice)));
}

void InvariantChecker::check_start(const Execution& execution) {
  const auto found = jobs_.find(job_uid(execution.job));
  if (found == jobs_.end()) return;
  Job& job = found->second;
  const std::string& name = kube::name(job.object);
  Copy& started = job.copies.at(kube::uid(execution.job));
  const bool is_new = !std::exchange(started.started, true);
  if (!may_use(job.object, kube::annotation(execution.job, dispatcher::kClusterAnnotation)))
    report(fmt::format("{} starts on {}, which its annotations leave out", name, execution.cluster));

  for (const Execution& other : world_.executions) {
    if (kube::uid(other.job) == kube::uid(execution.job) || other.stopped ||
        job_uid(other.job) != found->first)
      continue;
    if (may_be_given_up(job, job.copies.at(kube::uid(other.job))) || may_be_given_up(job, started)) continue;
    report(fmt::format("promise 1: {} is active on both {} and {}", name, other.cluster, execution.cluster));
  }
  int attempts = 0;
  for (const auto& [uid, copy] : job.copies) {
    if (!copy.started || may_be_given_up(job, copy)) continue;
    ++attempts;
    if (!copy.result || may_be_given_up(job, started)) continue;
    report(fmt::format("promise 2: {} has finished on {}, and starts again on {}", name, copy.cluster,
                       execution.cluster));
  }
  // A worker's own Kueue may restart a copy that it has evicted before rayferry can act.
  if (job.decided && is_new && !may_be_given_up(job, started))
    report(
        fmt::format("promise 2: the outcome of {} is decided, and it starts on {}", name, execution.cluster));
  if (attempts > 1 + job.allowed_restarts) {
    report(fmt::format("promise 1: {} starts again on {} without cause", name, execution.cluster));
  }
}

void InvariantChecker::report(std::string violation) {
  world_.trace("VIOLATION: " + violation);
  if (violation_.empty()) violation_ = std::move(violation);
}

}  // namespace rayferry::simulation
