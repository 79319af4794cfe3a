#include "dispatcher/placement/nominees.h"

namespace rayferry::dispatcher {
namespace {

// Such a nominee stays on the list, or else each hiccup of a worker would rewrite every waiting Workload.
bool is_unseen_nominee(const Context& c, const Candidate& candidate) {
  return candidate.ruled_out && !candidate.cluster->active() && c.workload.is_nominated(candidate.name());
}

Nomination nominate_first(const Context& c, const std::vector<Candidate>& candidates, std::size_t count) {
  std::vector<std::string> names;
  for (const Candidate& candidate : candidates) {
    if (!candidate.ruled_out || is_unseen_nominee(c, candidate)) names.push_back(candidate.name());
  }
  std::ranges::stable_partition(names,
                                [&](const std::string& name) { return c.workload.is_nominated(name); });
  names.resize(std::min({names.size(), count, kMaxNominees}));
  return {names};
}

// Rounds are counted from the check's last transition, which the first nomination sets.
Nomination nominate_incrementally(const Context& c, const std::vector<Candidate>& candidates) {
  const std::size_t stored = c.workload.nominees().size();
  const WallTime began = stored == 0 ? c.wall : c.check.transition_time();
  const Duration round = std::max<Duration>(c.options->incremental_round, 1ms);
  const auto rounds = std::clamp<std::int64_t>((c.wall - began) / round, 0, kMaxNominees) + 1;
  const auto unseen =
      std::ranges::count_if(candidates, [&](const Candidate& one) { return is_unseen_nominee(c, one); });
  const auto count =
      std::max(static_cast<std::size_t>(rounds * c.options->incremental_step + unseen), stored);
  Nomination nomination = nominate_first(c, candidates, count);
  if (count < std::min(candidates.size(), kMaxNominees))
    nomination.requeue.within(began + rounds * round - c.wall);
  return nomination;
}

}  // namespace

Nomination nominate(const Context& c, std::vector<Candidate>& candidates) {
  if (c.options->placement == Placement::kExternal) return {c.workload.nominees()};
  if (c.options->placement == Placement::kIncremental) {
    // Otherwise an early worker without nodes would get the job back before a later one had its turn.
    std::ranges::stable_partition(candidates, [](const Candidate& one) { return !one.lacks_nodes; });
    return nominate_incrementally(c, candidates);
  }
  sort_by_score(c, candidates);
  if (c.options->placement == Placement::kAllAtOnce) return nominate_first(c, candidates, kMaxNominees);
  return nominate_ranked(c, candidates);
}

}  // namespace rayferry::dispatcher
