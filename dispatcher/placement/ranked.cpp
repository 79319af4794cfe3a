#include <algorithm>

#include "base/text.h"
#include "dispatcher/model/copies.h"
#include "dispatcher/placement/placement.h"
#include "kueue/workload.h"

// One offer at a time, to the best worker that has room. While none has, jobs wait in line on the manager,
// and the first of each lane parks a few offers on full workers, where that can gain it anything.
namespace rayferry::dispatcher {
namespace {

using Picks = std::vector<const Candidate*>;

constexpr std::size_t kMostParked = 3;
// For an offer to a worker that is busy answering others.
constexpr Duration kLongestPatience = 30s;

std::vector<std::string> names(const Picks& picks) {
  std::vector<std::string> result;
  result.reserve(picks.size());
  for (const Candidate* pick : picks) result.push_back(pick->name());
  return result;
}

template <typename Test>
Picks those(const Picks& picks, const Test& test) {
  Picks result;
  std::ranges::copy_if(picks, std::back_inserter(result), [&](const Candidate* pick) { return test(*pick); });
  return result;
}

bool is_parked(const Candidate& c) {
  return c.has_offer() && c.room.answer == Room::kFull && !is_reserved(c.offer) && !is_preempting(c.offer) &&
         !c.cluster->quota.offered_at(c.copy);
}

bool can_take_offer(const Candidate& c) { return !c.has_offer() && c.blocked.empty(); }

WallTime made_at(const Candidate* c) { return c->offer ? kube::created(c->offer) : WallTime::max(); }

// With the list full, the oldest offer that was declined makes way.
Picks with_one_more(Decision& d, Picks offers, const Candidate* next) {
  if (offers.size() >= kMostNominees) {
    const Picks declined = those(offers, [](const Candidate& c) { return is_declined(c.offer); });
    if (declined.empty()) return offers;
    const Candidate* oldest = std::ranges::min(declined, {}, made_at);
    if (!is_parked(*oldest) && d.is_ahead(made_at(oldest) + kLongestPatience)) return offers;
    std::erase(offers, oldest);
  }
  offers.push_back(next);
  return offers;
}

// Whether a worker would preempt is only learnt by asking. So the newest offer moves on from time to time,
// while the others keep their places in their queues.
void rove(Decision& d, Picks& parked, Picks untried) {
  std::erase_if(untried, [](const Candidate* c) { return !c->room.may_preempt; });
  if (untried.empty()) return;
  const auto newest = std::ranges::max_element(
      parked, {}, [](const Candidate* c) { return std::pair(made_at(c), c->name()); });
  if (!is_declined((*newest)->offer)) return;
  const WallTime since = made_at(*newest);
  const Duration waited = since - transition_time(kube::condition(d.workload, "QuotaReserved"));
  if (d.is_ahead(since + std::max(kPatience, waited / 10))) return;
  *newest = std::ranges::min(
      untried, {}, [&](const Candidate* c) { return std::pair(c->name() < (*newest)->name(), c->name()); });
}

Picks wait_in_line(Decision& d, const Picks& full) {
  Ticket ticket{.queue = d.queue, .demand = Demand::of(d.workload), .clusters = names(full)};
  std::ranges::sort(ticket.clusters);
  ticket.lane = d.queue.str() + " " + ticket.demand.shape() + " " + short_hash(join(ticket.clusters, ","));
  Picks parked;
  if (d.first_in(ticket.lane)) {
    const bool outranked = d.outranked(ticket.clusters);
    Picks worthwhile = those(
        full, [&](const Candidate& c) { return c.room.may_preempt || (c.room.contested && !outranked); });
    std::ranges::stable_partition(worthwhile, [](const Candidate* c) { return c->room.may_preempt; });
    parked = those(worthwhile, is_parked);
    Picks untried = those(worthwhile, can_take_offer);
    if (parked.size() >= kMostParked) {
      parked.resize(kMostParked);
      rove(d, parked, std::move(untried));
    } else {
      untried.resize(std::min(untried.size(), kMostParked - parked.size()));
      parked.insert(parked.end(), untried.begin(), untried.end());
    }
  }
  d.plan.ticket = std::move(ticket);
  return parked;
}

}  // namespace

bool is_hopeful(Decision& d, const Cluster& worker) {
  const auto offered_at = worker.quota.offered_at(workload_copy_key(kube::key(d.workload), worker));
  if (!offered_at || !worker.active()) return false;
  const bool answered = std::ranges::any_of(
      d.copies, [&](const Copy& copy) { return copy.cluster == &worker && is_reserved(copy.object); });
  const Instant heard =
      answered ? *offered_at : std::max(*offered_at, worker.quota.silent_since().value_or(*offered_at));
  const Duration left = std::min(heard + kPatience, *offered_at + kLongestPatience) - d.now;
  if (left > 0s) d.plan.look_again(left);
  return left > 0s;
}

bool is_preempting(const Json& offer) {
  const Json& condition = kube::condition(offer, "QuotaReserved");
  return condition["reason"].str() == "WaitingForPreemptedWorkloads" ||
         condition["message"].str().find("Pending the preemption") != std::string::npos;
}

std::vector<std::string> ranked_nominees(Decision& d, const std::vector<Candidate>& candidates) {
  Picks allowed;
  for (const Candidate& candidate : candidates) {
    if (candidate.dropped.empty()) allowed.push_back(&candidate);
  }
  Picks offers = those(allowed, [](const Candidate& c) { return c.has_offer(); });
  if (!those(offers, [&](const Candidate& c) { return is_hopeful(d, *c.cluster); }).empty())
    return names(offers);

  const auto next = std::ranges::find_if(
      allowed, [](const Candidate* c) { return c->room.promising() && can_take_offer(*c); });
  if (next != allowed.end()) return names(with_one_more(d, std::move(offers), *next));

  const Picks full = those(allowed, [](const Candidate& c) { return c.room.answer == Room::kFull; });
  std::erase_if(offers, [](const Candidate* c) { return is_parked(*c); });
  if (!full.empty()) std::ranges::copy(wait_in_line(d, full), std::back_inserter(offers));
  return names(offers);
}

}  // namespace rayferry::dispatcher
