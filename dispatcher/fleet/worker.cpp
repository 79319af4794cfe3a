#include "dispatcher/fleet/worker.h"

#include <fmt/core.h>

#include "base/log.h"
#include "dispatcher/fleet/transforms.h"
#include "kubeconfig/address.h"

namespace rayferry::dispatcher {
namespace {

constexpr Duration kRetryInterval = 2s;

}  // namespace

Worker::Worker(const Shared& shared, const std::string& name) : shared_(shared) {
  cluster_.name = name;
  cluster_.lost_since = shared.environment.clock.now();
}

void Worker::configure(const ClusterSettings& settings, const Access& access) {
  if (settings == cluster_.settings && access == access_) return;
  const bool reconnect = access != access_ || settings.manager_queue.empty() == cluster_.is_manager();
  if (reconnect) disconnect(access.failure);
  cluster_.settings = settings;
  access_ = access;
  if (reconnect && access.connection) connect();
  shared_.listener.on_cluster(cluster_.name);
}

void Worker::connect() {
  cluster_.address = short_hash(kubeconfig::format_url(access_.connection->server));
  auto client = shared_.environment.network.client(*access_.connection);
  if (client) {
    const ClusterCache::Listener listener{[this] { shared_.listener.on_cluster(cluster_.name); },
                                          [this] { shared_.listener.on_disconnect(cluster_.name); }};
    cache_ = std::make_unique<ClusterCache>(shared_.environment, shared_.schemas, cluster_,
                                            std::move(*client), watches(), listener);
    return;
  }
  // A file that the kubeconfig names may yet be written.
  const Health failure{Health::kInactive, "BadKubeConfig", printable(client.error())};
  if (failure != cluster_.health) disconnect(failure);
  retry_ = shared_.environment.clock.after(kRetryInterval, [this] { connect(); });
}

void Worker::disconnect(const Health& why) {
  if (cluster_.active()) cluster_.lost_since = shared_.environment.clock.now();
  if (why.state == Health::kInactive)
    log::warn("not connected", {{"cluster", cluster_.name}, {"reason", why.message}});
  retry_ = {};
  cluster_.health = why;
  cluster_.informers.clear();
  cluster_.hosts_informer = {};
  cluster_.quota.set_synced(false);
  if (!cache_) return;
  cache_->drop_informers();
  cache_.reset();
  shared_.listener.on_disconnect(cluster_.name);
}

void Worker::watch_hosts() {
  if (!std::exchange(watches_hosts_, true) && cache_) cache_->add(hosts_watch());
}

Watch Worker::hosts_watch() {
  const auto changed = [this](const Json& before, const Json& after) {
    const Json& object = after ? after : before;
    const bool is_original = cluster_.is_manager() && adapter::host_kind().is_managed(after);
    const bool runs = after && !kube::deleting(after) && !is_original;
    const bool is_news =
        runs ? cluster_.hosts.insert(kube::key(object)).second : cluster_.hosts.erase(kube::key(object)) > 0;
    if (is_news) shared_.index.host_changed(object);
  };
  return {kHostsWatch, adapter::host_kind().resource, {}, changed, trim_host};
}

std::vector<Watch> Worker::watches() {
  const Options& options = shared_.environment.options;
  const kube::Selection ours{.labels = std::string(kueue::kOriginLabel) + " in (" +
                                       join(options.origins(), ",") + ")"};
  const auto copy_changed = [this](const Json& before, const Json& after) {
    shared_.index.copy_changed(cluster_, before, after);
  };
  const auto workload_changed = [this, copy_changed](const Json& before, const Json& after) {
    if (cluster_.quota.update_copy(kueue::Workload(before), kueue::Workload(after),
                                   shared_.environment.clock.now()))
      shared_.listener.on_quota_freed(cluster_.name);
    copy_changed(before, after);
  };
  const auto propagated_changed = [this](const Json& before, const Json& after) {
    // What comes through here may be deleted later, so the server is not trusted to have applied the
    // selector.
    const auto if_ours = [&](const Json& object) {
      return shared_.environment.options.has_our_origin(object) ? object : Json();
    };
    if (if_ours(before) || if_ours(after))
      shared_.index.propagated_changed(cluster_, if_ours(before), if_ours(after));
  };

  std::vector<Watch> watches =
      queue_watches(cluster_, std::bind_front(shared_.on_queues_changed, cluster_.name),
                    [this] { shared_.listener.on_quota_freed(cluster_.name); });
  watches.push_back({kueue::kWorkloads.kind, kueue::kWorkloads, ours, workload_changed, {}, true});
  for (const adapter::Kind& kind : options.kinds) {
    const auto changed = [this, &kind, copy_changed](const Json& before, const Json& after) {
      copy_changed(before, after);
      if (!after && cluster_.active() && kind.is_over(before))
        shared_.listener.on_unwatched({cluster_.name, kind.name(), kube::key(before)}, before);
    };
    const kube::Selection watched{.labels = ours.labels + ",!" + std::string(kKeptUntilLabel)};
    watches.push_back({kind.name(), kind.resource, watched, changed, trim_copy});
  }
  if (!cluster_.is_manager()) {
    const std::string propagated = fmt::format("{},{}", ours.labels, kPropagatedLabel);
    const kube::Selection whole{.labels = fmt::format("{},!{}", propagated, kSnapshotLabel)};
    for (const auto* resource : {&kube::kConfigMaps, &kube::kSecrets})
      watches.push_back({resource->kind, *resource, whole, propagated_changed});
    watches.push_back(snapshots_watch(fmt::format("{},{}", propagated, kSnapshotLabel), propagated_changed));
  }
  if (watches_hosts_) watches.push_back(hosts_watch());
  return watches;
}

}  // namespace rayferry::dispatcher
