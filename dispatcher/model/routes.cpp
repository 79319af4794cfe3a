#include "dispatcher/model/routes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "kube/meta/selector.h"
#include "kueue/names.h"

namespace rayferry::dispatcher {
namespace {

const std::vector<Json>& rules_of(const Json& cluster_queue) {
  return cluster_queue["spec"]["admissionChecksStrategy"]["admissionChecks"].items();
}

Route route_of(const Json& check, const std::vector<Json>& configs,
               const std::vector<const Cluster*>& clusters) {
  Route route{.check = check};
  const Json& parameters = check["spec"]["parameters"];
  const std::string& name = parameters["name"].str();
  if (parameters["kind"].str() != kueue::kMultiKueueConfigs.kind) {
    route.problem = "the AdmissionCheck's parameters must name a MultiKueueConfig";
    return route;
  }
  const auto config = std::ranges::find(configs, name, kube::name);
  if (config == configs.end()) {
    route.problem = fmt::format("the MultiKueueConfig {} is not found", in_quotes(name));
    return route;
  }
  route.config = *config;
  for (const Json& listed : (*config)["spec"]["clusters"].items()) {
    const auto cluster = std::ranges::find(clusters, listed.str(), &Cluster::name);
    cluster == clusters.end() ? route.missing.push_back(listed.str()) : route.clusters.push_back(*cluster);
  }
  const Json& annotation = (*config)["metadata"]["annotations"][kClusterSelector];
  if (!annotation) return route;
  const auto selector = kube::Selector::parse(annotation.str());
  if (!selector) {
    route.problem = fmt::format("the annotation {} of the MultiKueueConfig {} is wrong: {}", kClusterSelector,
                                in_quotes(name), selector.error());
    return route;
  }
  for (const Cluster* cluster : clusters) {
    if (selector->matches(cluster->settings.labels) && route.find(cluster->name) == nullptr) {
      route.clusters.push_back(cluster);
    }
  }
  return route;
}

}  // namespace

const Cluster* Route::find(const std::string& cluster) const {
  const auto found = std::ranges::find(clusters, cluster, &Cluster::name);
  return found == clusters.end() ? nullptr : *found;
}

Routes::Routes(const Options& options, const std::vector<Json>& checks, const std::vector<Json>& configs,
               const std::vector<const Cluster*>& clusters, const Quota& queues)
    : queues_(&queues) {
  for (const Json& check : checks) {
    const std::string& controller = check["spec"]["controllerName"].str();
    if (options.serves(controller)) {
      routes_.emplace(kube::name(check), route_of(check, configs, clusters));
    } else if (controller == kueue::kMultiKueueController) {
      multikueue_checks_.insert(kube::name(check));
    }
  }
}

const Route* Routes::of_check(const std::string& check) const {
  const auto found = routes_.find(check);
  return found == routes_.end() ? nullptr : &found->second;
}

std::vector<Json> Routes::rules(const kube::Key& local_queue) const {
  return queues_ == nullptr ? std::vector<Json>{} : rules_of(queues_->cluster_queue_of(local_queue));
}

const Route* Routes::of_queue(const kube::Key& local_queue) const {
  for (const Json& rule : rules(local_queue)) {
    if (const Route* route = of_check(rule["name"].str())) return route;
  }
  return nullptr;
}

bool Routes::left_to_multikueue(const std::string& check) const { return multikueue_checks_.contains(check); }

bool Routes::left_to_multikueue(const kube::Key& local_queue) const {
  return std::ranges::any_of(rules(local_queue),
                             [&](const Json& rule) { return left_to_multikueue(rule["name"].str()); });
}

std::string Routes::queue_problem(const Json& cluster_queue) const {
  std::size_t flavors = 0;
  for (const Json& group : cluster_queue["spec"]["resourceGroups"].items())
    flavors += group["flavors"].items().size();
  const auto unusable = [&](std::string_view why) {
    return fmt::format("the ClusterQueue {} is unusable: {}", in_quotes(kube::name(cluster_queue)), why);
  };
  int dispatchers = 0;
  for (const Json& rule : rules_of(cluster_queue)) {
    const std::string& name = rule["name"].str();
    if (of_check(name) == nullptr && !left_to_multikueue(name)) continue;
    if (++dispatchers > 1) return unusable("it has more than one AdmissionCheck that dispatches jobs");
    if (const std::size_t some = rule["onFlavors"].items().size(); some > 0 && some < flavors) {
      return unusable("the AdmissionCheck that dispatches jobs must apply to all its flavors");
    }
  }
  return "";
}

std::string Routes::manager_queue_problem(const kube::Key& outer, const std::string& inner) const {
  if (queues_ == nullptr || !queues_->readable()) return "the manager's queues cannot be read";
  const kube::Key local{outer.ns, inner};
  const Json queue = queues_->cluster_queue_of(local);
  if (!queue) return "it has no LocalQueue " + printable(local.str());
  if (of_queue(local) != nullptr || left_to_multikueue(local)) {
    return fmt::format("its manager-queue {} leads back to a check that dispatches jobs", in_quotes(inner));
  }
  const std::string cohort = queues_->cohort_of(queue);
  if (!cohort.empty() && cohort == queues_->cohort_of(queues_->cluster_queue_of(outer))) {
    return fmt::format(
        "its manager-queue {} shares the cohort {} with the job's queue, which would count the job twice",
        in_quotes(inner), in_quotes(cohort));
  }
  return "";
}

}  // namespace rayferry::dispatcher
