#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "adapter/pods.h"
#include "base/clock.h"
#include "base/text.h"
#include "dispatcher/model/copies.h"
#include "dispatcher/placement/placement.h"
#include "kueue/names.h"
#include "kueue/workload.h"

namespace rayferry::dispatcher {
namespace {

constexpr Duration kFirstBan = 10s;
constexpr Duration kLongestBan = 10min;
constexpr Duration kLongestGrudge = 10min;
constexpr std::size_t kMostNamesPerReason = 5;
constexpr std::size_t kMostSummaryBytes = 4000;

// The tests of one job against any number of clusters, with what need be worked out only once.
class Filter {
 public:
  explicit Filter(Decision& d)
      : d_(d),
        hosted_(!d.kind->host_of(d.job).empty()),
        source_(d.manager->sight(d.kind->name())->schema.get()) {
    for (const auto& [kind, name] : adapter::references(d.job)) {
      if (d.neighbour(kind, name)) travelling_kinds_.insert(kind);
    }
  }

  // Empty if the job may go there.
  std::string why_not(const Cluster& worker) {
    for (const auto test : {&Filter::unwanted, &Filter::unavailable, &Filter::unfit, &Filter::banned}) {
      if (std::string reason = (this->*test)(worker); !reason.empty()) return reason;
    }
    return "";
  }

 private:
  std::string unwanted(const Cluster& worker) {
    if (is_wished_for(d_.wishes, worker)) return "";
    const bool selected = !d_.wishes.selector || d_.wishes.selector->matches(worker.settings.labels);
    return fmt::format("left out by the job's annotation {}", selected ? kClusters : kClusterSelector);
  }

  std::string unavailable(const Cluster& worker) {
    if (!worker.settings.problem.empty()) return worker.settings.problem;
    if (worker.settings.out_of_service) return "out of service";
    if (worker.settings.cordoned) return "cordoned";
    for (const Cluster* twin : worker.twins) {
      const bool closed = twin->settings.cordoned || twin->settings.out_of_service;
      const bool goes_first = twin->name < worker.name && twin->active() && is_wished_for(d_.wishes, *twin) &&
                              d_.route->find(twin->name) != nullptr;
      if (closed || goes_first) return "it is the same cluster as " + twin->name;
    }
    if (!worker.active()) return fmt::format("not connected ({})", worker.health.reason);
    return worker.is_manager() ? d_.routes->manager_queue_problem(d_.queue, worker.settings.manager_queue)
                               : "";
  }

  std::string unfit(const Cluster& worker) {
    const Sight* sight = worker.sight(d_.kind->name());
    if (sight == nullptr) return "it does not serve the kind " + d_.kind->name();
    if (!sight->known) return fmt::format("rayferry cannot read its {}", d_.kind->resource.plural);
    for (const std::string& kind : travelling_kinds_) {
      if (!worker.is_manager() && !worker.knows(kind))
        return fmt::format("rayferry may not copy a {} there", kind);
    }
    if (worker.is_manager() && d_.options->lacks_operator(*d_.kind)) return "the manager has no operator";
    if (worker.is_manager() && names_own_hosts())
      return "a copy on the manager gets another name, and the host names of this job's pods depend on its "
             "name";
    if (hosted_ && worker.quota.has({d_.subject.key.ns, "default"}))
      return "its Kueue would put the job in its LocalQueue \"default\", and suspend it for good";
    return pruning(sight->schema.get());
  }

  bool names_own_hosts() const {
    std::vector<Json> scripts;
    for (const auto& [kind, name] : adapter::references(d_.job)) scripts.push_back(d_.neighbour(kind, name));
    return adapter::names_own_hosts(d_.job, d_.workload["spec"]["podSets"], scripts);
  }

  std::string pruning(const kube::Schema* schema) {
    if (schema == nullptr || schema == source_) return "";
    const auto [known, is_new] = pruned_.try_emplace(schema);
    if (!is_new) return known->second;
    const auto fields = schema->pruned(d_.kind->portable(d_.job), source_);
    if (fields.empty()) return "";
    return known->second =
               fmt::format("its {} is too old for the field {}", d_.kind->name(), said(join(fields, ", ")));
  }

  std::string banned(const Cluster& worker) {
    for (const Setback& setback : d_.setbacks) {
      if (setback.target.cluster == worker.name && travelling_kinds_.contains(setback.target.kind)) {
        if (setback.reply.already_exists()) return setback.reply.error;
        return fmt::format("it did not take the {} {}", setback.target.kind, setback.target.key.name);
      }
    }
    // One broken attempt may be an accident, and costs no pause.
    int refusals = -1;
    const Attempt* last = nullptr;
    for (const Attempt& past : d_.past) {
      if (past.cluster != worker.name || (past.blame != Blame::kRefused && past.blame != Blame::kBroken))
        continue;
      refusals = past.blame == Blame::kRefused ? std::max(refusals + 1, 1) : refusals + 1;
      last = &past;
    }
    if (refusals < 1 || !d_.is_ahead(last->ended + backoff(refusals - 1, kFirstBan, kLongestBan))) return "";
    return "passed over for now, since " + said(last->ending);
  }

