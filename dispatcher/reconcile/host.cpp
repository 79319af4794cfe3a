// Kueue makes no Workload for a job that runs on an existing host, such as a RayCluster. So no worker is
// asked to admit such a job, and it goes to the one worker that has its host.
#include "dispatcher/reconcile/stages.h"

namespace rayferry::dispatcher {
namespace {

bool has_host(const Context& c, const Cluster& worker) {
  return worker.active() && worker.hosts_informer.synced && c.settings.allows(worker) &&
         worker.hosts.contains({c.ref.key.ns, host_name_on(c, worker)});
}

Reason why_not_hosted_there(const Context& c, const Candidate& one) {
  const kube::Resource& hosts = adapter::host_kind().resource;
  if (one.ruled_out) return one.ruled_out;
  if (has_host(c, *one.cluster)) return one.blocked;
  return one.cluster->hosts_informer.synced ? reason::kHostAbsent(hosts.kind, c.host)
                                            : reason::kUnreadable(hosts.plural);
}

}  // namespace

std::string host_name_on(const Context& c, const Cluster& worker) {
  if (!worker.is_manager()) return c.host;
  // The manager's object of that name may be only the original of a copy, which has another name.
  const Json original = c.on_manager(adapter::host_kind().name(), c.host);
  return adapter::host_kind().is_managed(original) ? job_copy_key(original, worker).name : c.host;
}

void place_on_host(Decision& d) {
  const std::string& host_kind = adapter::host_kind().name();
  const auto is_loading = [](const Cluster* worker) {
    return worker->active() ? worker->hosts_informer.is_loading() : worker->connecting();
  };
  const WallTime loaded_by =
      std::max(kube::created(d.job), d.wall - (d.now - d.watching_since)) + kOfferTimeout;
  if (d.wall < loaded_by && std::ranges::any_of(d.route->clusters, is_loading)) {
    d.requeue_at(loaded_by);
    return d.wait_briefly(reason::kLookingForHost(host_kind, d.host));
  }
  std::vector<std::string> with_host;
  const Cluster* chosen = nullptr;
  WorkerReasons reasons;
  for (const Candidate& one : filter(d, d.route->clusters)) {
    const Reason why_not = why_not_hosted_there(d, one);
    if (has_host(d, *one.cluster)) with_host.push_back(one.name());
    if (!why_not) chosen = one.cluster;
    reasons.emplace_back(one.name(), why_not.message);
    d.plan.requeue.within(one.backoff);
  }
  if (with_host.size() > 1) return d.wait(reason::kSeveralHosts(host_kind, d.host, with_host, kClusters));
  if (chosen == nullptr) return d.wait(reason::kNoHost(summarise(d, std::move(reasons))));
  begin_attempt(d, *chosen, {});
}

}  // namespace rayferry::dispatcher
