// Quota is not machines: a worker may admit a job and have no nodes for it, or its pods may fail to start.
// Pods are not watched, so they are listed from time to time, and only for a job that is slow to come up.
#include "adapter/startup.h"

#include "adapter/pods.h"
#include "dispatcher/reconcile/stages.h"

namespace rayferry::dispatcher {
namespace {

using adapter::Start;
using adapter::Trouble;

// Many jobs come up within this time, and then nothing is listed for them.
constexpr Duration kTimeToComeUp = 15s;
// An attempt is terminated only right after its pods were listed, since they may start at any moment.
constexpr Duration kMaxAgeOfList = 1s;
// A faulty pod may be replaced again and again, and each new one looks well for a moment.
constexpr Duration kTimeToShowFault = 1min;

// A pod that has no node comes first, since other pods may be failing only because they miss it.
std::pair<int, WallTime> urgency(const Json& pod) {
  const auto trouble = adapter::trouble_of(pod);
  if (trouble) return {trouble->type == Trouble::kUnschedulable ? 3 : 2, WallTime{}};
  return {adapter::is_being_created(pod) ? 1 : 0, kube::created(pod)};
}

// Of the job's pods, this picks the one that tells most, and then one that has started, if any has.
Pick telling_pods(const Json& copy) {
  return [copy](std::vector<Json> pods) -> std::vector<Json> {
    // The pods of an earlier attempt name the same Workload.
    std::erase_if(pods, [&](const Json& pod) {
      return !adapter::is_pod_of(pod, copy) || kube::created(pod) < kube::created(copy);
    });
    if (pods.empty()) return {};
    std::vector<Json> picked{std::ranges::max(pods, {}, urgency)};
    if (const auto pod = std::ranges::find_if(pods, adapter::has_started); pod != pods.end())
      picked.push_back(*pod);
    return picked;
  };
}

// `pod` is null if the job has none.
std::optional<Trouble> diagnose(Decision& d, const Remote& remote, const Json& pod) {
  if (auto trouble = adapter::trouble_of(pod)) return trouble;
  if (auto refusal = adapter::refusal_of_pods(remote.copy, {})) return refusal;
  if (pod && !adapter::is_being_created(pod)) return std::nullopt;

  const kube::Selection selection{
      .ns = kube::ns(remote.copy),
      .fields = pod ? "regarding.uid=" + kube::uid(pod) : "type=Warning,regarding.kind!=Pod"};
  d.add(search(remote.worker, kube::kEvents, selection, [pod, copy = remote.copy](std::vector<Json> events) {
    std::erase_if(events, [&](const Json& event) { return !pod && !adapter::is_refusal_for(event, copy); });
    return events;
  }));
  const std::vector<Json> events = d.found(remote.worker, kube::kEvents).objects;
  return pod ? adapter::trouble_in_events(pod, events) : adapter::refusal_of_pods(remote.copy, events);
}

Reason put_into_words(const Trouble& trouble, const std::string& worker) {
  if (trouble.pod.empty()) return reason::kPodsRefused(worker, trouble.words);
  const auto& code = trouble.type == Trouble::kUnschedulable ? reason::kUnschedulable : reason::kPodFails;
  return code(trouble.pod, worker, trouble.words);
}

std::optional<Shortage> shortage_for(const Context& c, const Json& pod) {
  const Json demand = c.workload.demand();
  const Json& own = demand.find("name", kube::label(pod, kueue::kPodSetLabel));
  if (!own || adapter::has_own_constraints(pod)) return std::nullopt;
  return Shortage{c.attempt->cluster, c.admitted.requests_for(Json::array({own})).pod_sets.front()};
}

// An external dispatcher would only choose the same worker again.
bool has_room_elsewhere(const Context& c) {
  if (c.route == nullptr || c.options->placement == Placement::kExternal) return false;
  return std::ranges::any_of(filter_by_quota(c, c.route->clusters), [&](const Candidate& one) {
    return one.name() != c.attempt->cluster && !one.ruled_out && !one.lacks_nodes && one.fit.may_fit();
  });
}

// Returns the attempt with what the pods tell, or nothing once it has added the step that terminates it.
std::optional<Attempt> look_at_pods(Decision& d, const Remote& remote, Attempt attempt, Start start) {
  const kube::Selection selection{kube::ns(remote.copy), adapter::pod_selector(*d.kind, remote.copy)};
  d.add(search(remote.worker, kube::kPods, selection, telling_pods(remote.copy)));
  const SearchResult pods = d.found(remote.worker, kube::kPods);
  if (!pods.listed_at) return attempt;
  if (start == Start::kAskPods && std::ranges::any_of(pods.objects, adapter::has_started)) {
    start = Start::kStarted;
    attempt.started = true;
  }

  const Json pod = pods.objects.empty() ? Json() : pods.objects.front();
  const std::optional<Trouble> trouble = diagnose(d, remote, pod);
  const Reason why = trouble ? put_into_words(*trouble, remote.worker.name) : Reason();
  attempt.trouble = why.message;
  const bool lacks_nodes = trouble && trouble->type == Trouble::kUnschedulable;
  if (pod && !lacks_nodes) attempt.unschedulable_since.reset();
  if (pod && !trouble && kube::created(pod) + kTimeToShowFault < d.wall) attempt.faulty_since.reset();
  if (!trouble) return attempt;
  d.plan.event = {d.job, true, "PodsNotReady", why.message};
  if (start == Start::kStarted || d.options->start_timeout == 0s) return attempt;

  std::optional<WallTime>& since = lacks_nodes ? attempt.unschedulable_since : attempt.faulty_since;
  since = since.value_or(d.wall);
  if (d.wall < *since + d.options->start_timeout) return attempt;
  if (lacks_nodes) d.plan.shortage = shortage_for(d, pod);
  if (d.now > *pods.listed_at + kMaxAgeOfList || (lacks_nodes && !has_room_elsewhere(d))) return attempt;
  const auto cause = lacks_nodes ? TerminationCause::kUnschedulable : TerminationCause::kFault;
  d.add(d.if_copy_unchanged(remote.worker, d.kind->resource, kube::key(remote.copy), remote.copy,
                            termination(d, cause, why, true)));
  return std::nullopt;
}

// Until its operator has taken the job copy up, there are no pods to look for.
bool is_coming_up(const Context& c, const Remote& remote, Start start) {
  return c.attempt->has_workload() && c.is_ready() && !c.kind->is_suspended(remote.copy) &&
         !remote.copy["status"].members().empty() && !c.kind->is_decided(remote.copy) &&
         (start != Start::kStarted || remote.workload_copy.awaits_pods());
}

}  // namespace

void follow_startup(Decision& d, const Remote& remote) {
  std::optional<Attempt> attempt = located_on(d, *d.attempt, remote.worker);
  const Start start = attempt->started
                          ? Start::kStarted
                          : adapter::start_of(*d.kind, remote.copy, remote.workload_copy.had_ready_pods());
  const Duration timeout = d.options->start_timeout;
  const WallTime first_look =
      d.check.transition_time() + (timeout > 0s ? std::min(timeout, kTimeToComeUp) : kTimeToComeUp);
  if (!is_coming_up(d, remote, start)) {
    attempt->trouble.clear();
  } else if (d.wall < first_look) {
    d.requeue_at(first_look);
  } else {
    attempt = look_at_pods(d, remote, std::move(*attempt), start);
  }
  if (attempt) d.note(*attempt, d.attempt->unreachable_since ? "the worker is back" : attempt->trouble);
}

}  // namespace rayferry::dispatcher
