#include "dispatcher/reconcile/stages.h"

namespace rayferry::dispatcher {
namespace {

Duration time_lost(const Context& c, const Cluster& worker) {
  return c.now - std::max(worker.lost_since, c.watching_since);
}

Reason describe_outage(const Context& c, const Remote& remote, WallTime since) {
  const std::string& name = remote.worker.name;
  // The error of a failed connection is left out, because it changes with each try.
  const std::string detail = remote.has_lost_entry() ? " (" + remote.worker.health.message + ")" : "";
  if (const auto timeout = lost_timeout(c, remote.worker))
    return reason::kUnreachableUntilTimeout(name, since, detail, *timeout);
  if (c.settings.wait_for_lost_worker.value_or(false))
    return reason::kUnreachableAndAskedToWait(name, since, detail, kOnWorkerLost);
  return reason::kUnreachable(name, since, detail);
}

}  // namespace

const Cluster* find_other_entry(const Context& c, const Remote& remote) {
  if (!remote.has_lost_entry() || c.route == nullptr || c.attempt->cluster_identity.empty()) return nullptr;
  const auto found = std::ranges::find_if(c.route->clusters, [&](const Cluster* other) {
    return other->active() && !other->is_manager() && other->identity == c.attempt->cluster_identity;
  });
  return found == c.route->clusters.end() ? nullptr : *found;
}

std::optional<Duration> lost_timeout(const Context& c, const Cluster& worker) {
  // The manager is not lost for as long as it can be told so.
  if (worker.is_manager()) return std::nullopt;
  if (!c.settings.wait_for_lost_worker) return c.options->worker_lost_timeout;
  return *c.settings.wait_for_lost_worker ? std::nullopt : std::optional(c.options->failover_timeout());
}

bool is_abandoned(const Context& c, const Cluster& worker) {
  return worker.settings.out_of_service || (c.attempt && c.attempt->abandoned);
}

bool is_given_up(const Context& c, const Cluster& worker) {
  if (worker.active()) return false;
  const auto timeout = lost_timeout(c, worker);
  return (is_abandoned(c, worker) && !worker.connecting()) || (timeout && time_lost(c, worker) >= *timeout);
}

void requeue_for_timeout(Decision& d, const Cluster& worker) {
  if (const auto timeout = lost_timeout(d, worker); timeout && !worker.active())
    d.plan.requeue.within(*timeout - time_lost(d, worker));
}

void report_outage(Decision& d, const Remote& remote) {
  const std::optional<WallTime>& recorded = d.attempt->unreachable_since;
  requeue_for_timeout(d, remote.worker);
  d.plan.status.stranded = recorded || !remote.worker.connecting();
  if (remote.worker.connecting()) return;
  const WallTime since = recorded.value_or(d.wall - time_lost(d, remote.worker));
  const std::string& message = (d.plan.status.reason = describe_outage(d, remote, since)).message;
  // Until the time is recorded, it would differ a little from one Event to the next.
  if (recorded) d.plan.event = {d.job, true, "WorkerUnreachable", message};
  d.note(d.attempt->lose_contact(since, message), message);
}

}  // namespace rayferry::dispatcher
