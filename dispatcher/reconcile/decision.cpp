#include "dispatcher/reconcile/decision.h"

#include <algorithm>

#include "adapter/pods.h"
#include "adapter/ray/resources.h"
#include "base/text.h"
#include "dispatcher/model/copies.h"
#include "kueue/names.h"
#include "kueue/workload.h"

namespace rayferry::dispatcher {
namespace {

constexpr std::size_t kMostQuotedBytes = 300;

Step verify(const std::string& cluster, const kube::Resource& resource, const kube::Key& key,
            Expectation expected, Step then) {
  Step step{.cluster = cluster, .request = kube::get(resource, key), .expected = std::move(expected)};
  step.then.push_back(std::move(then));
  return step;
}

}  // namespace

Decision::Decision(const Situation& situation)
    : Situation(situation), wishes(Wishes::of(job)), attempt(attempt_of(job)), past(past_attempts(job)) {
  for (const Json& entry : checks_of(workload).items()) {
    if (route != nullptr) break;
    route = routes->of_check(entry["name"].str());
    if (route != nullptr) check = entry;
  }
  queue = {subject.key.ns,
           workload ? workload["spec"]["queueName"].str() : kube::label(job, kueue::kQueueLabel)};
  if (kind == nullptr || !job) return;

  charged = as_charged(*kind, job, workload);
  if (const std::string host = kind->host_of(job); queue.name.empty() && !host.empty()) {
    queue.name = kube::label(neighbour(adapter::kRayClusters.kind, host), kueue::kQueueLabel);
  }
  if (!workload) route = routes->of_queue(queue);
  managed = kind->is_managed(job) || (options->lacks_operator(*kind) && manager->lacks_managed_by(*kind) &&
                                      (route != nullptr || attempt));
}

bool Decision::is_past(const std::string& attempt_id) const {
  return std::ranges::count(past, attempt_id, &Attempt::id) > 0;
}

bool Decision::is_busy(const Target& target) const { return std::ranges::count(busy, target) > 0; }

const Setback* Decision::setback(const Target& target, kube::Verb verb) const {
  const auto found =
      std::ranges::find_if(setbacks, [&](const Setback& s) { return s.target == target && s.verb == verb; });
  return found == setbacks.end() ? nullptr : &*found;
}

SearchResult Decision::found(const Cluster& worker, const kube::Resource& resource) const {
  const Target target{worker.name, resource.kind, {subject.key.ns, ""}};
  const auto result = std::ranges::find(searches, target, &SearchResult::target);
  return result == searches.end() ? SearchResult{} : *result;
}

kube::Key Decision::offer_key(const Cluster& worker) const {
  if (!attempt->offer.empty()) return {subject.key.ns, attempt->offer};
  return workload_copy_key({subject.key.ns, attempt->workload}, worker);
}

std::optional<Duration> Decision::lost_timeout() const {
  if (!wishes.wait_for_lost_worker) return options->worker_lost_timeout;
  return *wishes.wait_for_lost_worker ? std::nullopt : std::optional(options->failover_timeout());
}

bool Decision::is_given_up(const Cluster& worker) {
  if (worker.active()) return false;
  const bool abandoned = worker.settings.out_of_service || (attempt && attempt->abandoned);
  if (abandoned && worker.health.state == Health::kInactive) return true;
  const auto timeout = lost_timeout();
  if (!timeout) return false;
  const Duration left = *timeout - (now - std::max(worker.lost_since, watching_since));
  if (left > 0s) plan.look_again(left);
  return left <= 0s;
}

bool Decision::is_ahead(WallTime time) {
  if (time > wall) plan.look_again(time - wall);
  return time > wall;
}

void Decision::stand(Phase phase, std::string reason, std::string_view cause) {
  plan.standing.phase = phase;
  plan.standing.reason = std::move(reason);
  plan.standing.cause = cause;
}

void Decision::wait(std::string_view cause, const std::string& reason) {
  stand(Phase::kWaiting, reason, cause);
  report(reason);
}

void Decision::report(const std::string& reason) {
  const kube::Event event{job ? job : workload, false, "Waiting", reason};
  if (!check) {
    plan.notice = event;
    // An Event expires, and the wait may last longer.
    const Json noted = Json(job).set({"metadata", "annotations", kWaitsFor}, reason);
    if (job && !attempt && noted != job && room_for_annotations(noted) >= 0)
      add({Action::kNote, "", kube::update(kind->resource, job, noted)});
  } else if (check["message"].str() != reason && holds_quota(workload)) {
    Step step = write_check(Action::kReport, check["state"].str(), reason);
    step.event = event;
    add(std::move(step));
  }
}

void Decision::reject(const std::string& reason) {
  stand(Phase::kRejected, reason);
  Step step = write_check(Action::kReject, "Rejected", reason);
  step.event = {workload, true, "MultiKueue", reason};
  add(std::move(step));
}

void Decision::note(const Attempt& changed, std::string why) {
  const Json noted = with_attempt(job, changed);
  if (noted != job && kube::annotation(noted, kAttempt) != kube::annotation(job, kAttempt))
    add({Action::kNote, "", kube::update(kind->resource, job, noted), changed.cluster, std::move(why)});
}

void Decision::hold(const std::string& reason) {
  // A Workload that somebody else has deactivated is theirs to activate again.
  const bool ours = !kube::annotation(workload, kHeld).empty();
  if (!workload || is_finished(workload) || kube::deleting(workload) || (is_deactivated(workload) && !ours))
    return;
  // While Kueue backs off, the Workload is out of its queue anyway, and deactivation would reset the backoff.
  const auto requeue_at = parse_time(workload["status"]["requeueState"]["requeueAt"].str());
  if (requeue_at && is_ahead(*requeue_at - 1s)) return;
  const Json held =
      Json(workload).set({"spec", "active"}, false).set({"metadata", "annotations", kHeld}, reason);
  if (held != workload) add({Action::kHold, "", kube::update(kueue::kWorkloads, workload, held), "", reason});
}

void Decision::set_job_status(const Json& changed, const std::string& worker, std::string why) {
  if (!managed || changed["status"] == job["status"]) return;
  Step step{Action::kMirror, "", kube::update_status(kind->resource, job, changed), worker, std::move(why)};
  step.request.urgent = true;
  add(std::move(step));
}

Step Decision::write_workload(Action action, const Json& changed, std::string why) const {
  return {action, "", kube::update_status(kueue::kWorkloads, workload, changed),
          attempt ? attempt->cluster : "", std::move(why)};
}

Step Decision::write_check(Action action, std::string_view state, const std::string& message) const {
  return write_workload(action, with_check(workload, check["name"].str(), state, message, wall), message);
}

Step Decision::write_record(Action action, const Attempt& changed, std::string why) const {
  // Kueue does not start a job whose pods name another Workload, as those of a job that was saved do.
  const Json startable = !attempt && kind->is_suspended(job) ? adapter::without_workload_name(job) : job;
  return {action, "", kube::update(kind->resource, job, with_attempt(startable, changed)), changed.cluster,
          std::move(why)};
}

Step Decision::if_job_unchanged(Step then) const {
  const Expectation expected{.version = kube::version(job),
                             .unserved = manager->sight(kind->name()) == nullptr};
  return verify("", kind->resource, subject.key, expected, std::move(then));
}

Step Decision::if_workload_unchanged(const kube::Key& key, Step then) const {
  const bool same = kube::key(workload) == key;
  return verify("", kueue::kWorkloads, key, {.version = same ? kube::version(workload) : ""},
                std::move(then));
}

Step Decision::if_copy_unchanged(const Cluster& worker, const kube::Resource& resource, const kube::Key& key,
                                 const Json& cached, Step then) const {
  const Expectation expected{kube::version(cached), kube::uid(job), worker.sight(resource.kind) == nullptr};
  return verify(worker.name, resource, key, expected, std::move(then));
}

Step on_worker(Action action, const Cluster& worker, kube::Request request, std::string why) {
  return {action, worker.name, std::move(request), worker.name, std::move(why)};
}

Step search(const Cluster& worker, const kube::Resource& resource, const kube::Selection& selection,
            adapter::Sign sought) {
  return {.action = Action::kSearch,
          .cluster = worker.name,
          .request = kube::get_selected(resource, selection),
          .sought = std::move(sought)};
}

std::string said(const std::string& text) { return printable(shorten(text, kMostQuotedBytes)); }

}  // namespace rayferry::dispatcher
