#include "dispatcher/reconcile/decision.h"

#include "adapter/pods.h"

namespace rayferry::dispatcher {
namespace {

constexpr std::size_t kMaxFound = 5;

Step verify(const std::string& cluster, const kube::Resource& resource, const kube::Key& key,
            Expectation expected, Step then) {
  Step step{.cluster = cluster, .request = kube::get(resource, key), .expected = std::move(expected)};
  step.then.push_back(std::move(then));
  return step;
}

}  // namespace

void Decision::wait_briefly(Reason reason) {
  plan.status.waiting = true;
  plan.status.reason = std::move(reason);
}

void Decision::wait(Reason reason) {
  plan.status.waiting = true;
  report(std::move(reason));
}

void Decision::report(Reason reason) {
  const kube::Event event{job ? job : workload, false, "Waiting", reason.message};
  plan.status.reason = std::move(reason);
  if (!check) {
    plan.event = event;
    // An Event expires, and the wait may last longer, so the job also gets an annotation.
    const Json noted = Json(job).set({"metadata", "annotations", kWaitsFor}, event.note);
    if (job && !attempt && noted != job && room_for_annotations(noted) >= 0)
      add(write_job(Action::kNote, noted, "", ""));
  } else if (check.message() != event.note && workload.holds_quota()) {
    add(write_workload_status(Action::kReport, workload.with_check(check.with_message(event.note)),
                              event.note));
    plan.steps.back().event = event;
  }
}

void Decision::reject(Reason reason) {
  add(write_check(Action::kReject, kueue::CheckState::kRejected, reason));
  plan.steps.back().event = {workload, true, "MultiKueue", reason.message};
  plan.status = {.reason = std::move(reason)};
}

void Decision::note(const Attempt& changed, std::string why) {
  if (changed == attempt) return;
  const Json noted = with_attempt(job, changed);
  if (kube::annotation(noted, kAttempt) != kube::annotation(job, kAttempt))
    add(write_job(Action::kNote, noted, changed.cluster, std::move(why)));
}

void Decision::hold(const Reason& reason, const Json& demand) {
  // A Workload that somebody else has deactivated is theirs to activate again.
  const bool is_theirs = workload.is_deactivated() && kube::annotation(workload, kHeld).empty();
  if (!workload || workload.is_finished() || kube::deleting(workload) || is_theirs) return;
  // While Kueue backs off, the Workload is out of its queue anyway, and deactivating it would reset the
  // backoff.
  if (const auto due = workload.requeue_time(); due && *due - 1s > wall) return requeue_at(*due - 1s);
  Json held =
      without_hold(workload).with_active(false).set({"metadata", "annotations", kHeld}, reason.message);
  if (demand)
    held.edit({"metadata", "annotations"}).set(kStuckAnnotation, "true").set(kDemand, demand.dump());
  if (held == workload) return;
  add({Action::kHold, kManagerCluster, kube::update(kueue::kWorkloads, workload, held), "", reason.message});
  if (demand) plan.steps.back().event = {job, true, "Stuck", reason.message};
}

void Decision::lift_hold(std::vector<Step> conditions) {
  if (kube::annotation(workload, kHeld).empty()) return;
  const kube::Request request = kube::update(kueue::kWorkloads, workload, without_hold(workload));
  add(after(std::move(conditions),
            if_job_unchanged({Action::kHold, kManagerCluster, request, "", "the job may run again"})));
}

void Decision::set_job_status(const Json& changed, const std::string& worker, std::string why) {
  if (!managed || changed["status"] == job["status"]) return;
  add({Action::kMirror, kManagerCluster, kube::update_status(kind->resource, job, changed), worker,
       std::move(why)});
  plan.steps.back().request.urgent = true;
}

Step Decision::write_job(Action action, const Json& changed, const std::string& worker,
                         std::string why) const {
  return {action, kManagerCluster, kube::update(kind->resource, job, changed), worker, std::move(why)};
}

Step Decision::write_record(Action action, const Attempt& changed, std::string why) const {
  // A job that was saved and submitted again still names its old Workload, and Kueue would not start it.
  const Json startable = !attempt && kind->is_suspended(job) ? adapter::with_workload_name(job, "") : job;
  return write_job(action, with_attempt(startable, changed), changed.cluster, std::move(why));
}

Step Decision::write_workload_status(Action action, const kueue::Workload& changed, std::string why) const {
  return {action, kManagerCluster, kube::update_status(kueue::kWorkloads, workload, changed),
          attempt ? attempt->cluster : "", std::move(why)};
}

Step Decision::write_check(Action action, kueue::CheckState state, const Reason& reason) const {
  const kueue::Check changed = check.with_state(state, wall).with_message(reason.message);
  return write_workload_status(action, workload.with_check(changed), reason.message);
}

Step Decision::if_job_unchanged(Step then) const {
  const Expectation expected{.version = kube::version(job),
                             .unserved = manager->informer(kind->name()) == nullptr};
  return verify(kManagerCluster, kind->resource, ref.key, expected, std::move(then));
}

Step Decision::if_workload_unchanged(const kube::Key& key, Step then) const {
  const bool is_cached = kube::key(workload) == key;
  const Expectation expected{is_cached ? kube::version(workload) : "", is_cached ? "" : kube::uid(job)};
  return verify(kManagerCluster, kueue::kWorkloads, key, expected, std::move(then));
}

Step Decision::if_copy_unchanged(const Cluster& worker, const kube::Resource& resource, const kube::Key& key,
                                 const Json& cached, Step then) const {
  const Expectation expected{kube::version(cached), kube::uid(job),
                             worker.informer(resource.kind) == nullptr};
  return verify(worker.name, resource, key, expected, std::move(then));
}

Step Decision::if_no_job_copy(const Cluster& worker, Step then) const {
  return if_copy_unchanged(worker, kind->resource, job_copy_key(job, worker), {}, std::move(then));
}

Step on_worker(Action action, const Cluster& worker, kube::Request request, std::string why) {
  return {action, worker.name, std::move(request), worker.name, std::move(why)};
}

Step after(std::vector<Step> earlier, Step last) {
  for (; !earlier.empty(); earlier.pop_back()) {
    earlier.back().then.push_back(std::move(last));
    last = std::move(earlier.back());
  }
  return last;
}

Step search(const Cluster& worker, const kube::Resource& resource, const kube::Selection& selection,
            Pick pick) {
  return {.action = Action::kSearch,
          .cluster = worker.name,
          .request = kube::get_selected(resource, selection),
          .expected = {selection.labels + ";" + selection.fields},
          .pick = std::move(pick)};
}

Pick matching(adapter::FieldMatcher matcher) {
  return [matcher = std::move(matcher)](const std::vector<Json>& listed) {
    std::vector<Json> found;
    for (const Json& object : listed) {
      if (found.size() < kMaxFound && matcher.matches(object)) found.push_back(object);
    }
    return found;
  };
}

}  // namespace rayferry::dispatcher
