#pragma once

#include "dispatcher/model/cluster.h"
#include "dispatcher/model/options.h"
#include "http/loop.h"
#include "kube/client/api.h"

namespace rayferry::server {

// The gateway's own connections to one cluster. They take none of the controller's request slots.
struct Link {
  static Result<std::shared_ptr<Link>> open(http::Loop& loop, const kubeconfig::Connection& connection);

  std::shared_ptr<http::StreamingClient> client;
  kube::Api api;
};

// This is what the controller tells the gateway about a cluster. It points to nothing that the controller
// has.
struct ClusterNews {
  dispatcher::Cluster cluster;
  std::optional<kubeconfig::Connection> connection;
};

// The clusters as the gateway knows them.
class Clusters {
 public:
  Clusters(http::Loop& loop, const dispatcher::Options& options, std::shared_ptr<Link> manager)
      : loop(loop), options(options), manager(std::move(manager)) {}

  void update(ClusterNews news);
  // True once the controller has read the manager's list of workers.
  bool ready() const;
  // A name that stands for no worker gives a cluster that is inactive.
  const dispatcher::Cluster& get(const std::string& name) const;
  // The worker must be active. A link outlives its credentials for as long as a request still uses it.
  Result<std::shared_ptr<Link>> link_to(const std::string& worker);

  http::Loop& loop;
  const dispatcher::Options& options;
  const std::shared_ptr<Link> manager;

 private:
  struct Known {
    ClusterNews news;
    std::shared_ptr<Link> link;  // It is opened when it is first needed.
  };
  std::map<std::string, Known> known_;
};

}  // namespace rayferry::server
