#include "kueue/queues.h"

#include "kube/meta/object.h"

namespace rayferry::kueue {
namespace {

bool is_on(const Json& policy, std::string_view off) { return !policy.str().empty() && policy.str() != off; }

template <typename Visit>
void for_each_resource(const Json& flavors, const Visit& visit) {
  for (const Json& flavor : flavors.items()) {
    for (const Json& resource : flavor["resources"].items())
      visit(FlavorResource{flavor["name"].str(), resource["name"].str()}, resource);
  }
}

}  // namespace

LocalQueue LocalQueue::of(const Json& object) {
  return {object["spec"]["clusterQueue"].str(), is_on(object["spec"]["stopPolicy"], "None")};
}

ClusterQueue ClusterQueue::of(const Json& object) {
  const Json& spec = object["spec"];
  const bool is_cohort = object["kind"].str() == kCohorts.kind;
  ClusterQueue queue{.name = kube::name(object),
                     .uid = kube::uid(object),
                     .cohort = spec[is_cohort ? "parentName" : "cohortName"].str(),
                     .stopped = is_on(spec["stopPolicy"], "None"),
                     .strict_fifo = spec["queueingStrategy"].str() == "StrictFIFO",
                     .preempts_within_queue = is_on(spec["preemption"]["withinClusterQueue"], "Never"),
                     .reclaims_within_cohort = is_on(spec["preemption"]["reclaimWithinCohort"], "Never"),
                     .pending_workloads = object["status"]["pendingWorkloads"].integer()};
  std::size_t flavors = 0;
  for (const Json& entry : spec["resourceGroups"].items()) {
    ResourceGroup& group = queue.resource_groups.emplace_back();
    for (const Json& resource : entry["coveredResources"].items()) group.resources.push_back(resource.str());
    for (const Json& flavor : entry["flavors"].items()) group.flavors.push_back(flavor["name"].str());
    flavors += group.flavors.size();
    for_each_resource(entry["flavors"], [&](const FlavorResource& key, const Json& resource) {
      ResourceQuota& quota = queue.quotas[key] = {.nominal = amount(resource["nominalQuota"])};
      // A Cohort's lending limit binds only its parent, and not its own queues.
      quota.lending_limit = amount(resource["lendingLimit"]);
      if (resource["lendingLimit"] && !is_cohort) quota.guaranteed = quota.nominal - quota.lending_limit;
      if (resource["borrowingLimit"]) quota.borrowing_limit = amount(resource["borrowingLimit"]);
    });
  }
  for (const Json& rule : spec["admissionChecksStrategy"]["admissionChecks"].items()) {
    const std::size_t listed = rule["onFlavors"].items().size();
    queue.checks.push_back({rule["name"].str(), listed == 0 || listed >= flavors});
  }
  if (const Json& active = kube::condition(object, "Active"); active["status"].str() == "False")
    queue.inactive = active["message"].str();
  for_each_resource(object["status"]["flavorsReservation"],
                    [&](const FlavorResource& key, const Json& resource) {
                      queue.reserved[key] = amount(resource["total"]);
                    });
  return queue;
}

ResourceFlavor ResourceFlavor::of(const Json& object) {
  return {object["spec"]["nodeLabels"], object["spec"]["nodeTaints"], object["spec"]["tolerations"]};
}

Json with_nominal_quotas(Json cluster_queue, const Usage& nominal) {
  if (nominal.empty()) return cluster_queue;
  for (Json& group : cluster_queue.edit({"spec", "resourceGroups"}).edit_items()) {
    for (Json& flavor : group.edit("flavors").edit_items()) {
      const std::string name = flavor["name"].str();
      for (Json& resource : flavor.edit("resources").edit_items()) {
        const auto wanted = nominal.find({name, resource["name"].str()});
        // The API server has its own way to spell a quantity, which is no reason to write it again.
        if (wanted != nominal.end() && wanted->second != amount(resource["nominalQuota"]))
          resource.set("nominalQuota", kube::format_quantity(wanted->second));
      }
    }
  }
  return cluster_queue;
}

}  // namespace rayferry::kueue
