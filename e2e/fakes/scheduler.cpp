#include "e2e/fakes/scheduler.h"

#include <fmt/core.h>

#include <algorithm>

#include "e2e/fakes/slices.h"
#include "testing/result.h"

namespace rayferry::fakes {
namespace {

// After these two kinds of eviction a Workload goes to the back of its priority.
WallTime queued_since(const Json& workload) {
  const Json& evicted = kube::condition(workload, "Evicted");
  const std::string& reason = evicted["reason"].str();
  const bool requeued = reason == "PodsReadyTimeout" || reason == "AdmissionCheck";
  return requeued ? transition_time(evicted) : kube::created(workload);
}

// An elastic job shrinks under its admission, which stays as it was.
Json admission_in_use(const Json& workload) {
  Json admission = workload["status"]["admission"];
  if (!is_elastic(workload)) return admission;
  const Json demand = demand_of(workload);
  for (Json& pod_set : admission.edit("podSetAssignments").edit_items())
    pod_set.set("resourceUsage", demand.find("name", pod_set["name"].str())["resourceUsage"]);
  return admission;
}

bool has_closed_gate(const Json& workload) {
  return std::ranges::any_of(workload["spec"]["preemptionGates"].items(), [&](const Json& gate) {
    return workload["status"]["preemptionGates"].find("name", gate["name"].str())["position"] != "Open";
  });
}

}  // namespace

std::set<std::string> Scheduler::track(const kube::Key& key, const Json& workload,
                                       const std::string& waits_in) {
  const auto known = entries_.find(key);
  const Entry old = known == entries_.end() ? Entry{} : known->second;
  Entry entry{kube::uid(workload), kube::label(workload, kJobUidLabel), waits_in};
  const bool same = entry.uid == old.uid;
  entry.rank = {-workload["spec"]["priority"].integer(), queued_since(workload),
                same ? old.rank.arrival : ++arrivals_, key};
  if (is_reserved(workload) && !is_finished(workload)) {
    entry.admission = admission_in_use(workload);
    entry.queue = entry.admission["clusterQueue"].str();
    entry.admitted = is_admitted(workload);
    entry.evicted = is_evicted(workload);
  } else if (!waits_in.empty()) {
    entry.demand = demand_of(workload);
    entry.gated = obeys_gates_ && has_closed_gate(workload);
    entry.replaces = predecessor(workload);
    // A grant that is not stored yet still stands.
    if (same && entry.queue == old.queue && entry.demand == old.demand) entry.admission = old.admission;
  }
  if (entry == old || (entry.queue.empty() && old.queue.empty())) return {};

  if (!same || !entry.admission) verdicts_.erase(key);
  if (!old.queue.empty()) book(old, -1);
  if (entry.queue.empty()) {
    entries_.erase(key);
  } else {
    book(entries_[key] = entry, +1);
  }
  std::set<std::string> changed{old.queue, entry.queue};
  changed.erase("");
  return changed;
}

void Scheduler::book(const Entry& entry, int sign) {
  Books& books = books_[entry.queue];
  const auto list = [&](std::set<Rank>& ranks) {
    if (sign > 0) {
      ranks.insert(entry.rank);
    } else {
      ranks.erase(entry.rank);
    }
  };
  if (!entry.admission) {
    const std::string alike = entry.demand.dump() + (entry.gated ? "gated" : "") + entry.replaces.name;
    const auto group = books.waiting.try_emplace(alike).first;
    list(group->second);
    if (group->second.empty()) books.waiting.erase(group);
    list(books.unexplained);
    books.waiting_count += sign;
    return;
  }
  list(entry.evicted ? books.leaving : books.holding);
  add_usage(books.reserved, entry.admission, sign);
  if (!entry.admitted) return;
  add_usage(books.admitted, entry.admission, sign);
  books.admitted_count += sign;
}

void Scheduler::tell(const kube::Key& key, std::string Verdict::*field, const std::string& text) {
  if (std::exchange(verdicts_[key].*field, text) != text) told_.push_back(key);
}

void Scheduler::grant(Entry& entry, const Json& admission) {
  book(entry, -1);
  entry.admission = admission;
  book(entry, +1);
  verdicts_[entry.rank.key] = {admission};
  told_.push_back(entry.rank.key);
}

// Returns the fewest Workloads of lower priority that make room. It takes those that are leaving anyway, and
// then the lowest and the youngest.
std::vector<Scheduler::Rank> Scheduler::victims(const Entry& entry, Queue queue,
                                                const std::vector<Queue>& peers) {
  if (!queue.spec["preemption"]["withinClusterQueue"].str().starts_with("Lower")) return {};
  const Usage usage = std::exchange(queue.usage, {});
  if (!assign(entry.demand, queue, {})) return {};  // Nobody may preempt in order to borrow.
  queue.usage = usage;

  const auto fits_after = [&](const Rank& rank, int sign) {
    add_usage(queue.usage, entries_.at(rank.key).admission, sign);
    return static_cast<bool>(assign(entry.demand, queue, peers));
  };
  const Books& books = books_[queue.name];
  std::vector<Rank> chosen;
  bool fits = false;
  for (const std::set<Rank>* ranks : {&books.leaving, &books.holding}) {
    for (auto rank = ranks->rbegin(); !fits && rank != ranks->rend(); ++rank) {
      if (rank->negated_priority <= entry.rank.negated_priority) break;
      if (rank->key == entry.replaces) continue;
      chosen.push_back(*rank);
      fits = fits_after(*rank, -1);
    }
  }
  if (!fits) return {};
  std::vector<Rank> needed;
  for (auto rank = chosen.rbegin(); rank != chosen.rend(); ++rank) {
    if (fits_after(*rank, +1)) continue;
    fits_after(*rank, -1);
    needed.push_back(*rank);
  }
  return needed;
}

// A slice may use the quota of the one that it replaces.
Queue Scheduler::as_seen_by(const Entry& entry, Queue queue) const {
  if (const auto old = entries_.find(entry.replaces);
      old != entries_.end() && old->second.queue == queue.name)
    add_usage(queue.usage, old->second.admission, -1);
  return queue;
}

// Returns false if one of the heads blocks the rest.
bool Scheduler::serve_heads(Queue& queue, const std::vector<Queue>& peers) {
  Books& books = books_[queue.name];
  std::map<Rank, std::string> heads;
  for (const auto& [demand, ranks] : books.waiting) heads.emplace(*ranks.begin(), demand);
  while (!heads.empty()) {
    const auto head = heads.extract(heads.begin());
    Entry& entry = entries_.at(head.key().key);
    const auto admission =
        assign(entry.demand, entry.replaces.name.empty() ? queue : as_seen_by(entry, queue), peers);
    if (admission) {
      grant(entry, *admission);
      queue.usage = books.reserved;
      const auto rest = books.waiting.find(head.mapped());
      if (rest != books.waiting.end()) heads.emplace(*rest->second.begin(), rest->first);
      continue;
    }
    books.unexplained.erase(entry.rank);
    std::vector<Rank> preempted = victims(entry, as_seen_by(entry, queue), peers);
    std::string reason = error_of(admission);
    if (entry.gated && !preempted.empty()) {
      reason = kGatedMessage;
      preempted.clear();
    }
    if (!preempted.empty())
      reason += fmt::format(". Pending the preemption of {} workload(s)", preempted.size());
    tell(entry.rank.key, &Verdict::waiting, reason);
    for (const Rank& victim : preempted) {
      tell(victim.key, &Verdict::preemption,
           fmt::format(
               "Preempted to accommodate a workload (UID: {0}, JobUID: {1}) due to prioritization in the "
               "ClusterQueue; preemptor path: /{2}; preemptee path: /{2}",
               entry.uid, entry.job_uid.empty() ? "UNKNOWN" : entry.job_uid, queue.name));
    }
    if (!preempted.empty() || queue.spec["queueingStrategy"].str() == "StrictFIFO") return false;
  }
  return true;
}

std::vector<kube::Key> Scheduler::schedule(Queue queue, std::vector<Queue> peers) {
  Books& books = books_[queue.name];
  queue.usage = books.reserved;
  for (Queue& peer : peers) peer.usage = books_[peer.name].reserved;
  if (serve_heads(queue, peers)) {
    for (const Rank& rank : std::exchange(books.unexplained, {})) {
      tell(rank.key, &Verdict::waiting, error_of(assign(entries_.at(rank.key).demand, queue, peers)));
    }
  }
  return std::exchange(told_, {});
}

Verdict Scheduler::verdict(const kube::Key& key) const {
  const auto found = verdicts_.find(key);
  return found == verdicts_.end() ? Verdict{} : found->second;
}

Json Scheduler::with_counts(Json status, const Queue& queue) {
  const Books& books = books_[queue.name];
  status.set("pendingWorkloads", books.waiting_count)
      .set("reservingWorkloads", static_cast<std::int64_t>(books.holding.size() + books.leaving.size()))
      .set("admittedWorkloads", books.admitted_count);
  return merge_patched(status, Json::object({{"flavorsReservation", usage_report(queue, books.reserved)},
                                             {"flavorsUsage", usage_report(queue, books.admitted)}}));
}

}  // namespace rayferry::fakes
