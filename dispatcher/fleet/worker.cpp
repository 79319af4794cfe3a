#include "dispatcher/fleet/worker.h"

#include "adapter/ray/resources.h"
#include "base/log.h"
#include "base/text.h"
#include "kubeconfig/address.h"
#include "kueue/names.h"

namespace rayferry::dispatcher {
namespace {

constexpr Duration kRetryInterval = 2s;

}  // namespace

Worker::Worker(const Context& context, const std::string& name) : context_(context) {
  cluster_.name = name;
  cluster_.lost_since = context.environment.clock.now();
}

void Worker::configure(const ClusterSettings& settings, const Access& access) {
  if (settings == cluster_.settings && access == access_) return;
  const bool reconnect = access != access_ || settings.manager_queue.empty() == cluster_.is_manager();
  if (reconnect) disconnect(access.failure);
  cluster_.settings = settings;
  access_ = access;
  if (reconnect && access.connection) connect();
  context_.listener.on_cluster(cluster_.name);
}

void Worker::connect() {
  cluster_.address = short_hash(kubeconfig::format_url(access_.connection->server));
  auto client = context_.environment.network.client(*access_.connection);
  if (client) {
    const Site::Listener listener{[this] { context_.listener.on_cluster(cluster_.name); },
                                  [this] { context_.listener.on_disconnect(cluster_.name); }};
    site_ = std::make_unique<Site>(context_.environment, context_.schemas, cluster_, std::move(*client),
                                   watches(), listener);
    return;
  }
  // A file that the kubeconfig names may yet be written.
  const Health failure{Health::kInactive, "BadKubeConfig", printable(client.error())};
  if (failure != cluster_.health) disconnect(failure);
  retry_ = context_.environment.clock.after(kRetryInterval, [this] { connect(); });
}

void Worker::disconnect(const Health& why) {
  if (cluster_.active()) cluster_.lost_since = context_.environment.clock.now();
  if (why.state == Health::kInactive)
    log::warn("not connected", {{"cluster", cluster_.name}, {"reason", why.message}});
  retry_ = {};
  cluster_.health = why;
  cluster_.sights.clear();
  cluster_.ray_clusters_sight = {};
  cluster_.quota.set_readable(false);
  if (!site_) return;
  site_->drop_caches();
  site_.reset();
  context_.listener.on_disconnect(cluster_.name);
}

void Worker::watch_hosts() {
  if (!std::exchange(watches_hosts_, true) && site_) site_->add(hosts());
}

Watch Worker::hosts() {
  const auto changed = [this](const Json& before, const Json& after) {
    const Json& object = after ? after : before;
    const bool is_original = cluster_.is_manager() && after["spec"]["managedBy"].str() == adapter::kManagedBy;
    const bool runs = after && !kube::deleting(after) && !is_original;
    const bool news = runs ? cluster_.ray_clusters.insert(kube::key(object)).second
                           : cluster_.ray_clusters.erase(kube::key(object)) > 0;
    if (news) context_.index.host_changed(object);
  };
  const auto trim = [](const Json& object) {
    return stub(object, {"deletionTimestamp"})
        .set({"metadata", "annotations", kJobAnnotation}, kube::annotation(object, kJobAnnotation))
        .set({"spec", "managedBy"}, object["spec"]["managedBy"].str());
  };
  return {kHostsWatch, adapter::kRayClusters, {}, changed, trim};
}

std::vector<Watch> Worker::watches() {
  const Options& options = context_.environment.options;
  const kube::Selection ours{.labels = std::string(kueue::kOriginLabel) + " in (" +
                                       join(options.origins(), ",") + ")"};
  const auto copy_changed = [this](const Json& before, const Json& after) {
    context_.index.copy_changed(cluster_, before, after);
  };
  const auto workload_changed = [this, copy_changed](const Json& before, const Json& after) {
    if (cluster_.quota.copy_changed(before, after, context_.environment.clock.now()))
      context_.listener.on_room(cluster_.name);
    copy_changed(before, after);
  };
  const auto travelled_changed = [this](const Json& before, const Json& after) {
    // The server's selector is not relied on: what comes through here may be deleted.
    const auto if_ours = [&](const Json& object) {
      return context_.environment.options.owns(object) ? object : Json();
    };
    if (if_ours(before) || if_ours(after))
      context_.index.travelled_changed(cluster_, if_ours(before), if_ours(after));
  };

  std::vector<Watch> watches = queue_watches(cluster_, [this](bool reshaped) {
    if (cluster_.active())
      (reshaped ? context_.listener.on_cluster : context_.listener.on_room)(cluster_.name);
  });
  watches.push_back({kueue::kWorkloads.kind, kueue::kWorkloads, ours, workload_changed, {}, true});
  for (const adapter::Kind& kind : options.kinds) {
    const auto trim = [](const Json& job) { return kube::controller(job) ? stub(job, {}) : job; };
    const auto changed = [this, &kind, copy_changed](const Json& before, const Json& after) {
      copy_changed(before, after);
      if (!after && cluster_.active() && kind.is_over(before))
        context_.listener.on_unwatched({cluster_.name, kind.name(), kube::key(before)}, before);
    };
    watches.push_back({kind.name(),
                       kind.resource,
                       {.labels = ours.labels + ",!" + std::string(kKeptUntilLabel)},
                       changed,
                       trim});
  }
  for (const auto* resource : {&kube::kConfigMaps, &kube::kSecrets}) {
    const kube::Selection travelled{.labels = ours.labels + "," + std::string(kTravelledLabel)};
    if (!cluster_.is_manager()) watches.push_back({resource->kind, *resource, travelled, travelled_changed});
  }
  if (watches_hosts_) watches.push_back(hosts());
  return watches;
}

}  // namespace rayferry::dispatcher
