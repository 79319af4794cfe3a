#pragma once

#include "dispatcher/model/plan.h"
#include "dispatcher/placement/candidate.h"

namespace rayferry::dispatcher {

// This is Kueue's limit for status.nominatedClusterNames.
inline constexpr std::size_t kMaxNominees = 20;

// The workers that are to have an offer.
struct Nomination {
  std::vector<std::string> workers;
  Requeue requeue;
  std::optional<PendingEntry> pending;  // It is set if the job waits for room on the manager.

  bool has(const Candidate& candidate) const { return std::ranges::count(workers, candidate.name()) > 0; }
};

// Applies the placement that the options name. The candidates are sorted, if that placement goes by their
// score.
Nomination nominate(const Context& c, std::vector<Candidate>& candidates);
// This is the default placement, in ranked.cpp. The candidates must be sorted.
Nomination nominate_ranked(const Context& c, const std::vector<Candidate>& candidates);

}  // namespace rayferry::dispatcher
