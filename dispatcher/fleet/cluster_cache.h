#pragma once

#include <map>
#include <memory>
#include <optional>

#include "dispatcher/fleet/environment.h"
#include "dispatcher/model/cluster.h"
#include "kube/client/discovery.h"
#include "kube/client/informer.h"

namespace rayferry::dispatcher {

struct Watch {
  std::string name;  // The kind, unless that is watched twice.
  kube::Resource resource;
  kube::Selection selection;
  std::function<void(const Json& before, const Json& after)> on_change;
  std::function<Json(Json)> trim;
  bool essential = false;  // The cluster is of no use without it.
};

// One connection to one cluster: its heartbeat, and caches of those resources that it serves. It keeps the
// health and the sights of `cluster` up to date. When a cache is dropped, its objects count as deleted.
class Site {
 public:
  struct Listener {
    std::function<void()> on_update;
    std::function<void()> on_loss;
  };

  Site(const Environment& environment, kube::SchemaCache& schemas, Cluster& cluster,
       std::unique_ptr<http::Client> client, std::vector<Watch> watches, Listener listener);
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;

  kube::Api& api() { return api_; }
  // Only of RayClusters, or of a resource that another watch has.
  void add(Watch watch);
  void drop_caches();
  // Null unless it is being watched.
  const kube::Informer* informer(const std::string& name) const;
  Json get(const std::string& name, const kube::Key& key) const;
  void absorb(const kube::Request& request, const kube::Reply& reply);

 private:
  struct Entry {
    Watch watch;
    std::unique_ptr<kube::Informer> informer;
    int strikes = 0;    // Heartbeats in a row that found its watch failing.
    int throttles = 0;  // Likewise, with a 429.
  };

  void on_reply(std::string_view method, int code);
  void beat_after(Duration delay);
  void identify();
  void on_beat();
  void on_silence(const kube::Reply& reply);
  void open(Entry& entry);
  void close(Entry& entry);
  Sight sight_of(const Entry& entry) const;
  std::optional<Health> health() const;
  void publish();

  const Environment& environment_;
  Cluster& cluster_;
  Listener listener_;
  kube::Api api_;
  kube::Discovery discovery_;
  std::shared_ptr<std::size_t> budget_;
  std::map<std::string, Entry> entries_;
  bool reached_ = false;
  bool beating_ = false;
  Instant identify_at_;       // When the cluster is next asked who it is.
  std::string unidentified_;  // Why it would not say.
  Handle identifying_;
  int misses_ = 0;
  std::string silence_;  // Why it cannot be reached.
  Instant first_miss_;
  Handle timer_;
};

// What the cluster's `quota` needs: LocalQueues, ClusterQueues, Cohorts and ResourceFlavors.
std::vector<Watch> queue_watches(Cluster& cluster, const std::function<void(bool reshaped)>& on_change);
// Only the type and these members of the metadata, besides the identity.
Json stub(const Json& object, std::initializer_list<const char*> metadata);
inline const std::string kHostsWatch = "hosts";

}  // namespace rayferry::dispatcher
