#pragma once

#include "dispatcher/model/cluster.h"
#include "kube/meta/selector.h"

namespace rayferry::dispatcher {

// What a job's author asks for in the job's annotations.
struct JobSettings {
  std::vector<std::string> clusters;  // If the list is empty, any worker will do.
  std::optional<kube::Selector> selector;
  std::optional<bool> wait_for_lost_worker;
  std::optional<Duration> keep_finished;
  Reason error;  // An annotation is malformed, so the job is not placed.

  static JobSettings of(const Json& job);
  bool selects(const Cluster& worker) const { return !selector || selector->matches(worker.settings.labels); }
  bool allows(const Cluster& worker) const;
};

}  // namespace rayferry::dispatcher
