#include "dispatcher/model/routes.h"

#include "dispatcher/reason/reasons.h"
#include "kube/meta/selector.h"

namespace rayferry::dispatcher {
namespace {

Route route_of(const kueue::AdmissionCheck& check, const std::vector<Json>& configs,
               const std::vector<const Cluster*>& clusters) {
  if (!check.names_config()) return {.check = check, .error = reason::kBadParameters()};
  const auto config = std::ranges::find(configs, check.config_name(), kube::name);
  if (config == configs.end()) return {.check = check, .error = reason::kNoConfig(check.config_name())};

  Route route{check, kueue::MultiKueueConfig(*config)};
  for (const std::string& listed : route.config.clusters()) {
    const auto cluster = std::ranges::find(clusters, listed, &Cluster::name);
    cluster == clusters.end() ? route.missing.push_back(listed) : route.clusters.push_back(*cluster);
  }
  const Json& annotation = (*config)["metadata"]["annotations"][kClusterSelector];
  if (!annotation) return route;
  const auto selector = kube::Selector::parse(annotation.str());
  if (!selector) route.error = reason::kBadConfig(kClusterSelector, check.config_name(), selector.error());
  for (const Cluster* cluster : clusters) {
    if (selector && selector->matches(cluster->settings.labels) && route.find(cluster->name) == nullptr)
      route.clusters.push_back(cluster);
  }
  return route;
}

}  // namespace

const Cluster* Route::find(const std::string& cluster) const {
  const auto found = std::ranges::find(clusters, cluster, &Cluster::name);
  return found == clusters.end() ? nullptr : *found;
}

Routes::Routes(const Options& options, const std::vector<Json>& checks, const std::vector<Json>& configs,
               const std::vector<const Cluster*>& clusters, const QuotaCache& queues)
    : queues_(&queues) {
  for (const Json& object : checks) {
    const kueue::AdmissionCheck check(object);
    if (options.serves(check.controller_name())) {
      routes_.emplace(kube::name(check), route_of(check, configs, clusters));
    } else if (check.controller_name() == kueue::kMultiKueueController) {
      multikueue_checks_.insert(kube::name(check));
    }
  }
}

const Route* Routes::of_check(const std::string& check) const {
  const auto found = routes_.find(check);
  return found == routes_.end() ? nullptr : &found->second;
}

std::vector<kueue::ClusterQueue::CheckRule> Routes::checks_of(const kube::Key& local_queue) const {
  if (queues_ == nullptr) return {};
  return queues_->cluster_queue_of(local_queue).checks;
}

const Route* Routes::of_queue(const kube::Key& local_queue) const {
  return queues_ == nullptr ? nullptr : of_cluster_queue(queues_->cluster_queue_of(local_queue));
}

const Route* Routes::of_cluster_queue(const kueue::ClusterQueue& queue) const {
  for (const auto& check : queue.checks) {
    if (const Route* route = of_check(check.name)) return route;
  }
  return nullptr;
}

bool Routes::left_to_multikueue(const kube::Key& local_queue) const {
  return std::ranges::any_of(checks_of(local_queue),
                             [&](const auto& check) { return left_to_multikueue(check.name); });
}

Reason Routes::queue_error(const kueue::ClusterQueue& queue) const {
  int dispatchers = 0;
  for (const auto& check : queue.checks) {
    if (of_check(check.name) == nullptr && !left_to_multikueue(check.name)) continue;
    if (++dispatchers > 1) return reason::kSeveralChecks(queue.name);
    if (!check.covers_all_flavors) return reason::kCheckOnSomeFlavors(queue.name);
  }
  return {};
}

Reason Routes::manager_queue_error(const kube::Key& outer, const std::string& inner) const {
  if (queues_ == nullptr || !queues_->has_synced()) return reason::kManagerQueuesUnreadable();
  const kube::Key local{outer.ns, inner};
  const kueue::ClusterQueue& queue = queues_->cluster_queue_of(local);
  if (queue.name.empty()) return reason::kNoLocalQueue(local.str());
  if (of_queue(local) != nullptr || left_to_multikueue(local)) return reason::kManagerQueueLoops(inner);
  const std::string root = queues_->root_of(queue.cohort);
  const bool shares_cohort =
      !root.empty() && root == queues_->root_of(queues_->cluster_queue_of(outer).cohort);
  return shares_cohort ? reason::kManagerQueueSharesCohort(inner, root) : Reason();
}

}  // namespace rayferry::dispatcher
