#include "cli/inspect/occupancy.h"

#include "adapter/ray/resources.h"
#include "adapter/ray/version.h"
#include "dispatcher/placement/candidate.h"
#include "dispatcher/reason/reasons.h"
#include "dispatcher/reason/summary.h"

namespace rayferry::cli {

using namespace dispatcher;

std::map<std::string, std::vector<WorkerJob>> jobs_by_worker(const Fleet& fleet) {
  std::map<std::string, std::vector<WorkerJob>> all;
  const std::vector<ObjectRef> refs = fleet.objects();
  for (const ObjectRef& ref : std::set(refs.begin(), refs.end())) {
    const Observed observed = fleet.observe(ref);
    if (observed.kind == nullptr || !observed.job || observed.kind->is_over(observed.job)) continue;
    const auto attempt = attempt_of(observed.job);
    // Kueue's own MultiKueue keeps no record.
    const std::string runs_on = attempt                           ? attempt->cluster
                                : observed.workload.holds_quota() ? observed.workload.cluster_name()
                                                                  : "";
    std::set<std::string> workers{runs_on};
    for (const Copy& copy : observed.copies) workers.insert(copy.cluster->name);
    workers.erase("");
    for (const std::string& worker : workers) {
      const Attempt there = attempt && worker == runs_on ? *attempt : Attempt{};
      all[worker].push_back(
          {ref, observed.workload, worker == runs_on, there.awaits, there.unreachable_since});
    }
  }
  return all;
}

std::vector<WorkerJob> placed_on(const Fleet& fleet, const std::string& worker) {
  std::vector<WorkerJob> jobs = jobs_by_worker(fleet)[worker];
  std::erase_if(jobs, [](const WorkerJob& job) { return !job.placed; });
  return jobs;
}

std::string name_some(const std::vector<WorkerJob>& jobs) {
  const std::size_t shown = std::min<std::size_t>(jobs.size(), 3);
  std::vector<std::string> names(shown);
  for (std::size_t i = 0; i < shown; ++i) names[i] = jobs[i].ref.str();
  return join(names, ", ") +
         (shown == jobs.size() ? "" : " and " + std::to_string(jobs.size() - shown) + " more");
}

std::string why_nowhere_else(const Fleet& fleet, const WorkerJob& job, const std::string& worker) {
  const Context c(fleet.observe(job.ref));
  if (c.route == nullptr || !c.workload.has_reservation()) return "";
  WorkerReasons reasons;
  for (const Cluster* other : c.route->clusters) {
    if (other->name == worker) continue;
    const std::optional<Fit> fit = fit_at_best(c, *other, c.workload.requests());
    const Reason why = other->settings.cordoned     ? reason::kCordoned()
                       : !fit                       ? reason::kNotConnected(other->health.reason)
                       : fit->answer == Fit::kNever ? fit->reason
                                                    : Reason();
    if (!why) return "";
    reasons.emplace_back(other->name, why.message);
  }
  return reasons.empty() ? "its queue has no other worker" : format_summary(reasons);
}

std::optional<int> kuberay_of(const Cluster& cluster) {
  const InformerStatus* ray_jobs = cluster.informer(adapter::kRayJobs.kind);
  return adapter::kuberay_minor(ray_jobs == nullptr ? nullptr : ray_jobs->schema.get());
}

}  // namespace rayferry::cli
