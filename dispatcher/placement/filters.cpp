#include "adapter/pods.h"
#include "dispatcher/model/copies.h"
#include "dispatcher/placement/candidate.h"
#include "dispatcher/reason/reasons.h"

namespace rayferry::dispatcher {
namespace {

constexpr Duration kFirstBackoff = 10s;
constexpr Duration kMaxBackoff = 10min;
// Where the first worker to admit a job gets it, the others need this head start on the one that it has left.
constexpr Duration kHeadStart = 30s;
// A request is repeated this often before its errors, or its refusals, are taken to last.
constexpr int kErrorsToOutwait = 4;
constexpr int kRefusalsToOutwait = 2;

Reason find_exclusion(const Context& c, const Cluster& worker) {
  if (c.settings.allows(worker)) return {};
  return reason::kExcluded(c.settings.selects(worker) ? kClusters : kClusterSelector);
}

bool is_propagation(const FailedRequest& failure) {
  return failure.target.kind == kube::kConfigMaps.kind || failure.target.kind == kube::kSecrets.kind;
}

// The request was to make an offer, or to copy a ConfigMap or Secret.
Reason reason_for(const FailedRequest& failure) {
  if (failure.conflict) return failure.conflict;
  if (is_propagation(failure)) return reason::kObjectNotTaken(failure.target.kind, failure.target.key.name);
  if (failure.reply.already_exists()) return reason::kWorkloadNameTaken();
  return failure.reply.refused() ? reason::kOfferRefused(failure.reply.error) : reason::kOfferLost();
}

// The rules for one job. Each returns why the job may not go to a worker, or no reason if it may.
class Rules {
 public:
  explicit Rules(const Context& c)
      : c_(c), manager_schema_(c.manager->informer(c.kind->name())->schema.get()) {
    for (const auto& [kind, name] : adapter::references(c.job)) {
      if (c.on_manager(kind, name)) propagated_kinds_.insert(kind);
    }
  }

  Reason check(const Cluster& worker) const {
    for (const auto rule : {&Rules::check_job_annotations, &Rules::check_cordon, &Rules::check_connection,
                            &Rules::check_kind, &Rules::check_manager_as_worker, &Rules::check_schema,
                            &Rules::check_right_to_copy, &Rules::check_propagation}) {
      if (Reason reason = (this->*rule)(worker)) return reason;
    }
    return {};
  }

  // These rules hold until somebody changes the job or the worker. The worker must be active.
  Reason check_for_good(const Cluster& worker) const {
    if (worker.informer(c_.kind->name()) == nullptr) return reason::kKindNotServed(c_.kind->name());
    if (Reason reason = check_manager_as_worker(worker)) return reason;
    if (Reason reason = check_schema(worker)) return reason;
    return check_right_to_copy(worker);
  }

 private:
  Reason check_job_annotations(const Cluster& worker) const { return find_exclusion(c_, worker); }

  Reason check_cordon(const Cluster& worker) const {
    if (worker.settings.error) return worker.settings.error;
    if (worker.settings.out_of_service) return reason::kOutOfService();
    if (worker.settings.cordoned) return reason::kCordoned();
    for (const Cluster* alias : worker.aliases) {
      const bool closed = alias->settings.cordoned || alias->settings.out_of_service;
      const bool goes_first = alias->name < worker.name && alias->active() && c_.settings.allows(*alias) &&
                              c_.route->find(alias->name) != nullptr;
      if (closed || goes_first) return reason::kSameCluster(alias->name);
    }
    return {};
  }

  Reason check_connection(const Cluster& worker) const {
    return worker.active() ? Reason() : reason::kNotConnected(worker.health.reason);
  }

  Reason check_kind(const Cluster& worker) const {
    const InformerStatus* informer = worker.informer(c_.kind->name());
    if (informer == nullptr) return reason::kKindNotServed(c_.kind->name());
    if (!informer->synced) return reason::kUnreadable(c_.kind->resource.plural);
    return !c_.host.empty() && worker.quota.has({c_.ref.key.ns, "default"}) ? reason::kDefaultQueue()
                                                                            : Reason();
  }

  Reason check_manager_as_worker(const Cluster& worker) const {
    if (!worker.is_manager()) return {};
    if (Reason error = c_.routes->manager_queue_error(c_.queue, worker.settings.manager_queue)) return error;
    if (c_.options->lacks_operator(*c_.kind)) return reason::kNoOperator();
    std::vector<Json> scripts;
    for (const auto& [kind, name] : adapter::references(c_.job)) scripts.push_back(c_.on_manager(kind, name));
    return adapter::names_own_hosts(c_.job, c_.workload.pod_templates(), scripts) ? reason::kCannotBeRenamed()
                                                                                  : Reason();
  }

