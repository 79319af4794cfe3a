#pragma once

#include <array>

#include "kueue/workload.h"

namespace rayferry::dispatcher {

// The sizes of the jobs that have had quota on the manager. Finished jobs count too, as a sign of what may
// come.
class JobSizes {
 public:
  void update(const kueue::Workload& before, const kueue::Workload& after);
  // Returns one example for each of the few largest sizes in the Workload's ClusterQueue that exceed its own.
  std::vector<kueue::Requests> larger_than(const kueue::Workload& workload) const;

 private:
  // Sizes are compared by their GPUs and other extended resources, then by CPU, and then by memory.
  using Size = std::array<kube::Quantity, 3>;
  struct Entry {
    kueue::Requests example;
    int count = 0;
  };

  static Size size_of(const kueue::Requests& requests);
  void count(const kueue::Workload& workload, int sign);

  std::map<std::string, std::map<Size, Entry, std::greater<>>> by_queue_;
};

}  // namespace rayferry::dispatcher
