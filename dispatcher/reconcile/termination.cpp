// Terminating an attempt restarts its job, so an eviction or a missing object is first confirmed with the API
// server. A sign that cannot be undone, such as a deletion or an expiry, needs no confirmation.
#include "dispatcher/reconcile/stages.h"

namespace rayferry::dispatcher {
namespace {

constexpr int kMaxFailedCreates = 5;

// True if there has been a job copy, so that the request to create it cannot still be on its way.
bool has_started(const Context& c, const Remote& remote) {
  return remote.copy || c.attempt->adopted || kube::controller(remote.workload_copy) ||
         !c.kind->is_inactive(c.job);
}

Step record_termination(const Decision& d, Termination why, bool create_is_settled) {
  why.time = d.wall;
  const Attempt attempt =
      create_is_settled ? *d.attempt : d.attempt->doubt_create(d.wall + d.options->late_write_window);
  return d.write_record(Action::kTerminate, attempt.terminate(why), why.message);
}

// A Workload stops holding quota a moment before Kueue has said why.
Reason why_evicted(const Context& c, const std::string& cluster, const kueue::Workload& workload) {
  const std::string message = workload.eviction_message();
  if (workload.has_timed_out())
    return reason::kPodsTimedOut(c.attempt->cluster,
                                 c.attempt->trouble.empty() ? message : c.attempt->trouble);
  return message.empty() ? reason::kQuotaLost(cluster) : reason::kEvicted(cluster, message);
}

std::optional<Termination> judge_workload_copy(const Context& c, const std::string& worker,
                                               const kueue::Workload& copy) {
  using enum TerminationCause;
  using enum kueue::Condition;
  if (!copy || kube::deleting(copy))
    return Termination{kBroken, reason::kWorkloadCopyDeleted(worker).message};
  if (copy.has_result() || copy.holds_quota()) return std::nullopt;
  if (copy.has_lost_its_job()) return Termination{kBroken, reason::kCopyDeleted(worker).message};
  if (copy.is_finished()) {
    const Reason why = reason::kFinishedByWorker(worker, copy.reason(kFinished), copy.message(kFinished));
    return Termination{.cause = kRefused, .message = why.message, .out_of_sync = copy.is_out_of_sync()};
  }
  // Each attempt has a new Workload copy, so the worker's Kueue never reaches its own limit on such
  // evictions.
  return Termination{copy.was_evicted_for_fault() ? kBroken : kWorker, why_evicted(c, worker, copy).message};
}

// Kueue deactivates only the slice that has run out of time, and leaves one that waits to replace it in the
// queue.
bool has_expired_slice(const Context& c) {
  if (!c.elastic || !has_attempts_workload(c)) return false;
  if (c.workload.has_expired()) return true;
  if (kube::uid(c.workload) == c.attempt->workload.uid || c.workload.has_reservation()) return false;
  const std::string name(cut(kube::annotation(c.workload, kueue::kReplacementFor), "/").second);
  return kueue::Workload(c.on_manager(kueue::kWorkloads.kind, name)).has_expired();
}

// Our cache may lack the slice that has replaced the one that the job copy names.
std::optional<Step> search_for_replacement(const Decision& d, const Remote& remote) {
  if (!remote.workload_copy.is_replaced()) return std::nullopt;
  const SearchResult found = d.found(remote.worker, kueue::kWorkloads);
  if (found.listed_at && found.objects.empty()) return std::nullopt;
  const kube::Selection copies{d.ref.key.ns, std::string(kueue::kOriginLabel)};
  return search(remote.worker, kueue::kWorkloads, copies,
                [named = kube::key(remote.workload_copy)](std::vector<Json> all) {
                  std::erase_if(all, [&](const Json& one) {
                    return !kueue::Workload(one).replaces(named) || !kueue::Workload(one).holds_quota();
                  });
                  return all;
                });
}

std::optional<Step> check_workload_copy(const Decision& d, const Remote& remote) {
  const Cluster& worker = remote.worker;
  const auto why = judge_workload_copy(d, worker.name, remote.workload_copy);
  if (!why) return std::nullopt;
  if (auto search = search_for_replacement(d, remote)) return search;
  const kube::Key key =
      remote.workload_copy ? kube::key(remote.workload_copy) : named_by(d, worker, remote.copy);
  const Copy* named = d.find_copy([&](const Copy& one) {
    return one.cluster == &worker && one.is_workload() && kube::key(one.object) == key;
  });
  const Json& cached = named == nullptr ? remote.workload_copy : named->object;
  Step step = d.if_copy_unchanged(worker, kueue::kWorkloads, key, cached,
                                  record_termination(d, *why, has_started(d, remote)));
  // An elastic job copy may have moved on to a slice that our cache has yet to tell from a stray one.
  if (d.elastic && remote.copy)
    return d.if_copy_unchanged(worker, d.kind->resource, kube::key(remote.copy), remote.copy,
                               std::move(step));
  // A later offer may have taken the name of the attempt's Workload copy. A job copy would run under that
  // offer, so we first confirm that there is no job copy.
  return cached && !remote.workload_copy && !remote.copy ? d.if_no_job_copy(worker, std::move(step)) : step;
}

std::optional<Step> check_host(const Decision& d, const Remote& remote) {
  const Cluster& worker = remote.worker;
  const kube::Key host{d.ref.key.ns, host_name_on(d, worker)};
  if (host.name.empty() || !worker.hosts_informer.synced || worker.hosts.contains(host)) return std::nullopt;
  const kube::Resource& resource = adapter::host_kind().resource;
  Step read{.cluster = worker.name, .request = kube::get(resource, host)};
  read.then.push_back(termination(d, TerminationCause::kWorker, reason::kHostGone(resource.kind, worker.name),
                                  has_started(d, remote)));
  return read;
}

std::optional<Step> check_job_copy(const Decision& d, const Remote& remote) {
  using enum TerminationCause;
  const Cluster& worker = remote.worker;
  const auto if_absent = [&](TerminationCause cause, const Reason& why) {
    return d.if_no_job_copy(worker, termination(d, cause, why, true));
  };
  if (kube::deleting(remote.copy)) return termination(d, kBroken, reason::kCopyDeleted(worker.name), true);
  if (remote.copy) return std::nullopt;
  if (has_started(d, remote)) return if_absent(kBroken, reason::kCopyDeleted(worker.name));

  const FailedRequest* create =
      d.failure({worker.name, d.kind->name(), job_copy_key(d.job, worker)}, kube::Verb::kCreate);
  if (create == nullptr) return std::nullopt;
  if (create->reply.already_exists()) return if_absent(kRefused, reason::kJobNameTaken(worker.name));
  if (d.elastic && create->reply.refused() && kueue::refuses_for_lack_of_slices(create->reply.error))
    return if_absent(kFault, reason::kNoSlices(worker.name));
  const Reason refused = reason::kCopyRefused(worker.name, create->reply.error);
  if (create->reply.refused()) return if_absent(kRefused, refused);
  if (create->failures < kMaxFailedCreates) return std::nullopt;
  return termination(d, kRefused, refused, false);
}

Reason find_withdrawal_without_workload(const Context& c, const Remote& remote) {
  // The job's author can edit the record, and must not escape preemption that way.
  if (remote.workload_copy || c.host.empty()) return reason::kRecordLacksWorkload();
  const bool is_allowed = c.route != nullptr && c.route->find(remote.worker.name) != nullptr;
  const bool is_unstarted = remote.worker.has_synced(c.kind->name()) && !remote.copy;
  return is_unstarted && !is_allowed ? reason::kWorkerNotInQueue() : Reason();
}

}  // namespace

Step termination(const Decision& d, TerminationCause cause, const Reason& reason, bool create_is_settled) {
  return record_termination(d, {cause, reason.message}, create_is_settled);
}

bool has_attempts_workload(const Context& c) {
  const bool is_of_chain = c.elastic && !c.attempt->chain.empty() && c.workload.chain() == c.attempt->chain;
  return c.workload && c.attempt->has_workload() &&
         (kube::uid(c.workload) == c.attempt->workload.uid || is_of_chain);
}

Reason find_withdrawal(const Context& c, const Remote& remote) {
  const kueue::Workload& workload = c.workload;
  if (!c.managed) return reason::kFieldChanged(c.kind->managed_by.str());
  if (c.kind->is_paused(c.job)) return reason::kFieldSet(c.kind->pause.str());
  if (!c.attempt->has_workload()) return find_withdrawal_without_workload(c, remote);
  if (!has_attempts_workload(c) || kube::deleting(workload)) return reason::kWorkloadDeleted();
  if (workload.is_finished()) return reason::kWorkloadFinished(workload.message(kueue::Condition::kFinished));
  if (workload.has_expired()) return reason::kExpired();
  if (!workload.holds_quota()) return why_evicted(c, "the manager", workload);
  // Kueue ignores such an edit of an elastic job until the job grows, and then charges for pods that do not
  // exist.
  const bool is_later_slice = kube::uid(workload) != c.attempt->workload.uid;
  if (is_later_slice && remote.workload_copy && !workload.has_pods_like(remote.workload_copy))
    return reason::kPodsEdited();
  // A new slice has its predecessor's worker before it is admitted.
  const bool goes_on =
      workload.is_admitted() || c.is_ready() || workload.cluster_name().empty() || workload.is_replacement();
  return goes_on ? Reason() : reason::kRequeued();
}

std::optional<Step> find_termination(const Decision& d, const Remote& remote) {
  using enum TerminationCause;
  const Cluster& worker = remote.worker;
  if (d.attempt->termination) return std::nullopt;
  const bool started = has_started(d, remote);
  if (remote.workload_copy.has_expired() || has_expired_slice(d))
    return termination(d, kExpired, reason::kExpired(), started);
  if (const Reason why = find_withdrawal(d, remote)) {
    // Either side's waitForPodsReady may be the first to run out, and both count against the worker.
    const Step step = termination(d, why.is(reason::kPodsTimedOut) ? kBroken : kManager, why, started);
    if (!d.attempt->has_workload()) return step;
    // The first slice of a chain may outlive it. But Kueue begins another chain only once the last has ended.
    const bool is_telling =
        has_attempts_workload(d) || (d.elastic && d.workload && !d.workload.is_finished());
    const std::string& name = is_telling ? kube::name(d.workload) : d.attempt->workload.name;
    return d.if_workload_unchanged({d.ref.key.ns, name}, step);
  }
  const bool abandoned = is_abandoned(d, worker);
  if (worker.active() && abandoned) return termination(d, kManager, reason::kAbandoned(worker.name), started);
  if (is_given_up(d, worker)) {
    if (abandoned) return termination(d, kLost, reason::kAbandoned(worker.name), true);
    return termination(d, kLost, reason::kWorkerLost(worker.name, *lost_timeout(d, worker)), true);
  }
  if (!worker.has_synced(d.kind->name())) return std::nullopt;
  const auto step = d.attempt->has_workload() ? check_workload_copy(d, remote) : check_host(d, remote);
  return step ? step : check_job_copy(d, remote);
}

}  // namespace rayferry::dispatcher
