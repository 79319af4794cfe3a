#include "dispatcher/reconcile/stages.h"

namespace rayferry::dispatcher {
namespace {

// The index does not know which jobs wait for the part of a snapshot, so they keep looking.
constexpr Duration kLookForCodeAgain = 500ms;

bool awaits_other_checks(const Context& c) {
  return std::ranges::any_of(c.workload.checks(), [&](const kueue::Check& check) {
    return check.name() != c.check.name() && !check.is(kueue::CheckState::kReady);
  });
}

// Adds a past attempt that is not a failure. This resets the count of consecutive failures, so the job gets
// new attempts if somebody reactivates it.
void record_rejection(Decision& d) {
  const PastAttempt rejection{
      d.past.back().cluster, "rejected", {TerminationCause::kManager, reason::kRejected().message, d.wall}};
  d.add(d.write_job(Action::kClose, with_past_attempt(d.job, rejection), "", ""));
}

void warn_if_never_dispatched(Decision& d) {
  // Kueue may reserve quota before it lists the Workload's checks, so only an admission shows that there are
  // none.
  const bool has_no_check =
      d.host.empty() ? d.workload.holds_quota() && d.workload.is_admitted() : d.manager->quota.has_synced();
  if (!d.managed || (!d.queue.name.empty() && !has_no_check)) return;
  const std::string field = d.kind->managed_by.str();
  d.plan.status.reason = d.queue.name.empty() ? reason::kNoQueueLabel(field, kueue::kQueueLabel)
                                              : reason::kNoCheck(field, d.queue.name);
  d.plan.event = {d.job, true, "NotDispatched", d.plan.status.reason.message};
}

void clear_nominees(Decision& d) {
  const bool nominated_early = d.options->placement == Placement::kExternal &&
                               !d.workload.has_reservation() && !d.workload.is_evicted();
  if (d.check && !d.workload.nominees().empty() && !d.workload.is_finished() && !nominated_early)
    d.add(
        d.write_workload_status(Action::kClose, d.workload.with_nominees({}), "the job has lost its quota"));
}

// While another slice waits to replace it, Kueue would leave a deleted slice its finalizer, and so its quota.
void release_deleted_slice(Decision& d) {
  if (!kube::has_finalizer(d.workload, kueue::kInUseFinalizer)) return;
  const Json released = kube::without_finalizer(d.workload, kueue::kInUseFinalizer);
  d.add({Action::kClose, kManagerCluster, kube::update(kueue::kWorkloads, d.workload, released), "",
         "its Workload was deleted"});
}

// Only a Workload's job gives its quota back after an eviction, and an offer has no job. An offer that is
// admitted in vain may have preempted others, which must not go on without end.
Reason why_offer_has_failed(const Context& c, const Copy& copy) {
  const kueue::Workload offer = copy.workload();
  const Target target{copy.cluster->name, kueue::kWorkloads.kind, kube::key(offer)};
  if (!offer || kube::controller(offer) || kube::deleting(offer) || c.is_past(kube::uid(offer)) ||
      !c.workload.is_nominated(target.cluster) || c.is_in_flight(target) ||
      c.failure(target, kube::Verb::kDelete) != nullptr)
    return {};
  if (offer.is_evicted()) return reason::kOfferEvicted(offer.message(kueue::Condition::kEvicted));
  if (offer.is_deactivated())
    return reason::kOfferEvicted(offer.message(kueue::Condition::kDeactivationTarget));
  return offer.has_reservation() ? find_failed_propagation(c, *copy.cluster) : Reason();
}

// The offer is deleted, and counts as an attempt that the worker has refused.
void close_offer(Decision& d, const Cluster& worker, const Json& offer, const std::string& why) {
  const PastAttempt refused{worker.name, kube::uid(offer), {TerminationCause::kRefused, why, d.wall}};
  Step step = d.write_job(Action::kClose, with_past_attempt(d.job, refused), worker.name, why);
  step.then.push_back(on_worker(Action::kWithdraw, worker, kube::remove(kueue::kWorkloads, offer), why));
  d.add(std::move(step));
  d.wait_briefly(reason::kNoRoom(format_summary({{worker.name, why}})));
}

bool waits_with_quota(const Decision& d) {
  const auto begins_attempt = [](const Step& step) {
    return step.action == Action::kRecord || step.action == Action::kPropagate;
  };
  return d.plan.status.waiting && d.awaits_placement() && std::ranges::none_of(d.plan.steps, begins_attempt);
}

// A job that has waited too long is rejected, whatever it waits for.
void limit_wait(Decision& d) {
  if (d.options->max_wait == 0s || !waits_with_quota(d)) return;
  // The timestamp has lost its fraction of a second.
  const WallTime deadline = d.workload.reservation_time() + 1s + d.options->max_wait;
  if (d.wall < deadline) return d.requeue_at(deadline);
  const Reason last = std::exchange(d.plan, {}).status.reason;
  d.reject(reason::kWaitedTooLong(d.options->max_wait, last.message));
}

void place(Decision& d) {
  for (const Copy& copy : d.copies) {
    if (const Reason why = why_offer_has_failed(d, copy))
      return close_offer(d, *copy.cluster, copy.object, why.message);
  }
  remove_orphans(d, "no attempt needs it", [&](const Copy& copy) { return d.is_offer(copy); });
  d.host.empty() ? make_offers(d) : place_on_host(d);
  // A job that waits for a full worker will fit there some day.
  if (waits_with_quota(d) && !d.plan.pending) hold_if_stuck(d);
  limit_wait(d);
}

}  // namespace

// A job with no attempt is placed only if nothing on this list holds it back.
void dispatch(Decision& d) {
  if (d.workload && d.managed && d.kind->is_paused(d.job) && d.route != nullptr) {
    d.hold(reason::kPaused(d.kind->pause.str()));
  } else if (d.elastic && d.route != nullptr && kube::deleting(d.workload)) {
    release_deleted_slice(d);
  } else if (!kube::annotation(d.workload, kHeld).empty()) {
    review_hold(d);
  } else if (d.workload.is_deactivated() && find_repeated_failure(d)) {
    record_rejection(d);
  } else if (d.awaits_placement() && d.workload.is_out_of_time()) {
    d.add(
        d.write_workload_status(Action::kReject, d.workload.as_expired(d.wall), reason::kExpired().message));
  } else if (d.route == nullptr) {
    warn_if_never_dispatched(d);
  } else if (d.host.empty() && !d.awaits_placement()) {
    clear_nominees(d);
  } else if (const Reason refusal = find_refusal(d)) {
    if (d.host.empty()) d.reject(refusal);
    // A job that runs on a host has no check that could be set to Rejected.
    if (!d.host.empty() && d.managed) d.wait(refusal);
  } else if (const Reason obstacle = find_obstacle(d)) {
    d.wait(obstacle);
    if (d.awaits_placement() && obstacle == find_bad_annotation(d)) hold_if_stuck(d);
  } else if (const Reason missing = find_missing_code(d)) {
    missing.is(reason::kCodeMissing) && d.host.empty() ? d.reject(missing) : d.wait(missing);
    if (missing.is(reason::kCodeOnItsWay)) d.plan.requeue.within(kLookForCodeAgain);
  } else if (!awaits_other_checks(d)) {
    return place(d);
  }
  remove_orphans(d, "no attempt needs it");
  limit_wait(d);
}

}  // namespace rayferry::dispatcher