  Decision& d_;
  bool hosted_;
  const kube::Schema* source_;  // The manager's.
  std::set<std::string> travelling_kinds_;
  std::map<const kube::Schema*, std::string> pruned_;
};

void look_for_copies(const Decision& d, Candidate& candidate) {
  for (const Copy& copy : d.copies) {
    if (copy.cluster != candidate.cluster) continue;
    if (is_offer(d, copy)) {
      candidate.offer = copy.object;
    } else {
      candidate.blocked = "an earlier copy is being removed there";
    }
  }
  if (!d.workload || candidate.offer) return;
  const Target target{candidate.name(), kueue::kWorkloads.kind, candidate.copy};
  candidate.offering = candidate.blocked.empty() && d.is_busy(target);
  if (const Setback* failure = d.setback(target, kube::Verb::kCreate)) {
    candidate.blocked = failure->reply.already_exists()
                            ? "it already has a Workload of this name, which is not ours"
                        : failure->reply.refused() ? "it refused the offer: " + said(failure->reply.error)
                                                   : "the offer did not get through";
  }
}

// Spreading small jobs over every worker would leave none with room for a large one.
int harm(const Quota& quota, const kube::Key& queue, const Demand& demand,
         const std::vector<Demand>& larger) {
  int total = 0;
  for (const Demand& other : larger) {
    const Room alone = quota.room(queue, other);
    if (alone.answer == Room::kFull) total += 1;
    if (!alone.promising()) continue;
    Demand both = other;
    both.pod_sets.insert(both.pod_sets.end(), demand.pod_sets.begin(), demand.pod_sets.end());
    if (!quota.room(queue, both).promising()) total += 2;
  }
  return total;
}

// With nowhere else to go, a doubtful forecast is put to the test.
void give_benefit_of_doubt(std::vector<Candidate>& candidates) {
  if (std::ranges::any_of(candidates, [](const Candidate& c) { return c.dropped.empty(); })) return;
  for (Candidate& candidate : candidates) {
    if (!candidate.room.unsure) continue;
    candidate.dropped.clear();
    candidate.room = {};
  }
}

}  // namespace

bool is_wished_for(const Wishes& wishes, const Cluster& worker) {
  return (wishes.clusters.empty() || std::ranges::count(wishes.clusters, worker.name) > 0) &&
         (!wishes.selector || wishes.selector->matches(worker.settings.labels));
}

std::vector<Candidate> survey(Decision& d, const std::vector<const Cluster*>& clusters) {
  Filter filter(d);
  const bool by_quota = d.options->placement == Placement::kRanked && d.workload;
  const Demand demand = by_quota ? Demand::of(d.workload) : Demand{};
  const std::vector<Demand> larger = by_quota ? d.sizes->larger_than(d.workload) : std::vector<Demand>{};
  const kube::Key workload = kube::key(d.workload);
  std::vector<Candidate> candidates;
  candidates.reserve(clusters.size());
  for (const Cluster* worker : clusters) {
    Candidate& candidate = candidates.emplace_back(Candidate{worker, filter.why_not(*worker)});
    candidate.copy = workload_copy_key(workload, *worker);
    look_for_copies(d, candidate);
    if (!by_quota || !candidate.dropped.empty()) continue;
    const kube::Key queue = worker->queue_for(d.queue);
    candidate.room = worker->quota.room(queue, demand, candidate.copy);
    if (candidate.room.promising()) candidate.harm = harm(worker->quota, queue, demand, larger);
    if (candidate.room.answer == Room::kNever && !is_reserved(candidate.offer))
      candidate.dropped = candidate.room.reason;
  }
  give_benefit_of_doubt(candidates);
  return candidates;
}

void rank(const Decision& d, std::vector<Candidate>& candidates) {
  const auto key = [&](const Candidate& candidate) {
    const Cluster& worker = *candidate.cluster;
    WallTime failed_at;
    for (const Attempt& past : d.past) {
      const bool recent = &past == &d.past.back() || past.ended + kLongestGrudge > d.wall;
      if (past.cluster == worker.name && past.blame != Blame::kManager && recent) failed_at = past.ended;
    }
    const auto silent_since = worker.quota.silent_since();
    return std::tuple(failed_at, silent_since && *silent_since + kPatience <= d.now,
                      std::ranges::find(d.wishes.clusters, worker.name) - d.wishes.clusters.begin(),
                      worker.settings.tier, candidate.room.answer, candidate.harm,
                      candidate.harm > 0 ? candidate.room.share_left : -candidate.room.share_left);
  };
  std::vector<std::pair<decltype(key(candidates.front())), std::size_t>> order;
  order.reserve(candidates.size());
  for (const Candidate& candidate : candidates) order.emplace_back(key(candidate), order.size());
  std::ranges::sort(order);
  std::vector<Candidate> sorted;
  sorted.reserve(order.size());
  for (const auto& entry : order) sorted.push_back(std::move(candidates[entry.second]));
  candidates = std::move(sorted);
}

std::string summarise(Decision& d, std::vector<std::pair<std::string, std::string>> reasons) {
  for (const std::string& name : d.route->missing) reasons.emplace_back(name, "it has no MultiKueueCluster");
  std::ranges::sort(reasons);
  std::vector<std::pair<std::string_view, std::vector<std::string>>> groups;
  for (const auto& [cluster, reason] : reasons) {
    const auto group = std::ranges::find(groups, reason, &decltype(groups)::value_type::first);
    (group == groups.end() ? groups.emplace_back(reason, std::vector<std::string>{}) : *group)
        .second.push_back(cluster);
  }
  std::vector<std::string> parts;
  for (auto& [reason, names] : groups) {
    const std::size_t more = names.size() - std::min(names.size(), kMostNamesPerReason);
    names.resize(names.size() - more);
    parts.push_back(fmt::format("{}{}: {}", join(names, ", "),
                                more > 0 ? fmt::format(" and {} more", more) : "", reason));
  }
  d.plan.standing.clusters = std::move(reasons);
  return parts.empty() ? "the queue has no workers" : shorten(join(parts, "; "), kMostSummaryBytes);
}

}  // namespace rayferry::dispatcher
