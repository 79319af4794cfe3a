#include "dispatcher/model/copy_builder.h"
#include "dispatcher/placement/nominees.h"
#include "dispatcher/reconcile/stages.h"
#include "kube/meta/selector.h"

namespace rayferry::dispatcher {
namespace {

// After a restart, a job should not go to a worse worker only because that one was the first to connect.
constexpr Duration kTimeToConnect = 2s;

// A job that is older than this process may come from a backup. It waits until the kept copies are listed,
// because one of them may hold its result.
bool may_have_kept_copy(const Context& c) {
  return c.awaits_kept_copies && kube::created(c.job) + 1s + (c.now - c.watching_since) < c.wall;
}

// What each worker lacks changes as jobs come and go. If there are too many workers to name them all, they
// share one reason, so that a long backlog need not be told about every such change.
Reason why_all_are_full(const std::vector<Candidate>& candidates) {
  std::set<std::string> lacking;
  std::size_t count = 0;
  for (const Candidate& one : candidates) {
    if (one.fit.answer != Fit::kFull) continue;
    lacking.insert(one.fit.lacking);
    ++count;
  }
  return count > kMaxNamesPerReason ? reason::kFull(join({lacking.begin(), lacking.end()}, " or "))
                                    : Reason();
}

// A worker's own message changes with its load, so the usual ones are replaced with reasons that stay the
// same.
Reason why_not_there(const Context& c, const Candidate& one, bool nominated, const Reason& full) {
  if (one.ruled_out) return one.ruled_out;
  if (!one.offer && one.blocked) return one.blocked;
  if (one.offer.has_reservation()) return reason::kAwaitsOwnChecks();
  if (one.offer.is_preempting()) return reason::kPreempting();
  if (one.fit.answer == Fit::kFull) return full ? full : reason::kFull(one.fit.lacking);
  if (one.offer.is_blocked_by_gate()) return reason::kCouldPreempt();
  if (one.offer.is_inadmissible()) return why_inadmissible(one.offer);
  if (nominated) return reason::kOfferUnanswered();
  return c.options->placement == Placement::kExternal ? reason::kNotNominated() : reason::kNotItsTurn();
}

// Returns for how much longer a nominee's answer is expected. Any reason given meanwhile would soon be
// outdated.
Duration time_to_answer(const Context& c, const Candidate& one) {
  if (one.ruled_out || one.fit.answer == Fit::kFull) return 0s;
  if (one.offer) {
    // A time far ahead means that the worker's clock is wrong.
    const Duration left = kube::created(one.offer) + kOfferTimeout - c.wall;
    return one.offer.is_inadmissible() || left > 2 * kOfferTimeout ? 0s : left;
  }
  if (one.blocked) return 0s;
  if (!one.offer_in_flight) return kOfferTimeout;
  return one.time_to_admit > 0s ? one.time_to_admit : c.workload.reservation_time() + kOfferTimeout - c.wall;
}

void explain_wait(Decision& d, const std::vector<Candidate>& candidates, const Nomination& nomination) {
  for (const Candidate& one : candidates) {
    const Duration left = nomination.has(one) ? time_to_answer(d, one) : 0s;
    if (left <= 0s) continue;
    if (one.has_offer()) d.plan.requeue.within(left);
    return d.wait_briefly(reason::kOffered(nomination.workers));
  }
  const Reason full = why_all_are_full(candidates);
  WorkerReasons reasons;
  for (const Candidate& one : candidates)
    reasons.emplace_back(one.name(), why_not_there(d, one, nomination.has(one), full).message);
  const bool any_allowed =
      std::ranges::any_of(candidates, [](const Candidate& one) { return !one.ruled_out; });
  d.wait_briefly((any_allowed ? reason::kNoRoom : reason::kNoCluster)(summarise(d, std::move(reasons))));
}

Step store_nominees(const Decision& d, const std::vector<std::string>& nominees) {
  const Reason& why = d.plan.status.reason;
  const bool is_brief = why.is(reason::kOffered);
  // The worker may well refuse the offer again, so the last lasting reason stays until it has answered.
  kueue::Check check = is_brief ? d.check : d.check.with_message(why.message);
  if (d.workload.nominees().empty()) check = check.with_transition_time(d.wall);
  Step step = d.write_workload_status(Action::kNominate, d.workload.with_nominees(nominees).with_check(check),
                                      why.message);
  step.worker = join(nominees, ",");
  if (!is_brief && d.check.message() != why.message) step.event = {d.job, false, "Waiting", why.message};
  return step;
}

// Brings the offers on the workers in line with the nomination.
void sync_offers(Decision& d, const std::vector<Candidate>& candidates, const Nomination& nomination) {
  std::vector<Step> offers;
  std::set<const Cluster*> kept;
  for (const Candidate& one : candidates) {
    if (one.ruled_out || !nomination.has(one)) continue;
    kept.insert(one.cluster);
    if (one.offer) update_workload_copy(d, *one.cluster, one.offer);
    if (!one.can_take_offer()) continue;
    const kube::Request create = kube::create(kueue::kWorkloads, make_workload_copy(d, *one.cluster));
    offers.push_back(after(propagation_dry_run(d, *one.cluster),
                           on_worker(Action::kOffer, *one.cluster, create, "the worker is nominated")));
  }
  for (const Copy& copy : d.copies) {
    if (kept.contains(copy.cluster) || !d.is_offer(copy)) continue;
    d.add(on_worker(Action::kWithdraw, *copy.cluster,
                    kube::remove_if_unchanged(kueue::kWorkloads, copy.object),
                    "the worker is no longer nominated"));
  }
  if (!std::ranges::is_permutation(nomination.workers, d.workload.nominees())) {
    d.add(store_nominees(d, nomination.workers));
    d.plan.steps.back().then = std::move(offers);
    return;
  }
  // If our view of the job is old, an offer could restart the copy of an attempt that is being stopped.
  for (Step& offer : offers) d.add(d.if_job_unchanged(std::move(offer)));
  if (!d.plan.status.reason.is(reason::kOffered)) d.report(d.plan.status.reason);
}

}  // namespace

Reason why_inadmissible(const kueue::Workload& workload_copy) {
  const std::string resource = workload_copy.lacking_resource();
  return resource.empty() ? reason::kInadmissible(workload_copy.message(kueue::Condition::kQuotaReserved))
                          : reason::kFull(resource);
}

WorkerReasons with_absent_workers(const Context& c, WorkerReasons reasons) {
  for (const std::string& name : c.route->missing) reasons.emplace_back(name, reason::kNoEntry().message);
  for (const std::string& name : c.settings.clusters) {
    if (!c.route->lists(name) && kube::is_object_name(name))
      reasons.emplace_back(name, reason::kNotListed().message);
  }
  std::ranges::sort(reasons);
  return reasons;
}

std::string summarise(Decision& d, WorkerReasons reasons) {
  return format_summary(d.plan.status.workers = with_absent_workers(d, std::move(reasons)));
}

void make_offers(Decision& d) {
  // On the usual path only the nominees are looked at, however large the fleet is.
  std::vector<const Cluster*> nominated;
  for (const std::string& name : d.workload.nominees()) {
    if (const Cluster* worker = d.route->find(name)) nominated.push_back(worker);
  }
  std::vector<Candidate> candidates = filter(d, nominated);
  sort_by_score(d, candidates);
  for (const Candidate& one : candidates) {
    if (!one.ruled_out && !one.blocked && one.offer.is_admitted() && one.offer.holds_quota())
      return begin_attempt(d, *one.cluster, one.offer);
  }

  if (may_have_kept_copy(d)) return d.wait_briefly(reason::kConnecting("the workers"));
  if (const Duration left = d.watching_since + kTimeToConnect - d.now;
      left > 0s && std::ranges::any_of(d.route->clusters, &Cluster::connecting)) {
    d.plan.requeue.within(left);
    return d.wait_briefly(reason::kConnecting("the workers"));
  }

  if (d.options->placement != Placement::kRanked ||
      std::ranges::none_of(candidates, &Candidate::is_likely_to_admit))
    candidates = filter(d, d.route->clusters);
  Nomination nomination = nominate(d, candidates);
  d.plan.pending = std::move(nomination.pending);
  d.plan.requeue.within(nomination.requeue.after.value_or(0s));
  for (const Candidate& one : candidates) d.plan.requeue.within(one.backoff);
  explain_wait(d, candidates, nomination);
  sync_offers(d, candidates, nomination);
  std::erase_if(candidates, [&](const Candidate& one) { return one.ruled_out || !nomination.has(one); });
  open_next_gate(d, candidates);
}

}  // namespace rayferry::dispatcher
