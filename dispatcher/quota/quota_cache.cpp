#include "dispatcher/quota/quota_cache.h"

#include <algorithm>

#include "kube/meta/resource.h"
#include "kueue/names.h"
#include "kueue/workload.h"

// The books: which queues there are, and what is taken from them. room.cpp answers questions from these.
namespace rayferry::dispatcher {
namespace {

kube::Quantity amount(const Json& value) {
  const auto quantity = kube::parse_quantity(value);
  return quantity ? *quantity : 0;
}

template <typename Visit>
void each_resource(const Json& flavors, const Visit& visit) {
  for (const Json& flavor : flavors.items()) {
    for (const Json& resource : flavor["resources"].items()) {
      visit(std::pair{flavor["name"].str(), resource["name"].str()}, resource);
    }
  }
}

}  // namespace

Demand Demand::of(const Json& workload) {
  Demand demand{.priority = workload["spec"]["priority"].integer()};
  for (const Json& assignment : workload["status"]["admission"]["podSetAssignments"].items()) {
    const Json& pod_set = workload["spec"]["podSets"].find("name", assignment["name"].str());
    const Json& pod = pod_set["template"]["spec"];
    PodSet& entry = demand.pod_sets.emplace_back(PodSet{{}, pod["nodeSelector"], pod["tolerations"]});
    for (const auto& [resource, value] : assignment["resourceUsage"].members()) {
      if (const auto quantity = amount(value); quantity > 0) entry.requests[resource] = quantity;
    }
    entry.requests["pods"] = assignment["count"].integer(pod_set["count"].integer(1)) * kube::kOne;
    demand.shrinks = demand.shrinks || pod_set["minCount"];
    demand.has_affinity = demand.has_affinity || pod["affinity"]["nodeAffinity"];
  }
  return demand;
}

std::string Demand::shape() const {
  std::string text = std::to_string(priority) + (shrinks ? "~" : "") + (has_affinity ? "@" : "");
  for (const PodSet& pod_set : pod_sets) {
    for (const auto& [resource, quantity] : pod_set.requests)
      text += " " + resource + "=" + kube::format_quantity(quantity);
    text += pod_set.node_selector.dump() + pod_set.tolerations.dump();
  }
  return text;
}

bool Quota::changed(const Json& before, const Json& after) {
  answers_.clear();
  const Json& object = after ? after : before;
  const std::string& kind = object["kind"].str();
  const bool reshaped = !before || !after || before["spec"] != after["spec"] ||
                        kube::is_true(before, "Active") != kube::is_true(after, "Active");
  if (kind == kueue::kLocalQueues.kind) {
    after ? void(local_queues_[kube::key(object)] = after) : void(local_queues_.erase(kube::key(object)));
  } else if (kind == kueue::kResourceFlavors.kind) {
    after ? void(flavors_[kube::name(object)] = after["spec"]) : void(flavors_.erase(kube::name(object)));
  } else {
    // The entry outlives its object, since claims may still name it.
    Queue& queue = (kind == kueue::kCohorts.kind ? cohorts_ : queues_)[kube::name(object)];
    queue.object = after;
    recount(queue);
    release_declined(kube::name(object));
    if (!reshaped) return false;
    queue.limits.clear();
    for (const Json& group : after["spec"]["resourceGroups"].items()) {
      each_resource(group["flavors"], [&](const Slot& slot, const Json& resource) {
        Limit& limit = queue.limits[slot] = {.nominal = amount(resource["nominalQuota"])};
        // A Cohort's limit binds only its parent.
        if (resource["lendingLimit"] && kind != kueue::kCohorts.kind)
          limit.kept = limit.nominal - amount(resource["lendingLimit"]);
        if (resource["borrowingLimit"]) limit.borrowing = amount(resource["borrowingLimit"]);
      });
    }
    regroup();
  }
  return reshaped;
}

// An offer may be in the status before our watch shows its reservation, so all claims are taken off. That
// errs towards room, which costs a declined offer at worst, and never a job that waits in vain.
void Quota::recount(Queue& queue) {
  const Json& status = queue.object["status"];
  queue.others.clear();
  each_resource(status["flavorsReservation"], [&](const Slot& slot, const Json& resource) {
    const kube::Quantity rest = amount(resource["total"]) - queue.ours[slot];
    if (rest > 0) queue.others[slot] = rest;
  });
  queue.others_wait = status["pendingWorkloads"].integer() > queue.offers;
}

// A declined offer keeps its claim, or every waiting job would come to try the same seeming room. But once
// the status counts that offer, it also counts whatever has taken the room.
void Quota::release_declined(const std::string& queue_name) {
  const auto found = queues_.find(queue_name);
  if (found == queues_.end()) return;
  Queue& queue = found->second;
  if (queue.surprises == 0 || queue.object["status"]["pendingWorkloads"].integer() < queue.offers) return;
  for (auto& [copy, claim] : claims_) {
    if (claim.stage != Claim::kDeclined || claim.queue != queue_name) continue;
    for (const auto& [slot, quantity] : std::exchange(claim.usage, {})) queue.ours[slot] -= quantity;
  }
  recount(queue);
}

void Quota::regroup() {
  std::map<std::string, std::vector<const Queue*>> by_root;
  for (const auto* group : {&queues_, &cohorts_}) {
    for (const auto& [name, queue] : *group) by_root[cohort_of(queue.object)].push_back(&queue);
  }
  for (auto& [name, queue] : queues_) {
    const std::string root = cohort_of(queue.object);
    queue.cohort = root.empty() ? std::vector<const Queue*>{} : by_root[root];
  }
}

std::string Quota::cohort_of(const Json& cluster_queue) const {
  std::string name = cluster_queue["kind"].str() == kueue::kCohorts.kind
                         ? kube::name(cluster_queue)
                         : cluster_queue["spec"]["cohortName"].str();
  // Bounded, since parents may form a cycle.
  for (std::size_t left = cohorts_.size(); left > 0; --left) {
    const auto cohort = cohorts_.find(name);
    if (cohort == cohorts_.end() || cohort->second.object["spec"]["parentName"].str().empty()) break;
    name = cohort->second.object["spec"]["parentName"].str();
  }
  return name;
}

void Quota::set_readable(bool readable) {
  if (std::exchange(readable_, readable) == readable) return;
  answers_.clear();
  for (auto& [name, queue] : queues_) recount(queue);
}

bool Quota::copy_changed(const Json& before, const Json& after, Instant now) {
  const kube::Key key = kube::key(after ? after : before);
  const auto known = claims_.find(key);
  const bool claimed = known != claims_.end();
  if (!after || is_finished(after)) {
    cancel(key);
    return claimed;
  }
  Claim claim = claimed ? known->second
                        : Claim{Claim::kParked,
                                kube::name(cluster_queue_of({key.ns, after["spec"]["queueName"].str()}))};
  const Claim::Stage earlier = claim.stage;
  claim.priority = after["spec"]["priority"].integer();
  if (is_reserved(after)) {
    const Json& admission = after["status"]["admission"];
    claim.stage = Claim::kReserved;
    claim.queue = admission["clusterQueue"].str();
    claim.usage.clear();
    for (const Json& assignment : admission["podSetAssignments"].items()) {
      for (const auto& [resource, value] : assignment["resourceUsage"].members()) {
        claim.usage[{assignment["flavors"][resource].str(), resource}] += amount(value);
      }
    }
  } else if (earlier == Claim::kReserved) {
    claim = {Claim::kParked, claim.queue};
  } else if (earlier == Claim::kOffered && is_declined(after)) {
    claim.stage = Claim::kDeclined;
    claim.offered_at.reset();
  }
  const bool moved = claim.stage != earlier;
  if (moved && earlier == Claim::kOffered) last_heard_ = now;
  const bool reserved = claim.stage == Claim::kReserved;
  put(key, claim);
  if (moved && claim.stage == Claim::kDeclined) release_declined(claim.queue);
  return moved && !reserved;
}

void Quota::cancel(const kube::Key& copy) {
  if (const auto claim = claims_.extract(copy)) book(claim.mapped(), -1);
}

void Quota::put(const kube::Key& copy, Claim claim) {
  cancel(copy);
  book(claims_[copy] = std::move(claim), 1);
}

void Quota::book(const Claim& claim, int sign) {
  answers_.clear();
  Queue& queue = queues_[claim.queue];
  for (const auto& [slot, quantity] : claim.usage) queue.ours[slot] += sign * quantity;
  if (claim.stage != Claim::kReserved) {
    queue.offers += sign;
  } else {
    queue.priorities[claim.priority] += sign;
    if (queue.priorities[claim.priority] == 0) queue.priorities.erase(claim.priority);
  }
  if (claim.stage == Claim::kDeclined) queue.surprises += sign;
  if (claim.stage == Claim::kOffered) unanswered_ += sign;
}

std::optional<Instant> Quota::offered_at(const kube::Key& copy) const {
  const auto claim = claims_.find(copy);
  return claim == claims_.end() ? std::nullopt : claim->second.offered_at;
}

std::optional<Instant> Quota::silent_since() const {
  return unanswered_ > 0 ? std::optional(last_heard_) : std::nullopt;
}

const Quota::Queue* Quota::find(const kube::Key& local_queue) const {
  const auto local = local_queues_.find(local_queue);
  if (local == local_queues_.end()) return nullptr;
  const auto queue = queues_.find(local->second["spec"]["clusterQueue"].str());
  return queue == queues_.end() || !queue->second.object ? nullptr : &queue->second;
}

Json Quota::cluster_queue_of(const kube::Key& local_queue) const {
  const Queue* queue = find(local_queue);
  return queue == nullptr ? Json() : queue->object;
}

std::vector<Json> Quota::cluster_queues() const {
  std::vector<Json> objects;
  for (const auto& [name, queue] : queues_) {
    if (queue.object) objects.push_back(queue.object);
  }
  return objects;
}

}  // namespace rayferry::dispatcher
