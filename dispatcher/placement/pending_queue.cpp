#include "dispatcher/placement/pending_queue.h"

#include <algorithm>

namespace rayferry::dispatcher {

void PendingQueue::update(const ObjectRef& job, Rank rank, std::optional<PendingEntry> entry) {
  if (const auto known = positions_.find(job); known != positions_.end()) {
    if (entry && entry->equivalence_class == known->second.in->first && rank == known->second.rank) return;
    leave(job, positions_.extract(known).mapped());
  }
  if (!entry) return;
  const auto [in, is_new] = classes_.try_emplace(entry->equivalence_class);
  if (is_new) in->second.entry = std::move(*entry);
  auto& members = in->second.members;
  const auto member = members.emplace(rank, job).first;
  positions_.emplace(job, Position{in, rank});
  if (is_new) {
    enqueue_those_below(rank);
  } else if (member == members.begin()) {
    enqueue_(std::next(member)->second);
  }
}

void PendingQueue::leave(const ObjectRef& job, const Position& position) {
  Class& alike = position.in->second;
  const bool was_first = alike.first().second == job;
  alike.members.erase({position.rank, job});
  if (alike.members.empty()) {
    classes_.erase(position.in);
    enqueue_those_below(position.rank);
  } else if (was_first) {
    enqueue_(alike.first().second);
  }
}

// Whether jobs of lower priority may keep offers on full workers depends on who waits ahead of them.
void PendingQueue::enqueue_those_below(Rank rank) const {
  for (const auto& [name, alike] : classes_) {
    if (alike.first().first.minus_priority > rank.minus_priority) enqueue_(alike.first().second);
  }
}

void PendingQueue::on_quota_freed(const Cluster& worker) const {
  for (const auto& [name, alike] : classes_) {
    if (!std::ranges::binary_search(alike.entry.workers, worker.name)) continue;
    const Fit fit = worker.quota.fit(worker.queue_for(alike.entry.queue), alike.entry.requests);
    if (fit.may_fit() || fit.may_preempt || fit.contested) enqueue_(alike.first().second);
  }
}

bool PendingQueue::is_first(const ObjectRef& job, Rank rank, const std::string& equivalence_class) const {
  const auto found = classes_.find(equivalence_class);
  return found == classes_.end() || found->second.first().second == job ||
         Member(rank, job) < found->second.first();
}

bool PendingQueue::is_outranked(Rank rank, const std::vector<std::string>& workers) const {
  return std::ranges::any_of(classes_, [&](const auto& named) {
    const Class& alike = named.second;
    return alike.first().first.minus_priority < rank.minus_priority &&
           std::ranges::find_first_of(alike.entry.workers, workers) != alike.entry.workers.end();
  });
}

}  // namespace rayferry::dispatcher
