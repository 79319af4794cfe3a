#include "dispatcher/fleet/cluster_cache.h"

#include <fmt/core.h>

#include "base/log.h"
#include "dispatcher/fleet/transforms.h"
#include "dispatcher/model/object_ref.h"
#include "dispatcher/model/snapshot.h"

namespace rayferry::dispatcher {
namespace {

constexpr Duration kProbeTimeout = 5s;
constexpr Duration kSoon = 250ms;
constexpr int kMaxFailedProbes = 2;
// A watch that the server has asked to wait counts as merely late for this many probes.
constexpr int kMaxThrottles = 20;
constexpr Duration kAskAgainForIdentity = 5min;
constexpr int kForbidden = 403;
constexpr int kTooManyRequests = 429;
constexpr std::size_t kMaxMessageBytes = 500;
// This limit keeps one worker from taking all memory.
constexpr std::size_t kMaxCachedBytes = 256 << 20;

template <typename Item>
std::vector<kube::Resource> resources(const std::vector<Item>& items, std::vector<kube::Resource> all = {}) {
  for (const Item& item : items) all.push_back(item.resource);
  return all;
}

const std::string& watch_for(const std::string& kind, const kube::Key& key) {
  return is_snapshot_part(kind, key.name) ? kSnapshotsWatch : kind;
}

// On the manager, a ClusterQueue's quota is Kueue's business, and decides nothing about where a job goes.
bool routes_alike(const Json& before, const Json& after) {
  if (!before || after["kind"].str() != kueue::kClusterQueues.kind) return false;
  const auto earlier = kueue::ClusterQueue::of(before), present = kueue::ClusterQueue::of(after);
  return earlier.checks == present.checks && earlier.cohort == present.cohort;
}

std::string error_text(const kube::Reply& reply) { return printable(shorten(reply.error, kMaxMessageBytes)); }

}  // namespace

ClusterCache::ClusterCache(const Environment& environment, kube::SchemaCache& schemas, Cluster& cluster,
                           std::unique_ptr<http::Client> client, std::vector<Watch> watches,
                           Listener listener)
    : environment_(environment),
      cluster_(cluster),
      listener_(std::move(listener)),
      api_(environment.clock, std::move(client),
           {.cluster = cluster.name == kManagerCluster ? "manager" : cluster.name,
            .on_reply = std::bind_front(&ClusterCache::on_reply, this)}),
      discovery_(api_, schemas, resources(environment.options.kinds),
                 resources(watches, {adapter::host_kind().resource})) {
  if (cluster.name != kManagerCluster) budget_ = std::make_shared<std::size_t>(kMaxCachedBytes);
  for (Watch& watch : watches) entries_[watch.name].watch = watch;
  probe_after(0s);
}

void ClusterCache::add(Watch watch) {
  Entry& entry = entries_[watch.name];
  entry.watch = std::move(watch);
  if (reachable_ && discovery_.served().contains(entry.watch.resource)) open(entry);
}

void ClusterCache::drop_informers() {
  for (auto& [name, entry] : entries_) close(entry);
}

const kube::Informer* ClusterCache::informer(const std::string& name) const {
  const auto entry = entries_.find(name);
  return entry == entries_.end() ? nullptr : entry->second.informer.get();
}

Json ClusterCache::get(const std::string& name, const kube::Key& key) const {
  const kube::Informer* cache = informer(watch_for(name, key));
  return cache == nullptr ? Json() : cache->get(key);
}

void ClusterCache::assume(const kube::Request& request, const kube::Reply& reply) {
  const auto entry = entries_.find(watch_for(request.resource.kind, request.key));
  if (entry != entries_.end() && entry->second.informer) entry->second.informer->assume(request, reply);
}

void ClusterCache::on_reply(std::string_view method, int code) {
  // A slow cluster may still answer other requests while its probes time out.
  if (code / 100 == 2) silent_since_ = environment_.clock.now();
  // Connecting takes many requests, and a cluster that answers some of them is not lost.
  if (!reachable_ && code / 100 == 2) cluster_.lost_since = environment_.clock.now();
  if (environment_.on_reply) environment_.on_reply(cluster_.name, method, code);
}

void ClusterCache::probe_after(Duration delay) {
  timer_ = environment_.clock.after(delay, [this] {
    probing_ = true;
    discovery_.refresh(kProbeTimeout, [this](const kube::Reply& reply) {
      if (reply.ok() && (!reachable_ || environment_.clock.now() >= identify_at_)) return identify();
      reply.ok() ? on_probe_success() : on_probe_failure(reply);
    });
  });
}

// Whatever a cluster is called and wherever it is reached, this namespace keeps its UID.
void ClusterCache::identify() {
  kube::Request request = kube::get(kube::kNamespaces, {"", "kube-system"});
  request.timeout = kProbeTimeout;
  request.unqueued = true;
  identifying_ = api_.send(std::move(request), [this](const kube::Reply& reply) {
    if (!reply.ok() && reply.code != kForbidden)
      return reachable_ ? on_probe_success() : on_probe_failure(reply);
    cluster_.identity = reply.ok() ? kube::uid(reply.body) : "";
    identity_error_ = error_text(reply);
    const Duration pause = cluster_.name == kManagerCluster ? 0s : kAskAgainForIdentity;
    identify_at_ = cluster_.identity.empty() ? environment_.clock.now() + pause : Instant::max();
    on_probe_success();
  });
}

void ClusterCache::on_probe_success() {
  probing_ = false;
  reachable_ = true;
  failed_probes_ = 0;
  probe_error_.clear();
  Duration pause = std::clamp<Duration>(environment_.options.failover_timeout() / 8, kSoon, 6s);
  for (auto& [name, entry] : entries_) {
    const bool served = discovery_.served().contains(entry.watch.resource);
    served ? open(entry) : close(entry);
    const kube::Reply* failure = served ? entry.informer->failure() : nullptr;
    entry.throttles = failure != nullptr && failure->code == kTooManyRequests ? entry.throttles + 1 : 0;
    const bool excused = entry.throttles > 0 && entry.throttles <= kMaxThrottles;
    entry.failures = failure == nullptr ? 0 : excused ? entry.failures : entry.failures + 1;
    if (entry.watch.essential && entry.failures == 1) pause = std::min<Duration>(pause, 2s);
  }
  probe_after(jittered(pause * 2 / 3, environment_.clock));
  publish();
}

void ClusterCache::on_probe_failure(const kube::Reply& reply) {
  probing_ = false;
  const Duration longest = std::clamp<Duration>(environment_.options.failover_timeout() / 8, 1s, 5s);
  probe_after(jittered(backoff(failed_probes_, kSoon, longest), environment_.clock));
  if (reachable_ && reply.code == kTooManyRequests) return;
  if (failed_probes_++ == 0) silent_since_ = environment_.clock.now();
  if (reachable_ && failed_probes_ < kMaxFailedProbes) return;

  probe_error_ = error_text(reply);
  const bool was_reachable = std::exchange(reachable_, false);
  publish();
  if (!was_reachable) return;
  // The watches may be half open, and would look healthy for minutes after the cluster's return.
  drop_informers();
  listener_.on_disconnect();
}

void ClusterCache::open(Entry& entry) {
  if (entry.informer) return;
  const auto on_state = [this, &entry] {
    const bool failing = entry.informer->failure() != nullptr;
    if (!failing) entry.failures = 0;
    if (failing && entry.watch.essential && entry.failures == 0 && failed_probes_ == 0 && !probing_)
      probe_after(0s);
    publish();
  };
  const Watch& watch = entry.watch;
  entry.failures = 0;
  entry.informer = std::make_unique<kube::Informer>(
      api_, watch.resource,
      kube::InformerOptions{watch.selection, watch.transform, watch.on_change, on_state, budget_});
}

void ClusterCache::close(Entry& entry) {
  const auto informer = std::move(entry.informer);
  if (!informer) return;
  for (const kube::Key& key : informer->keys()) entry.watch.on_change(informer->get(key), nullptr);
}

// A cache whose watch has only just failed is merely late, and nothing that is unsafe depends on its age.
InformerStatus ClusterCache::status_of(const Entry& entry) const {
  InformerStatus status{.synced = entry.informer->synced() && entry.failures < kMaxFailedProbes,
                        .schema = discovery_.served().at(entry.watch.resource)};
  if (const kube::Reply* failure = entry.informer->failure(); failure != nullptr && !status.synced) {
    status.error = error_text(*failure);
    status.forbidden = failure->code == kForbidden;
  }
  return status;
}

// There is no answer while the informers are still loading.
std::optional<Health> ClusterCache::health() const {
  if (!reachable_) return Health{Health::kInactive, "ClientConnectionFailed", probe_error_};
  if (cluster_.name == kManagerCluster && cluster_.identity.empty()) {
    return Health{Health::kInactive, "ClientConnectionFailed",
                  "cannot get the namespace kube-system, whose UID names this manager: " + identity_error_};
  }
  bool loading = false;
  for (const auto& [name, entry] : entries_) {
    const Watch& watch = entry.watch;
    if (!entry.informer) {
      if (!watch.essential) continue;
      return Health{Health::kInactive, "KueueTooOld",
                    fmt::format("it does not serve {} in {}: its Kueue is missing or too old",
                                watch.resource.plural, watch.resource.api_version())};
    }
    const InformerStatus status = status_of(entry);
    if (watch.essential && !status.error.empty()) {
      return Health{Health::kInactive, "ClientConnectionFailed",
                    fmt::format("cannot watch {}: {}", watch.resource.plural, status.error)};
    }
    loading = loading || status.is_loading();
  }
  if (loading) return std::nullopt;
  return Health{Health::kActive, "Active", "Connected"};
}

void ClusterCache::publish() {
  std::map<std::string, InformerStatus> informers;
  for (const auto& [name, entry] : entries_) {
    if (reachable_ && entry.informer) informers.emplace(name, status_of(entry));
  }
  const auto hosts = informers.extract(kHostsWatch);
  const bool serves_no_hosts = reachable_ && !discovery_.served().contains(adapter::host_kind().resource);
  const InformerStatus hosts_status = hosts ? hosts.mapped() : InformerStatus{.synced = serves_no_hosts};
  const std::optional<Health> judged = health();
  // A cluster that answers is not lost, however long a list takes.
  if (!judged) cluster_.lost_since = environment_.clock.now();
  const Health next = judged.value_or(cluster_.health);
  if (next == cluster_.health && informers == cluster_.informers && hosts_status == cluster_.hosts_informer)
    return;

  const bool was_active = cluster_.active();
  const bool health_changed = next != cluster_.health;
  if (next.state != cluster_.health.state || next.reason != cluster_.health.reason) {
    const bool active = next.state == Health::kActive;
    log::write(active ? log::Level::kInfo : log::Level::kWarn, active ? "connected" : "not connected",
               {{"cluster", cluster_.name == kManagerCluster ? "manager" : cluster_.name},
                {"reason", active ? "" : next.message}});
  }
  cluster_.health = next;
  cluster_.informers = std::move(informers);
  cluster_.hosts_informer = hosts_status;
  if (was_active && !cluster_.active())
    cluster_.lost_since = reachable_ ? environment_.clock.now() : silent_since_;
  cluster_.quota.set_synced(cluster_.informer(kueue::kClusterQueues.kind) != nullptr &&
                            cluster_.has_synced(kueue::kClusterQueues.kind) &&
                            cluster_.has_synced(kueue::kLocalQueues.kind));
  if (health_changed || cluster_.active() || cluster_.name == kManagerCluster) listener_.on_update();
}

Watch snapshots_watch(const std::string& labels, decltype(Watch::on_change) on_change) {
  const auto changed = [on_change = std::move(on_change)](const Json& before, const Json& after) {
    if (!snapshot_of_part(kube::name(after ? after : before)).empty()) on_change(before, after);
  };
  const auto transform = [](const Json& part) {
    return metadata_only(part, {"labels", "creationTimestamp", "deletionTimestamp"});
  };
  return {kSnapshotsWatch, kube::kConfigMaps, {.labels = labels, .metadata_only = true}, changed, transform};
}

std::vector<Watch> queue_watches(Cluster& cluster, OnQueuesChanged on_spec, std::function<void()> on_usage) {
  const auto changed = [&cluster, on_spec = std::move(on_spec), on_usage = std::move(on_usage)](
                           const Json& before, const Json& after) {
    if (!cluster.active()) return cluster.quota.update_queue(before, after);
    if (!QuotaCache::is_spec_change(before, after)) {
      cluster.quota.update_queue(before, after);
      return after["kind"].str() == kueue::kClusterQueues.kind ? on_usage() : void();
    }
    std::set<kube::Key> dependents = cluster.quota.dependents_of(before ? before : after);
    cluster.quota.update_queue(before, after);
    dependents.merge(cluster.quota.dependents_of(after ? after : before));
    if (cluster.name == kManagerCluster && routes_alike(before, after)) dependents.clear();
    on_spec(dependents);
  };
  std::vector<Watch> watches;
  for (const auto* resource :
       {&kueue::kLocalQueues, &kueue::kClusterQueues, &kueue::kCohorts, &kueue::kResourceFlavors}) {
    watches.push_back({resource->kind, *resource, {}, changed});
  }
  watches.front().transform = [](const Json& queue) {
    return metadata_only(queue, {}).set("spec", queue["spec"]);
  };
  return watches;
}

}  // namespace rayferry::dispatcher
