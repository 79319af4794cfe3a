#include "dispatcher/quota/job_sizes.h"

namespace rayferry::dispatcher {
namespace {

constexpr std::size_t kMaxSizes = 3;

// A Workload with no admission checks runs on the manager, and does not count.
Json counted_admission(const kueue::Workload& workload) {
  return workload.has_checks() ? workload.admission() : Json();
}

}  // namespace

void JobSizes::update(const kueue::Workload& before, const kueue::Workload& after) {
  if (counted_admission(before) == counted_admission(after)) return;
  count(before, -1);
  count(after, 1);
}

std::vector<kueue::Requests> JobSizes::larger_than(const kueue::Workload& workload) const {
  const auto sizes = by_queue_.find(workload.cluster_queue());
  if (sizes == by_queue_.end() || sizes->second.size() < 2) return {};
  const Size own = size_of(workload.requests());
  std::vector<kueue::Requests> larger;
  for (const auto& [size, entry] : sizes->second) {
    if (size <= own || larger.size() == kMaxSizes) break;
    larger.push_back(entry.example);
  }
  return larger;
}

JobSizes::Size JobSizes::size_of(const kueue::Requests& requests) {
  Size size{};
  for (const kueue::Requests::PodSet& pod_set : requests.pod_sets) {
    for (const auto& [resource, quantity] : pod_set.resources) {
      if (kueue::is_extended(resource)) size[0] += quantity;
      if (resource == "cpu") size[1] += quantity;
      if (resource == "memory") size[2] += quantity;
    }
  }
  return size;
}

void JobSizes::count(const kueue::Workload& workload, int sign) {
  if (!counted_admission(workload)) return;
  auto& sizes = by_queue_[workload.cluster_queue()];
  const kueue::Requests requests = workload.requests();
  const auto entry = sizes.try_emplace(size_of(requests), Entry{requests}).first;
  entry->second.count += sign;
  if (entry->second.count == 0) sizes.erase(entry);
}

}  // namespace rayferry::dispatcher
