#pragma once

#include <string>
#include <vector>

#include "dispatcher/reconcile/decision.h"

// Which workers a job may go to, and which of them get an offer.
namespace rayferry::dispatcher {

// Kueue's limit for status.nominatedClusterNames.
inline constexpr std::size_t kMostNominees = 20;
// How long an offer may go unanswered before another worker is tried.
inline constexpr Duration kPatience = 5s;

struct Candidate {
  const Cluster* cluster = nullptr;
  std::string dropped;  // Why the job may not go there; empty if it may.
  std::string blocked;  // Why no offer can be made just now.
  kube::Key copy;       // Of the Workload copy.
  Json offer;           // That copy, if it is there and could win.
  bool offering = false;
  Room room;
  int harm = 0;  // To the chances of larger jobs, if this one goes there.

  const std::string& name() const { return cluster->name; }
  bool has_offer() const { return offer || offering; }
};

// filters.cpp
bool is_wished_for(const Wishes& wishes, const Cluster& worker);
std::vector<Candidate> survey(Decision& d, const std::vector<const Cluster*>& clusters);
// Sorts them, the best first.
void rank(const Decision& d, std::vector<Candidate>& candidates);
// Lists each cluster in the plan's standing, and returns "w1, w2: REASON; w3: REASON".
std::string summarise(Decision& d, std::vector<std::pair<std::string, std::string>> reasons);

// ranked.cpp
// An offer there is young, and likely to be admitted. If so, the plan looks again when it no longer is.
bool is_hopeful(Decision& d, const Cluster& worker);
bool is_preempting(const Json& offer);
// `candidates` are ranked.
std::vector<std::string> ranked_nominees(Decision& d, const std::vector<Candidate>& candidates);

}  // namespace rayferry::dispatcher
