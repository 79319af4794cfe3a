#include "dispatcher/model/copies.h"
#include "dispatcher/reconcile/decision.h"
#include "kueue/names.h"
#include "kueue/workload.h"

namespace rayferry::dispatcher {
namespace {

// By then a copy's operator has as a rule let go of it.
constexpr Duration kTimeToFinalize = 10s;

// The garbage collector waits for an object to go, so a finalizer that is never removed would keep its pods.
std::optional<Step> force_out(Decision& d, const Cluster& worker, const Json& copy) {
  if (kube::has_finalizer(copy, kForegroundFinalizer) ||
      d.is_ahead(deleted_at(copy).value_or(d.wall) + kTimeToFinalize)) {
    return std::nullopt;
  }
  if (kube::annotation(copy, kEmptiedAnnotation).empty()) {
    Step step = on_worker(Action::kRemove, worker, kube::remove(d.kind->resource, copy),
                          "the copy is slow to go, so its pods go first");
    step.request.body.set("propagationPolicy", "Foreground");
    const Json mark = Json()
                          .set({"metadata", "uid"}, kube::uid(copy))
                          .set({"metadata", "annotations", kEmptiedAnnotation}, "true");
    step.then.push_back(
        on_worker(Action::kUpdate, worker, kube::merge_patch(d.kind->resource, kube::key(copy), mark), ""));
    return step;
  }
  // For a job on an existing RayCluster, only the operator can stop the program.
  if (!kube::has_finalizer(copy, d.kind->finalizer) || !d.kind->host_of(copy).empty()) return std::nullopt;
  return on_worker(Action::kRemove, worker,
                   kube::update(d.kind->resource, copy, kube::without_finalizer(copy, d.kind->finalizer)),
                   "its operator has nothing left to clean up");
}

}  // namespace

std::optional<Step> removal(Decision& d, const Cluster& worker, const Json& copy, const std::string& why) {
  const bool is_workload = copy["kind"].str() == kueue::kWorkloads.kind;
  const kube::Resource& resource = is_workload ? kueue::kWorkloads : d.kind->resource;
  const std::string_view finalizer = is_workload ? kueue::kInUseFinalizer : kResultFinalizer;
  const bool deleting = kube::deleting(copy);
  const auto deletion = [&] { return on_worker(Action::kRemove, worker, kube::remove(resource, copy), why); };

  // A job that may still finish keeps our finalizer until we have seen it being deleted.
  if (!kube::has_finalizer(copy, finalizer) || !(deleting || is_workload || d.kind->is_over(copy))) {
    if (!deleting) return deletion();
    return is_workload ? std::nullopt : force_out(d, worker, copy);
  }
  Step release = on_worker(Action::kRemove, worker,
                           kube::update(resource, copy, kube::without_finalizer(copy, finalizer)), "");
  if (!deleting) release.then.push_back(deletion());
  return release;
}

void remove_all_but(Decision& d, const std::function<bool(const Copy&)>& needed, const std::string& why) {
  const bool job_is_over = d.kind != nullptr && d.kind->is_over(d.job);
  for (const Copy& copy : d.copies) {
    if (needed(copy) || is_foreign(copy.object, *d.manager)) continue;
    auto step = removal(d, *copy.cluster, copy.object, why);
    if (!step) continue;
    // A new leader's view of the manager may lag, and what looks left over may be the running attempt.
    if (copy.is_workload() && !kube::controller(copy.object) && step->request.verb == kube::Verb::kDelete) {
      d.add(on_worker(Action::kWithdraw, *copy.cluster,
                      kube::remove_if_unchanged(kueue::kWorkloads, copy.object), why));
    } else if (d.kind == nullptr) {
      d.add(d.if_workload_unchanged(d.subject.key, std::move(*step)));
    } else if (job_is_over && kube::annotation(copy.object, kJobUidAnnotation) == kube::uid(d.job)) {
      d.add(std::move(*step));
    } else {
      d.add(d.if_job_unchanged(std::move(*step)));
    }
  }
}

}  // namespace rayferry::dispatcher
