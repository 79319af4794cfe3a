#include <fmt/core.h>

#include "base/text.h"
#include "dispatcher/model/copies.h"
#include "dispatcher/reconcile/decision.h"
#include "kueue/names.h"
#include "kueue/workload.h"

namespace rayferry::dispatcher {
namespace {

Step start(const Decision& d, const Cluster& worker, const Attempt& attempt) {
  Json copy = make_job_copy(*d.kind, d.job, attempt.workload.empty() ? Json() : d.charged, attempt.id, worker,
                            *d.options);
  if (attempt.workload.empty()) copy.edit_at(d.kind->host.steps()) = host_name(d, worker);
  return on_worker(Action::kStart, worker,
                   kube::create(d.kind->resource, claimed(std::move(copy), *d.manager)),
                   "the job copy is created");
}

Json with_topology_ready(Json workload, const Json& workload_copy) {
  const Json assignments = workload["status"]["admission"]["podSetAssignments"];
  for (std::size_t index = 0; index < assignments.items().size(); ++index) {
    const Json& own = assignments.item(index);
    const Json& theirs =
        workload_copy["status"]["admission"]["podSetAssignments"].find("name", own["name"].str());
    if (own["delayedTopologyRequest"].str() != "Pending" || !theirs["topologyAssignment"]) continue;
    workload.edit({"status", "admission", "podSetAssignments"})
        .edit_items()[index]
        .set("delayedTopologyRequest", "Ready");
  }
  return workload;
}

// Tells the manager's Kueue where the job runs, unless it knows.
std::optional<Step> admission(const Decision& d, const Cluster& worker, const Json& workload_copy) {
  if (!d.check || !holds_quota(d.workload)) return std::nullopt;
  const std::string message = fmt::format("The workload was admitted on \"{}\"", worker.name);
  Json admitted = with_topology_ready(d.workload, workload_copy);
  const bool nominated = std::ranges::count(nominees_of(d.workload), worker.name) > 0;
  const bool news = !d.check_is("Ready");
  // The record does not guard the nominees, so another writer may have changed them since.
  if (news && !nominated && cluster_name(d.workload).empty()) {
    return d.write_workload(Action::kNominate, with_nominees(d.workload, {worker.name}), "it has the job");
  }
  if (nominated) admitted = with_nominees(admitted.set({"status", "clusterName"}, worker.name), {});
  if (news || !d.attempt || !d.attempt->adopted)
    admitted = with_check(admitted, d.check["name"].str(), "Ready", message, d.wall);
  if (admitted == d.workload) return std::nullopt;

  Step step = d.write_workload(news ? Action::kAdmit : Action::kReport, admitted, message);
  step.worker = worker.name;
  if (news) step.event = {d.workload, false, "MultiKueue", message};
  return step;
}

// The first create may or may not have been sent, and may yet arrive. Every create follows a write of the
// record, so that a process with an old view of the job cannot send one.
void start_again(Decision& d, const Cluster& worker, const Json& workload_copy) {
  Attempt attempt = *d.attempt;
  const Target target{worker.name, d.kind->name(), job_copy_key(d.job, worker)};
  for (const Copy& copy : d.copies) {
    if (copy.cluster == &worker && !copy.is_workload() && kube::key(copy.object) == target.key) return;
  }
  attempt.in_doubt_until = d.wall + d.options->late_write_window;
  Step step = d.write_record(Action::kRecord, attempt, "the job copy has not appeared, and is sent again");
  step.then.push_back(start(d, worker, attempt));
  step = d.if_copy_unchanged(worker, d.kind->resource, target.key, {}, std::move(step));
  if (workload_copy) {
    step = d.if_copy_unchanged(worker, kueue::kWorkloads, kube::key(workload_copy), workload_copy,
                               std::move(step));
  }
  d.add(std::move(step));
}

void update_job_copy(Decision& d, const Cluster& worker, const Json& copy) {
  Json wanted = d.kind->with_edits_of(copy, d.job);
  const bool unmarked = kube::annotation(copy, kProofAnnotation) != proof_of(d.job, d.attempt->id, worker) ||
                        kube::annotation(copy, kAttemptIdAnnotation) != d.attempt->id ||
                        !kube::has_finalizer(copy, kResultFinalizer) ||
                        (d.kind->deletes_itself && !kube::has_finalizer(copy, kForegroundFinalizer));
  if (unmarked) wanted = claimed(marked(*d.kind, wanted, d.job, d.attempt->id, worker), *d.manager);
  if (wanted != copy) {
    d.add(on_worker(Action::kUpdate, worker, kube::update(d.kind->resource, copy, wanted),
                    unmarked ? "the copy is adopted" : "the job was edited"));
  }
  if (kube::annotation(copy, kNeedsAnnotation).empty()) return;
  for (Step& step : provisions(d, worker)) d.add(std::move(step));
}

// The worker's Kueue has seen the result, but it cannot reach the manager as the job's status.
void deliver_bare_result(Decision& d, const Cluster& worker, const Json& copy, const Json& workload_copy) {
  const Json& result = kube::condition(workload_copy, "Finished");
  const kube::Condition finished{"Finished", true, result["reason"].str(), said(result["message"].str())};
  Step step = d.write_workload(Action::kClose, kube::with_condition(d.workload, finished, d.wall),
                               "only the Workload copy can tell the result");
  d.add(d.if_copy_unchanged(worker, d.kind->resource, job_copy_key(d.job, worker), copy, std::move(step)));
}

// A job copy is sent again only to a RayCluster that is seen to be there.
bool waits_to_see_host(Decision& d, const Cluster& worker) {
  const Sight& sight = worker.ray_clusters_sight;
  if (d.kind->host_of(d.job).empty() || sight.known) return false;
  d.plan.standing.reason = looking_for_host(d) + (sight.problem.empty() ? "" : ": " + sight.problem);
  if (!sight.problem.empty()) d.report(d.plan.standing.reason);
  return true;
}

void wait_for_worker(Decision& d, const Cluster& worker) {
  const Sight* sight = worker.sight(d.kind->name());
  if (worker.active()) {
    d.plan.standing.reason = fmt::format("the copy on {} cannot be read: {}", worker.name, sight->problem);
    if (!sight->problem.empty() && d.check_is("Ready")) d.report(d.plan.standing.reason);
    return;
  }
  report_outage(d, worker);
}

}  // namespace

Json job_copy_of(const Decision& d, const Attempt& attempt) {
  for (const Copy& copy : d.copies) {
    if (copy.is_workload() || copy.cluster->name != attempt.cluster ||
        !is_copy_of(copy.object, d.job, d.workload))
      continue;
    if (attempt.adopted || kube::annotation(copy.object, kAttemptIdAnnotation) == attempt.id)
      return copy.object;
  }
  return {};
}

Json workload_copy_of(const Decision& d, const Attempt& attempt) {
  for (const Copy& copy : d.copies) {
    if (!copy.is_workload() || copy.cluster->name != attempt.cluster) continue;
    const kube::Key key = d.offer_key(*copy.cluster);
    if (kube::uid(copy.object) == attempt.id) return copy.object;
    if (kube::key(copy.object) != key) continue;
    // The job copy names its Workload copy, so a later offer can take the place of one that was withdrawn.
    const bool stands_in = kube::annotation(copy.object, kSourceAnnotation).starts_with(attempt.workload_uid);
    if (attempt.adopted || (stands_in && job_copy_of(d, attempt))) return copy.object;
  }
  return {};
}

void begin_attempt(Decision& d, const Cluster& worker, const Json& offer) {
  Attempt attempt{.cluster = worker.name,
                  .id = offer ? kube::uid(offer) : kube::uid(d.job) + "-" + kube::version(d.job)};
  if (offer) {
    attempt.workload = kube::name(d.workload);
    attempt.workload_uid = kube::uid(d.workload);
  }
  Step step = d.write_record(Action::kRecord, located_on(d, attempt, worker),
                             offer ? "it has admitted the job" : "it has the RayCluster");
  step.then.push_back(start(d, worker, attempt));
  if (auto admit = admission(d, worker, offer)) step.then.push_back(std::move(*admit));
  if (!offer)
    step.then.front().event = {d.job, false, "MultiKueue",
                               fmt::format("The job runs on \"{}\"", worker.name)};
  for (std::vector<Step> needed = provisions(d, worker); !needed.empty(); needed.pop_back()) {
    needed.back().then.push_back(std::move(step));
    step = std::move(needed.back());
  }
  d.add(std::move(step));
  d.stand(Phase::kWaiting, "about to start on " + worker.name, "Offered");
}

void follow_attempt(Decision& d) {
  const Attempt& attempt = *d.attempt;
  const Cluster& worker = worker_of_attempt(d);
  const Json copy = job_copy_of(d, attempt);
  const Json workload_copy = workload_copy_of(d, attempt);
  d.stand(attempt.ending.empty() ? Phase::kPlaced : Phase::kEnding, attempt.ending);
  d.plan.standing.cluster = worker.name;
  if (change_entry(d, worker)) return;

  remove_all_but(
      d,
      [&](const Copy& other) {
        // A later offer may hold up a job copy that is not in the cache yet.
        if (other.cluster == &worker && other.is_workload() && !copy && attempt.ending.empty()) return true;
        // By UID and by mark, since a second MultiKueueCluster may lead to the same cluster.
        const std::string& uid = kube::uid(other.object);
        return uid == kube::uid(copy) || uid == kube::uid(workload_copy) || uid == attempt.id ||
               (other.cluster != &worker &&
                kube::annotation(other.object, kAttemptIdAnnotation) == attempt.id);
      },
      "the job is placed on " + worker.name);

  const bool unreported = has_result(workload_copy) && d.workload && !is_finished(d.workload);
  // Deleting the pods of a copy makes it fail, which is no result.
  const bool emptied =
      !attempt.ending.empty() && kube::deleting(copy) && !kube::has_finalizer(copy, kResultFinalizer);
  if (emptied && !d.kind->is_decided(d.job)) return wind_up(d, worker, copy, workload_copy);
  if (d.managed && d.kind->is_over(copy) && !emptied) {
    d.set_job_status(d.kind->with_status_of(d.job, copy, d.wall), worker.name, "the job has finished");
    const Setback* failure = d.setback({"", d.kind->name(), d.subject.key}, kube::Verb::kMergePatch);
    if (unreported && failure != nullptr && failure->reply.refused())
      deliver_bare_result(d, worker, copy, workload_copy);
    return;
  }
  if (conclude_if_decided(d, &worker, emptied ? Json() : copy, workload_copy)) return;
  if (unreported && !copy) return deliver_bare_result(d, worker, copy, workload_copy);
  if (!copy && d.is_busy({worker.name, d.kind->name(), job_copy_key(d.job, worker)})) return;
  if (!attempt.ending.empty()) return wind_up(d, worker, copy, workload_copy);
  if (end_if_broken(d, worker, copy, workload_copy)) return;
  if (!worker.knows(d.kind->name())) return wait_for_worker(d, worker);
  if (reject_if_ignored(d, worker, copy)) return;
  if (!copy && waits_to_see_host(d, worker)) return;

  if (auto admit = admission(d, worker, workload_copy)) d.add(std::move(*admit));
  if (!copy) return start_again(d, worker, workload_copy);
  d.set_job_status(d.kind->with_status_of(d.job, copy, d.wall), worker.name, "the status has changed");
  update_job_copy(d, worker, copy);
  help_operator(d, worker, copy);
  if (workload_copy && !is_finished(workload_copy)) update_workload_copy(d, worker, workload_copy);
  d.note(located_on(d, attempt, worker), attempt.unreachable_since ? "the worker is back" : "");
}

void update_workload_copy(Decision& d, const Cluster& worker, const Json& workload_copy) {
  const bool unclaimed = kube::label(workload_copy, kManagerLabel) != d.manager->identity;
  Json wanted = unclaimed ? claimed(workload_copy, *d.manager) : workload_copy;
  // A job that is restored from a backup has a new UID.
  const std::string& job_uid = kube::annotation(workload_copy, kJobUidAnnotation);
  const bool inherited = !job_uid.empty() && job_uid != kube::uid(d.job) && d.attempt;
  if (inherited) wanted.set({"metadata", "annotations", kJobUidAnnotation}, kube::uid(d.job));
  for (const char* field : {"priority", "priorityClassRef"}) {
    const Json& value = d.workload["spec"][field];
    if (value != wanted["spec"][field])
      value ? wanted.set({"spec", field}, value) : wanted.erase({"spec", field});
  }
  if (wanted == workload_copy) return;
  d.add(on_worker(Action::kUpdate, worker, kube::update(kueue::kWorkloads, workload_copy, wanted),
                  unclaimed || inherited ? "the copy is adopted" : "the priority has changed"));
}

}  // namespace rayferry::dispatcher
