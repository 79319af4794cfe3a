#include "dispatcher/quota/shortages.h"

#include <algorithm>

namespace rayferry::dispatcher {
namespace {

using PodSet = kueue::Requests::PodSet;

kube::Quantity per_pod(const PodSet& pod_set, const std::string& resource) {
  const auto total = pod_set.resources.find(resource);
  const auto pods = pod_set.resources.find("pods");
  if (total == pod_set.resources.end() || pods == pod_set.resources.end() || pods->second < kube::kOne)
    return 0;
  return total->second / (pods->second / kube::kOne);
}

// A pod with GPUs is taken to have lacked those, whatever else it asks for.
bool is_as_hard_to_schedule(const PodSet& pod_set, const PodSet& unschedulable) {
  const auto& resources = unschedulable.resources;
  const bool has_extended =
      std::ranges::any_of(resources, [](const auto& one) { return kueue::is_extended(one.first); });
  return pod_set.node_selector == unschedulable.node_selector &&
         std::ranges::all_of(resources, [&](const auto& one) {
           return (has_extended && !kueue::is_extended(one.first)) ||
                  per_pod(pod_set, one.first) >= per_pod(unschedulable, one.first);
         });
}

}  // namespace

void Shortages::add(const Shortage& shortage, Instant now) {
  std::erase_if(last_seen_,
                [&](const auto& seen) { return seen.first == shortage || seen.second + kLifetime <= now; });
  last_seen_.emplace_back(shortage, now);
}

bool Shortages::affect(const std::string& worker, const kueue::Requests& requests, Instant now) const {
  return std::ranges::any_of(last_seen_, [&](const auto& seen) {
    return seen.first.worker == worker && now < seen.second + kLifetime &&
           std::ranges::any_of(requests.pod_sets, [&](const PodSet& pod_set) {
             return is_as_hard_to_schedule(pod_set, seen.first.pod_set);
           });
  });
}

}  // namespace rayferry::dispatcher