  Reason check_schema(const Cluster& worker) const {
    const kube::Schema* schema = worker.informer(c_.kind->name())->schema.get();
    if (schema == nullptr || schema == manager_schema_) return {};
    const auto [known, is_new] = pruned_.try_emplace(schema);
    if (is_new) known->second = join(schema->pruned(c_.kind->portable(c_.job), manager_schema_), ", ");
    return known->second.empty() ? Reason() : reason::kFieldsPruned(c_.kind->name(), known->second);
  }

  Reason check_right_to_copy(const Cluster& worker) const {
    for (const std::string& kind : propagated_kinds_) {
      if (!worker.is_manager() && !worker.has_synced(kind)) return reason::kMayNotCopy(kind);
    }
    return {};
  }

  Reason check_propagation(const Cluster& worker) const { return find_failed_propagation(c_, worker); }

  const Context& c_;
  const kube::Schema* manager_schema_;
  std::set<std::string> propagated_kinds_;
  // Most workers share a schema, so the fields that each schema would prune are worked out only once.
  mutable std::map<const kube::Schema*, std::string> pruned_;
};

void apply_backoff(const Context& c, Candidate& candidate) {
  // One broken attempt may be an accident, so it costs no pause. A refusal always does.
  int failures = -1;
  const Termination* last = nullptr;
  for (const PastAttempt& past : c.past) {
    if (past.cluster != candidate.name() || !past.termination.is_failure()) continue;
    last = &past.termination;
    failures = std::max(failures + 1, last->cause == TerminationCause::kRefused ? 1 : 0);
  }
  if (failures < 1) return;
  candidate.backoff = last->time + backoff(failures - 1, kFirstBackoff, kMaxBackoff) - c.wall;
  if (candidate.backoff > 0s) candidate.ruled_out = reason::kBackingOff(last->message);
}

// Returns how the job's latest attempt on that worker ended, or null if it has had none there.
const Termination* last_end_on(const Context& c, const Candidate& candidate) {
  const auto past =
      std::ranges::find(c.past.rbegin(), c.past.rend(), candidate.name(), &PastAttempt::cluster);
  return past == c.past.rend() ? nullptr : &past->termination;
}

void pass_over_until(const Context& c, Candidate& candidate, WallTime time, const Termination& why) {
  if (candidate.ruled_out || time <= c.wall) return;
  candidate.backoff = time - c.wall;
  candidate.ruled_out = reason::kBackingOff(why.message);
}

void find_shortage(const Context& c, Candidate& candidate, const kueue::Requests& requests) {
  const Termination* end = last_end_on(c, candidate);
  const bool has_left = end != nullptr && end->cause == TerminationCause::kUnschedulable &&
                        c.wall < end->time + Shortages::kLifetime;
  candidate.lacks_nodes =
      has_left || (c.shortages != nullptr && c.shortages->affect(candidate.name(), requests, c.now));
  if (has_left && c.options->placement != Placement::kRanked)
    pass_over_until(c, candidate, c.workload.reservation_time() + kHeadStart, *end);
}

// Only another worker can show whether a fault is the job's own, so the job waits a while for one.
void prefer_untried(const Context& c, std::vector<Candidate>& candidates) {
  const auto had_fault = [&](const Candidate& one) {
    const Termination* end = last_end_on(c, one);
    return end != nullptr && end->is_fault();
  };
  const auto is_untried = [&](const Candidate& one) {
    return !one.ruled_out && !had_fault(one) &&
           fit_at_best(c, *one.cluster, c.admitted.requests()).value_or(Fit{}).answer != Fit::kNever;
  };
  if (std::ranges::none_of(candidates, had_fault) || std::ranges::none_of(candidates, is_untried)) return;
  for (Candidate& one : candidates) {
    if (had_fault(one))
      pass_over_until(c, one, last_end_on(c, one)->time + kMaxBackoff, *last_end_on(c, one));
  }
}

void find_offer(const Context& c, Candidate& candidate, const kube::Key& key) {
  bool has_answered = false;
  for (const Copy& copy : c.copies) {
    if (copy.cluster != candidate.cluster) continue;
    c.is_offer(copy) ? void(candidate.offer = copy.workload())
                     : void(candidate.blocked = reason::kRemovingOldCopy());
    has_answered = has_answered || copy.workload().has_reservation();
  }
  const QuotaCache& quota = candidate.cluster->quota;
  if (const auto offered = quota.offered_at(key)) {
    // While the worker answers other offers, the time for this one starts again with each answer.
    const Instant since =
        has_answered ? *offered : std::max(*offered, quota.silent_since().value_or(*offered));
    candidate.time_to_admit = std::min(since + kOfferTimeout, *offered + kMaxOfferTimeout) - c.now;
    candidate.was_expected_to_fit = true;
  }
  if (!c.workload || candidate.offer) return;
  const Target target{candidate.name(), kueue::kWorkloads.kind, key};
  candidate.offer_in_flight = !candidate.blocked && c.is_in_flight(target);
  if (const FailedRequest* failure = c.failure(target, kube::Verb::kCreate))
    candidate.blocked = reason_for(*failure);
}

// A larger job that may come, by itself and beside the job that is being placed.
struct LargerJob {
  kueue::Requests alone;
  kueue::Requests beside;
};

std::vector<LargerJob> larger_jobs(const Context& c, const kueue::Requests& requests) {
  std::vector<LargerJob> jobs;
  for (const kueue::Requests& other : c.sizes->larger_than(c.workload)) {
    auto& both = jobs.emplace_back(LargerJob{other, other}).beside.pod_sets;
    both.insert(both.end(), requests.pod_sets.begin(), requests.pod_sets.end());
  }
  return jobs;
}

// Spreading small jobs over every worker would leave none with room for a large one.
int fragmentation(const QuotaCache& quota, const kube::Key& queue, const std::vector<LargerJob>& larger) {
  int total = 0;
  for (const LargerJob& other : larger) {
    const Fit alone = quota.fit(queue, other.alone);
    if (alone.answer == Fit::kFull) total += 1;
    if (alone.may_fit() && !quota.fit(queue, other.beside).may_fit()) total += 2;
  }
  return total;
}

// If the job has nowhere else to go, an uncertain prediction is put to the test with an offer.
void try_uncertain(std::vector<Candidate>& candidates) {
  if (std::ranges::any_of(candidates, [](const Candidate& one) { return !one.ruled_out; })) return;
  for (Candidate& candidate : candidates) {
    if (!candidate.fit.uncertain) continue;
    candidate.ruled_out = {};
    candidate.fit = {};
  }
}

std::vector<Candidate> candidates_among(const Context& c, const std::vector<const Cluster*>& workers,
                                        bool by_quota) {
  const Rules rules(c);
  const kueue::Requests requests = by_quota ? c.admitted.requests() : kueue::Requests{};
  const auto larger = by_quota && workers.size() > 1 ? larger_jobs(c, requests) : std::vector<LargerJob>{};
  std::vector<Candidate> candidates;
  candidates.reserve(workers.size());
  for (const Cluster* worker : workers) {
    Candidate& candidate = candidates.emplace_back(Candidate{worker, rules.check(*worker)});
    const kube::Key copy = workload_copy_key(kube::key(c.workload), *worker);
    if (!candidate.ruled_out) apply_backoff(c, candidate);
    find_shortage(c, candidate, requests);
    find_offer(c, candidate, copy);
    if (!by_quota || candidate.ruled_out) continue;
    const kube::Key queue = worker->queue_for(c.queue);
    candidate.fit = worker->quota.fit(queue, requests, copy);
    if (candidate.fit.may_fit()) candidate.fragmentation = fragmentation(worker->quota, queue, larger);
    if (candidate.fit.answer == Fit::kNever && !candidate.offer.has_reservation())
      candidate.ruled_out = candidate.fit.reason;
  }
  try_uncertain(candidates);
  prefer_untried(c, candidates);
  return candidates;
}

}  // namespace

std::vector<Candidate> filter(const Context& c, const std::vector<const Cluster*>& workers) {
  return candidates_among(c, workers, c.options->placement == Placement::kRanked && c.workload);
}

std::vector<Candidate> filter_by_quota(const Context& c, const std::vector<const Cluster*>& workers) {
  return candidates_among(c, workers, true);
}

Reason find_failed_propagation(const Context& c, const Cluster& worker) {
  for (const FailedRequest& failure : c.failures) {
    // A request that gets no answer may have taken its whole timeout.
    const int patience = failure.is_refusal() ? 0 : failure.reply.code == 0 ? 1 : kErrorsToOutwait;
    if (failure.target.cluster == worker.name && is_propagation(failure) && failure.failures > patience)
      return reason_for(failure);
  }
  return {};
}

Reason find_repeated_refusal(const Context& c, const Cluster& worker) {
  for (const FailedRequest& failure : c.failures) {
    const bool is_for_offer = is_propagation(failure) || failure.target.kind == kueue::kWorkloads.kind;
    if (failure.target.cluster == worker.name && is_for_offer && failure.verb == kube::Verb::kCreate &&
        failure.is_refusal() && failure.failures > kRefusalsToOutwait)
      return reason_for(failure);
  }
  return {};
}

std::optional<Fit> fit_at_best(const Context& c, const Cluster& worker, const kueue::Requests& requests) {
  const auto ruled_out = [](Reason reason) {
    return Fit{.answer = Fit::kNever, .reason = std::move(reason)};
  };
  if (Reason reason = find_exclusion(c, worker)) return ruled_out(reason);
  if (worker.settings.out_of_service) return ruled_out(reason::kOutOfService());
  const auto is_unread = [](const auto& informer) {
    return !informer.second.synced && !informer.second.forbidden;
  };
  if (!worker.active() || std::ranges::any_of(worker.informers, is_unread)) return std::nullopt;
  if (Reason reason = Rules(c).check_for_good(worker)) return ruled_out(reason);
  return worker.quota.has_synced() ? worker.quota.fit_when_idle(worker.queue_for(c.queue), requests) : Fit{};
}

}  // namespace rayferry::dispatcher
