#include <algorithm>

#include "base/text.h"
#include "dispatcher/quota/quota_cache.h"

// Predicts what a worker's Kueue would answer. Where it simplifies, it errs towards room: the offer decides.
namespace rayferry::dispatcher {
namespace {

using kube::Quantity;

constexpr std::size_t kMostAnswers = 32;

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

bool suits(const Json& flavor, const Demand::PodSet& pod_set) {
  for (const auto& [key, value] : flavor["nodeLabels"].members()) {
    if (const Json& wanted = pod_set.node_selector[key]; wanted && wanted != value) return false;
  }
  return std::ranges::all_of(flavor["nodeTaints"].items(), [&](const Json& taint) {
    return taint["effect"].str() == "PreferNoSchedule" || tolerates(pod_set.tolerations, taint) ||
           tolerates(flavor["tolerations"], taint);
  });
}

bool covers(const Json& group, const std::string& resource) {
  return std::ranges::any_of(group["coveredResources"].items(),
                             [&](const Json& name) { return name.str() == resource; });
}

bool is_set(const Json& policy, std::string_view off) { return !policy.str().empty() && policy.str() != off; }

}  // namespace

struct Quota::Fit {
  std::string lacking;  // A resource; empty if it fits.
  Usage taken;
  bool borrows = false;
  double share_left = 1;
  bool unsure = false;
};

// What the queue could still take, beyond what it uses and `more`.
Quantity Quota::available(const Queue& queue, const Slot& slot, Quantity more, Load load) {
  const auto used_by = [&](const Queue& member) {
    const Quantity present =
        load == Load::kNone ? 0 : value_at(member.ours, slot) + value_at(member.others, slot);
    return present + (&member == &queue ? more : 0);
  };
  const Limit limit = value_at(queue.limits, slot);
  const Quantity used = used_by(queue);
  if (queue.cohort.empty()) return limit.nominal - used;
  Quantity pool = 0;
  for (const Queue* member : queue.cohort) {
    const Limit share = value_at(member->limits, slot);
    pool += share.nominal - std::max(share.kept, used_by(*member));
  }
  const Quantity free = std::max<Quantity>(limit.kept - used, 0) + pool;
  return limit.borrowing ? std::min(free, limit.nominal + *limit.borrowing - used) : free;
}

// As Kueue does: each pod set takes, in each resource group, the first flavor that has room for it.
Quota::Fit Quota::fit(const Queue& queue, const Demand& demand, Usage taken, Load load) const {
  Fit fit{.taken = std::move(taken)};
  const auto& groups = queue.object["spec"]["resourceGroups"].items();
  for (const Demand::PodSet& pod_set : demand.pod_sets) {
    for (const auto& request : pod_set.requests) {
      const auto has_it = [&](const Json& group) { return covers(group, request.first); };
      if (request.first != "pods" && std::ranges::none_of(groups, has_it))
        return {.lacking = request.first, .unsure = !is_extended(request.first)};
    }
    for (const Json& group : groups) {
      std::vector<std::pair<std::string, Quantity>> wanted;
      for (const auto& request : pod_set.requests) {
        if (covers(group, request.first)) wanted.emplace_back(request);
      }
      if (wanted.empty()) continue;
      std::string lacking = wanted.front().first + " on nodes that suit the job";
      const auto& flavors = group["flavors"].items();
      const auto flavor = std::ranges::find_if(flavors, [&](const Json& candidate) {
        const std::string& name = candidate["name"].str();
        return suits(value_at(flavors_, name), pod_set) &&
               std::ranges::all_of(wanted, [&](const auto& request) {
                 const Slot slot{name, request.first};
                 const bool fits = request.second <= available(queue, slot, value_at(fit.taken, slot), load);
                 if (!fits) lacking = request.first;
                 return fits;
               });
      });
      if (flavor == flavors.end())
        return {.lacking = lacking, .unsure = demand.has_affinity && flavors.size() > 1};
      for (const auto& [resource, quantity] : wanted) {
        const Slot slot{(*flavor)["name"].str(), resource};
        const Quantity nominal = value_at(queue.limits, slot).nominal;
        const Quantity left = nominal - value_at(queue.ours, slot) - value_at(queue.others, slot) -
                              (fit.taken[slot] += quantity);
        fit.borrows = fit.borrows || left < 0;
        fit.share_left = std::min(
            fit.share_left, static_cast<double>(left) / static_cast<double>(std::max<Quantity>(nominal, 1)));
      }
    }
  }
  return fit;
}

bool Quota::may_preempt(const Queue& queue, const Demand& demand) {
  const Json& policy = queue.object["spec"]["preemption"];
  if (!queue.cohort.empty() && is_set(policy["reclaimWithinCohort"], "Never")) return true;
  if (!is_set(policy["withinClusterQueue"], "Never")) return false;
  if (!queue.others.empty()) return true;
  if (queue.priorities.empty()) return false;
  const std::int64_t lowest = queue.priorities.begin()->first;
  return lowest < demand.priority;
}

Room Quota::room(const kube::Key& local_queue, const Demand& demand, const kube::Key& own) const {
  if (!readable_) return {};
  if (const auto claim = claims_.find(own); claim != claims_.end()) {
    Usage credit;
    for (const auto& [slot, quantity] : claim->second.usage) credit[slot] = -quantity;
    return work_out_room(local_queue, demand, std::move(credit));
  }
  for (const Answer& known : answers_) {
    if (known.local_queue == local_queue && known.demand == demand) return known.room;
  }
  if (answers_.size() == kMostAnswers) answers_.erase(answers_.begin());
  return answers_.emplace_back(Answer{local_queue, demand, work_out_room(local_queue, demand, {})}).room;
}

Room Quota::work_out_room(const kube::Key& local_queue, const Demand& demand, Usage credit) const {
  const auto never = [](std::string reason) {
    return Room{.answer = Room::kNever, .reason = std::move(reason)};
  };
  const Json local = value_at(local_queues_, local_queue);
  if (!local) return never("it has no LocalQueue " + printable(local_queue.str()));
  const Queue* queue = find(local_queue);
  if (queue == nullptr) return never("the ClusterQueue of its LocalQueue is missing");
  const Json& spec = queue->object["spec"];
  if (is_set(local["spec"]["stopPolicy"], "None") || is_set(spec["stopPolicy"], "None")) {
    return never("its queue is stopped");
  }
  if (const Json& active = kube::condition(queue->object, "Active"); active["status"].str() == "False") {
    return never("its ClusterQueue is inactive: " + printable(shorten(active["message"].str(), 200)));
  }

  const Fit now = fit(*queue, demand, std::move(credit), Load::kPresent);
  if (now.lacking.empty()) return {now.borrows ? Room::kBorrowed : Room::kFree, now.share_left};
  if (demand.shrinks) return {};
  if (const Fit ever = fit(*queue, demand, {}, Load::kNone); !ever.lacking.empty()) {
    return {.answer = Room::kNever,
            .reason = "even when idle it has too little quota for " + ever.lacking,
            .unsure = ever.unsure};
  }
  const auto used_by_others = [](const Queue* member) {
    return !member->others.empty() || member->others_wait;
  };
  return {.answer = Room::kFull,
          .reason = "not enough free quota for " + now.lacking,
          .may_preempt = may_preempt(*queue, demand),
          .contested = used_by_others(queue) || std::ranges::any_of(queue->cohort, used_by_others) ||
                       queue->surprises > 0 || spec["queueingStrategy"].str() == "StrictFIFO"};
}

void Quota::expect(const kube::Key& copy, const std::string& queue_name, const Demand& demand, Instant now) {
  cancel(copy);
  const Queue* queue = readable_ ? find({copy.ns, queue_name}) : nullptr;
  Fit found = queue == nullptr ? Fit{} : fit(*queue, demand, {}, Load::kPresent);
  const std::string name = queue == nullptr ? "" : kube::name(queue->object);
  if (!found.lacking.empty() && !demand.shrinks) return put(copy, {Claim::kParked, name});
  if (unanswered_ == 0) last_heard_ = now;
  put(copy, {Claim::kOffered, name, std::move(found.taken), demand.priority, now});
}

}  // namespace rayferry::dispatcher
