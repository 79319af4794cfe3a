#include "dispatcher/reconcile/decide.h"

#include "dispatcher/reconcile/stages.h"

namespace rayferry::dispatcher {
namespace {

void decide_workload_without_job(Decision& d) {
  if (!d.workload.holds_quota()) return remove_orphans(d, "its Workload on the manager has no quota");
  if (!d.awaits_placement()) return;
  const Json& workload = d.workload;
  const Json& owner = kube::controller(workload) ? kube::controller(workload)
                                                 : workload["metadata"]["ownerReferences"].item(0);
  d.reject(owner ? reason::kUnknownKind(owner["kind"].str(), owner["apiVersion"].str()) : reason::kNoJob());
}

void report_unreadable_kind(Decision& d) {
  const InformerStatus* informer = d.manager->informer(d.kind->name());
  if (d.awaits_placement() && informer != nullptr && !informer->error.empty())
    d.wait(reason::kKindUnreadable(informer->error));
}

bool is_left_to_multikueue(const Context& c) {
  if (c.attempt || c.route != nullptr) return false;
  if (!c.workload) return c.routes->left_to_multikueue(c.queue);
  return std::ranges::any_of(c.workload.checks(), [&](const kueue::Check& check) {
    return c.routes->left_to_multikueue(check.name());
  });
}

// Of all that is on the workers, only the offers that we made before the queue changed hands are ours to
// remove.
void leave_to_multikueue(Decision& d) {
  d.lift_hold();
  remove_orphans(d, "its queue is served by Kueue's own MultiKueue", [](const Copy& copy) {
    return !copy.is_workload() || kube::controller(copy.object) ||
           kube::annotation(copy.object, kJobUidAnnotation).empty();
  });
}

// Kueue suspends a job whose Workload is deleted. So if this one has none, our cache has only yet to show its
// next slice.
bool awaits_next_slice(const Context& c) {
  return c.elastic && c.managed && !c.workload && !c.queue.name.empty() && !c.kind->is_suspended(c.job);
}

}  // namespace

Plan decide(const Observed& observed) {
  Decision d(observed);
  if (d.kind == nullptr) {
    decide_workload_without_job(d);
  } else if (!d.manager->has_synced(d.kind->name()) && !d.is_read_ahead) {
    report_unreadable_kind(d);
  } else if (!d.job || kube::deleting(d.job)) {
    remove_orphans(d, "the job was deleted on the manager");
  } else if (d.kind->is_over(d.job)) {
    clean_up_finished(d);
  } else if (is_left_to_multikueue(d)) {
    leave_to_multikueue(d);
  } else if (awaits_next_slice(d)) {
    return {};
  } else if (auto plan = plan_for_restored(d)) {
    d.plan = std::move(*plan);
  } else if (d.attempt) {
    follow_attempt(d);
  } else if (may_have_started(d)) {
    adopt(d);
  } else {
    dispatch(d);
  }
  return std::move(d.plan);
}

}  // namespace rayferry::dispatcher
