#include "e2e/simulation/judge.h"

#include <fmt/core.h>

#include "adapter/pods.h"
#include "adapter/ray/resources.h"
#include "e2e/fakes/jobs.h"
#include "kueue/names.h"

namespace rayferry::simulation {
namespace {

using dispatcher::kJobUidAnnotation;

bool is_job(const Json& object) {
  return fakes::job_kind(object["kind"].str()) != nullptr && !fakes::parent_reference(object);
}

bool is_dispatched(const Json& job) { return job["spec"]["managedBy"].str() == fakes::kMultiKueue; }

// By Kueue's own choice, and not at rayferry's request.
bool displaces(const Json& before, const Json& after) {
  if (!after || !kube::is_true(before, "QuotaReserved") || kube::is_true(before, "Evicted")) return false;
  if (!kube::is_true(after, "Evicted")) return !kube::is_true(after, "QuotaReserved");
  const std::string& reason = kube::condition(after, "Evicted")["reason"].str();
  return reason == "Preempted" || reason.ends_with("QueueStopped");
}

// Its outcome can no longer change. No job of the simulation has retries.
bool is_decided(const Json& job) {
  const Json& outcome = job["status"]["jobStatus"];
  return outcome == "SUCCEEDED" || (outcome == "FAILED" && !job["spec"]["backoffLimit"]) ||
         kube::is_true(job, "FailureTarget") || kube::is_true(job, "SuccessCriteriaMet");
}

bool is_success(const Json& job) {
  if (const auto ending = fakes::ending(job)) return ending->success;
  return job["status"]["jobStatus"] == "SUCCEEDED" || kube::is_true(job, "SuccessCriteriaMet");
}

// Only an interactive job's submission, or the name of an earlier Workload, may be taken out of a spec.
bool keeps_spec(const Json& before, const Json& after) {
  return before["spec"] == after["spec"] || adapter::without_workload_name(before)["spec"] == after["spec"] ||
         (before["spec"]["submissionMode"] == "InteractiveMode" &&
          Json(before["spec"]).erase("jobId") == after["spec"]);
}

}  // namespace

Judge::Judge(World& world) : world_(world) {
  for (memory::ApiServer* cluster : world.clusters()) {
    subscriptions_.push_back(cluster->observe(
        [this, cluster](const memory::Change& change) { on_commit(cluster->name(), change); }));
  }
  subscriptions_.push_back(world.on_process.add([this](Process& process) { listen_to(process); }));
  subscriptions_.push_back(world.on_run.add([this](const Run& run) {
    if (!run.stopped) check_start(run);
  }));
}

void Judge::disturbed(const Json& object) {
  if (const auto job = jobs_.find(job_uid(object)); job != jobs_.end()) ++job->second.disturbances;
}

// A worker is lost while some living process has had no success with it for the whole timeout.
void Judge::listen_to(Process& process) {
  const auto heard = [this, name = process.name](const std::string& worker) {
    if (worker.empty()) return;
    Silence& silence = silences_[name][worker];
    if (std::exchange(silence.past_timeout, false)) last_lost_[worker] = world_.clock.now();
    silence.timer =
        world_.clock.after(world_.layout.options.failover_timeout(), [this, name, worker, &silence] {
          silence.past_timeout = std::ranges::count(world_.processes, name, &Process::name) > 0;
          if (silence.past_timeout) world_.note(fmt::format("{} is lost to {}", worker, name));
        });
  };
  silences_[process.name];
  for (const memory::ApiServer* cluster : world_.clusters()) {
    if (cluster->name() != kManager) heard(cluster->name());
  }
  subscriptions_.push_back(process.on_heard.add(heard));
}

bool Judge::may_be_given_up(const Job& job, const Copy& copy) const {
  const std::string& wish = kube::annotation(job.object, dispatcher::kOnWorkerLost);
  if (wish == "wait" || (wish.empty() && !world_.layout.options.worker_lost_timeout)) return false;
  for (const auto& [process, silences] : silences_) {
    const auto silence = silences.find(copy.cluster);
    if (silence != silences.end() && silence->second.past_timeout) return true;
  }
  const auto lost = last_lost_.find(copy.cluster);
  return lost != last_lost_.end() && lost->second >= copy.created;
}

bool Judge::is_copy(const Json& object) const {
  const bool child = object["kind"].str() != kueue::kWorkloads.kind && fakes::parent_reference(object);
  return world_.layout.options.owns(object) && !child &&
         kube::label(object, dispatcher::kManagerLabel) != kOtherManager;
}

const std::string& Judge::job_uid(const Json& object) const {
  if (is_copy(object)) return kube::annotation(object, kJobUidAnnotation);
  return is_job(object) ? kube::uid(object) : kube::controller(object)["uid"].str();
}

void Judge::on_commit(const std::string& cluster, const memory::Change& change) {
  if (change.resource == kube::kLeases || change.resource == kube::kEvents) return;
  if (silences_.contains(change.writer)) check_write(cluster, change);
  const Json& object = change.after;
  if (change.resource == kueue::kWorkloads && displaces(change.before, object)) disturbed(object);
  if (change.resource == adapter::kRayClusters && !object && is_job(change.before)) {
    for (auto& [uid, job] : jobs_) job.disturbances += fakes::selects_cluster(job.object) ? 1 : 0;
  }
  if (!is_job(object)) return;
  if (!change.before && is_dispatched(object)) jobs_[kube::uid(object)].object = object;
  const auto job = jobs_.find(job_uid(object));
  if (job == jobs_.end()) return;

  const bool ends = fakes::ending(object) && !fakes::ending(change.before);
  if (is_copy(object)) {
    if (change.before && job_uid(change.before) != job->first) hand_over(change.before, job->second);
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

// A job that was created again from its saved annotations takes up its predecessor's copy.
void Judge::hand_over(const Json& copy, Job& heir) {
  const auto taken = heir.copies.insert(jobs_.at(job_uid(copy)).copies.extract(kube::uid(copy))).position;
  // The predecessor's deletion is a cause to start again, if it has already cost the copy its Workload.
  const std::string& workload = kube::annotation(copy, kueue::kPrebuiltWorkload);
  if (!workload.empty() &&
      !world_.cluster(taken->second.cluster).get(kueue::kWorkloads, {kube::ns(copy), workload}))
    ++heir.disturbances;
  for (Run& run : world_.runs) {
    if (kube::uid(run.job) == kube::uid(copy))
      run.job.set({"metadata", "annotations", kJobUidAnnotation}, kube::uid(heir.object));
  }
}

void Judge::check_write(const std::string& cluster, const memory::Change& change) {
  const Json& object = change.before ? change.before : change.after;
  const bool stranded = world_.layout.options.owns(object) && change.resource == adapter::kRayClusters &&
                        fakes::parent_reference(object)["kind"] == "RayService" &&
                        fakes::is_suspended(object);
  bool allowed = is_copy(object) || (stranded && !change.after);
  if (!allowed && cluster == kManager && change.before && change.after) {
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

void Judge::check_result(const Job& job, const Json& mirrored) {
  for (const auto& [uid, copy] : job.copies) {
    if (copy.outcomes.contains(is_success(mirrored))) return;
  }
  report(fmt::format("promise 4: {} shows a result that none of its copies had", kube::name(mirrored)));
}

void Judge::check_start(const Run& run) {
  const auto found = jobs_.find(job_uid(run.job));
  if (found == jobs_.end()) return;
  Job& job = found->second;
  const std::string& name = kube::name(job.object);
  Copy& started = job.copies.at(kube::uid(run.job));
  const bool is_new = !std::exchange(started.started, true);
  if (!may_use(job.object, kube::annotation(run.job, dispatcher::kClusterAnnotation)))
    report(fmt::format("{} starts on {}, which its annotations leave out", name, run.cluster));

  for (const Run& other : world_.runs) {
    if (kube::uid(other.job) == kube::uid(run.job) || other.stopped || job_uid(other.job) != found->first)
      continue;
    if (may_be_given_up(job, job.copies.at(kube::uid(other.job))) || may_be_given_up(job, started)) continue;
    report(fmt::format("promise 1: {} is active on both {} and {}", name, other.cluster, run.cluster));
  }
  int attempts = 0;
  for (const auto& [uid, copy] : job.copies) {
    if (!copy.started || may_be_given_up(job, copy)) continue;
    ++attempts;
    if (!copy.result || may_be_given_up(job, started)) continue;
    report(fmt::format("promise 2: {} has finished on {}, and starts again on {}", name, copy.cluster,
                       run.cluster));
  }
  // A worker's own Kueue may restart a copy that it has evicted before rayferry can act.
  if (job.decided && is_new && !may_be_given_up(job, started))
    report(fmt::format("promise 2: the outcome of {} is decided, and it starts on {}", name, run.cluster));
  if (attempts > 1 + job.disturbances) {
    report(fmt::format("promise 1: {} starts again on {} without cause", name, run.cluster));
  }
}

void Judge::report(std::string breach) {
  world_.note("BROKEN: " + breach);
  if (breach_.empty()) breach_ = std::move(breach);
}

}  // namespace rayferry::simulation
