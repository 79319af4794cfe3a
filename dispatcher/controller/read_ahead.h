#pragma once

#include "dispatcher/fleet/fleet.h"

namespace rayferry::dispatcher {

// Listing a long backlog may take minutes, and the jobs that run should not wait for that. So each of them is
// read by itself, with its Workload. Until the list is complete, its decisions are like those behind a watch
// that lags.
class ReadAhead {
 public:
  ReadAhead(const Options& options, Fleet& fleet) : options_(options), fleet_(fleet) {}

  // Returns whether the job runs, and the caches hold all that its decision needs. Otherwise it reads what is
  // missing, which enqueues the job again.
  bool prepare(const ObjectRef& ref);

 private:
  Json find(const kube::Resource& resource, const kube::Key& key);

  const Options& options_;
  Fleet& fleet_;
  std::map<ObjectRef, Handle> reads_;  // Each object is read only once.
};

}  // namespace rayferry::dispatcher
