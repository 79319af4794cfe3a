#include "dispatcher/placement/pending_queue.h"

#include <algorithm>
#include <cmath>

#include "dispatcher/placement/size_index.h"

namespace rayferry::dispatcher {
namespace {

// Without this limit, a backlog of unlike jobs would put thousands of offers on the workers.
constexpr std::size_t kOldestInFront = 16;

using Member = std::pair<Rank, ObjectRef>;

using Quantities = std::map<std::string, kube::Quantity>;

Quantities totals_of(const kueue::Requests& requests) {
  Quantities totals;
  for (const kueue::Requests::PodSet& pod_set : requests.pod_sets) {
    for (const auto& [resource, quantity] : pod_set.resources) totals[resource] += quantity;
  }
  return totals;
}

// A resource that is missing counts as unlimited.
Amounts amounts_of(const std::vector<std::string>& resources, const Quantities& quantities) {
  Amounts amounts{};
  for (std::size_t i = 0; i < std::min(resources.size(), amounts.size()); ++i) {
    const auto found = quantities.find(resources[i]);
    amounts[i] = found == quantities.end() ? HUGE_VALF : static_cast<float>(found->second);
  }
  return amounts;
}

std::string group_key(const PendingEntry& entry) {
  const kueue::Requests& requests = entry.requests;
  std::string key = fmt::format("{} {} {} {}", entry.queue.str(), requests.priority,
                                requests.allows_partial_admission(), requests.has_node_affinity);
  for (const kueue::Requests::PodSet& pod_set : requests.pod_sets) {
    for (const auto& [resource, quantity] : pod_set.resources) key.append(" ").append(resource);
    key += pod_set.node_selector.dump() + pod_set.tolerations.dump();
  }
  return key + join(entry.workers, ",");
}

std::vector<kube::Quantity> class_key(const kueue::Requests& requests) {
  std::vector<kube::Quantity> key;
  for (const kueue::Requests::PodSet& pod_set : requests.pod_sets) {
    for (const auto& [resource, quantity] : pod_set.resources) key.push_back(quantity);
  }
  return key;
}

struct Class {
  kueue::Requests requests;
  Amounts size;  // These are the totals, in the order of the group's resources.
  std::set<Member> members;

  const Member& first() const { return *members.begin(); }
};

// How far a search for a job that fits on one worker has come.
struct Cursor {
  Member at;
  bool has_passed = false;
  friend auto operator<=>(const Cursor&, const Cursor&) = default;
};

struct Group {
  std::string_view key;
  kube::Key queue;
  std::int64_t minus_priority = 0;
  std::vector<std::string> resources;
  std::vector<std::string> workers;
  // For each worker, this is the worst prospect that any job in front may have been decided with.
  std::vector<Prospect> prospects;
  bool has_had_prospects = false;  // Until it has, none of its jobs cares whether it is in front.
  std::set<Member> front;          // This is kept only from then on.
  // Since the fleet last changed, a stale job that fitted on one of these has turned out not to be allowed
  // there.
  std::set<const Cluster*> ruled_out;
  std::map<std::vector<kube::Quantity>, Class> classes;
  SizeIndex<Member, const Class*> by_rank;  // The key is the first member.
  std::map<const Cluster*, Cursor> cursors;

  std::optional<std::size_t> index_of(const std::string& worker) const {
    const auto found = std::ranges::lower_bound(workers, worker);
    return found != workers.end() && *found == worker ? std::optional(found - workers.begin()) : std::nullopt;
  }
};

// No job of the group that is before the cursor fits on the worker.
struct Search {
  Cursor cursor;
  Group* group;
  const Cluster* worker;

  bool operator<(const Search& other) const {
    return std::tie(cursor, group->key, worker->name) <
           std::tie(other.cursor, other.group->key, other.worker->name);
  }
};

struct Position {
  Group* group;
  Class* alike;
  Rank rank;
  std::size_t fleet_state;
};

bool takes_jobs(const Cluster& worker) {
  return worker.active() && !worker.settings.cordoned && !worker.settings.out_of_service;
}

}  // namespace

struct PendingQueue::State {
  std::function<void(const ObjectRef&)> enqueue;
  std::map<std::string, Group> groups;
  std::map<ObjectRef, Position> positions;
  std::set<Search> searches;
  std::size_t fleet_state = 0;
  bool may_have_stale = false;

  bool is_stale(const ObjectRef& job) const { return positions.at(job).fleet_state != fleet_state; }

  // The oldest jobs may all be too large to preempt enough, or to get a turn, so the smallest are in front
  // too.
  static std::set<Member> front_of(const Group& group) {
    std::set<Member> front;
    for (auto next = group.by_rank.begin(); next != group.by_rank.end() && front.size() < kOldestInFront;
         ++next)
      front.insert(next->first);
    for (const Class* smallest : group.by_rank.smallest()) front.insert(smallest->first());
    return front;
  }

