// A job that no worker could take, even when idle, must not keep the manager's quota from other jobs. So its
// Workload is held until a worker could.
#include "adapter/pods.h"
#include "dispatcher/model/copy_builder.h"
#include "dispatcher/reconcile/stages.h"

namespace rayferry::dispatcher {
namespace {

// A new job may just be ahead of a queue that is being made for it. Counting from the Workload's creation
// lets a whole batch of such jobs take this time together, and not one after the other.
constexpr Duration kTimeToSettle = 20s;
// The index does not know which held jobs need a ConfigMap or Secret that has changed, so they keep looking.
constexpr Duration kLookAtObjectsAgain = 2min;

// What is stored on the held Workload, so that the job can be judged again without any quota.
struct Demand {
  std::string source;  // This changes if the Workload's pod sets or its queue are edited.
  Json pod_sets;
  WallTime since;  // The Workload had quota from this time on.
  // It took an offer to show that these workers are unfit. Each has its words, and a hash of what its queue
  // had.
  Json refusals;
  // These workers would not even create the offer, or an object that the job needs. Each has the reason.
  Json denials;

  static std::string source_of(const kueue::Workload& workload) {
    return short_hash(workload.queue_name() + workload.pod_sets().dump());
  }
  static Demand stored_on(const kueue::Workload& workload) {
    const Json stored = Json::parse(kube::annotation(workload, kDemand)).value_or(Json());
    return {stored["source"].str(), stored["podSets"], parse_time(stored["since"].str()).value_or(WallTime{}),
            stored["refusals"], stored["denials"]};
  }
  Json to_json() const {
    return Json::object({{"source", source},
                         {"podSets", pod_sets},
                         {"since", format_time(since)},
                         {"refusals", refusals},
                         {"denials", denials}});
  }
};

struct Verdict {
  bool is_possible = false;
  Reason reason;  // If the job is not known to be possible and this is unset, some worker cannot be seen.
  std::vector<const Cluster*> deniers;  // These workers could take the job, if they stopped denying it.
};

std::vector<std::string> largest_sizes(const std::map<std::string, kube::Quantity>& ceilings,
                                       const kueue::Requests& requests) {
  std::vector<std::string> sizes;
  for (const auto& [resource, ceiling] : ceilings) {
    kube::Quantity wanted = 0;
    for (const kueue::Requests::PodSet& pod_set : requests.pod_sets)
      wanted += pod_set.resources.contains(resource) ? pod_set.resources.at(resource) : 0;
    if (wanted > ceiling)
      sizes.push_back(
          reason::kLargestSize(kube::format_quantity(wanted), resource, kube::format_quantity(ceiling))
              .message);
  }
  return sizes;
}

std::string hash_of_queue(const Context& c, const Cluster& worker) {
  std::string text;
  for (const auto& [key, most] : worker.quota.ceilings(worker.queue_for(c.queue))) {
    const kueue::ResourceFlavor flavor = worker.quota.flavor(key.first);
    text += key.first + key.second + kube::format_quantity(most) +
            Json::array({flavor.node_labels, flavor.node_taints, flavor.tolerations}).dump();
  }
  return short_hash(text);
}

Verdict judge(const Context& c, const Demand& demand) {
  if (Reason error = find_bad_annotation(c)) return {false, reason::kStuck(error.message)};
  const kueue::Requests requests = c.admitted.requests_for(demand.pod_sets);
  WorkerReasons reasons;
  std::vector<const Cluster*> deniers;
  std::map<std::string, kube::Quantity> ceilings;
  for (const Cluster* worker : c.route->clusters) {
    const std::optional<Fit> fit = fit_at_best(c, *worker, requests);
    if (!fit) continue;
    const Json& refusal = demand.refusals[worker->name];
    const bool has_refused = refusal && refusal["queue"] == hash_of_queue(c, *worker);
    if (fit->answer == Fit::kNever && (has_refused || !fit->uncertain)) {
      reasons.emplace_back(worker->name, fit->reason.message);
    } else if (has_refused && fit->answer == Fit::kFree && requests.has_node_affinity) {
      reasons.emplace_back(worker->name, printable(refusal["words"].str()));
    } else if (const Json& denial = demand.denials[worker->name]) {
      reasons.emplace_back(worker->name, printable(denial.str()));
      deniers.push_back(worker);
    } else {
      return {true};
    }
    if (!fit->lacking.empty()) ceilings[fit->lacking] = std::max(ceilings[fit->lacking], fit->ceiling);
  }
  if (reasons.size() < c.route->clusters.size()) return {.deniers = deniers};
  std::vector<std::string> parts = largest_sizes(ceilings, requests.minimum());
  parts.push_back(format_summary(with_absent_workers(c, std::move(reasons))));
  return {false, reason::kStuck(join(parts, "; ")), deniers};
}

// No watch tells when a worker stops denying, so it is asked in dry runs, for which the job needs no quota.
void lift_hold_if_accepted(Decision& d, const Cluster& worker) {
  std::vector<Step> dry_runs = propagation_dry_run(d, worker);
  const kube::Request offer =
      kube::create(kueue::kWorkloads, make_workload_copy(d, worker).with_active(true));
  dry_runs.push_back(on_worker(Action::kOffer, worker, kube::dry_run(offer), ""));
  d.lift_hold(std::move(dry_runs));
}

// Kueue takes no notice of the check of a Workload that is deactivated, so the rejection is written for it.
void reject_held(Decision& d) {
  const Reason why = reason::kWaitedTooLong(d.options->max_wait, kube::annotation(d.workload, kHeld));
  if (d.workload.message(kueue::Condition::kEvicted) != why.message) {
    d.add(d.write_workload_status(Action::kReject, d.workload.with_rejection(why.message, d.wall),
                                  why.message));
    d.plan.steps.back().event = {d.workload, true, "MultiKueue", why.message};
    return;
  }
  const Json rejected = without_hold(d.workload).with_active(false);
  d.add({Action::kHold, kManagerCluster, kube::update(kueue::kWorkloads, d.workload, rejected)});
}

}  // namespace

void hold_if_stuck(Decision& d) {
  Demand demand{"", d.workload.demand(), d.workload.reservation_time()};
  for (const Copy& copy : d.copies) {
    if (copy.workload().has_reservation()) return;
    if (!d.is_offer(copy) || !copy.workload().can_never_fit()) continue;
    // Kueue's words are about the full size, so they do not show that the minimum is too large.
    if (copy.workload().is_too_large() && d.admitted.requests().allows_partial_admission()) continue;
    demand.refusals.edit(copy.cluster->name)
        .set("queue", hash_of_queue(d, *copy.cluster))
        .set("words", why_inadmissible(copy.workload()).message);
  }
  for (const Cluster* worker : d.route->clusters) {
    if (const Reason denial = find_repeated_refusal(d, *worker))
      demand.denials.set(worker->name, denial.message);
  }
  const Reason why = judge(d, demand).reason;
  if (!why) return;
  if (const WallTime due = kube::created(d.workload) + kTimeToSettle; d.wall < due) return d.requeue_at(due);
  demand.source = Demand::source_of(d.workload);
  d.plan = {};
  d.wait_briefly(why);
  d.hold(why, demand.to_json());
}

// While a worker cannot be seen, no job becomes stuck, and none that is stuck is let go.
void review_hold(Decision& d) {
  const Demand demand = Demand::stored_on(d.workload);
  if (d.route == nullptr || demand.source != Demand::source_of(d.workload)) return d.lift_hold();
  const Verdict verdict = judge(d, demand);
  if (verdict.is_possible) return d.lift_hold();
  const Reason why =
      verdict.reason ? verdict.reason : Reason{&reason::kStuck, kube::annotation(d.workload, kHeld)};
  d.wait_briefly(why);
  if (d.options->max_wait > 0s && !d.workload.has_reservation()) {
    const WallTime deadline = demand.since + 1s + d.options->max_wait;
    if (deadline <= d.wall) return reject_held(d);
    d.requeue_at(deadline);
  }
  d.hold(why, demand.to_json());
  for (const Cluster* worker : verdict.deniers) lift_hold_if_accepted(d, *worker);
  for (const auto& [kind, name] : adapter::references(d.job)) {
    if (d.on_manager(kind, name)) d.plan.requeue.within(kLookAtObjectsAgain);
  }
}

}  // namespace rayferry::dispatcher
