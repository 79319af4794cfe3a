#include "dispatcher/quota/job_sizes.h"

#include "kueue/workload.h"

namespace rayferry::dispatcher {
namespace {

constexpr std::size_t kMostSizes = 3;

// Null unless it counts.
const Json& counted_admission(const Json& workload) {
  static const Json none;
  return checks_of(workload).items().empty() ? none : workload["status"]["admission"];
}

}  // namespace

void Sizes::workload_changed(const Json& before, const Json& after) {
  if (counted_admission(before) == counted_admission(after)) return;
  book(before, -1);
  book(after, 1);
}

std::vector<Demand> Sizes::larger_than(const Json& workload) const {
  const auto sizes = by_queue_.find(counted_admission(workload)["clusterQueue"].str());
  if (sizes == by_queue_.end() || sizes->second.size() < 2) return {};
  const Size own = size_of(Demand::of(workload));
  std::vector<Demand> larger;
  for (const auto& [size, entry] : sizes->second) {
    if (size <= own || larger.size() == kMostSizes) break;
    larger.push_back(entry.example);
  }
  return larger;
}

Sizes::Size Sizes::size_of(const Demand& demand) {
  Size size{};
  for (const Demand::PodSet& pod_set : demand.pod_sets) {
    for (const auto& [resource, quantity] : pod_set.requests) {
      if (is_extended(resource)) size[0] += quantity;
      if (resource == "cpu") size[1] += quantity;
      if (resource == "memory") size[2] += quantity;
    }
  }
  return size;
}

void Sizes::book(const Json& workload, int sign) {
  const Json& admission = counted_admission(workload);
  if (!admission) return;
  auto& sizes = by_queue_[admission["clusterQueue"].str()];
  const Demand demand = Demand::of(workload);
  const auto entry = sizes.try_emplace(size_of(demand), Entry{demand}).first;
  entry->second.count += sign;
  if (entry->second.count == 0) sizes.erase(entry);
}

}  // namespace rayferry::dispatcher
