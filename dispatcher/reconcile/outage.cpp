#include <fmt/core.h>

#include <algorithm>

#include "dispatcher/reconcile/decision.h"

namespace rayferry::dispatcher {
namespace {

bool is_elsewhere(const Attempt& attempt, const Cluster& worker) {
  if (!attempt.cluster_identity.empty() && !worker.identity.empty())
    return attempt.cluster_identity != worker.identity;
  return !attempt.cluster_address.empty() && attempt.cluster_address != worker.address;
}

// The attempt's entry has been deleted, or pointed at another cluster.
bool leads_nowhere(const Decision& d, const Cluster& worker) {
  return &worker == &d.displaced || worker.health.reason == "Deleted";
}

std::string what_next(const Decision& d, const Cluster& worker) {
  if (const auto timeout = d.lost_timeout())
    return fmt::format("the job starts again elsewhere if that lasts for {}", format_duration(*timeout));
  return fmt::format(
      "the job may still run there, so it waits{} until {} returns or an admin runs 'rayferry abandon {}'",
      d.wishes.wait_for_lost_worker ? fmt::format(", as {} asks,", kOnWorkerLost) : "", worker.name,
      worker.name);
}

}  // namespace

const Cluster& worker_of_attempt(Decision& d) {
  const Attempt& attempt = *d.attempt;
  const Cluster& worker = *d.cluster(attempt.cluster);
  if (!worker.active() || !is_elsewhere(attempt, worker) || job_copy_of(d, attempt) ||
      workload_copy_of(d, attempt))
    return worker;
  d.displaced = {
      .name = worker.name,
      .settings = worker.settings,
      .health = {Health::kInactive, "AnotherCluster", "its kubeconfig now leads to another cluster"},
      .lost_since = d.now - (d.wall - attempt.unreachable_since.value_or(d.wall))};
  return d.displaced;
}

bool change_entry(Decision& d, const Cluster& worker) {
  if (!leads_nowhere(d, worker) || d.route == nullptr || d.attempt->cluster_identity.empty()) return false;
  const auto twin = std::ranges::find_if(d.route->clusters, [&](const Cluster* other) {
    return other->active() && !other->is_manager() && other->identity == d.attempt->cluster_identity;
  });
  if (twin == d.route->clusters.end()) return false;
  Attempt attempt = *d.attempt;
  attempt.cluster = (*twin)->name;
  d.add(d.write_record(Action::kRecord, attempt, "its cluster is now reached through this entry"));
  return true;
}

Attempt located_on(const Decision& d, Attempt attempt, const Cluster& worker) {
  if (!worker.identity.empty()) attempt.cluster_identity = worker.identity;
  if (worker.identity.empty() || attempt.cluster_address.empty()) attempt.cluster_address = worker.address;
  if (attempt.fingerprint.empty()) attempt.fingerprint = d.kind->fingerprint_of(d.job);
  if (attempt.unreachable_since) attempt.awaits.clear();
  attempt.unreachable_since.reset();
  return attempt;
}

void report_outage(Decision& d, const Cluster& worker) {
  if (worker.health.state == Health::kConnecting) {
    d.plan.standing.reason = "rayferry is connecting to " + worker.name;
    d.plan.standing.stranded = d.attempt->unreachable_since.has_value();
    return;
  }
  Attempt attempt = *d.attempt;
  if (!attempt.unreachable_since)
    attempt.unreachable_since = d.wall - (d.now - std::max(worker.lost_since, d.watching_since));
  // A worker's own words are left out, since they change with each try.
  const bool own_words = leads_nowhere(d, worker);
  attempt.awaits = fmt::format("{} has been unreachable since {}{}; {}", worker.name,
                               format_time(*attempt.unreachable_since),
                               own_words ? " (" + worker.health.message + ")" : "", what_next(d, worker));
  d.plan.standing.reason = attempt.awaits;
  d.plan.standing.stranded = true;
  // Until the time is recorded, it would differ a little from one Event to the next.
  if (d.attempt->unreachable_since) d.plan.notice = {d.job, true, "WorkerUnreachable", attempt.awaits};
  d.note(attempt, attempt.awaits);
}

}  // namespace rayferry::dispatcher