  // Enqueues the jobs that have come to the front, or have left it.
  void update_front(Group& group) const {
    if (!group.has_had_prospects) return;
    const std::set<Member> earlier = std::exchange(group.front, front_of(group));
    std::vector<Member> moved;
    std::ranges::set_symmetric_difference(earlier, group.front, std::back_inserter(moved));
    for (const auto& [rank, job] : moved) {
      if (positions.contains(job)) enqueue(job);
    }
  }

  // Whether jobs of lower priority may keep offers on full workers depends on who waits ahead of them.
  void enqueue_fronts_below(const Group& changed) const {
    for (const auto& [key, group] : groups) {
      if (group.minus_priority <= changed.minus_priority) continue;
      for (const auto& [rank, job] : group.front) enqueue(job);
    }
  }

  Group& group_for(const PendingEntry& entry, Rank rank) {
    const auto [place, is_new] = groups.try_emplace(group_key(entry));
    Group& group = place->second;
    if (is_new) {
      group.key = place->first;
      group.queue = entry.queue;
      group.minus_priority = rank.minus_priority;
      for (const auto& [resource, total] : totals_of(entry.requests)) group.resources.push_back(resource);
      group.workers = entry.workers;
      group.prospects = entry.prospects;
      enqueue_fronts_below(group);
    }
    for (std::size_t i = 0; i < group.prospects.size(); ++i) {
      group.prospects[i] = std::min(group.prospects[i], entry.prospects[i]);
      group.has_had_prospects = group.has_had_prospects || entry.prospects[i] != Prospect::kNone;
    }
    return group;
  }

  static Class& class_for(Group& group, kueue::Requests requests) {
    const auto [place, is_new] = group.classes.try_emplace(class_key(requests));
    if (!is_new) return place->second;
    place->second.size = amounts_of(group.resources, totals_of(requests));
    place->second.requests = std::move(requests);
    return place->second;
  }

  void join(const ObjectRef& job, const Position& position) {
    positions.emplace(job, position);
    Class& alike = *position.alike;
    const auto member = alike.members.emplace(position.rank, job).first;
    if (member == alike.members.begin()) {
      if (alike.members.size() > 1) position.group->by_rank.erase(*std::next(member));
      position.group->by_rank.insert(*member, &alike);
    }
    update_front(*position.group);
  }

  void leave(const ObjectRef& job) {
    const Position position = positions.extract(job).mapped();
    Group& group = *position.group;
    Class& alike = *position.alike;
    const Member member(position.rank, job);
    const bool was_first = alike.first() == member;
    alike.members.erase(member);
    if (!was_first) return;
    group.by_rank.erase(member);
    if (alike.members.empty()) {
      group.classes.erase(class_key(alike.requests));
    } else {
      group.by_rank.insert(alike.first(), &alike);
    }
    update_front(group);
    if (!group.classes.empty()) return;
    while (!group.cursors.empty()) set_cursor(group, *group.cursors.begin()->first, std::nullopt);
    enqueue_fronts_below(group);
    groups.erase(std::string(group.key));
  }

  // Otherwise an idle worker that the group may not use would have all of its stale jobs decided at once.
  static void note_ruled_out(Group& group, const Member& decided, const PendingEntry& entry) {
    for (const auto& [worker, cursor] : group.cursors) {
      if (cursor == Cursor{decided, true} && !std::ranges::binary_search(entry.workers, worker->name))
        group.ruled_out.insert(worker);
    }
  }

  void set_cursor(Group& group, const Cluster& worker, const std::optional<Cursor>& cursor) {
    if (const auto earlier = group.cursors.extract(&worker))
      searches.erase({earlier.mapped(), &group, &worker});
    if (!cursor) return;
    group.cursors.emplace(&worker, *cursor);
    searches.insert({*cursor, &group, &worker});
  }

