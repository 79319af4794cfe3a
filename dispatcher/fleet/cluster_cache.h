#pragma once

#include "dispatcher/fleet/environment.h"
#include "dispatcher/model/cluster.h"
#include "kube/client/discovery.h"
#include "kube/client/informer.h"

namespace rayferry::dispatcher {

struct Watch {
  std::string name;  // This is the kind, unless that kind is watched twice.
  kube::Resource resource;
  kube::Selection selection;
  std::function<void(const Json& before, const Json& after)> on_change;
  std::function<Json(Json)> transform;
  bool essential = false;  // The cluster is of no use without this watch.
};

inline const std::string kHostsWatch = "hosts";

// The connection to one cluster: a health probe, and an informer for each watched resource that the cluster
// serves. It keeps the `Cluster` up to date. When an informer is dropped, its objects count as deleted.
class ClusterCache {
 public:
  struct Listener {
    std::function<void()> on_update;
    std::function<void()> on_disconnect;
  };

  ClusterCache(const Environment& environment, kube::SchemaCache& schemas, Cluster& cluster,
               std::unique_ptr<http::Client> client, std::vector<Watch> watches, Listener listener);
  ClusterCache(const ClusterCache&) = delete;
  ClusterCache& operator=(const ClusterCache&) = delete;

  kube::Api& api() { return api_; }
  // The resource must be that of hosts, or one that another watch has already.
  void add(Watch watch);
  void drop_informers();

  // The result is null unless that watch is running.
  const kube::Informer* informer(const std::string& name) const;
  Json get(const std::string& name, const kube::Key& key) const;
  void assume(const kube::Request& request, const kube::Reply& reply);

 private:
  struct Entry {
    Watch watch;
    std::unique_ptr<kube::Informer> informer;
    int failures = 0;   // This many probes in a row have found its watch failing.
    int throttles = 0;  // This many in a row have found it refused with a 429.
  };

  void on_reply(std::string_view method, int code);
  void probe_after(Duration delay);
  void identify();
  void on_probe_success();
  void on_probe_failure(const kube::Reply& reply);
  void open(Entry& entry);
  void close(Entry& entry);
  InformerStatus status_of(const Entry& entry) const;
  std::optional<Health> health() const;
  void publish();

  const Environment& environment_;
  Cluster& cluster_;
  Listener listener_;
  kube::Api api_;
  kube::Discovery discovery_;
  std::shared_ptr<std::size_t> budget_;
  std::map<std::string, Entry> entries_;
  bool reachable_ = false;
  bool probing_ = false;
  Instant identify_at_;  // The cluster is next asked for its identity at this time.
  std::string identity_error_;
  Handle identifying_;
  int failed_probes_ = 0;
  std::string probe_error_;
  Instant silent_since_;
  Handle timer_;
};

// Returns the watch for the parts of snapshots that have those labels.
Watch snapshots_watch(const std::string& labels, decltype(Watch::on_change) on_change);
// This is told which of a cluster's LocalQueues may admit other jobs than before, because a spec has changed.
using OnQueuesChanged = std::function<void(const std::set<kube::Key>& local_queues)>;
// Returns the watches that the cluster's QuotaCache needs. The callbacks are told only while the cluster is
// active.
std::vector<Watch> queue_watches(Cluster& cluster, OnQueuesChanged on_spec, std::function<void()> on_usage);

}  // namespace rayferry::dispatcher
