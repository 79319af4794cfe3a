#include "dispatcher/controller/kept_copies.h"

#include <fmt/core.h>
#include <algorithm>

#include "dispatcher/model/copies.h"
#include "dispatcher/model/retention.h"

namespace rayferry::dispatcher {
namespace {

constexpr Duration kTick = 30s;
// Expired copies are looked for every ten minutes.
constexpr int kTicksPerExpiryCheck = 20;
constexpr Duration kTimeForFirstList = 5s;
constexpr int kPageSize = 500;

kube::Request next_page(kube::Request request, const std::string& token) {
  std::erase_if(request.query, [](const auto& parameter) { return parameter.first == "continue"; });
  request.query.emplace_back("continue", token);
  return request;
}

}  // namespace

KeptCopies::KeptCopies(const Environment& environment, Fleet& fleet, std::function<void()> on_listed)
    : environment_(environment), fleet_(fleet), on_listed_(std::move(on_listed)) {
  timer_ = environment_.clock.after(kTick, [this] { tick(); });
  first_list_timer_ = environment_.clock.after(kTimeForFirstList, [this] { end_first_list(); });
}

bool KeptCopies::has_seen_all() const {
  return std::ranges::all_of(workers_, [](const auto& each) { return each.second.requests.empty(); }) &&
         std::ranges::none_of(fleet_.workers(), &Cluster::connecting);
}

void KeptCopies::end_first_list() {
  if (on_listed_) std::exchange(on_listed_, nullptr)();
}

void KeptCopies::clusters_changed() {
  std::map<std::string, Worker> earlier = std::exchange(workers_, {});
  // Nobody has told of the jobs that were deleted while the fleet was not ready.
  if (ready_since_ != fleet_.ready_since()) earlier.clear();
  ready_since_ = fleet_.ready_since();
  for (const adapter::Kind& kind : environment_.options.kinds) {
    // Copies were taken for wanted while their jobs could not be read, so they must all be listed again.
    if (!fleet_.manager().has_synced(kind.name())) {
      unreadable_kinds_.insert(kind.name());
    } else if (unreadable_kinds_.erase(kind.name()) > 0) {
      earlier.clear();
    }
  }
  for (const Cluster* cluster : fleet_.ready() ? fleet_.workers() : std::vector<const Cluster*>{}) {
    if (!cluster->active()) continue;
    if (auto known = earlier.extract(cluster->name)) {
      workers_.insert(std::move(known));
    } else {
      list(*cluster, std::string(kKeptUntilLabel));
    }
  }
}

void KeptCopies::check(const Target& target, const Json& copy) {
  if (target.cluster == kManagerCluster) {
    for (auto& [name, worker] : workers_) worker.missed = true;
  }
  const auto worker = workers_.find(target.cluster);
  if (worker == workers_.end()) return;
  if (copy && (is_foreign(copy, fleet_.manager()) || is_wanted(copy))) return;
  const adapter::Kind* kind = environment_.options.kind(target.kind);
  worker->second.requests.push_back(kube::get(kind->resource, target.key));
  send_next(target.cluster);
}

void KeptCopies::tick() {
  timer_ = environment_.clock.after(kTick, [this] { tick(); });
  const bool checks_expiry = ++ticks_ % kTicksPerExpiryCheck == 0;
  clusters_changed();
  for (const Cluster* cluster : fleet_.workers()) {
    const auto worker = workers_.find(cluster->name);
    if (worker == workers_.end()) continue;
    if (std::exchange(worker->second.missed, false)) {
      list(*cluster, std::string(kKeptUntilLabel));
    } else if (checks_expiry) {
      list(*cluster, fmt::format("{}<{}", kKeptUntilLabel, kept_until_label(environment_.clock.wall())));
    }
  }
}

void KeptCopies::list(const Cluster& cluster, const std::string& labels) {
  Worker& worker = workers_[cluster.name];
  for (const adapter::Kind& kind : environment_.options.kinds) {
    const InformerStatus* informer = cluster.informer(kind.name());
    if (informer == nullptr || informer->forbidden) continue;
    const kube::Selection ours{
        .labels = fmt::format("{}={},{}", kManagerLabel, fleet_.manager().identity, labels),
        .metadata_only = true};
    worker.requests.push_back(kube::get_selected(kind.resource, ours));
    worker.requests.back().query.emplace_back("limit", std::to_string(kPageSize));
  }
  send_next(cluster.name);
}

void KeptCopies::send_next(const std::string& name) {
  Worker& worker = workers_.at(name);
  kube::Api* api = fleet_.api(name);
  if (worker.busy || worker.requests.empty() || api == nullptr) return;
  worker.busy = true;
  worker.call = api->send(worker.requests.front(), [this, &worker, name](const kube::Reply& reply) {
    const kube::Request request = std::move(worker.requests.front());
    worker.requests.pop_front();
    worker.busy = false;
    if (!fleet_.ready() || (!reply.ok() && !reply.absent())) {
      worker.missed = true;
      worker.requests.clear();
      return;
    }
    if (request.verb == kube::Verb::kMergePatch) fleet_.assume(name, request, reply);
    if (const std::string& token = reply.body["metadata"]["continue"].str(); !token.empty())
      worker.requests.push_back(next_page(request, token));
    if (request.verb == kube::Verb::kGet) look_at(worker, request.resource, reply.body);
    for (const Json& copy : reply.body["items"].items()) look_at(worker, request.resource, copy);
    send_next(name);
    if (!listed() && has_seen_all()) end_first_list();
  });
}

void KeptCopies::look_at(Worker& worker, const kube::Resource& resource, const Json& listed) {
  if (kube::label(listed, kKeptUntilLabel).empty()) return;
  const Json copy = Json(listed).set("kind", resource.kind);
  if (is_ours(copy, environment_.options, fleet_.manager()) && !is_wanted(copy))
    worker.requests.push_front(watch_again(resource, copy));
}

bool KeptCopies::is_wanted(const Json& copy) const {
  const auto ref = original_of(copy, environment_.options);
  // While the manager's jobs cannot be read, none counts as deleted.
  if (!ref || !fleet_.manager().has_synced(ref->kind)) return true;
  const adapter::Kind& kind = *environment_.options.kind(ref->kind);
  const Json job = fleet_.get({kManagerCluster, ref->kind, ref->key});
  if (kube::uid(job) != kube::annotation(copy, kJobUidAnnotation) || kube::deleting(job) ||
      !kind.is_over(job))
    return false;
  // The last state that the watch showed of a copy is the one from before it got the label.
  const std::string& label = kube::label(copy, kKeptUntilLabel);
  const WallTime until = kept_until(kind, job, environment_.options);
  return label.empty() || (label == kept_until_label(until) && until > environment_.clock.wall());
}

kube::Request watch_again(const kube::Resource& resource, const Json& copy) {
  return kube::update(resource, copy, Json(copy).erase({"metadata", "labels", kKeptUntilLabel}));
}

}  // namespace rayferry::dispatcher
