// This file predicts what a worker's Kueue would answer to an offer. Where it simplifies Kueue's rules, it
// errs towards seeing room, because the worker has the last word anyway.
#include <algorithm>

#include "dispatcher/quota/quota_cache.h"
#include "dispatcher/reason/reasons.h"

namespace rayferry::dispatcher {
namespace {

using kube::Quantity;
using kueue::FlavorResource;
using kueue::Requests;
using kueue::Usage;

template <typename Map, typename Key>
typename Map::mapped_type value_at(const Map& map, const Key& key) {
  const auto found = map.find(key);
  return found == map.end() ? typename Map::mapped_type{} : found->second;
}

bool tolerates(const Json& tolerations, const Json& taint) {
  return std::ranges::any_of(tolerations.items(), [&](const Json& toleration) {
    const auto agrees = [&](const char* field) {
      return toleration[field].str().empty() || toleration[field] == taint[field];
    };
    const std::string& test = toleration["operator"].str();
    const bool by_value = test.empty() || test == "Equal";
    return agrees("key") && agrees("effect") &&
           (!by_value || toleration["value"].str() == taint["value"].str());
  });
}

bool suits(const kueue::ResourceFlavor& flavor, const Requests::PodSet& pod_set) {
  for (const auto& [key, value] : flavor.node_labels.members()) {
    if (const Json& wanted = pod_set.node_selector[key]; wanted && wanted != value) return false;
  }
  return std::ranges::all_of(flavor.node_taints.items(), [&](const Json& taint) {
    return taint["effect"].str() == "PreferNoSchedule" || tolerates(pod_set.tolerations, taint) ||
           tolerates(flavor.tolerations, taint);
  });
}

Fit never(Reason reason) { return {.answer = Fit::kNever, .reason = std::move(reason)}; }

}  // namespace

// The flavors that a Workload would get in a queue.
struct QuotaCache::Assignment {
  std::string lacking;  // This is the resource that does not fit, or empty if all do.
  bool no_flavor_suits = false;
  std::vector<Quantity> taken;  // This has an entry for each slot of the ledger.
  bool borrows = false;
  double share_left = 1;
  bool uncertain = false;
};

// Returns how much the queue could still take.
Quantity QuotaCache::available(const Queue& queue, const FlavorResource& key, Load load) {
  const auto used_by = [&](const Queue& member) {
    return load == Load::kIdle ? 0 : value_at(member.ours, key) + value_at(member.others, key);
  };
  const kueue::ResourceQuota quota = value_at(queue.quotas, key);
  const Quantity used = used_by(queue);
  if (queue.members.empty()) return quota.nominal - used;
  Quantity lent = 0;
  for (const Queue* member : queue.members) {
    const kueue::ResourceQuota share = value_at(member->quotas, key);
    lent += share.nominal - std::max(share.guaranteed, used_by(*member));
  }
  const Quantity free = std::max<Quantity>(quota.guaranteed - used, 0) + lent;
  return quota.borrowing_limit ? std::min(free, quota.nominal + *quota.borrowing_limit - used) : free;
}

const QuotaCache::Ledger& QuotaCache::ledger_of(const Queue& queue) const {
  if (queue.ledger.change == changes_) return queue.ledger;
  Ledger& ledger = queue.ledger = {.change = changes_};
  for (const auto& [resources, flavors] : queue.resource_groups) {
    Ledger::Group& group = ledger.groups.emplace_back(Ledger::Group{{resources.begin(), resources.end()}});
    for (const std::string& name : flavors) {
      Ledger::Flavor& flavor = group.flavors.emplace_back(Ledger::Flavor{value_at(flavors_, name)});
      for (const std::string& resource : group.resources) {
        const FlavorResource key{name, resource};
        const Quantity nominal = value_at(queue.quotas, key).nominal;
        flavor.slots.push_back({key, ledger.size++, nominal,
                                nominal - value_at(queue.ours, key) - value_at(queue.others, key),
                                available(queue, key, Load::kPresent), available(queue, key, Load::kIdle)});
      }
    }
  }
  return ledger;
}

// As in Kueue, each pod set takes, in each resource group, the first flavor that has room for it.
QuotaCache::Assignment QuotaCache::assign(const Queue& queue, const Requests& requests, const Usage& credit,
                                          Load load) const {
  const Ledger& ledger = ledger_of(queue);
  Assignment result{.taken = std::vector<Quantity>(ledger.size)};
  for (const Requests::PodSet& pod_set : requests.pod_sets) {
    const auto is_wanted = [&](const std::string& resource) { return pod_set.resources.contains(resource); };
    const auto lacks = [&](const Ledger::Slot& slot) {
      const auto wanted = pod_set.resources.find(slot.key.second);
      const Quantity free = load == Load::kIdle ? slot.available_when_idle : slot.available;
      return wanted != pod_set.resources.end() &&
             wanted->second > free + value_at(credit, slot.key) - result.taken[slot.index];
    };
    for (const auto& request : pod_set.resources) {
      const auto has_it = [&](const Ledger::Group& group) { return group.resources.contains(request.first); };
      if (request.first != "pods" && std::ranges::none_of(ledger.groups, has_it))
        return {.lacking = request.first, .uncertain = !kueue::is_extended(request.first)};
    }
    for (const Ledger::Group& group : ledger.groups) {
      const auto first_wanted = std::ranges::find_if(group.resources, is_wanted);
      if (first_wanted == group.resources.end()) continue;
      const std::string* lacking = nullptr;
      const auto flavor = std::ranges::find_if(group.flavors, [&](const Ledger::Flavor& one) {
        if (!suits(one.nodes, pod_set)) return false;
        const auto slot = std::ranges::find_if(one.slots, lacks);
        if (slot != one.slots.end()) lacking = &slot->key.second;
        return slot == one.slots.end();
      });
      if (flavor == group.flavors.end()) {
        return {.lacking = lacking != nullptr ? *lacking : *first_wanted,
                .no_flavor_suits = lacking == nullptr,
                .uncertain = requests.has_node_affinity && group.flavors.size() > 1};
      }
      for (const Ledger::Slot& slot : flavor->slots) {
        const auto wanted = pod_set.resources.find(slot.key.second);
        if (wanted == pod_set.resources.end()) continue;
        const Quantity left =
            slot.unused_nominal + value_at(credit, slot.key) - (result.taken[slot.index] += wanted->second);
        result.borrows = result.borrows || left < 0;
        result.share_left =
            std::min(result.share_left,
                     static_cast<double>(left) / static_cast<double>(std::max<Quantity>(slot.nominal, 1)));
      }
    }
  }
  return result;
}

std::map<std::string, Quantity> QuotaCache::room_for(const kube::Key& local_queue,
                                                     const Requests& requests) const {
  if (!synced_) return {};
  const Queue* queue = find(local_queue);
  if (queue == nullptr) return {{"pods", 0}};
  std::map<std::string, Quantity> room;
  for (const Ledger::Group& group : ledger_of(*queue).groups) {
    for (const Ledger::Flavor& flavor : group.flavors) {
      for (const Ledger::Slot& slot : flavor.slots) {
        const bool is_usable = std::ranges::any_of(requests.pod_sets, [&](const Requests::PodSet& pod_set) {
          return pod_set.resources.contains(slot.key.second) && suits(flavor.nodes, pod_set);
        });
        room[slot.key.second] += is_usable ? std::max<Quantity>(slot.available, 0) : 0;
      }
    }
  }
  return room;
}

Prospect QuotaCache::prospect(const kube::Key& local_queue, std::int64_t priority) const {
  const Queue* queue = find(local_queue);
  return queue == nullptr ? Prospect::kNone : prospect_in(*queue, priority);
}

Prospect QuotaCache::prospect_in(const Queue& queue, std::int64_t priority) {
  const bool has_lower = !queue.priorities.empty() && queue.priorities.begin()->first < priority;
  if ((!queue.members.empty() && queue.reclaims_within_cohort) ||
      (queue.preempts_within_queue && (has_lower || !queue.others.empty())))
    return Prospect::kPreemption;
  const bool is_contested = queue.is_shared || std::ranges::any_of(queue.members, &Queue::is_shared) ||
                            queue.mispredictions > 0 || queue.strict_fifo;
  return is_contested ? Prospect::kTurn : Prospect::kNone;
}

// Kueue takes the lowest priorities first.
PreemptionCost QuotaCache::preemption_cost(const kube::Key& local_queue, const Requests& requests) const {
  const Queue* queue = find(local_queue);
  if (queue == nullptr) return {};
  std::vector<const Entry*> victims;
  for (const auto& [copy, entry] : entries_) {
    if (entry.stage == Entry::kReserved && entry.queue == queue->name && entry.priority < requests.priority)
      victims.push_back(&entry);
  }
  std::ranges::stable_sort(victims, {}, &Entry::priority);
  Usage credit;
  int count = 0;
  for (const Entry* victim : victims) {
    for (const auto& [key, quantity] : victim->usage) credit[key] += quantity;
    ++count;
    if (assign(*queue, requests, credit, Load::kPresent).lacking.empty()) return {victim->priority, count};
  }
  return {};
}

Fit QuotaCache::fit(const kube::Key& local_queue, const Requests& requests, const kube::Key& own) const {
  if (!synced_) return {};
  const Queue* queue = find(local_queue);
  if (queue == nullptr) return fit_when_idle(local_queue, requests);
  if (local_queues_.at(local_queue).stopped || queue->stopped) return never(reason::kQueueStopped());
  if (queue->inactive) return never(reason::kQueueInactive(*queue->inactive));

  const auto entry = own.name.empty() ? entries_.end() : entries_.find(own);
  Assignment now =
      assign(*queue, requests, entry == entries_.end() ? Usage{} : entry->second.usage, Load::kPresent);
  if (now.lacking.empty()) return {now.borrows ? Fit::kBorrowed : Fit::kFree, now.share_left};
  if (Fit idle = fit_when_idle(*queue, requests); idle.answer == Fit::kNever) return idle;
  if (requests.allows_partial_admission()) return {};
  return {.answer = Fit::kFull,
          .prospect = prospect_in(*queue, requests.priority),
          .lacking = std::move(now.lacking)};
}

Quantity QuotaCache::ceiling(const Queue& queue, const Requests& requests,
                             const std::string& resource) const {
  Quantity most = 0;
  for (const auto& [key, quota] : queue.quotas) {
    const auto may_use = [&, &flavor = key.first](const Requests::PodSet& pod_set) {
      return pod_set.resources.contains(resource) && suits(value_at(flavors_, flavor), pod_set);
    };
    if (key.second == resource && std::ranges::any_of(requests.pod_sets, may_use))
      most = std::max(most, available(queue, key, Load::kIdle));
  }
  return most;
}

Usage QuotaCache::ceilings(const kube::Key& local_queue) const {
  const Queue* queue = find(local_queue);
  if (queue == nullptr) return {};
  Usage most;
  for (const auto& [key, quota] : queue->quotas) most[key] = available(*queue, key, Load::kIdle);
  return most;
}

kueue::ResourceFlavor QuotaCache::flavor(const std::string& name) const { return value_at(flavors_, name); }

Fit QuotaCache::fit_when_idle(const kube::Key& local_queue, const Requests& requests) const {
  if (!has(local_queue)) return never(reason::kNoLocalQueue(local_queue.str()));
  const Queue* queue = find(local_queue);
  return queue == nullptr ? never(reason::kNoClusterQueue()) : fit_when_idle(*queue, requests);
}

Fit QuotaCache::fit_when_idle(const Queue& queue, const Requests& requests) const {
  if (requests.allows_partial_admission()) return fit_when_idle(queue, requests.minimum());
  const Assignment idle = assign(queue, requests, {}, Load::kIdle);
  if (idle.lacking.empty()) return {Fit::kFree};
  const auto& code = idle.no_flavor_suits ? reason::kNoSuitableFlavor : reason::kTooSmall;
  return {.answer = Fit::kNever,
          .reason = code(idle.lacking),
          .uncertain = idle.uncertain,
          .lacking = idle.lacking,
          .ceiling = ceiling(queue, requests, idle.lacking)};
}

Usage QuotaCache::usage_of(const Queue& queue, const Assignment& assignment) const {
  Usage usage;
  for (const Ledger::Group& group : ledger_of(queue).groups) {
    for (const Ledger::Flavor& flavor : group.flavors) {
      for (const Ledger::Slot& slot : flavor.slots) {
        if (assignment.taken[slot.index] > 0) usage[slot.key] = assignment.taken[slot.index];
      }
    }
  }
  return usage;
}

void QuotaCache::assume(const kube::Key& copy, const std::string& local_queue, const Requests& requests,
                        Instant now) {
  forget(copy);
  const Queue* queue = synced_ ? find({copy.ns, local_queue}) : nullptr;
  const Assignment found = queue == nullptr ? Assignment{} : assign(*queue, requests, {}, Load::kPresent);
  const std::string name = queue == nullptr ? "" : queue->name;
  if (!found.lacking.empty() && !requests.allows_partial_admission())
    return put(copy, {Entry::kParked, name});
  if (unanswered_ == 0) last_answer_ = now;
  put(copy, {Entry::kAssumed, name, found.taken.empty() ? Usage{} : usage_of(*queue, found),
             requests.priority, now});
}

}  // namespace rayferry::dispatcher
