#pragma once

#include <array>
#include <map>
#include <vector>

#include "dispatcher/quota/quota_cache.h"

namespace rayferry::dispatcher {

// The sizes of the jobs that have had quota on the manager. Finished ones count too, as a sign of what may
// come.
class Sizes {
 public:
  void workload_changed(const Json& before, const Json& after);
  // One demand of each of the largest few sizes in that Workload's ClusterQueue that exceed its own.
  std::vector<Demand> larger_than(const Json& workload) const;

 private:
  // GPUs and other extended resources, then CPU, then memory.
  using Size = std::array<kube::Quantity, 3>;
  struct Entry {
    Demand example;
    int count = 0;
  };

  static Size size_of(const Demand& demand);
  void book(const Json& workload, int sign);

  std::map<std::string, std::map<Size, Entry, std::greater<>>> by_queue_;
};

}  // namespace rayferry::dispatcher
