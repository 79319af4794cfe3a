#include "dispatcher/reconcile/decide.h"

namespace rayferry::dispatcher {
namespace {

Plan set_active(const kube::Resource& resource, const Json& object, const kube::Condition& active,
                WallTime now) {
  const Json changed = kube::with_condition(object, active, now);
  if (changed == object) return {};
  Step step{.action = Action::kReport,
            .request = kube::update_status(resource, object, changed),
            .why = active.reason + ": " + active.message};
  step.request.urgent = true;
  return {.steps = {std::move(step)}};
}

// The reasons and messages are those that MultiKueue gives.
kube::Condition active_condition(const Route& route) {
  if (route.error) return {"Active", false, "BadConfig", route.error.message};
  kueue::UnusableClusters unusable{route.missing};
  for (const Cluster* cluster : route.clusters) {
    if (!cluster->active()) unusable.inactive.push_back(cluster->name);
  }
  const std::string message = unusable.message();
  if (unusable.inactive.size() == route.clusters.size())
    return {"Active", false, "NoUsableClusters", message};
  if (!message.empty()) return {"Active", true, "SomeActiveClusters", message};
  return {"Active", true, "Active", "The admission check is active"};
}

}  // namespace

Plan decide_check(const Json& check, const Route& route, WallTime now) {
  const kube::Condition active = active_condition(route);
  // A restart of the controller must not make the condition flap.
  const bool is_connecting = !route.error && std::ranges::any_of(route.clusters, &Cluster::connecting);
  if (is_connecting && (!active.status || kube::is_true(check, "Active"))) return {};
  return set_active(kueue::kAdmissionChecks, check, active, now);
}

Plan decide_cluster(const Json& multikueue_cluster, const Cluster& cluster, WallTime now) {
  if (cluster.connecting()) return {};
  return set_active(kueue::kMultiKueueClusters, multikueue_cluster,
                    {"Active", cluster.active(), cluster.health.reason, cluster.health.message}, now);
}

}  // namespace rayferry::dispatcher
