#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "dispatcher/model/copies.h"
#include "dispatcher/placement/placement.h"
#include "kueue/names.h"
#include "kueue/workload.h"

namespace rayferry::dispatcher {
namespace {

using Names = std::vector<std::string>;

// After a start, so that a job does not go to a worse worker only because that one answered first.
constexpr Duration kTimeToConnect = 2s;

bool has(const Names& names, const std::string& name) { return std::ranges::count(names, name) > 0; }

bool awaits_first_answers(Decision& d) {
  // A job from before this process may have been restored from a backup, and have a result on a kept copy.
  if (d.awaits_kept_copies && kube::created(d.job) + 1s + (d.now - d.watching_since) < d.wall) return true;
  const Duration left = d.watching_since + kTimeToConnect - d.now;
  const auto connecting = [](const Cluster* worker) { return worker->health.state == Health::kConnecting; };
  if (left <= 0s || std::ranges::none_of(d.route->clusters, connecting)) return false;
  d.plan.look_again(left);
  return true;
}

// A nominee that has only dropped out of sight stays, or each hiccup would rewrite every waiting Workload.
Names first_allowed(const std::vector<Candidate>& candidates, const Names& stored, std::size_t most) {
  Names names;
  for (const Candidate& c : candidates) {
    if (c.dropped.empty() || (!c.cluster->active() && has(stored, c.name()))) names.push_back(c.name());
  }
  std::ranges::stable_partition(names, [&](const std::string& name) { return has(stored, name); });
  names.resize(std::min(names.size(), most));
  return names;
}

// Rounds count from the check's last transition, which the first nomination sets. Workers that are out of
// sight do not count towards a step.
Names incremental_nominees(Decision& d, const std::vector<Candidate>& candidates, const Names& stored) {
  const WallTime began = stored.empty() ? d.wall : transition_time(d.check);
  const Duration round = std::max<Duration>(d.options->incremental_round, 1ms);
  const auto rounds = std::clamp<std::int64_t>((d.wall - began) / round, 0, kMostNominees) + 1;
  const auto unseen = std::ranges::count_if(candidates, [&](const Candidate& c) {
    return !c.dropped.empty() && !c.cluster->active() && has(stored, c.name());
  });
  const auto most =
      std::max(static_cast<std::size_t>(rounds * d.options->incremental_step + unseen), stored.size());
  if (most < std::min(candidates.size(), kMostNominees)) d.is_ahead(began + rounds * round);
  return first_allowed(candidates, stored, std::min(most, kMostNominees));
}

Names choose_nominees(Decision& d, std::vector<Candidate>& candidates, const Names& stored) {
  if (d.options->placement == Placement::kExternal) return stored;
  if (d.options->placement == Placement::kIncremental) return incremental_nominees(d, candidates, stored);
  rank(d, candidates);
  if (d.options->placement == Placement::kAllAtOnce) return first_allowed(candidates, stored, kMostNominees);
  Names names = ranked_nominees(d, candidates);
  names.resize(std::min(names.size(), kMostNominees));
  return names;
}

// A worker's own words change with its load, so the usual ones are replaced by some that do not.
std::string why_not_there(const Decision& d, const Candidate& c, bool nominated) {
  if (!c.dropped.empty()) return c.dropped;
  if (!c.offer && !c.blocked.empty()) return c.blocked;
  if (is_reserved(c.offer)) return "it has reserved quota, and waits for its own admission checks";
  if (is_preempting(c.offer)) return "it is preempting other jobs to make room";
  if (c.room.answer == Room::kFull) return c.room.reason;
  if (is_declined(c.offer)) {
    const std::string& message = kube::condition(c.offer, "QuotaReserved")["message"].str();
    const auto [before, after] = cut(message, "insufficient unused quota for ");
    return after.empty() ? said(message)
                         : "not enough free quota for " + said(std::string(cut(after, " ").first));
  }
  if (nominated) return "it has not answered the offer";
  return d.options->placement == Placement::kExternal ? "the external dispatcher has not nominated it"
                                                      : "its turn has not come";
}

// An answer is about to come, so any reason would be out of date at once.
bool expects_answer(Decision& d, const Candidate& c) {
  if (!c.dropped.empty() || c.room.answer == Room::kFull) return false;
  if (!c.offer) {
    const WallTime reserved = transition_time(kube::condition(d.workload, "QuotaReserved"));
    return c.blocked.empty() &&
           (!c.offering || is_hopeful(d, *c.cluster) || d.is_ahead(reserved + kPatience));
  }
  const WallTime due = kube::created(c.offer) + kPatience;
  return !is_declined(c.offer) && due <= d.wall + 2 * kPatience && d.is_ahead(due);
}

// Returns whether the job has only just been offered.
bool explain_wait(Decision& d, const std::vector<Candidate>& candidates, const Names& nominees) {
  if (std::ranges::any_of(
          candidates, [&](const Candidate& c) { return has(nominees, c.name()) && expects_answer(d, c); })) {
    d.stand(Phase::kWaiting, "offered to " + join(nominees, ", "), "Offered");
    return true;
  }
  std::vector<std::pair<std::string, std::string>> reasons;
  reasons.reserve(candidates.size());
  for (const Candidate& c : candidates)
    reasons.emplace_back(c.name(), why_not_there(d, c, has(nominees, c.name())));
  const bool any_allowed =
      std::ranges::any_of(candidates, [](const Candidate& c) { return c.dropped.empty(); });
  d.stand(Phase::kWaiting, summarise(d, std::move(reasons)), any_allowed ? "NoRoom" : "NoCluster");
  return false;
}

Step nomination(const Decision& d, const Names& nominees, bool first, bool just_offered) {
  const std::string& reason = d.plan.standing.reason;
  Json workload = with_nominees(d.workload, nominees);
  for (Json& check : workload.edit({"status", "admissionChecks"}).edit_items()) {
    if (check["name"] != d.check["name"]) continue;
    // Kueue repeats each message in an Event, which a job that does not wait can do without.
    if (!just_offered || !check["message"].str().empty()) check.set("message", reason);
    if (first) check.set("lastTransitionTime", format_time(d.wall));
  }
  Step step = d.write_workload(Action::kNominate, workload, reason);
  step.worker = join(nominees, ",");
  return step;
}

void withdraw_others(Decision& d, const Names& kept) {
  for (const Copy& copy : d.copies) {
    if (!is_offer(d, copy) || has(kept, copy.cluster->name)) continue;
    d.add(on_worker(Action::kWithdraw, *copy.cluster,
                    kube::remove_if_unchanged(kueue::kWorkloads, copy.object), "it is no longer nominated"));
  }
}

void make_offers(Decision& d, std::vector<Candidate> candidates, const Names& stored) {
  const Names nominees = choose_nominees(d, candidates, stored);
  const bool just_offered = explain_wait(d, candidates, nominees);
  std::vector<Step> offers;
  Names kept;
  for (const Candidate& c : candidates) {
    if (!c.dropped.empty() || !has(nominees, c.name())) continue;
    kept.push_back(c.name());
    if (c.offer) update_workload_copy(d, *c.cluster, c.offer);
    if (c.has_offer() || !c.blocked.empty()) continue;
    Json copy = claimed(make_workload_copy(d.charged, d.job, *c.cluster, *d.options), *d.manager);
    offers.push_back(on_worker(Action::kOffer, *c.cluster, kube::create(kueue::kWorkloads, std::move(copy)),
                               "it is nominated"));
  }
  withdraw_others(d, kept);

  if (std::ranges::is_permutation(nominees, stored)) {
    // With an old view of the job, an offer could start the copy of an attempt that is ending.
    for (Step& offer : offers) d.add(d.if_job_unchanged(std::move(offer)));
    if (!just_offered) d.report(d.plan.standing.reason);
    return;
  }
  Step step = nomination(d, nominees, stored.empty(), just_offered);
  if (!just_offered && d.check["message"].str() != d.plan.standing.reason) {
    step.event = {d.job, false, "Waiting", d.plan.standing.reason};
  }
  step.then = std::move(offers);
  d.add(std::move(step));
}

}  // namespace

bool is_offer(const Decision& d, const Copy& copy) {
  const Json& object = copy.object;
  const Cluster& worker = *copy.cluster;
  return copy.is_workload() && d.workload &&
         kube::key(object) == workload_copy_key(kube::key(d.workload), worker) && !kube::controller(object) &&
         !kube::deleting(object) && !is_finished(object) && !is_deactivated(object) && !is_evicted(object) &&
         !d.is_past(kube::uid(object)) && is_up_to_date(object, d.charged) &&
         object["spec"]["queueName"].str() == worker.queue_for(d.queue).name;
}

void place(Decision& d) {
  const Names stored = nominees_of(d.workload);
  std::vector<const Cluster*> nominated;
  for (const std::string& name : stored) {
    if (const Cluster* worker = d.route->find(name)) nominated.push_back(worker);
  }
  // On the usual path only the nominees are looked at, however large the fleet.
  std::vector<Candidate> candidates = survey(d, nominated);
  rank(d, candidates);
  for (const Candidate& c : candidates) {
    if (c.dropped.empty() && c.blocked.empty() && is_admitted(c.offer) && holds_quota(c.offer)) {
      return begin_attempt(d, *c.cluster, c.offer);
    }
  }
  if (awaits_first_answers(d))
    return d.stand(Phase::kWaiting, "rayferry is connecting to the workers", "Connecting");
  const auto hopeful = [&](const Candidate& c) {
    return c.dropped.empty() && c.has_offer() && is_hopeful(d, *c.cluster);
  };
  if (d.options->placement != Placement::kRanked || std::ranges::none_of(candidates, hopeful)) {
    candidates = survey(d, d.route->clusters);
  }
  make_offers(d, std::move(candidates), stored);
}

}  // namespace rayferry::dispatcher