  const Class* first_that_fits(const Group& group, const Cluster& worker, const Cursor& cursor) const {
    // A stale job may be able to use a worker that it could not use when it was decided.
    const bool is_awaited = group.index_of(worker.name).has_value();
    if (!takes_jobs(worker) || (!is_awaited && group.ruled_out.contains(&worker))) return nullptr;
    const kube::Key queue = worker.queue_for(group.queue);
    const Amounts room =
        amounts_of(group.resources, worker.quota.room_for(queue, group.classes.begin()->second.requests));
    return group.by_rank.find(cursor.at, room, [&](const Class& alike) {
      return !(cursor.has_passed && alike.first() == cursor.at) &&
             (is_awaited || is_stale(alike.first().second)) &&
             worker.quota.fit(queue, alike.requests).may_fit();
    });
  }
};

PendingQueue::PendingQueue(std::function<void(const ObjectRef&)> enqueue)
    : state_(std::make_unique<State>(State{std::move(enqueue)})) {}
PendingQueue::~PendingQueue() = default;

void PendingQueue::clear() { state_ = std::make_unique<State>(State{state_->enqueue}); }

bool PendingQueue::contains(const ObjectRef& job) const { return state_->positions.contains(job); }

void PendingQueue::update(const ObjectRef& job, Rank rank, std::optional<PendingEntry> entry) {
  State& s = *state_;
  const auto known = s.positions.find(job);
  if (known != s.positions.end()) {
    Position& position = known->second;
    if (entry) State::note_ruled_out(*position.group, {position.rank, job}, *entry);
    if (entry && rank == position.rank && entry->requests == position.alike->requests &&
        entry->queue == position.group->queue && entry->workers == position.group->workers) {
      position.fleet_state = s.fleet_state;
      return s.update_front(s.group_for(*entry, rank));
    }
    s.leave(job);
  }
  if (!entry) return;
  Group& group = s.group_for(*entry, rank);
  s.join(job, {&group, &State::class_for(group, std::move(entry->requests)), rank, s.fleet_state});
}

Standing PendingQueue::standing(const ObjectRef& job, Rank rank, const PendingEntry& entry) const {
  // A job that comes to the front only by this decision is enqueued again.
  const auto group = state_->groups.find(group_key(entry));
  if (group != state_->groups.end() && !group->second.front.contains({rank, job}))
    return {.is_in_front = false};
  return {.is_outranked = std::ranges::any_of(state_->groups, [&](const auto& named) {
            const Group& other = named.second;
            return other.minus_priority < rank.minus_priority &&
                   std::ranges::any_of(entry.workers, [&](const std::string& worker) {
                     return other.index_of(worker).has_value();
                   });
          })};
}

void PendingQueue::on_quota_freed(const Cluster& worker) {
  if (!takes_jobs(worker)) return;
  for (auto& [key, group] : state_->groups) {
    const auto index = group.index_of(worker.name);
    if (!index && !state_->may_have_stale) continue;
    const Class* next = state_->first_that_fits(group, worker, {group.by_rank.begin()->first});
    state_->set_cursor(group, worker, next != nullptr ? std::optional(Cursor{next->first()}) : std::nullopt);
    if (!index) continue;
    const Prospect prospect = worker.quota.prospect(worker.queue_for(group.queue), -group.minus_priority);
    if (std::exchange(group.prospects[*index], prospect) >= prospect) continue;
    group.has_had_prospects = true;
    group.front.clear();
    state_->update_front(group);
  }
}

// A search only ever moves to later jobs, so the first one that is still right has found the first job that
// fits.
void PendingQueue::enqueue_next(std::optional<Rank> limit) {
  State& s = *state_;
  while (!s.searches.empty() && (!limit || s.searches.begin()->cursor.at.first <= *limit)) {
    const auto [cursor, group, worker] = *s.searches.begin();
    const Class* found = s.first_that_fits(*group, *worker, cursor);
    if (found == nullptr || found->first() != cursor.at) {
      s.set_cursor(*group, *worker, found != nullptr ? std::optional(Cursor{found->first()}) : std::nullopt);
      continue;
    }
    // The job's decision considers all workers.
    while (s.searches.begin()->cursor == cursor)
      s.set_cursor(*s.searches.begin()->group, *s.searches.begin()->worker, Cursor{cursor.at, true});
    return s.enqueue(cursor.at.second);
  }
}

void PendingQueue::set_fleet_state(std::size_t state) {
  if (std::exchange(state_->fleet_state, state) == state) return;
  state_->may_have_stale = true;
  for (auto& [key, group] : state_->groups) group.ruled_out.clear();
}

bool PendingQueue::refresh(std::size_t count) {
  if (!state_->may_have_stale) return false;
  std::vector<std::pair<Rank, const ObjectRef*>> stale;
  for (const auto& [job, position] : state_->positions) {
    if (position.fleet_state != state_->fleet_state) stale.emplace_back(position.rank, &job);
  }
  const auto end =
      stale.begin() + std::min<std::ptrdiff_t>(std::ssize(stale), static_cast<std::ptrdiff_t>(count));
  std::partial_sort(stale.begin(), end, stale.end(), [](const auto& a, const auto& b) {
    return std::tie(a.first, *a.second) < std::tie(b.first, *b.second);
  });
  std::for_each(stale.begin(), end, [&](const auto& one) { state_->enqueue(*one.second); });
  return state_->may_have_stale = !stale.empty();
}

}  // namespace rayferry::dispatcher
