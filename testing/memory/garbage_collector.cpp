#include "testing/memory/garbage_collector.h"

#include <algorithm>

#include "testing/memory/rules.h"

namespace rayferry::memory {
namespace {

constexpr const char* kWriter = "garbage-collector";

const Json& references(const Json& object) { return object["metadata"]["ownerReferences"]; }

bool held_by(const Json& object, std::string_view finalizer) {
  return kube::deleting(object) && kube::has_finalizer(object, finalizer);
}

}  // namespace

GarbageCollector::GarbageCollector(Cluster& cluster, Duration delay)
    : cluster_(cluster),
      delay_(delay),
      observer_(cluster.observe([this](const Change& change) { on_change(change); })) {}

void GarbageCollector::on_change(const Change& change) {
  const Json& object = change.after ? change.after : change.before;
  const Address address{change.resource, kube::key(object)};
  if (!change.before) addresses_.emplace(kube::uid(object), address);
  if (!change.after) addresses_.erase(kube::uid(object));

  if (references(change.before) != references(change.after)) {
    for (const Json& reference : references(change.before).items()) {
      const std::string& uid = reference["uid"].str();
      dependents_[uid].erase(address);
      if (dependents_[uid].empty()) dependents_.erase(uid);
      if (held_by(owner(reference), kForegroundFinalizer)) schedule(addresses_.at(uid));
    }
    for (const Json& reference : references(change.after).items()) {
      dependents_[reference["uid"].str()].insert(address);
      if (const Json found = owner(reference); !found || kube::deleting(found)) schedule(address);
    }
  }
  const bool waits = held_by(change.after, kForegroundFinalizer);
  if (!change.after || waits) schedule_dependents(kube::uid(object));
  if (waits || held_by(change.after, kOrphanFinalizer)) schedule(address);
}

void GarbageCollector::schedule(const Address& address) {
  due_.emplace_back(cluster_.clock().now() + delay_, address);
  if (due_.size() == 1) arm();
}

void GarbageCollector::schedule_dependents(const std::string& uid) {
  for (const Address& dependent : dependents(uid)) schedule(dependent);
}

void GarbageCollector::arm() {
  timer_ = cluster_.clock().after(due_.front().first - cluster_.clock().now(), [this] {
    const Address address = std::move(due_.front().second);
    due_.pop_front();
    if (!due_.empty()) arm();
    finalize(address);
    collect(address);
  });
}

// Deletes the object if it has lost all its owners; otherwise forgets those that it has lost.
void GarbageCollector::collect(const Address& address) {
  const Json object = get(address);
  std::vector<std::string> lost;
  bool awaited = false;
  for (const Json& reference : references(object).items()) {
    const Json found = owner(reference);
    const bool waits = held_by(found, kForegroundFinalizer);
    if (!found || waits) lost.push_back(reference["uid"].str());
    awaited = awaited || waits;
  }
  if (lost.empty() || kube::deleting(object)) return;
  if (lost.size() < references(object).items().size()) {
    for (const std::string& uid : lost) disown(address, uid);
    return;
  }
  kube::Request request = kube::remove(address.first, object);
  if (awaited && dependents_.contains(kube::uid(object))) request.body.set("propagationPolicy", "Foreground");
  cluster_.perform(request, kWriter);
}

// Lets go of an owner whose deletion waits for its dependents to be orphaned or gone.
void GarbageCollector::finalize(const Address& address) {
  const Json before = get(address);
  Json after = before;
  if (held_by(before, kOrphanFinalizer)) {
    for (const Address& dependent : dependents(kube::uid(before))) disown(dependent, kube::uid(before));
    after = kube::without_finalizer(after, kOrphanFinalizer);
  }
  if (held_by(before, kForegroundFinalizer) && !blocked(kube::uid(before))) {
    after = kube::without_finalizer(after, kForegroundFinalizer);
  }
  if (after != before) cluster_.perform(kube::update(address.first, before, after), kWriter);
}

void GarbageCollector::disown(const Address& dependent, const std::string& owner_uid) {
  const Json before = get(dependent);
  Json after = before;
  std::erase_if(after.edit({"metadata", "ownerReferences"}).edit_items(),
                [&](const Json& reference) { return reference["uid"].str() == owner_uid; });
  if (before) cluster_.perform(kube::update(dependent.first, before, after), kWriter);
}

bool GarbageCollector::blocked(const std::string& uid) const {
  return std::ranges::any_of(dependents(uid), [&](const Address& dependent) {
    return references(get(dependent)).find("uid", uid)["blockOwnerDeletion"].boolean();
  });
}

std::set<GarbageCollector::Address> GarbageCollector::dependents(const std::string& uid) const {
  const auto found = dependents_.find(uid);
  return found == dependents_.end() ? std::set<Address>() : found->second;
}

Json GarbageCollector::get(const Address& address) const {
  return cluster_.get(address.first, address.second);
}

Json GarbageCollector::owner(const Json& reference) const {
  const auto found = addresses_.find(reference["uid"].str());
  return found == addresses_.end() ? Json() : get(found->second);
}

}  // namespace rayferry::memory
