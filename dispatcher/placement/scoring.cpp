#include <tuple>

#include "dispatcher/placement/candidate.h"

namespace rayferry::dispatcher {
namespace {

constexpr Duration kFailurePenaltyTime = 10min;
// MultiKueue waits as long for the victims to go.
constexpr Duration kTimeToMakeRoom = 5min;

// The job's latest attempt always counts against its worker, and earlier ones count for a while.
WallTime last_failure_on(const Context& c, const Cluster& worker) {
  WallTime last;
  for (const PastAttempt& past : c.past) {
    const bool recent = &past == &c.past.back() || past.termination.time + kFailurePenaltyTime > c.wall;
    if (past.cluster == worker.name && past.termination.cause != TerminationCause::kManager && recent)
      last = past.termination.time;
  }
  return last;
}

bool is_silent(const Context& c, const Cluster& worker) {
  const auto since = worker.quota.silent_since();
  return since && *since + kOfferTimeout <= c.now;
}

// The lower score is the better one. Each criterion only breaks the ties of those before it.
auto score(const Context& c, const Candidate& candidate) {
  const Cluster& worker = *candidate.cluster;
  const auto authors_order =
      std::ranges::find(c.settings.clusters, worker.name) - c.settings.clusters.begin();
  // Jobs are spread out, unless that would hurt larger jobs. Then they are packed.
  const double packing = candidate.fragmentation > 0 ? candidate.fit.share_left : -candidate.fit.share_left;
  return std::tuple(candidate.lacks_nodes, last_failure_on(c, worker), is_silent(c, worker), authors_order,
                    worker.settings.tier, candidate.fit.answer, candidate.fragmentation, packing);
}

}  // namespace

Duration time_to_win(const Context& c, const Candidate& candidate) {
  const kueue::Workload& offer = candidate.offer;
  if (!offer) return candidate.offer_in_flight ? kOfferTimeout : 0s;
  const bool is_making_room = offer.has_reservation() || offer.is_preempting();
  const Duration time = is_making_room            ? kTimeToMakeRoom
                        : offer.has_open_gate()   ? 2 * kOfferTimeout
                        : offer.is_inadmissible() ? 0s
                                                  : kOfferTimeout;
  const WallTime since = offer.has_reservation() ? offer.reservation_time()
                         : offer.has_open_gate() ? offer.gate_time()
                                                 : kube::created(offer);
  // A time far ahead means that the worker's clock is wrong.
  return time == 0s || since > c.wall + time ? 0s : since + time - c.wall;
}

PreemptionCost preemption_cost(const Context& c, const Candidate& candidate) {
  const Cluster& worker = *candidate.cluster;
  return worker.quota.preemption_cost(worker.queue_for(c.queue), c.admitted.requests());
}

void sort_by_score(const Context& c, std::vector<Candidate>& candidates) {
  std::vector<std::pair<decltype(score(c, candidates.front())), std::size_t>> order;
  order.reserve(candidates.size());
  for (const Candidate& candidate : candidates) order.emplace_back(score(c, candidate), order.size());
  std::ranges::sort(order);
  std::vector<Candidate> sorted;
  sorted.reserve(order.size());
  for (const auto& entry : order) sorted.push_back(std::move(candidates[entry.second]));
  candidates = std::move(sorted);
}

}  // namespace rayferry::dispatcher
