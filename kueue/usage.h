#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "kube/meta/quantity.h"

namespace rayferry::kueue {

// The name of a flavor, and the name of a resource.
using FlavorResource = std::pair<std::string, std::string>;
using Usage = std::map<FlavorResource, kube::Quantity>;

// The number of pods in each pod set, by the pod set's name.
using Size = std::map<std::string, std::int64_t>;

// Returns `size` with no count above that in `limit`. A pod set that `limit` lacks has no limit.
inline Size capped(Size size, const Size& limit) {
  for (auto& [name, count] : size) count = limit.contains(name) ? std::min(count, limit.at(name)) : count;
  return size;
}
inline bool is_within(const Size& size, const Size& limit) { return capped(size, limit) == size; }

// What a Workload asks of a queue.
struct Requests {
  struct PodSet {
    std::map<std::string, kube::Quantity> resources;  // These are the totals of all its pods.
    Json node_selector;
    Json tolerations;
    std::int64_t min_count = 0;  // If this is set, a queue may admit as few pods as that.
    friend bool operator==(const PodSet&, const PodSet&) = default;
  };
  std::vector<PodSet> pod_sets;
  std::int64_t priority = 0;
  bool has_node_affinity = false;

  bool allows_partial_admission() const { return std::ranges::any_of(pod_sets, &PodSet::min_count); }
  // Returns the least that a queue could admit.
  Requests minimum() const;
  friend bool operator==(const Requests&, const Requests&) = default;
};

// A quantity that is absent or malformed counts as zero.
inline kube::Quantity amount(const Json& value) { return kube::parse_quantity(value).value_or(0); }

// Extended resources are those that Kubernetes does not define itself, such as GPUs.
inline bool is_extended(std::string_view resource) { return resource.find('/') != resource.npos; }

}  // namespace rayferry::kueue
