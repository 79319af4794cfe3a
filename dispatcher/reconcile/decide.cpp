#include "dispatcher/reconcile/decide.h"

#include <fmt/core.h>

#include <algorithm>

#include "adapter/pods.h"
#include "base/text.h"
#include "dispatcher/reconcile/decision.h"
#include "kueue/names.h"
#include "kueue/workload.h"

namespace rayferry::dispatcher {
namespace {

constexpr int kMostFailuresInARow = 8;
// The record, and the marks on a copy, need at most this much beside the names of what the job refers to.
constexpr std::int64_t kRoomForRecords = 4 << 10;
// Deeper objects are not read whole: see Json::parse.
constexpr int kMostLevels = 200;

bool is_deeper_than(const Json& node, int levels) {
  const auto deeper = [levels](const Json& child) {
    return levels == 0 || is_deeper_than(child, levels - 1);
  };
  return std::ranges::any_of(node.items(), deeper) ||
         std::ranges::any_of(node.members(), deeper, &Json::Member::value);
}

// Something other than Kueue's scheduling has ended each of the last attempts.
bool fails_again_and_again(const Decision& d) {
  return std::ssize(d.past) >= kMostFailuresInARow &&
         std::all_of(d.past.end() - kMostFailuresInARow, d.past.end(), [](const Attempt& past) {
           return past.blame == Blame::kBroken || past.blame == Blame::kRefused;
         });
}

std::string lack_of_room(const Decision& d) {
  std::int64_t room = room_for_annotations(d.job) + std::ssize(kube::annotation(d.job, kPastAttempts));
  if (room > 8 * kRoomForRecords) return "";
  for (const auto& [kind, name] : adapter::references(d.job)) room -= std::ssize(kind) + std::ssize(name) + 2;
  if (room >= kRoomForRecords) return "";
  return fmt::format(
      "the job's annotations leave rayferry too little of their 256 KiB; shorten them by {} bytes",
      kRoomForRecords - room);
}

bool nothing(const Copy& /*copy*/) { return false; }

bool awaits_us(const Decision& d) { return d.check_is("Pending") && holds_quota(d.workload); }

bool is_left_to_multikueue(const Decision& d) {
  if (d.route != nullptr) return false;
  if (!d.workload) return d.routes->left_to_multikueue(d.queue);
  return std::ranges::any_of(checks_of(d.workload).items(), [&](const Json& check) {
    return d.routes->left_to_multikueue(check["name"].str());
  });
}

void decide_bare_workload(Decision& d) {
  if (!holds_quota(d.workload)) return remove_all_but(d, nothing, "its Workload on the manager has no quota");
  if (!awaits_us(d)) return;
  const Json& owners = d.workload["metadata"]["ownerReferences"];
  const Json& owner = kube::controller(d.workload) ? kube::controller(d.workload) : owners.item(0);
  if (!owner) return d.reject("the Workload belongs to no job, so there is nothing to dispatch");
  d.reject(fmt::format("the kind {} of {} is not supported, or is switched off", said(owner["kind"].str()),
                       said(owner["apiVersion"].str())));
}

// Why the job can never be dispatched as it is; empty if it can.
std::string refusal(const Decision& d) {
  const std::string field = d.kind->managed_by.str();
  if (!d.managed && d.kind->is_native() && !d.kind->managed_by.of(d.job)) {
    const std::string need =
        fmt::format("a {} needs a manager with Kubernetes 1.32 or later", d.kind->name());
    return d.manager->lacks_managed_by(*d.kind)
               ? fmt::format("the manager's {} has no field {}; {}", d.kind->name(), field, need)
               : fmt::format("expected {} to be \"{}\", not \"\"; if it was set, it has been dropped, and {}",
                             field, adapter::kManagedBy, need);
  }
  if (!d.managed && d.manager->lacks_managed_by(*d.kind)) {
    return fmt::format(
        "the manager's {} has no field {}, so its own operator would run the job a second time; upgrade it, "
        "or remove the operator and pass --manager-has-no-operator",
        d.kind->name(), field);
  }
  if (!d.managed) {
    return fmt::format("expected {} to be \"{}\", not {}", field, adapter::kManagedBy,
                       in_quotes(d.kind->managed_by.of(d.job).str()));
  }
  if (kube::annotation(d.job, kueue::kElasticJob) == "true" && !d.kind->runs_elastic) {
    return fmt::format("elastic jobs are not supported; remove the annotation {}", kueue::kElasticJob);
  }
  const auto outgrown = [](const Attempt& past) {
    return past.ending.find("OutOfSync") != std::string::npos;
  };
  if (kube::annotation(d.job, kueue::kElasticJob) == "true" && std::ranges::any_of(d.past, outgrown)) {
    return "the job was stopped when it scaled, since elastic Workloads are not supported; give it a fixed "
           "size";
  }
  if (fails_again_and_again(d)) {
    return fmt::format("{} attempts in a row have failed, the last because {}", kMostFailuresInARow,
                       said(d.past.back().ending));
  }
  if (is_deeper_than(d.job, kMostLevels))
    return fmt::format("the job is nested deeper than {} levels", kMostLevels);
  return lack_of_room(d);
}

// What is wrong with the way from the job to its workers; empty if nothing is.
std::pair<std::string_view, std::string> obstacle(const Decision& d) {
  if (std::string problem = d.routes->queue_problem(d.manager->quota.cluster_queue_of(d.queue));
      !problem.empty()) {
    return {"BadQueue", problem};
  }
  const auto& assignments = d.workload["status"]["admission"]["podSetAssignments"].items();
  if (std::ranges::any_of(assignments,
                          [](const Json& pod_set) { return bool(pod_set["topologyAssignment"]); })) {
    return {"BadQueue",
            fmt::format("the queue is unusable: Kueue assigns topology on the manager unless the check's "
                        "controller is {}",
                        kueue::kMultiKueueController)};
  }
  if (!d.route->problem.empty()) return {"BadQueue", d.route->problem};
  if (!d.wishes.problem.empty()) return {"BadAnnotation", d.wishes.problem};
  for (const std::string& name : d.wishes.clusters) {
    if (d.route->find(name) != nullptr || std::ranges::count(d.route->missing, name) > 0) continue;
    return {"BadAnnotation", fmt::format("the annotation {} names {}, which is no worker of this queue",
                                         kClusters, in_quotes(name))};
  }
  for (const Copy& copy : d.copies) {
    if (copy.is_workload() || kube::annotation(copy.object, kJobUidAnnotation) != kube::uid(d.job)) continue;
    return {"OldCopy", "an earlier copy is still being removed from " + copy.cluster->name};
  }
  return {};
}

void warn_not_dispatched(Decision& d, const std::string& why) {
  d.stand(Phase::kRejected, fmt::format("nobody will run this job: {} hands it to a dispatcher, but {}",
                                        d.kind->managed_by.str(), why));
  d.plan.notice = {d.job, true, "NotDispatched", d.plan.standing.reason};
}

// Says why Kueue has not handed the job over, unless it has.
bool is_with_kueue(Decision& d) {
  if (is_finished(d.workload)) {
    d.stand(Phase::kFinished, said(kube::condition(d.workload, "Finished")["message"].str()));
  } else if (d.check_is("Rejected")) {
    d.stand(Phase::kRejected, d.check["message"].str());
  } else if (is_deactivated(d.workload)) {
    d.stand(Phase::kRejected,
            "its Workload is deactivated: " + said(kube::condition(d.workload, "Evicted")["message"].str()));
  } else if (!awaits_us(d)) {
    const std::string& message = kube::condition(d.workload, "QuotaReserved")["message"].str();
    d.stand(Phase::kQueued,
            "waits for quota on the manager" + (is_declined(d.workload) ? ": " + said(message) : ""));
  } else {
    return false;
  }
  const bool nominated_early =
      d.options->placement == Placement::kExternal && !is_reserved(d.workload) && !is_evicted(d.workload);
  if (d.check && !nominees_of(d.workload).empty() && !is_finished(d.workload) && !nominated_early) {
    d.add(d.write_workload(Action::kClose, with_nominees(d.workload, {}), "the job has lost its quota"));
  }
  return true;
}

bool waits_for_other_check(Decision& d) {
  for (const Json& check : checks_of(d.workload).items()) {
    if (check["name"] == d.check["name"] || check["state"].str() == "Ready") continue;
    d.stand(Phase::kQueued, fmt::format("waits for the admission check {}: {}", check["name"].str(),
                                        said(check["message"].str())));
    return true;
  }
  return false;
}

// Whether the job may be given a worker now. If not, the plan says why.
bool is_placeable(Decision& d) {
  const bool hosted = !d.kind->host_of(d.job).empty();
  if (d.route == nullptr) {
    if (!d.managed) return false;
    if (d.queue.name.empty()) {
      warn_not_dispatched(d, fmt::format("it has no label {}", kueue::kQueueLabel));
    } else if (hosted ? d.manager->quota.readable() : holds_quota(d.workload) && is_admitted(d.workload)) {
      // Not sooner, since Kueue may reserve quota before it lists the checks.
      warn_not_dispatched(
          d, fmt::format("its queue {} has no AdmissionCheck that dispatches jobs", in_quotes(d.queue.name)));
    } else {
      is_with_kueue(d);
    }
    return false;
  }
  if (!hosted && is_with_kueue(d)) return false;
  if (const std::string reason = refusal(d); !reason.empty()) {
    if (!hosted) d.reject(reason);
    if (hosted && d.managed) d.wait("BadAnnotation", reason);
    return false;
  }
  if (const auto [cause, reason] = obstacle(d); !reason.empty()) {
    d.wait(cause, reason);
    return false;
  }
  return !waits_for_other_check(d);
}

// A job that has waited too long is rejected, whatever it waits for.
void limit_wait(Decision& d) {
  const auto begins = [](const Step& step) {
    return step.action == Action::kRecord || step.action == Action::kProvide;
  };
  if (d.options->max_wait == 0s || d.plan.standing.phase != Phase::kWaiting || !awaits_us(d) ||
      std::ranges::any_of(d.plan.steps, begins)) {
    return;
  }
  // The timestamp has lost its fraction of a second.
  if (d.is_ahead(transition_time(kube::condition(d.workload, "QuotaReserved")) + 1s + d.options->max_wait))
    return;
  const std::string reason = std::exchange(d.plan, {}).standing.reason;
  d.reject(fmt::format("no worker took the job within the limit of {}: {}",
                       format_duration(d.options->max_wait), reason));
}

// Only a job gives an evicted Workload's quota back, and an offer has none. So it counts as a refused
// attempt.
bool close_evicted_offer(Decision& d) {
  for (const auto& [worker, offer] : d.copies) {
    if (!is_evicted(offer) && !is_deactivated(offer)) continue;
    if (kube::controller(offer) || kube::deleting(offer) || d.is_past(kube::uid(offer))) continue;
    if (std::ranges::count(nominees_of(d.workload), worker->name) == 0) continue;
    const Target target{worker->name, kueue::kWorkloads.kind, kube::key(offer)};
    if (d.is_busy(target) || d.setback(target, kube::Verb::kDelete) != nullptr) continue;
    const Json& cause = kube::condition(offer, is_evicted(offer) ? "Evicted" : "DeactivationTarget");
    const Attempt refused{.cluster = worker->name,
                          .id = kube::uid(offer),
                          .ending = "it evicted the offer: " + said(cause["message"].str()),
                          .blame = Blame::kRefused,
                          .ended = d.wall};
    Step step{Action::kClose, "", kube::update(d.kind->resource, d.job, with_attempt_over(d.job, refused)),
              worker->name, refused.ending};
    step.then.push_back(
        on_worker(Action::kWithdraw, *worker, kube::remove(kueue::kWorkloads, offer), refused.ending));
    d.add(std::move(step));
    d.stand(Phase::kWaiting, worker->name + ": " + refused.ending, "NoRoom");
    return true;
  }
  return false;
}

void lift_hold(Decision& d) {
  if (kube::annotation(d.workload, kHeld).empty()) return;
  d.add(d.if_job_unchanged({Action::kHold, "",
                            kube::update(kueue::kWorkloads, d.workload, without_hold(d.workload)), "",
                            "it may run again"}));
}

void leave_to_multikueue(Decision& d) {
  lift_hold(d);
  d.stand(Phase::kNone, "its queue is served by Kueue's own MultiKueue");
  const auto is_not_our_offer = [](const Copy& copy) {
    return !copy.is_workload() || kube::controller(copy.object) ||
           kube::annotation(copy.object, kJobUidAnnotation).empty();
  };
  remove_all_but(d, is_not_our_offer, d.plan.standing.reason);
}

// Deactivates the Workload of a job that must not start, and activates one that rayferry no longer holds.
bool keep_from_starting(Decision& d) {
  if (!d.workload) return false;
  if (d.managed && d.kind->is_paused(d.job) && d.route != nullptr) {
    d.stand(Phase::kQueued, fmt::format("it is stopped until {} is false", d.kind->pause.str()));
    d.hold(d.plan.standing.reason);
  } else if (!kube::annotation(d.workload, kHeld).empty()) {
    lift_hold(d);
  } else if (is_deactivated(d.workload) && fails_again_and_again(d)) {
    // This ends the row, so that the job gets further attempts if it is activated again.
    const Attempt rejected{
        .cluster = d.past.back().cluster, .id = "rejected", .ending = "it was rejected", .ended = d.wall};
    d.add({Action::kClose, "", kube::update(d.kind->resource, d.job, with_attempt_over(d.job, rejected))});
  } else if (awaits_us(d) && is_out_of_time(d.workload)) {
    d.add(d.write_workload(Action::kReject, as_expired(d.workload, d.wall), "it has reached its time limit"));
  } else {
    return false;
  }
  return true;
}

void decide_unplaced(Decision& d) {
  if (adopt(d)) return;
  const bool placeable = !keep_from_starting(d) && is_placeable(d);
  if (placeable && close_evicted_offer(d)) return;
  remove_all_but(
      d, [&](const Copy& copy) { return placeable && is_offer(d, copy); }, "no attempt needs it");
  if (placeable) d.kind->host_of(d.job).empty() ? place(d) : place_on_host(d);
  limit_wait(d);
}

}  // namespace

Plan decide(const Situation& situation) {
  Decision d(situation);
  if (d.kind == nullptr) {
    decide_bare_workload(d);
  } else if (!d.manager->knows(d.kind->name())) {
    const Sight* sight = d.manager->sight(d.kind->name());
    if (awaits_us(d) && sight != nullptr && !sight->problem.empty()) {
      d.wait("BadQueue", "rayferry cannot read jobs of this kind on the manager: " + sight->problem);
    }
  } else if (!d.job || kube::deleting(d.job)) {
    remove_all_but(d, nothing, "the job was deleted on the manager");
  } else if (d.kind->is_over(d.job)) {
    clean_up_finished(d);
  } else if (!d.attempt && is_left_to_multikueue(d)) {
    leave_to_multikueue(d);
  } else if (!take_up_restored(d)) {
    d.attempt ? follow_attempt(d) : decide_unplaced(d);
  }
  return std::move(d.plan);
}

}  // namespace rayferry::dispatcher
