#pragma once

#include "dispatcher/model/context.h"

// Placement works as the Kubernetes scheduler does. filters.cpp rules workers out, scoring.cpp sorts the
// rest, and nominees.cpp picks those that get an offer. To add a rule, add a function to one of the first
// two.
namespace rayferry::dispatcher {

// If a worker has not answered an offer within this time, another worker is tried.
inline constexpr Duration kOfferTimeout = 5s;
// A worker that is busy answering other offers gets this long.
inline constexpr Duration kMaxOfferTimeout = 30s;

// One worker, as seen by one job.
struct Candidate {
  const Cluster* cluster = nullptr;
  Reason ruled_out;    // If it is set, the job may not go there.
  Reason blocked;      // If it is set, no offer can be made there just now.
  Duration backoff{};  // After failed attempts there, the worker is ruled out for this much longer.
  kueue::Workload offer;
  bool offer_in_flight = false;
  // An offer there is expected to be admitted, and the job waits this much longer for that.
  Duration time_to_admit{};
  bool was_expected_to_fit = false;
  Fit fit;
  bool lacks_nodes = false;  // This job, or one like it, has lately found no nodes there.
  int fragmentation = 0;     // This measures how much the job would hurt the chances of larger jobs there.

  const std::string& name() const { return cluster->name; }
  bool has_offer() const { return offer || offer_in_flight; }
  bool can_take_offer() const { return !has_offer() && !blocked; }
  bool is_likely_to_admit() const { return !ruled_out && has_offer() && time_to_admit > 0s; }
};

// Returns one candidate for each worker, in the same order.
std::vector<Candidate> filter(const Context& c, const std::vector<const Cluster*>& workers);
// This one also asks the workers' quota, which `filter` does only for the ranked placement.
std::vector<Candidate> filter_by_quota(const Context& c, const std::vector<const Cluster*>& workers);
// Tells why the worker does not take one of the job's ConfigMaps or Secrets, unless that is a passing error.
Reason find_failed_propagation(const Context& c, const Cluster& worker);
// Tells why the worker keeps refusing one of those objects, or the offer, if it does.
Reason find_repeated_refusal(const Context& c, const Cluster& worker);
// Tells whether the worker could take the job if it were idle, and neither cordoned nor stopped. There is no
// answer while the worker cannot be seen.
std::optional<Fit> fit_at_best(const Context& c, const Cluster& worker, const kueue::Requests& requests);
// Returns for how much longer the worker's offer may be admitted by what is under way there: by an answer
// that has yet to come, by its own admission checks, or by a preemption. Until then, no other worker should
// preempt.
Duration time_to_win(const Context& c, const Candidate& candidate);
PreemptionCost preemption_cost(const Context& c, const Candidate& candidate);
// Sorts the candidates so that the best comes first.
void sort_by_score(const Context& c, std::vector<Candidate>& candidates);

}  // namespace rayferry::dispatcher
