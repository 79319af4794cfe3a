#pragma once

#include "base/chrono.h"
#include "kueue/usage.h"

namespace rayferry::dispatcher {

// A worker has had quota for the pods of this pod set, and for a long time no nodes.
struct Shortage {
  std::string worker;
  kueue::Requests::PodSet pod_set;
  friend bool operator==(const Shortage&, const Shortage&) = default;
};

// The shortages that this process has lately seen. They only rank workers, so a restart may forget them.
class Shortages {
 public:
  static constexpr Duration kLifetime = 30min;

  void add(const Shortage& shortage, Instant now);
  // True if the worker has lately had no node for a pod like one of these, or for a smaller one of its sort.
  bool affect(const std::string& worker, const kueue::Requests& requests, Instant now) const;

 private:
  std::vector<std::pair<Shortage, Instant>> last_seen_;
};

}  // namespace rayferry::dispatcher
