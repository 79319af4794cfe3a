#include "dispatcher/reconcile/conditions.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "kueue/names.h"

namespace rayferry::dispatcher {
namespace {

Plan set_active(const kube::Resource& resource, const Json& object, const kube::Condition& active,
                WallTime now) {
  Plan plan;
  const Json changed = kube::with_condition(object, active, now);
  if (changed == object) return plan;
  plan.steps.push_back({.action = Action::kReport,
                        .request = kube::update_status(resource, object, changed),
                        .why = active.reason + ": " + active.message});
  plan.steps.back().request.urgent = true;
  return plan;
}

kube::Condition activity(const Route& route) {
  if (!route.problem.empty()) return {"Active", false, "BadConfig", route.problem};
  std::vector<std::string> inactive;
  for (const Cluster* cluster : route.clusters) {
    if (!cluster->active()) inactive.push_back(cluster->name);
  }
  std::vector<std::string> parts;
  if (!route.missing.empty())
    parts.push_back(fmt::format("Missing clusters: [{}]", join(route.missing, " ")));
  if (!inactive.empty()) parts.push_back(fmt::format("Inactive clusters: [{}]", join(inactive, " ")));
  if (inactive.size() == route.clusters.size())
    return {"Active", false, "NoUsableClusters", join(parts, ", ")};
  if (!parts.empty()) return {"Active", true, "SomeActiveClusters", join(parts, ", ")};
  return {"Active", true, "Active", "The admission check is active"};
}

}  // namespace

Plan decide_check(const Json& check, const Route& route, WallTime now) {
  kube::Condition active = activity(route);
  // A restart must not make the condition flap.
  const auto connecting = [](const Cluster* cluster) { return cluster->health.state == Health::kConnecting; };
  if (route.problem.empty() && std::ranges::any_of(route.clusters, connecting) &&
      (!active.status || kube::is_true(check, "Active"))) {
    return {};
  }
  if (route.config["spec"]["quotaManagement"].str() == "Automated") {
    active.message += "; quota automation is not supported, so set the ClusterQueue's quota yourself";
  }
  return set_active(kueue::kAdmissionChecks, check, active, now);
}

Plan decide_cluster(const Json& multikueue_cluster, const Cluster& cluster, WallTime now) {
  if (cluster.health.state == Health::kConnecting) return {};
  return set_active(kueue::kMultiKueueClusters, multikueue_cluster,
                    {"Active", cluster.active(), cluster.health.reason, cluster.health.message}, now);
}

}  // namespace rayferry::dispatcher
