#include <fmt/core.h>

#include "adapter/ray/resources.h"
#include "base/text.h"
#include "dispatcher/model/copies.h"
#include "dispatcher/placement/placement.h"

// Kueue makes no Workload for a job that selects an existing RayCluster, so no worker is asked to admit it.
namespace rayferry::dispatcher {

std::string host_name(const Decision& d, const Cluster& worker) {
  std::string name = d.kind->host_of(d.job);
  if (!worker.is_manager()) return name;
  // The manager's RayCluster of that name may itself be only the original of a copy.
  const Json original = d.neighbour(adapter::kRayClusters.kind, name);
  return original["spec"]["managedBy"].str() == adapter::kManagedBy ? job_copy_key(original, worker).name
                                                                    : name;
}

std::string looking_for_host(const Decision& d) {
  return "rayferry is looking for the RayCluster " + in_quotes(d.kind->host_of(d.job));
}

void place_on_host(Decision& d) {
  const std::string host = in_quotes(d.kind->host_of(d.job));
  const std::vector<Candidate> candidates = survey(d, d.route->clusters);
  std::vector<const Candidate*> hosts;
  std::vector<std::string> host_names;
  std::vector<std::pair<std::string, std::string>> reasons;
  for (const Candidate& c : candidates) {
    const Cluster& worker = *c.cluster;
    const Sight& sight = worker.ray_clusters_sight;
    const bool reading =
        worker.active() ? !sight.known && sight.problem.empty() : worker.health.state == Health::kConnecting;
    if (reading &&
        d.is_ahead(std::max(kube::created(d.job), d.wall - (d.now - d.watching_since)) + kPatience)) {
      return d.stand(Phase::kWaiting, looking_for_host(d), "Connecting");
    }
    const bool has_it = worker.active() && sight.known && is_wished_for(d.wishes, worker) &&
                        worker.ray_clusters.contains({d.subject.key.ns, host_name(d, worker)});
    if (has_it) {
      hosts.push_back(&c);
      host_names.push_back(c.name());
    }
    reasons.emplace_back(c.name(), !c.dropped.empty() ? c.dropped
                                   : has_it           ? c.blocked
                                   : sight.known      ? "it has no RayCluster " + host
                                                      : "rayferry cannot read its rayclusters");
  }
  if (hosts.size() > 1) {
    return d.wait("NoHost",
                  fmt::format("more than one worker has a RayCluster {}: {}; name one in the annotation {}",
                              host, join(host_names, ", "), kClusters));
  }
  if (hosts.empty() || !hosts[0]->dropped.empty() || !hosts[0]->blocked.empty()) {
    return d.wait("NoHost", summarise(d, std::move(reasons)));
  }
  begin_attempt(d, *hosts[0]->cluster, {});
}

}  // namespace rayferry::dispatcher
