// This file keeps the counts up to date, and fit.cpp answers questions from them.
#include "dispatcher/quota/quota_cache.h"

#include <utility>

namespace rayferry::dispatcher {
namespace {

std::size_t hash_of_spec(const Json& object) {
  if (!object) return 0;
  const Json facts =
      Json::array({object["kind"], kube::key(object).str(), object["spec"], kube::is_true(object, "Active")});
  return std::hash<std::string>()(facts.dump());
}

}  // namespace

bool QuotaCache::is_spec_change(const Json& before, const Json& after) {
  return !before || !after || before["spec"] != after["spec"] ||
         kube::is_true(before, "Active") != kube::is_true(after, "Active");
}

std::set<kube::Key> QuotaCache::dependents_of(const Json& object) const {
  const std::string &kind = object["kind"].str(), &name = kube::name(object);
  if (kind == kueue::kLocalQueues.kind) return {kube::key(object)};
  const std::string root =
      root_of(kind == kueue::kCohorts.kind ? name : kueue::ClusterQueue::of(object).cohort);
  std::set<kube::Key> dependents;
  for (const auto& [key, local] : local_queues_) {
    const kueue::ClusterQueue& queue = cluster_queue_of(key);
    const bool depends =
        kind == kueue::kResourceFlavors.kind
            ? std::ranges::any_of(queue.quotas, [&](const auto& quota) { return quota.first.first == name; })
            : local.cluster_queue == name || (!root.empty() && root_of(queue.cohort) == root);
    if (depends) dependents.insert(key);
  }
  return dependents;
}

void QuotaCache::update_queue(const Json& before, const Json& after) {
  ++changes_;
  const kube::Key key = kube::key(after ? after : before);
  const std::string& kind = (after ? after : before)["kind"].str();
  const bool spec_changed = is_spec_change(before, after);
  if (spec_changed) spec_hash_ += hash_of_spec(after) - hash_of_spec(before);
  if (kind == kueue::kLocalQueues.kind) {
    local_queues_.erase(key);
    if (after) local_queues_[key] = kueue::LocalQueue::of(after);
  } else if (kind == kueue::kResourceFlavors.kind) {
    flavors_.erase(key.name);
    if (after) flavors_[key.name] = kueue::ResourceFlavor::of(after);
  } else {
    Queue& queue = (kind == kueue::kCohorts.kind ? cohorts_ : queues_)[key.name];
    static_cast<kueue::ClusterQueue&>(queue) = kueue::ClusterQueue::of(after);
    recount(queue);
    release_mispredicted(queue, key.name);
    if (spec_changed) regroup();
  }
}

// The status may count an offer before our watch shows its reservation, so all our usage is subtracted. That
// errs towards seeing room, which at worst costs an offer that is turned down, and never leaves a job
// waiting.
void QuotaCache::recount(Queue& queue) {
  queue.others.clear();
  bool is_more_than_ours = queue.pending_workloads > queue.most_offers;
  for (const auto& [key, total] : queue.reserved) {
    if (const kube::Quantity rest = total - queue.ours[key]; rest > 0) queue.others[key] = rest;
    is_more_than_ours = is_more_than_ours || total > queue.most_ours[key];
  }
  // The status may also count copies that have just gone, and those must not pass for other users.
  queue.is_shared = (queue.is_shared || is_more_than_ours) &&
                    (!queue.others.empty() || queue.pending_workloads > queue.offers);
  queue.most_ours = queue.ours;
  queue.most_offers = queue.offers;
}

// A mispredicted offer keeps its assumed usage, or else every waiting job would try the same apparent room.
// Once the status counts that offer as pending, the status also counts whatever has taken the room.
void QuotaCache::release_mispredicted(Queue& queue, const std::string& name) {
  if (queue.mispredictions == 0 || queue.pending_workloads < queue.offers) return;
  ++changes_;
  for (auto& [copy, entry] : entries_) {
    if (entry.stage != Entry::kMispredicted || entry.queue != name) continue;
    for (const auto& [key, quantity] : std::exchange(entry.usage, {})) queue.ours[key] -= quantity;
  }
  recount(queue);
}

void QuotaCache::regroup() {
  std::map<std::string, std::vector<const Queue*>> by_root;
  for (const auto& [name, queue] : queues_) by_root[root_of(queue.cohort)].push_back(&queue);
  for (const auto& [name, cohort] : cohorts_) by_root[root_of(name)].push_back(&cohort);
  by_root[""].clear();
  for (auto& [name, queue] : queues_) queue.members = by_root[root_of(queue.cohort)];
}

std::string QuotaCache::root_of(std::string cohort) const {
  // The loop is bounded, because parents may form a cycle.
  for (std::size_t left = cohorts_.size(); left > 0; --left) {
    const auto found = cohorts_.find(cohort);
    if (found == cohorts_.end() || found->second.cohort.empty()) break;
    cohort = found->second.cohort;
  }
  return cohort;
}

void QuotaCache::set_synced(bool synced) {
  if (std::exchange(synced_, synced) == synced) return;
  ++changes_;
  for (auto& [name, queue] : queues_) recount(queue);
}

bool QuotaCache::update_copy(const kueue::Workload& before, const kueue::Workload& after, Instant now) {
  const kube::Key key = kube::key(after ? after : before);
  const auto known = entries_.find(key);
  const bool is_known = known != entries_.end();
  if (!after || after.is_finished()) {
    forget(key);
    return is_known;
  }
  if (after.has_working_gate()) obeys_gates_ = true;
  // Somebody has switched the feature gate off again.
  if (after.is_preempting() && after.has_closed_gate() && !after.has_working_gate()) obeys_gates_ = false;
  Entry entry =
      is_known ? known->second : Entry{Entry::kParked, cluster_queue_of({key.ns, after.queue_name()}).name};
  const Entry::Stage earlier = entry.stage;
  entry.priority = after.priority();
  if (after.has_reservation()) {
    entry.stage = Entry::kReserved;
    entry.queue = after.cluster_queue();
    entry.usage = after.usage();
  } else if (earlier == Entry::kReserved) {
    entry = {Entry::kParked, entry.queue};
  } else if (earlier == Entry::kAssumed && after.is_inadmissible()) {
    entry.stage = Entry::kMispredicted;
    entry.offered_at.reset();
  }
  put(key, entry);
  if (entry.stage == earlier) return false;
  if (earlier == Entry::kAssumed) last_answer_ = now;
  if (entry.stage == Entry::kMispredicted) release_mispredicted(queues_[entry.queue], entry.queue);
  return entry.stage != Entry::kReserved;
}

void QuotaCache::forget(const kube::Key& copy) {
  if (const auto entry = entries_.extract(copy)) count(entry.mapped(), -1);
}

void QuotaCache::put(const kube::Key& copy, Entry entry) {
  forget(copy);
  count(entries_[copy] = std::move(entry), 1);
}

void QuotaCache::count(const Entry& entry, int sign) {
  ++changes_;
  Queue& queue = queues_[entry.queue];
  for (const auto& [key, quantity] : entry.usage)
    queue.most_ours[key] = std::max(queue.most_ours[key], queue.ours[key] += sign * quantity);
  if (entry.stage != Entry::kReserved) {
    queue.most_offers = std::max(queue.most_offers, queue.offers += sign);
  } else {
    queue.priorities[entry.priority] += sign;
    if (queue.priorities[entry.priority] == 0) queue.priorities.erase(entry.priority);
  }
  if (entry.stage == Entry::kMispredicted) queue.mispredictions += sign;
  if (entry.stage == Entry::kAssumed) unanswered_ += sign;
}

std::optional<Instant> QuotaCache::offered_at(const kube::Key& copy) const {
  const auto entry = entries_.find(copy);
  return entry == entries_.end() ? std::nullopt : entry->second.offered_at;
}

std::optional<Instant> QuotaCache::silent_since() const {
  return unanswered_ > 0 ? std::optional(last_answer_) : std::nullopt;
}

const QuotaCache::Queue* QuotaCache::find(const kube::Key& local_queue) const {
  const auto local = local_queues_.find(local_queue);
  if (local == local_queues_.end()) return nullptr;
  const auto queue = queues_.find(local->second.cluster_queue);
  return queue == queues_.end() || queue->second.name.empty() ? nullptr : &queue->second;
}

const kueue::ClusterQueue& QuotaCache::cluster_queue_of(const kube::Key& local_queue) const {
  static const Queue none;
  const Queue* queue = find(local_queue);
  return queue == nullptr ? none : *queue;
}

std::vector<const kueue::ClusterQueue*> QuotaCache::cluster_queues() const {
  std::vector<const kueue::ClusterQueue*> all;
  for (const auto& [name, queue] : queues_) {
    if (!queue.name.empty()) all.push_back(&queue);
  }
  return all;
}

}  // namespace rayferry::dispatcher
