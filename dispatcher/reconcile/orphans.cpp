#include "dispatcher/reconcile/stages.h"

namespace rayferry::dispatcher {
namespace {

// An operator has usually removed its finalizer from a deleted copy within this time.
constexpr Duration kTimeToFinalize = 10s;

// The garbage collector waits for an object to go, so a finalizer that is never removed would keep its pods.
std::optional<Step> force_out(const Context& c, const Cluster& worker, const Json& copy) {
  const kube::Resource& resource = c.kind->resource;
  if (kube::annotation(copy, kEmptiedAnnotation).empty()) {
    Step step = on_worker(Action::kRemove, worker, kube::remove(resource, copy),
                          "the copy is slow to go, so its pods go first");
    step.request.body.set("propagationPolicy", "Foreground");
    const Json patch = Json()
                           .set({"metadata", "uid"}, kube::uid(copy))
                           .set({"metadata", "annotations", kEmptiedAnnotation}, "true");
    step.then.push_back(
        on_worker(Action::kUpdate, worker, kube::merge_patch(resource, kube::key(copy), patch), ""));
    return step;
  }
  // If the job runs on a host, only its operator can stop the program.
  if (!kube::has_finalizer(copy, c.kind->finalizer) || !c.kind->host_of(copy).empty()) return std::nullopt;
  return on_worker(Action::kRemove, worker,
                   kube::update(resource, copy, kube::without_finalizer(copy, c.kind->finalizer)),
                   "its operator has nothing left to clean up");
}

}  // namespace

std::optional<Step> plan_removal(Decision& d, const Cluster& worker, const Json& copy,
                                 const std::string& why) {
  const bool is_workload = copy["kind"].str() == kueue::kWorkloads.kind;
  const kube::Resource& resource = is_workload ? kueue::kWorkloads : d.kind->resource;
  const std::string_view finalizer = is_workload ? kueue::kInUseFinalizer : kResultFinalizer;
  const bool deleting = kube::deleting(copy);
  const auto deletion = [&] { return on_worker(Action::kRemove, worker, kube::remove(resource, copy), why); };
  // A job that may still finish keeps our finalizer until we have seen it being deleted.
  if (kube::has_finalizer(copy, finalizer) && (deleting || is_workload || d.kind->is_over(copy))) {
    Step release = on_worker(Action::kRemove, worker,
                             kube::update(resource, copy, kube::without_finalizer(copy, finalizer)), "");
    if (!deleting) release.then.push_back(deletion());
    return release;
  }
  if (!deleting) return deletion();
  if (is_workload || kube::has_finalizer(copy, kForegroundFinalizer)) return std::nullopt;
  const WallTime due = deleted_at(copy).value_or(d.wall) + kTimeToFinalize;
  d.requeue_at(due);
  return d.wall < due ? std::nullopt : force_out(d, worker, copy);
}

// A new leader's view of the manager may lag, so what looks like an orphan may be the running attempt. Each
// removal is therefore guarded, unless the job is over.
void remove_orphans(Decision& d, const std::string& why, const std::function<bool(const Copy&)>& is_needed) {
  const bool job_is_over = d.kind != nullptr && d.kind->is_over(d.job);
  for (const Copy& copy : d.copies) {
    if ((is_needed && is_needed(copy)) || is_foreign(copy.object, *d.manager)) continue;
    auto step = plan_removal(d, *copy.cluster, copy.object, why);
    if (!step) continue;
    if (copy.is_workload() && !kube::controller(copy.object) && step->request.verb == kube::Verb::kDelete) {
      d.add(on_worker(Action::kWithdraw, *copy.cluster,
                      kube::remove_if_unchanged(kueue::kWorkloads, copy.object), why));
    } else if (d.kind == nullptr) {
      d.add(d.if_workload_unchanged(d.ref.key, std::move(*step)));
    } else if (job_is_over && kube::annotation(copy.object, kJobUidAnnotation) == kube::uid(d.job)) {
      d.add(std::move(*step));
    } else {
      d.add(d.if_job_unchanged(std::move(*step)));
    }
  }
}

}  // namespace rayferry::dispatcher
