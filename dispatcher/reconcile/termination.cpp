#include <fmt/core.h>

#include "adapter/ray/resources.h"
#include "dispatcher/model/copies.h"
#include "dispatcher/reconcile/decision.h"
#include "kueue/names.h"
#include "kueue/workload.h"

namespace rayferry::dispatcher {
namespace {

constexpr int kMostFailedCreates = 5;

kube::Key workload_key(const Decision& d) { return {d.subject.key.ns, d.attempt->workload}; }

std::string message_of(const Json& workload, std::string_view condition) {
  return said(kube::condition(workload, condition)["message"].str());
}

// Whether there has been a job copy, so that its create cannot still be on its way.
bool has_started(const Decision& d, const Json& copy, const Json& workload_copy) {
  return copy || d.attempt->adopted || kube::controller(workload_copy) || !d.kind->is_inactive(d.job);
}

std::optional<Step> end_for_workload_copy(const Decision& d, const Cluster& worker, const Json& workload_copy,
                                          bool started) {
  const kube::Key key = d.offer_key(worker);
  Json cached = workload_copy;
  for (const Copy& other : d.copies) {
    if (other.cluster == &worker && other.is_workload() && kube::key(other.object) == key)
      cached = other.object;
  }
  const auto end = [&](Blame blame, const std::string& why) {
    return d.if_copy_unchanged(worker, kueue::kWorkloads, key, cached, ending(d, blame, why, started));
  };
  if (!workload_copy || kube::deleting(workload_copy)) {
    Step step = end(Blame::kBroken, "the Workload copy was deleted on " + worker.name);
    if (!cached || workload_copy || job_copy_of(d, *d.attempt)) return step;
    // The later offer counts as the Workload copy if the job copy is there after all.
    return d.if_copy_unchanged(worker, d.kind->resource, job_copy_key(d.job, worker), {}, std::move(step));
  }
  if (has_result(workload_copy)) return std::nullopt;
  if (is_finished(workload_copy)) {
    const std::string& reason = kube::condition(workload_copy, "Finished")["reason"].str();
    if (reason == "OwnerNotFound") return end(Blame::kBroken, "the job copy was deleted on " + worker.name);
    return end(Blame::kRefused, fmt::format("{} gave the job up as {}: {}", worker.name, said(reason),
                                            message_of(workload_copy, "Finished")));
  }
  if (holds_quota(workload_copy)) return std::nullopt;
  // Each attempt has a new Workload copy, so the worker's Kueue never reaches its own limit on these.
  const std::string& cause = kube::condition(workload_copy, "Evicted")["reason"].str();
  const bool broken =
      is_deactivated(workload_copy) || cause == "PodsReadyTimeout" || cause == "AdmissionCheck";
  return end(broken ? Blame::kBroken : Blame::kWorker,
             fmt::format("it was evicted on {}: {}", worker.name, message_of(workload_copy, "Evicted")));
}

std::optional<Step> end_for_job_copy(const Decision& d, const Cluster& worker, const Json& copy,
                                     bool started) {
  const kube::Key key = job_copy_key(d.job, worker);
  const auto end_if_absent = [&](Blame blame, const std::string& why) {
    return d.if_copy_unchanged(worker, d.kind->resource, key, {},
                               ending(d, blame, why, started || blame == Blame::kRefused));
  };
  const std::string deleted = "the job copy was deleted on " + worker.name;
  if (kube::deleting(copy)) return ending(d, Blame::kBroken, deleted, true);
  if (copy) return std::nullopt;
  if (started) return end_if_absent(Blame::kBroken, deleted);

  const Setback* failure = d.setback({worker.name, d.kind->name(), key}, kube::Verb::kCreate);
  if (failure == nullptr) return std::nullopt;
  if (failure->reply.already_exists()) {
    return end_if_absent(Blame::kRefused, worker.name + " already has a job of this name, which is not ours");
  }
  const std::string refused =
      fmt::format("{} refused the job copy: {}", worker.name, said(failure->reply.error));
  if (failure->reply.refused()) return end_if_absent(Blame::kRefused, refused);
  if (failure->failures < kMostFailedCreates) return std::nullopt;
  return ending(d, Blame::kRefused, refused, false);
}

std::optional<Step> end_for_host(const Decision& d, const Cluster& worker, bool started) {
  const kube::Key host{d.subject.key.ns, host_name(d, worker)};
  if (host.name.empty() || !worker.ray_clusters_sight.known || worker.ray_clusters.contains(host))
    return std::nullopt;
  Step step{.cluster = worker.name, .request = kube::get(adapter::kRayClusters, host)};
  step.then.push_back(ending(d, Blame::kWorker, "its RayCluster has gone from " + worker.name, started));
  return step;
}

}  // namespace

Step ending(const Decision& d, Blame blame, const std::string& why, bool create_is_settled) {
  Attempt attempt = *d.attempt;
  attempt.ending = why;
  attempt.blame = blame;
  attempt.awaits.clear();
  attempt.ended = d.wall;
  if (!create_is_settled) attempt.in_doubt_until = d.wall + d.options->late_write_window;
  return d.write_record(Action::kEnd, attempt, why);
}

std::string withdrawal(const Decision& d, const Cluster& worker, const Json& copy) {
  if (!d.managed) return fmt::format("{} was changed", d.kind->managed_by.str());
  if (d.kind->is_paused(d.job)) return fmt::format("{} was set", d.kind->pause.str());
  if (!d.attempt_is_gated()) {
    // The job's author can edit the record, and must not escape preemption that way.
    if (workload_copy_of(d, *d.attempt)) return "its record names no Workload";
    const bool allowed =
        d.route != nullptr && d.route->find(worker.name) != nullptr && !d.kind->host_of(d.job).empty();
    const bool unstarted = worker.knows(d.kind->name()) && !copy;
    return unstarted && !allowed ? "it is no worker of the job's queue" : "";
  }
  if (!d.has_attempts_workload() || kube::deleting(d.workload)) return "its Workload was deleted";
  if (is_finished(d.workload)) return "its Workload has finished: " + message_of(d.workload, "Finished");
  if (has_expired(d.workload)) return "it has reached its time limit";
  if (is_evicted(d.workload)) return "it was evicted on the manager: " + message_of(d.workload, "Evicted");
  if (!holds_quota(d.workload)) return "it has lost its quota on the manager";
  if (is_admitted(d.workload) || d.check_is("Ready") || cluster_name(d.workload).empty()) return "";
  return "it was evicted on the manager, and has been queued again";
}

// Ending an attempt restarts a job, so each sign is first read again from its source.
bool end_if_broken(Decision& d, const Cluster& worker, const Json& copy, const Json& workload_copy) {
  const bool started = has_started(d, copy, workload_copy);
  std::optional<Step> step;
  if (has_expired(workload_copy)) {
    step = ending(d, Blame::kExpired, "it has reached its time limit", started);
  } else if (const std::string why = withdrawal(d, worker, copy); !why.empty()) {
    step = ending(d, Blame::kManager, why, started);
    if (d.attempt_is_gated()) step = d.if_workload_unchanged(workload_key(d), std::move(*step));
  } else if (worker.active() && (worker.settings.out_of_service || d.attempt->abandoned)) {
    step = ending(d, Blame::kManager, "an admin has abandoned " + worker.name, started);
  } else if (worker.knows(d.kind->name())) {
    step = d.attempt_is_gated() ? end_for_workload_copy(d, worker, workload_copy, started)
                                : end_for_host(d, worker, started);
    if (!step) step = end_for_job_copy(d, worker, copy, started);
  } else if (d.is_given_up(worker)) {
    const bool abandoned = worker.settings.out_of_service || d.attempt->abandoned;
    step = ending(
        d, Blame::kLost,
        abandoned ? "an admin has abandoned " + worker.name
                  : fmt::format("{} has been lost for {}", worker.name, format_duration(*d.lost_timeout())),
        true);
  }
  if (step) d.add(std::move(*step));
  return step.has_value();
}

}  // namespace rayferry::dispatcher
