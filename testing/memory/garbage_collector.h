#pragma once

#include <deque>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>

#include "testing/memory/cluster.h"

namespace rayferry::memory {

// Follows ownerReferences as kube-controller-manager does, each step after a delay.
class GarbageCollector {
 public:
  GarbageCollector(Cluster& cluster, Duration delay);

 private:
  using Address = std::pair<kube::Resource, kube::Key>;

  void on_change(const Change& change);
  void schedule(const Address& address);
  void schedule_dependents(const std::string& uid);
  void arm();
  void collect(const Address& address);
  void finalize(const Address& address);
  void disown(const Address& dependent, const std::string& owner_uid);
  bool blocked(const std::string& uid) const;
  std::set<Address> dependents(const std::string& uid) const;
  Json get(const Address& address) const;
  Json owner(const Json& reference) const;

  Cluster& cluster_;
  Duration delay_;
  std::unordered_map<std::string, Address> addresses_;             // The key is the UID.
  std::unordered_map<std::string, std::set<Address>> dependents_;  // The key is the owner's UID.
  std::deque<std::pair<Instant, Address>> due_;
  Handle timer_;
  Handle observer_;
};

}  // namespace rayferry::memory
