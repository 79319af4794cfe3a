#include "cli/inspect/occupancy.h"

#include <algorithm>

#include "base/text.h"
#include "dispatcher/model/attempt.h"
#include "kueue/workload.h"

namespace rayferry::cli {

using namespace dispatcher;

std::map<std::string, std::vector<Occupant>> occupants(const Fleet& fleet) {
  std::map<std::string, std::vector<Occupant>> all;
  const std::vector<Subject> subjects = fleet.subjects();
  for (const Subject& subject : std::set(subjects.begin(), subjects.end())) {
    const Situation situation = fleet.situation(subject);
    if (situation.kind == nullptr || !situation.job || situation.kind->is_over(situation.job)) continue;
    const auto attempt = attempt_of(situation.job);
    // Kueue's own MultiKueue keeps no record.
    const std::string host = attempt                           ? attempt->cluster
                             : holds_quota(situation.workload) ? cluster_name(situation.workload)
                                                               : "";
    std::set<std::string> workers{host};
    for (const Copy& copy : situation.copies) workers.insert(copy.cluster->name);
    workers.erase("");
    for (const std::string& worker : workers) {
      const Attempt there = attempt && worker == host ? *attempt : Attempt{};
      all[worker].push_back(
          {subject, situation.workload, worker == host, there.awaits, there.unreachable_since});
    }
  }
  return all;
}

std::vector<Occupant> placed_on(const Fleet& fleet, const std::string& worker) {
  std::vector<Occupant> jobs = occupants(fleet)[worker];
  std::erase_if(jobs, [](const Occupant& job) { return !job.placed; });
  return jobs;
}

std::string name_some(const std::vector<Occupant>& occupants) {
  const std::size_t shown = std::min<std::size_t>(occupants.size(), 3);
  std::vector<std::string> names(shown);
  for (std::size_t i = 0; i < shown; ++i) names[i] = occupants[i].subject.str();
  return join(names, ", ") +
         (shown == occupants.size() ? "" : " and " + std::to_string(occupants.size() - shown) + " more");
}

std::set<kube::Key> needed_queues(const Routes& routes, const std::vector<Json>& local_queues,
                                  const Cluster& worker) {
  std::set<kube::Key> needed;
  for (const Json& queue : local_queues) {
    const Route* route = routes.of_queue(kube::key(queue));
    if (route == nullptr || route->find(worker.name) == nullptr) continue;
    needed.insert({kube::ns(queue), worker.is_manager() ? worker.settings.manager_queue : kube::name(queue)});
  }
  return needed;
}

std::map<std::string, Use> quota_in_use(const std::vector<Json>& cluster_queues) {
  std::map<std::string, Use> uses;
  const auto add = [&](const Json& flavors, const char* field, kube::Quantity Use::*sum) {
    for (const Json& flavor : flavors.items()) {
      for (const Json& resource : flavor["resources"].items()) {
        const auto amount = kube::parse_quantity(resource[field]);
        if (amount && *amount > 0) uses[resource["name"].str()].*sum += *amount;
      }
    }
  };
  for (const Json& queue : cluster_queues) {
    for (const Json& group : queue["spec"]["resourceGroups"].items())
      add(group["flavors"], "nominalQuota", &Use::quota);
    add(queue["status"]["flavorsReservation"], "total", &Use::used);
  }
  return uses;
}

}  // namespace rayferry::cli
