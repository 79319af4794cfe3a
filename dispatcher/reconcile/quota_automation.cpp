// With `quotaManagement: Automated`, the nominal quota of a ClusterQueue on the manager follows its workers'.
// Too much quota only lets jobs wait for a worker instead, while too little leaves workers idle. So whenever
// something is not known, the quota may rise and does not fall.
#include "dispatcher/model/capacity.h"
#include "dispatcher/reconcile/decide.h"

namespace rayferry::dispatcher {
namespace {

constexpr Duration kShortOutage = 15min;
constexpr Duration kLookAgainDuringOutage = 1min;
constexpr std::size_t kMaxConditionBytes = 2000;

Plan write_condition(const Json& object, kube::Condition condition, WallTime now) {
  condition.message = shorten(condition.message, kMaxConditionBytes);
  const Json changed = kube::with_condition(object, condition, now);
  if (changed == object) return {};
  // A note is never repeated at once, which matters if Kueue's own controller keeps removing the condition.
  return {.steps = {{.action = Action::kNote,
                     .request = kube::update_status(kueue::kClusterQueues, object, changed),
                     .why = condition.message}}};
}

}  // namespace

Plan decide_quota(const Json& object, const QuotaContext& c) {
  const kueue::ClusterQueue queue = kueue::ClusterQueue::of(object);
  const Route* route = c.routes.of_cluster_queue(queue);
  if (route == nullptr || route->error) return {};
  const auto report = [&](bool is_automated, const char* reason, const std::string& message) {
    return write_condition(object, {kueue::kQuotaAutomation, is_automated, reason, message}, c.wall);
  };
  if (!route->config.has_automated_quota()) {
    if (!kube::is_true(object, kueue::kQuotaAutomation)) return {};
    return report(false, "NotRequested", "Its MultiKueueConfig does not ask for automated quota.");
  }
  if (std::ranges::any_of(route->clusters, &Cluster::connecting) &&
      c.now < c.watching_since + kLookAgainDuringOutage)
    return {.requeue = {kLookAgainDuringOutage}};

  FleetQuota total = fleet_quota(c.manager, *route, queue);
  std::vector<std::string> left_out(total.left_out.size());
  std::ranges::transform(total.left_out, left_out.begin(), name_of_quota);
  const std::string gap = "The workers also have " + join(left_out, ", ") + ", which this queue lacks.";
  if (!left_out.empty() &&
      std::ranges::all_of(total.nominal, [](const auto& one) { return one.second == 0; }))
    return report(false, "UnsupportedConfiguration", gap);

  // The jobs that are stranded on a worker still take the manager's quota.
  const bool may_fall = std::ranges::all_of(total.unseen, [&](const Cluster* worker) {
    return !worker->active() && !c.stranded.contains(worker->name) &&
           std::max(worker->lost_since, c.watching_since) + kShortOutage <= c.now;
  });
  for (auto& [key, nominal] : total.nominal) {
    const kueue::ResourceQuota& present = queue.quotas.at(key);
    nominal = std::max(nominal, may_fall ? present.lending_limit : present.nominal);
  }
  Plan plan =
      report(true, "QuotaAutomated", "The quota follows the workers'." + (left_out.empty() ? "" : " " + gap));
  if (const Json changed = kueue::with_nominal_quotas(object, total.nominal); changed != object) {
    plan.steps = {{.action = Action::kUpdate,
                   .request = kube::update(kueue::kClusterQueues, object, changed),
                   .why = "the workers' quota has changed"}};
  }
  if (!may_fall) plan.requeue.within(kLookAgainDuringOutage);
  return plan;
}

}  // namespace rayferry::dispatcher
