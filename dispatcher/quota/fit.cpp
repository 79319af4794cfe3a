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

constexpr std::size_t kMaxKnownFits = 32;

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

bool covers(const kueue::ClusterQueue::ResourceGroup& group, const std::string& resource) {
  return std::ranges::count(group.resources, resource) > 0;
}

}  // namespace

// The flavors that a Workload would get in a queue.
struct QuotaCache::Assignment {
  std::string lacking;  // This is the resource that does not fit, or empty if all do.
  bool no_flavor_suits = false;
  Usage taken;
  bool borrows = false;
  double share_left = 1;
  bool uncertain = false;
};

// Returns how much the queue could still take, beyond what it uses and `taken`.
Quantity QuotaCache::available(const Queue& queue, const FlavorResource& key, Quantity taken, Load load) {
  const auto used_by = [&](const Queue& member) {
    const Quantity present =
        load == Load::kIdle ? 0 : value_at(member.ours, key) + value_at(member.others, key);
    return present + (&member == &queue ? taken : 0);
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

// As in Kueue, each pod set takes, in each resource group, the first flavor that has room for it.
QuotaCache::Assignment QuotaCache::assign(const Queue& queue, const Requests& requests, Usage taken,
                                          Load load) const {
  Assignment result{.taken = std::move(taken)};
  for (const Requests::PodSet& pod_set : requests.pod_sets) {
    for (const auto& request : pod_set.resources) {
      const auto has_it = [&](const auto& group) { return covers(group, request.first); };
      if (request.first != "pods" && std::ranges::none_of(queue.resource_groups, has_it))
        return {.lacking = request.first, .uncertain = !kueue::is_extended(request.first)};
    }
    for (const auto& group : queue.resource_groups) {
      std::vector<std::pair<std::string, Quantity>> wanted;
      for (const auto& request : pod_set.resources) {
        if (covers(group, request.first)) wanted.emplace_back(request);
      }
      if (wanted.empty()) continue;
      Assignment failure{wanted.front().first, true};
      failure.uncertain = requests.has_node_affinity && group.flavors.size() > 1;
      const std::string* flavor = nullptr;
      for (const std::string& name : group.flavors) {
        if (flavor != nullptr || !suits(value_at(flavors_, name), pod_set)) continue;
        const auto lacking = std::ranges::find_if(wanted, [&](const auto& request) {
          const FlavorResource key{name, request.first};
          return request.second > available(queue, key, value_at(result.taken, key), load);
        });
        failure.no_flavor_suits = false;
        lacking == wanted.end() ? void(flavor = &name) : void(failure.lacking = lacking->first);
      }
      if (flavor == nullptr) return failure;
      for (const auto& [resource, quantity] : wanted) {
        const FlavorResource key{*flavor, resource};
        const Quantity nominal = value_at(queue.quotas, key).nominal;
        const Quantity left = nominal - value_at(queue.ours, key) - value_at(queue.others, key) -
                              (result.taken[key] += quantity);
        result.borrows = result.borrows || left < 0;
        result.share_left =
            std::min(result.share_left,
                     static_cast<double>(left) / static_cast<double>(std::max<Quantity>(nominal, 1)));
      }
    }
  }
  return result;
}

bool QuotaCache::may_preempt(const Queue& queue, const Requests& requests) {
  if (!queue.members.empty() && queue.reclaims_within_cohort) return true;
  const bool has_lower = !queue.priorities.empty() && queue.priorities.begin()->first < requests.priority;
  return queue.preempts_within_queue && (has_lower || !queue.others.empty());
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
    for (const auto& [key, quantity] : victim->usage) credit[key] -= quantity;
    ++count;
    if (assign(*queue, requests, credit, Load::kPresent).lacking.empty()) return {victim->priority, count};
  }
  return {};
}

Fit QuotaCache::fit(const kube::Key& local_queue, const Requests& requests, const kube::Key& own) const {
  if (!synced_) return {};
  if (const auto entry = entries_.find(own); entry != entries_.end()) {
    Usage credit;
    for (const auto& [key, quantity] : entry->second.usage) credit[key] = -quantity;
    return predict(local_queue, requests, std::move(credit));
  }
  for (const KnownFit& known : known_fits_) {
    if (known.local_queue == local_queue && known.requests == requests) return known.fit;
  }
  if (known_fits_.size() == kMaxKnownFits) known_fits_.erase(known_fits_.begin());
  return known_fits_.emplace_back(KnownFit{local_queue, requests, predict(local_queue, requests, {})}).fit;
}

Quantity QuotaCache::ceiling(const Queue& queue, const Requests& requests,
                             const std::string& resource) const {
  Quantity most = 0;
  for (const auto& [key, quota] : queue.quotas) {
    const auto may_use = [&, &flavor = key.first](const Requests::PodSet& pod_set) {
      return pod_set.resources.contains(resource) && suits(value_at(flavors_, flavor), pod_set);
    };
    if (key.second == resource && std::ranges::any_of(requests.pod_sets, may_use))
      most = std::max(most, available(queue, key, 0, Load::kIdle));
  }
  return most;
}

Usage QuotaCache::ceilings(const kube::Key& local_queue) const {
  const Queue* queue = find(local_queue);
  if (queue == nullptr) return {};
  Usage most;
  for (const auto& [key, quota] : queue->quotas) most[key] = available(*queue, key, 0, Load::kIdle);
  return most;
}

kueue::ResourceFlavor QuotaCache::flavor(const std::string& name) const { return value_at(flavors_, name); }

Fit QuotaCache::fit_when_idle(const kube::Key& local_queue, const Requests& requests) const {
  if (!has(local_queue)) return never(reason::kNoLocalQueue(local_queue.str()));
  const Queue* queue = find(local_queue);
  if (queue == nullptr) return never(reason::kNoClusterQueue());
  const Assignment idle = assign(*queue, requests, {}, Load::kIdle);
  if (idle.lacking.empty() || requests.allows_partial_admission) return {Fit::kFree};
  const auto& code = idle.no_flavor_suits ? reason::kNoSuitableFlavor : reason::kTooSmall;
  return {.answer = Fit::kNever,
          .reason = code(idle.lacking),
          .uncertain = idle.uncertain,
          .lacking = idle.lacking,
          .ceiling = ceiling(*queue, requests, idle.lacking)};
}

Fit QuotaCache::predict(const kube::Key& local_queue, const Requests& requests, Usage credit) const {
  const Queue* queue = find(local_queue);
  if (queue == nullptr) return fit_when_idle(local_queue, requests);
  if (local_queues_.at(local_queue).stopped || queue->stopped) return never(reason::kQueueStopped());
  if (queue->inactive) return never(reason::kQueueInactive(*queue->inactive));

  const Assignment now = assign(*queue, requests, std::move(credit), Load::kPresent);
  if (now.lacking.empty()) return {now.borrows ? Fit::kBorrowed : Fit::kFree, now.share_left};
  if (requests.allows_partial_admission) return {};
  if (Fit idle = fit_when_idle(local_queue, requests); idle.answer == Fit::kNever) return idle;
  const auto used_by_others = [](const Queue* member) {
    return !member->others.empty() || member->others_wait;
  };
  return {.answer = Fit::kFull,
          .reason = reason::kFull(now.lacking),
          .may_preempt = may_preempt(*queue, requests),
          .contested = used_by_others(queue) || std::ranges::any_of(queue->members, used_by_others) ||
                       queue->mispredictions > 0 || queue->strict_fifo};
}

void QuotaCache::assume(const kube::Key& copy, const std::string& local_queue, const Requests& requests,
                        Instant now) {
  forget(copy);
  const Queue* queue = synced_ ? find({copy.ns, local_queue}) : nullptr;
  Assignment found = queue == nullptr ? Assignment{} : assign(*queue, requests, {}, Load::kPresent);
  const std::string name = queue == nullptr ? "" : queue->name;
  if (!found.lacking.empty() && !requests.allows_partial_admission) return put(copy, {Entry::kParked, name});
  if (unanswered_ == 0) last_answer_ = now;
  put(copy, {Entry::kAssumed, name, std::move(found.taken), requests.priority, now});
}

}  // namespace rayferry::dispatcher
