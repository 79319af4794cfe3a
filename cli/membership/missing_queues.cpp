#include "cli/membership/missing_queues.h"

#include "dispatcher/model/capacity.h"

namespace rayferry::cli {
namespace {

using dispatcher::Cluster;

Manifest empty_manifest(const kube::Resource& resource, const kube::Key& key) {
  Json object = Json::object({{"apiVersion", resource.api_version()}, {"kind", resource.kind}});
  if (!key.ns.empty()) object.set({"metadata", "namespace"}, key.ns);
  return {resource, object.set({"metadata", "name"}, key.name)};
}

// The teams that share a ClusterQueue on the manager share one on the worker. For the first such team it is
// the one of the same name, or else the only one.
std::vector<std::string> suitable_cluster_queues(const Cluster& manager, const Cluster& worker,
                                                 const kube::Key& queue) {
  const std::string& own = manager.quota.cluster_queue_of(queue).name;
  std::set<std::string> of_others;
  for (const auto& [other, local] : manager.quota.local_queues()) {
    if (local.cluster_queue == own) of_others.insert(worker.quota.cluster_queue_of(other).name);
  }
  of_others.erase("");
  if (!of_others.empty()) return {of_others.begin(), of_others.end()};
  std::vector<std::string> all;
  for (const kueue::ClusterQueue* theirs : worker.quota.cluster_queues()) all.push_back(theirs->name);
  return std::ranges::count(all, own) > 0 ? std::vector{own} : all;
}

}  // namespace

Result<std::vector<Manifest>> missing_local_queues(const Cluster& manager, const dispatcher::Routes& routes,
                                                   const Cluster& worker, const std::string& cluster_queue) {
  std::vector<Manifest> missing;
  for (const kube::Key& key : needed_queues(manager, routes, worker)) {
    if (worker.quota.has(key)) continue;
    const std::vector<std::string> choices =
        cluster_queue.empty() ? suitable_cluster_queues(manager, worker, key) : std::vector{cluster_queue};
    if (choices.size() > 1)
      return Error{fmt::format("choose with --cluster-queue among {}, for the LocalQueue {}",
                               join(choices, ", "), key.str())};
    if (choices.empty() ||
        std::ranges::count(worker.quota.cluster_queues(), choices.front(), &kueue::ClusterQueue::name) == 0)
      return Error{fmt::format("it has no ClusterQueue{}; create one first",
                               choices.empty() ? "" : " " + in_quotes(cluster_queue))};
    missing.push_back(empty_manifest(kueue::kLocalQueues, key));
    missing.back().object.set({"spec", "clusterQueue"}, choices.front());
  }
  return missing;
}

Manifest namespace_like(const Json& original) {
  Manifest copy = empty_manifest(kube::kNamespaces, kube::key(original));
  for (const auto& [key, value] : original["metadata"]["labels"].members()) {
    if (!kube::is_deployment_claim(key)) copy.object.set({"metadata", "labels", key}, value);
  }
  return copy;
}

}  // namespace rayferry::cli
