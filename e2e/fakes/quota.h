#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "e2e/fakes/loop.h"
#include "kube/meta/quantity.h"

// The arithmetic of ClusterQueues.
namespace rayferry::fakes {

struct Slot {
  std::string flavor;
  std::string resource;
  friend auto operator<=>(const Slot&, const Slot&) = default;
};
using Usage = std::map<Slot, kube::Quantity>;

struct Quota {
  kube::Quantity nominal = 0;
  kube::Quantity lendable = 0;
  std::optional<kube::Quantity> borrowing_limit;
};

struct Queue {
  std::string name;
  Json spec;
  std::map<std::string, Json> flavors;  // This holds the spec of each ResourceFlavor.
  std::map<Slot, Quota> quotas;
  Usage usage;
};

// The queue has no usage yet.
Queue read_queue(const Json& cluster_queue, const View& view);
bool is_stopped(const Json& queue);
kube::Condition queue_activity(const Json& cluster_queue, const View& view);

// Returns what a Workload asks for, by pod set. Workloads with equal demands fit in the same places.
Json demand_of(const Json& workload);
// Returns a Workload's status.admission, or why it does not fit. `peers` are the rest of the cohort.
Result<Json> assign(const Json& demand, const Queue& queue, const std::vector<Queue>& peers);
void add_usage(Usage& usage, const Json& admission, int sign);
// Returns the usage in the form of a ClusterQueue's flavorsReservation and flavorsUsage.
Json usage_report(const Queue& queue, const Usage& usage);

}  // namespace rayferry::fakes
