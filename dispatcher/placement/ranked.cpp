// The default placement makes one offer at a time, to the best worker that has room. While no worker has
// room, jobs wait in a queue on the manager. Those at its front then park a few offers on full workers, but
// only where an offer could preempt, or has to compete with other users of that worker's queue.
#include "dispatcher/placement/nominees.h"

namespace rayferry::dispatcher {
namespace {

using Picks = std::vector<const Candidate*>;

constexpr std::size_t kMaxParked = 3;

std::vector<std::string> names(const Picks& picks) {
  std::vector<std::string> result;
  result.reserve(picks.size());
  for (const Candidate* pick : picks) result.push_back(pick->name());
  return result;
}

template <typename Test>
Picks those(const Picks& picks, const Test& test) {
  Picks result;
  std::ranges::copy_if(picks, std::back_inserter(result),
                       [&](const Candidate* pick) { return std::invoke(test, *pick); });
  return result;
}

bool is_full(const Candidate& one) { return one.fit.answer == Fit::kFull; }

bool is_parked(const Candidate& one) {
  return one.has_offer() && is_full(one) && !one.offer.has_reservation() && !one.offer.is_preempting() &&
         !one.was_expected_to_fit;
}

WallTime offer_time(const Candidate* one) { return one->offer ? kube::created(one->offer) : WallTime::max(); }

PendingEntry pending_entry(const Context& c, Picks full) {
  std::ranges::sort(full, {}, &Candidate::name);
  PendingEntry entry{c.queue, c.admitted.requests(), names(full)};
  for (const Candidate* one : full) entry.prospects.push_back(one->fit.prospect);
  return entry;
}

// If the list of nominees is full, the oldest offer that was turned down makes way.
void add_offer(const Context& c, Picks& offers, const Candidate* next, Requeue& requeue) {
  if (offers.size() >= kMaxNominees) {
    const Picks turned_down = those(offers, [](const Candidate& one) { return one.offer.is_inadmissible(); });
    if (turned_down.empty()) return;
    const Candidate* oldest = std::ranges::min(turned_down, {}, offer_time);
    const Duration left = offer_time(oldest) + kMaxOfferTimeout - c.wall;
    if (!is_parked(*oldest) && left > 0s) return requeue.within(left);
    std::erase(offers, oldest);
  }
  offers.push_back(next);
}

// Only an offer shows whether a worker would preempt. So the newest offer moves on to the next worker from
// time to time, while the others keep their places in their workers' queues.
void rotate_newest(const Context& c, Picks& parked, const Picks& untried, Requeue& requeue) {
  const Candidate*& newest = *std::ranges::max_element(
      parked, {}, [](const Candidate* one) { return std::pair(offer_time(one), one->name()); });
  if (untried.empty() || !newest->offer.is_inadmissible()) return;
  const Duration waited = offer_time(newest) - c.workload.reservation_time();
  const Duration left = offer_time(newest) + std::max(kOfferTimeout, waited / 10) - c.wall;
  if (left > 0s) return requeue.within(left);
  newest = std::ranges::min(untried, {}, [&](const Candidate* one) {
    return std::pair(one->name() < newest->name(), one->name());
  });
}

void sort_by_cost(const Context& c, Picks& picks) {
  if (picks.size() < 2) return;
  std::map<const Candidate*, PreemptionCost> costs;
  for (const Candidate* one : picks) costs[one] = preemption_cost(c, *one);
  std::ranges::stable_sort(picks, {}, [&](const Candidate* one) { return costs[one]; });
}

// `others` are the offers that the job has besides those that are parked.
Picks park_offers(const Context& c, const Picks& full, const Picks& others, bool outranked,
                  Requeue& requeue) {
  Picks preempting = those(full, [](const Candidate& one) { return one.fit.may_preempt(); });
  sort_by_cost(c, preempting);
  // Behind a gate an offer does no harm, so every such worker can have one.
  const auto is_gated = [](const Candidate& one) { return one.cluster->quota.obeys_gates(); };
  Picks gated = those(preempting, [&](const Candidate& one) {
    return is_gated(one) && (is_parked(one) || one.can_take_offer());
  });
  std::ranges::stable_partition(gated, [](const Candidate* one) { return one->has_offer(); });
  gated.resize(std::min(gated.size(), kMaxNominees - kMaxParked));

  // Any other offer preempts at once, so these are made one by one, and only if nothing else may yet succeed.
  std::erase_if(preempting, [&](const Candidate* one) { return is_gated(*one); });
  Picks parked = those(preempting, is_parked);
  Duration pause = 0s;
  for (const Picks* offers : {&others, &std::as_const(gated), &std::as_const(parked)}) {
    for (const Candidate* one : *offers) {
      const bool awaits_turn = one->can_take_offer() || one->offer.is_blocked_by_gate();
      pause = std::max(pause, awaits_turn ? kOfferTimeout : time_to_win(c, *one));
    }
  }
  requeue.within(pause);
  const Picks untried = pause > 0s ? Picks() : those(preempting, &Candidate::can_take_offer);
  if (pause > 0s &&
      std::ranges::any_of(others, [](const Candidate* one) { return one->offer.is_preempting(); }))
    parked.clear();
  const bool has_enough = parked.size() >= kMaxParked;
  if (!untried.empty()) parked.push_back(untried.front());

  const Picks contested =
      those(full, [&](const Candidate& one) { return one.fit.prospect == Prospect::kTurn && !outranked; });
  for (const Picks& more : {those(contested, is_parked), those(contested, &Candidate::can_take_offer)})
    parked.insert(parked.end(), more.begin(), more.end());
  parked.resize(std::min(parked.size(), kMaxParked));
  if (has_enough) rotate_newest(c, parked, untried, requeue);
  gated.insert(gated.end(), parked.begin(), parked.end());
  return gated;
}

}  // namespace

Nomination nominate_ranked(const Context& c, const std::vector<Candidate>& candidates) {
  Nomination result;
  Picks allowed;
  for (const Candidate& candidate : candidates) {
    if (!candidate.ruled_out) allowed.push_back(&candidate);
  }
  Picks offers = those(allowed, &Candidate::has_offer);
  const Picks likely = those(offers, &Candidate::is_likely_to_admit);
  // An offer of unknown fit may preempt, and so has to wait while another one is preempting or has room.
  Duration preempting = 0s;
  for (const Candidate* one : offers) {
    if (one->offer.is_preempting() || one->offer.has_reservation())
      preempting = std::max(preempting, time_to_win(c, *one));
  }
  result.requeue.within(preempting);
  const Picks with_room = those(allowed, [&](const Candidate& one) {
    return (preempting > 0s ? one.fit.has_room() : one.fit.may_fit()) && one.can_take_offer();
  });
  if (!likely.empty()) {
    for (const Candidate* one : likely) result.requeue.within(one->time_to_admit);
  } else if (!with_room.empty()) {
    add_offer(c, offers, with_room.front(), result.requeue);
  } else if (const Picks full = those(allowed, is_full); !full.empty()) {
    result.pending = pending_entry(c, full);
    std::erase_if(offers, [](const Candidate* one) { return is_parked(*one); });
    if (const Standing standing = c.standing(*result.pending); standing.is_in_front)
      std::ranges::copy(park_offers(c, full, offers, standing.is_outranked, result.requeue),
                        std::back_inserter(offers));
  }
  offers.resize(std::min(offers.size(), kMaxNominees));
  result.workers = names(offers);
  return result;
}

}  // namespace rayferry::dispatcher
