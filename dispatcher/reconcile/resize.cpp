// An elastic job changes its size in place. Its new pods wait at a scheduling gate until the worker's slice
// counts them, so that slice is what sets the pace: it grows last, after the manager's, and it shrinks first.
//
//   the wanted size --> the manager's slice --> the worker's slice --> the pods are let through
#include "adapter/elastic.h"
#include "adapter/pods.h"
#include "dispatcher/model/copy_builder.h"
#include "dispatcher/reconcile/stages.h"

namespace rayferry::dispatcher {
namespace {

using kueue::capped;
using kueue::is_within;
using kueue::Size;

Size at_least(Size size, const Size& least) {
  for (auto& [pod_set, count] : size) count = std::max(count, least.at(pod_set));
  return size;
}

// Returns the object whose spec says how many pods the job has on the worker, or null if that cannot be seen.
Json find_sized_object(const Context& c, const Remote& remote) {
  const std::string& ray_cluster = adapter::host_kind().name();
  if (!adapter::is_sized_on_worker(c.job) || c.kind->name() == ray_cluster) return remote.copy;
  const Json child = c.on_cluster(remote.worker, ray_cluster, adapter::sized_child_of(remote.copy));
  return kube::controller(child)["uid"] == kube::uid(remote.copy) ? child : Json();
}

Size real_size(const Context& c, const Json& sized) {
  Size size = adapter::charged_size(c.job);
  const Size theirs = adapter::size_in_spec(sized);
  for (auto& [pod_set, count] : size) count = theirs.contains(pod_set) ? theirs.at(pod_set) : count;
  return size;
}

// A worker that lies can make the manager charge for no more than the job's author allows, or has allowed so
// far.
Size within_limits(const Context& c, const Size& real) {
  return at_least(capped(real, adapter::largest_size(c.job)), capped(real, c.workload.size()));
}

// An outdated cache could make a slice look like the present one, or like a stray one.
Step if_both_unchanged(const Decision& d, const Remote& remote, Step then) {
  const Json& slice = remote.workload_copy;
  then = d.if_copy_unchanged(remote.worker, kueue::kWorkloads, kube::key(slice), slice, std::move(then));
  return d.if_copy_unchanged(remote.worker, d.kind->resource, kube::key(remote.copy), remote.copy,
                             std::move(then));
}

// The other fields of the size, such as the workers to delete, make sense only for the size that they were
// written for.
Json at_size(const Context& c, const Json& copy, const Size& size) {
  if (adapter::is_sized_on_worker(c.job)) return copy;
  return size == adapter::size_in_spec(c.job) ? adapter::with_size_of(copy, c.job)
                                              : adapter::with_size_in_spec(copy, size);
}

void resize_job_copy(Decision& d, const Remote& remote, const Size& size) {
  const std::string& slice = kube::name(remote.workload_copy);
  const bool is_handover = kueue::prebuilt_workload(remote.copy) != slice;
  Json wanted = at_size(d, remote.copy, size);
  if (is_handover) wanted = with_prebuilt_workload(std::move(wanted), slice);
  if (wanted == remote.copy) return;
  Step step = on_worker(Action::kResize, remote.worker, kube::update(d.kind->resource, remote.copy, wanted),
                        is_handover ? "the worker has granted a larger size" : "the job was resized");
  d.add(is_handover ? if_both_unchanged(d, remote, std::move(step)) : std::move(step));
}

// Returns nothing for the first slice, once that has no quota. It stays, because Kueue finds the owner of a
// new pod through it. Kueue tries only once to finish a slice that it has replaced.
std::optional<kube::Request> removal_of(const Decision& d, const Cluster& worker,
                                        const kueue::Workload& slice) {
  if (kube::key(slice) == key_on(worker, d, d.attempt->workload)) {
    if (slice.is_finished()) return std::nullopt;
    return kube::update_status(kueue::kWorkloads, slice, slice.as_replaced(d.wall));
  }
  if (!kube::has_finalizer(slice, kueue::kInUseFinalizer))
    return kube::remove_if_unchanged(kueue::kWorkloads, slice);
  return kube::update(kueue::kWorkloads, slice, kube::without_finalizer(slice, kueue::kInUseFinalizer));
}

void remove_other_slices(Decision& d, const Remote& remote, const kube::Key& wanted) {
  for (const Copy& copy : d.copies) {
    const kube::Key key = kube::key(copy.object);
    if (copy.cluster != &remote.worker || !is_slice_of(copy.workload(), remote.copy) || key == wanted ||
        key == kube::key(remote.workload_copy))
      continue;
    if (const auto removal = removal_of(d, remote.worker, copy.workload())) {
      d.add(if_both_unchanged(
          d, remote, on_worker(Action::kRemove, remote.worker, *removal, "the job has another size")));
    } else if (const std::string& uid = kube::annotation(copy.object, kJobUidAnnotation);
               !uid.empty() && uid != kube::uid(d.job)) {
      update_workload_copy(d, remote.worker, copy.workload());
    }
  }
}

// Any other request to grow must have gone first, or the worker might grant both.
void ask_to_grow(Decision& d, const Remote& remote, const kueue::Workload& next) {
  const Cluster& worker = remote.worker;
  const Copy* asked = d.find_copy([&](const Copy& copy) {
    return copy.cluster == &worker && copy.workload().replaces(kube::key(remote.workload_copy));
  });
  if (asked == nullptr) {
    const Step create = on_worker(Action::kResize, worker, kube::create(kueue::kWorkloads, next),
                                  "the manager has quota for more pods");
    d.add(d.if_workload_unchanged(kube::key(d.workload), if_both_unchanged(d, remote, create)));
    const FailedRequest* failure =
        d.failure({worker.name, kueue::kWorkloads.kind, kube::key(next)}, kube::Verb::kCreate);
    if (failure != nullptr && failure->reply.refused())
      d.report(reason::kCannotGrow(worker.name, reason::kOfferRefused(failure->reply.error).message));
  } else if (kube::key(asked->object) == kube::key(next) && asked->workload().is_inadmissible()) {
    d.report(reason::kCannotGrow(worker.name, why_inadmissible(asked->workload()).message));
  }
}

// If a job is resized before Kueue has resumed it, Kueue waits for the larger slice, although the job runs by
// then.
void resume_original(Decision& d, bool worker_has_room) {
  const bool waits_to_grow = !worker_has_room || !is_within(adapter::charged_size(d.job), d.workload.size());
  if (!waits_to_grow || !d.kind->is_suspended(d.job)) return;
  d.add(d.write_job(Action::kResize, d.kind->suspend.replaced(d.job, false), "",
                    "the job runs while it waits to grow"));
}

}  // namespace

bool is_slice_of(const kueue::Workload& workload_copy, const Json& job_copy) {
  return workload_copy && job_copy &&
         (kube::controller(workload_copy)["uid"] == kube::uid(job_copy) ||
          kube::name(workload_copy) == kueue::prebuilt_workload(job_copy));
}

bool resize(Decision& d, const Remote& remote) {
  const kueue::Workload& slice = remote.workload_copy;
  if (!slice.holds_quota() || !slice.is_elastic()) return true;
  if (!d.kind->is_suspended(remote.copy) && adapter::chain_of_pods(remote.copy).empty() &&
      adapter::has_gated_pods(remote.copy)) {
    d.add(termination(d, TerminationCause::kFault, reason::kNoSlices(remote.worker.name), true));
    return false;
  }
  const bool follows_worker = adapter::is_sized_on_worker(d.job);
  const Json sized = find_sized_object(d, remote);
  const Size real = real_size(d, sized);
  const Size wanted = follows_worker ? within_limits(d, real) : adapter::size_in_spec(d.job);
  // A slice that is larger than the job is about to shrink.
  const Size granted = capped(capped(wanted, adapter::charged_size(d.job)), d.workload.size());
  const bool has_room = is_within(granted, slice.size());

  resume_original(d, has_room);
  resize_job_copy(d, remote, capped(granted, slice.size()));
  // The next slice can replace this one only once the job copy names it.
  if (kueue::prebuilt_workload(remote.copy) != kube::name(slice)) return false;

  const Size needed = at_least(granted, real);
  if (const Size smaller = capped(slice.size(), needed); smaller != slice.size()) {
    d.add(on_worker(Action::kResize, remote.worker,
                    kube::update(kueue::kWorkloads, slice, slice.with_size(smaller)), "the job has shrunk"));
  } else if (follows_worker && sized && wanted != adapter::charged_size(d.job) &&
             !d.kind->is_suspended(d.job)) {
    if (const Json charged = adapter::with_charged_size(d.job, wanted, sized); charged != d.job)
      d.add(d.write_job(Action::kResize, charged, remote.worker.name, "the Ray cluster has another size"));
  }
  const kueue::Workload next = has_room ? kueue::Workload() : make_replacement(slice, granted, remote.copy);
  remove_other_slices(d, remote, kube::key(next));
  if (next) ask_to_grow(d, remote, next);
  return has_room && slice.is_admitted();
}

}  // namespace rayferry::dispatcher
