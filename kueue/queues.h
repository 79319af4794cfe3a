#pragma once

#include <optional>

#include "kueue/names.h"
#include "kueue/usage.h"

// What rayferry needs to know of Kueue's queues. Placement asks them all the time, so they are plain structs.
namespace rayferry::kueue {

struct LocalQueue {
  std::string cluster_queue;
  bool stopped = false;

  static LocalQueue of(const Json& object);
};

struct ResourceQuota {
  kube::Quantity nominal = 0;
  kube::Quantity guaranteed = 0;  // This part of the nominal quota is never lent.
  std::optional<kube::Quantity> borrowing_limit;
  kube::Quantity lending_limit = 0;  // Kueue refuses a nominal quota that is below this.
};

// A Cohort is read into this struct too, since it holds quota in the same way.
struct ClusterQueue {
  struct ResourceGroup {
    std::vector<std::string> resources;
    std::vector<std::string> flavors;
  };
  struct CheckRule {
    std::string name;
    bool covers_all_flavors = true;
    friend bool operator==(const CheckRule&, const CheckRule&) = default;
  };

  std::string name;  // It is empty if there is no such object.
  std::string uid;
  std::string cohort;  // For a Cohort, this is its parent.
  std::vector<ResourceGroup> resource_groups;
  std::map<FlavorResource, ResourceQuota> quotas;
  std::vector<CheckRule> checks;
  bool stopped = false;
  bool strict_fifo = false;
  bool preempts_within_queue = false;
  bool reclaims_within_cohort = false;
  std::optional<std::string> inactive;  // If the queue is inactive, this is Kueue's explanation.
  Usage reserved;
  std::int64_t pending_workloads = 0;

  static ClusterQueue of(const Json& object);
};

struct ResourceFlavor {
  Json node_labels;
  Json node_taints;
  Json tolerations;

  static ResourceFlavor of(const Json& object);
};

// MultiKueue gives a ClusterQueue a condition of this type, if the queue's quota is to follow the workers'.
inline constexpr const char* kQuotaAutomation = "MultiKueueManagerQuotaAutomation";
// Returns the ClusterQueue with those nominal quotas, and with all else as it was.
Json with_nominal_quotas(Json cluster_queue, const Usage& nominal);

}  // namespace rayferry::kueue
