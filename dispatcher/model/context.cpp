#include "dispatcher/model/context.h"

#include "adapter/elastic.h"
#include "dispatcher/model/copies.h"

namespace rayferry::dispatcher {

Context::Context(const Observed& observed)
    : Observed(observed),
      settings(JobSettings::of(job)),
      attempt(attempt_of(job)),
      past(past_attempts(job)),
      admitted(workload) {
  for (const kueue::Check& entry : workload.checks()) {
    if (route != nullptr) break;
    route = routes->of_check(entry.name());
    if (route != nullptr) check = entry;
  }
  queue = {ref.key.ns, workload ? workload.queue_name() : kube::label(job, kueue::kQueueLabel)};
  if (kind == nullptr || !job) return;

  const std::int64_t pods = workload.admitted_pod_count();
  if (kind->resize != nullptr && pods > 0 && pods < workload.pod_count() && kind->resize(job, pods))
    admitted = workload.with_pod_count(pods);
  host = kind->host_of(job);
  elastic = kind->can_be_elastic && adapter::is_elastic(job) && host.empty();
  if (elastic && workload.is_replacement())
    admitted = workload.without_admission_marks(
        kueue::Workload(on_manager(kueue::kWorkloads.kind, workload.chain())));
  if (queue.name.empty() && !host.empty())
    queue.name = kube::label(on_manager(adapter::host_kind().name(), host), kueue::kQueueLabel);
  // Kueue lists the checks of a running job's next slice only after it has created that.
  if (!workload || (workload.is_replacement() && !workload.has_checks())) route = routes->of_queue(queue);
  const bool cannot_be_marked = options->lacks_operator(*kind) && manager->lacks_managed_by(*kind);
  managed = kind->is_managed(job) || (cannot_be_marked && (route != nullptr || attempt));
}

bool Context::is_past(const std::string& id) const {
  return std::ranges::any_of(
      past, [&](const PastAttempt& one) { return one.id == id || (!id.empty() && one.offer_uid == id); });
}

const FailedRequest* Context::failure(const Target& target, kube::Verb verb) const {
  const auto found = std::ranges::find_if(
      failures, [&](const auto& one) { return one.target == target && one.verb == verb; });
  return found == failures.end() ? nullptr : &*found;
}

SearchResult Context::found(const Cluster& worker, const kube::Resource& resource) const {
  const auto result = std::ranges::find(searches, Target{worker.name, resource.kind, {ref.key.ns, ""}},
                                        &SearchResult::target);
  return result == searches.end() ? SearchResult{} : *result;
}

const Copy* Context::find_copy(const std::function<bool(const Copy&)>& test) const {
  const auto found = std::ranges::find_if(copies, test);
  return found == copies.end() ? nullptr : &*found;
}

bool Context::is_job_copy(const Copy& copy) const {
  return !copy.is_workload() && is_copy_of(copy.object, job, workload);
}

bool Context::is_offer(const Copy& copy) const {
  const kueue::Workload offer = copy.workload();
  return offer && workload && kube::key(offer) == workload_copy_key(kube::key(workload), *copy.cluster) &&
         !kube::controller(offer) && !kube::deleting(offer) && !offer.is_finished() &&
         !offer.is_deactivated() && !offer.is_evicted() && !is_past(kube::uid(offer)) &&
         is_up_to_date(offer, admitted) && offer.queue_name() == copy.cluster->queue_for(queue).name;
}

}  // namespace rayferry::dispatcher
