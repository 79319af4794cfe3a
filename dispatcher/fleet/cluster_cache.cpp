#include "dispatcher/fleet/cluster_cache.h"

#include <fmt/core.h>

#include <array>

#include "adapter/ray/resources.h"
#include "base/log.h"
#include "base/text.h"
#include "kueue/names.h"

namespace rayferry::dispatcher {
namespace {

constexpr Duration kHeartbeatTimeout = 5s;
constexpr Duration kSoon = 250ms;
constexpr int kMostMisses = 2;
// A watch that the server has asked to wait is merely late for this many heartbeats.
constexpr int kMostThrottles = 20;
constexpr Duration kAskAgainForIdentity = 5min;
constexpr int kForbidden = 403;
constexpr int kTooManyRequests = 429;
constexpr std::size_t kMostMessageBytes = 500;
// So that one worker cannot take all memory.
constexpr std::size_t kMostCachedBytes = 256 << 20;

std::vector<kube::Resource> resources(const std::vector<Watch>& watches) {
  std::vector<kube::Resource> result{adapter::kRayClusters};
  for (const Watch& watch : watches) result.push_back(watch.resource);
  return result;
}

std::vector<kube::Resource> resources(const std::vector<adapter::Kind>& kinds) {
  std::vector<kube::Resource> result;
  result.reserve(kinds.size());
  for (const adapter::Kind& kind : kinds) result.push_back(kind.resource);
  return result;
}

std::string error_text(const kube::Reply& reply) {
  return printable(shorten(reply.error, kMostMessageBytes));
}

}  // namespace

Site::Site(const Environment& environment, kube::SchemaCache& schemas, Cluster& cluster,
           std::unique_ptr<http::Client> client, std::vector<Watch> watches, Listener listener)
    : environment_(environment),
      cluster_(cluster),
      listener_(std::move(listener)),
      api_(environment.clock, std::move(client),
           {.cluster = cluster.name.empty() ? "manager" : cluster.name,
            .on_reply = std::bind_front(&Site::on_reply, this)}),
      discovery_(api_, schemas, resources(environment.options.kinds), resources(watches)) {
  if (!cluster.name.empty()) budget_ = std::make_shared<std::size_t>(kMostCachedBytes);
  for (Watch& watch : watches) entries_[watch.name].watch = watch;
  beat_after(0s);
}

void Site::add(Watch watch) {
  Entry& entry = entries_[watch.name];
  entry.watch = std::move(watch);
  if (reached_ && discovery_.served().contains(entry.watch.resource)) open(entry);
}

void Site::drop_caches() {
  for (auto& [name, entry] : entries_) close(entry);
}

const kube::Informer* Site::informer(const std::string& name) const {
  const auto entry = entries_.find(name);
  return entry == entries_.end() ? nullptr : entry->second.informer.get();
}

Json Site::get(const std::string& name, const kube::Key& key) const {
  const kube::Informer* cache = informer(name);
  return cache == nullptr ? Json() : cache->get(key);
}

void Site::absorb(const kube::Request& request, const kube::Reply& reply) {
  const auto entry = entries_.find(request.resource.kind);
  if (entry != entries_.end() && entry->second.informer) entry->second.informer->absorb(request, reply);
}

void Site::on_reply(std::string_view method, int code) {
  // Connecting takes many requests, and one that answers some of them is not lost.
  if (!reached_ && code / 100 == 2) cluster_.lost_since = environment_.clock.now();
  if (environment_.on_reply) environment_.on_reply(cluster_.name, method, code);
}

void Site::beat_after(Duration delay) {
  timer_ = environment_.clock.after(delay, [this] {
    beating_ = true;
    discovery_.refresh(kHeartbeatTimeout, [this](const kube::Reply& reply) {
      if (reply.ok() && (!reached_ || environment_.clock.now() >= identify_at_)) return identify();
      reply.ok() ? on_beat() : on_silence(reply);
    });
  });
}

// Whatever a cluster is called and wherever it is reached, this namespace keeps its UID.
void Site::identify() {
  kube::Request request = kube::get(kube::kNamespaces, {"", "kube-system"});
  request.timeout = kHeartbeatTimeout;
  request.unqueued = true;
  identifying_ = api_.send(std::move(request), [this](const kube::Reply& reply) {
    if (!reply.ok() && reply.code != kForbidden) return reached_ ? on_beat() : on_silence(reply);
    cluster_.identity = reply.ok() ? kube::uid(reply.body) : "";
    unidentified_ = error_text(reply);
    const Duration pause = cluster_.name.empty() ? 0s : kAskAgainForIdentity;
    identify_at_ = cluster_.identity.empty() ? environment_.clock.now() + pause : Instant::max();
    on_beat();
  });
}

void Site::on_beat() {
  beating_ = false;
  reached_ = true;
  misses_ = 0;
  silence_.clear();
  Duration pause = std::clamp<Duration>(environment_.options.failover_timeout() / 8, kSoon, 6s);
  for (auto& [name, entry] : entries_) {
    const bool served = discovery_.served().contains(entry.watch.resource);
    served ? open(entry) : close(entry);
    const kube::Reply* failure = served ? entry.informer->failure() : nullptr;
    entry.throttles = failure != nullptr && failure->code == kTooManyRequests ? entry.throttles + 1 : 0;
    const bool excused = entry.throttles > 0 && entry.throttles <= kMostThrottles;
    entry.strikes = failure == nullptr ? 0 : excused ? entry.strikes : entry.strikes + 1;
    if (entry.watch.essential && entry.strikes == 1) pause = std::min<Duration>(pause, 2s);
  }
  beat_after(jittered(pause * 2 / 3, environment_.clock));
  publish();
}

void Site::on_silence(const kube::Reply& reply) {
  beating_ = false;
  const Duration longest = std::clamp<Duration>(environment_.options.failover_timeout() / 8, 1s, 5s);
  beat_after(jittered(backoff(misses_, kSoon, longest), environment_.clock));
  if (reached_ && reply.code == kTooManyRequests) return;
  if (misses_++ == 0) first_miss_ = environment_.clock.now();
  if (reached_ && misses_ < kMostMisses) return;

  silence_ = error_text(reply);
  const bool was_reached = std::exchange(reached_, false);
  publish();
  if (!was_reached) return;
  // Its watches may be half open, and would look healthy for minutes after its return.
  drop_caches();
  listener_.on_loss();
}

void Site::open(Entry& entry) {
  if (entry.informer) return;
  const auto on_state = [this, &entry] {
    const bool failing = entry.informer->failure() != nullptr;
    if (!failing) entry.strikes = 0;
    if (failing && entry.watch.essential && entry.strikes == 0 && misses_ == 0 && !beating_) beat_after(0s);
    publish();
  };
  const Watch& watch = entry.watch;
  entry.strikes = 0;
  entry.informer = std::make_unique<kube::Informer>(
      api_, watch.resource,
      kube::InformerOptions{watch.selection, watch.trim, watch.on_change, on_state, budget_});
}

void Site::close(Entry& entry) {
  const auto informer = std::move(entry.informer);
  if (!informer) return;
  for (const kube::Key& key : informer->keys()) entry.watch.on_change(informer->get(key), nullptr);
}

// A cache whose watch has only just failed is merely late, and nothing that is unsafe depends on its age.
Sight Site::sight_of(const Entry& entry) const {
  Sight sight{.known = entry.informer->synced() && entry.strikes < kMostMisses,
              .schema = discovery_.served().at(entry.watch.resource)};
  if (const kube::Reply* failure = entry.informer->failure(); failure != nullptr && !sight.known) {
    sight.problem = error_text(*failure);
    sight.forbidden = failure->code == kForbidden;
  }
  return sight;
}

// Nothing, while its caches are still being filled.
std::optional<Health> Site::health() const {
  if (!reached_) return Health{Health::kInactive, "ClientConnectionFailed", silence_};
  if (cluster_.name.empty() && cluster_.identity.empty()) {
    return Health{Health::kInactive, "ClientConnectionFailed",
                  "cannot get the namespace kube-system, whose UID names this manager: " + unidentified_};
  }
  bool filling = false;
  for (const auto& [name, entry] : entries_) {
    const Watch& watch = entry.watch;
    if (!entry.informer) {
      if (!watch.essential) continue;
      return Health{Health::kInactive, "KueueTooOld",
                    fmt::format("it does not serve {} in {}: its Kueue is missing or too old",
                                watch.resource.plural, watch.resource.api_version())};
    }
    const Sight sight = sight_of(entry);
    if (watch.essential && !sight.problem.empty()) {
      return Health{Health::kInactive, "ClientConnectionFailed",
                    fmt::format("cannot watch {}: {}", watch.resource.plural, sight.problem)};
    }
    filling = filling || (!sight.known && sight.problem.empty());
  }
  if (filling) return std::nullopt;
  return Health{Health::kActive, "Active", "Connected"};
}

void Site::publish() {
  std::map<std::string, Sight> sights;
  for (const auto& [name, entry] : entries_) {
    if (reached_ && entry.informer) sights.emplace(name, sight_of(entry));
  }
  const auto hosts = sights.extract(kHostsWatch);
  const Sight hosts_sight =
      hosts ? hosts.mapped()
            : Sight{.known = reached_ && !discovery_.served().contains(adapter::kRayClusters)};
  const std::optional<Health> verdict = health();
  // One that answers is not lost, however long a list takes.
  if (!verdict) cluster_.lost_since = environment_.clock.now();
  const Health next = verdict.value_or(cluster_.health);
  if (next == cluster_.health && sights == cluster_.sights && hosts_sight == cluster_.ray_clusters_sight)
    return;

  const bool was_active = cluster_.active();
  const bool moved = next != cluster_.health;
  if (next.state != cluster_.health.state || next.reason != cluster_.health.reason) {
    const bool active = next.state == Health::kActive;
    log::write(active ? log::Level::kInfo : log::Level::kWarn, active ? "connected" : "not connected",
               {{"cluster", cluster_.name.empty() ? "manager" : cluster_.name},
                {"reason", active ? "" : next.message}});
  }
  cluster_.health = next;
  cluster_.sights = std::move(sights);
  cluster_.ray_clusters_sight = hosts_sight;
  if (was_active && !cluster_.active())
    cluster_.lost_since = reached_ ? environment_.clock.now() : first_miss_;
  cluster_.quota.set_readable(
      cluster_.sight(kueue::kClusterQueues.kind) != nullptr &&
      std::ranges::all_of(std::array{&kueue::kLocalQueues, &kueue::kClusterQueues},
                          [&](const auto* resource) { return cluster_.knows(resource->kind); }));
  if (moved || cluster_.active()) listener_.on_update();
}

std::vector<Watch> queue_watches(Cluster& cluster, const std::function<void(bool reshaped)>& on_change) {
  const auto changed = [&cluster, on_change](const Json& before, const Json& after) {
    const bool reshaped = cluster.quota.changed(before, after);
    if (reshaped || after["kind"].str() == kueue::kClusterQueues.kind) on_change(reshaped);
  };
  std::vector<Watch> watches;
  for (const auto* resource :
       {&kueue::kLocalQueues, &kueue::kClusterQueues, &kueue::kCohorts, &kueue::kResourceFlavors}) {
    watches.push_back({resource->kind, *resource, {}, changed});
  }
  watches.front().trim = [](const Json& queue) { return stub(queue, {}).set("spec", queue["spec"]); };
  return watches;
}

Json stub(const Json& object, std::initializer_list<const char*> metadata) {
  Json result = Json::object({{"apiVersion", object["apiVersion"]}, {"kind", object["kind"]}});
  for (const char* field : metadata) {
    if (const Json& value = object["metadata"][field]) result.set({"metadata", field}, value);
  }
  return result;
}

}  // namespace rayferry::dispatcher
