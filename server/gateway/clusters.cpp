#include "server/gateway/clusters.h"

#include "dispatcher/model/object_ref.h"

namespace rayferry::server {

Result<std::shared_ptr<Link>> Link::open(http::Loop& loop, const kubeconfig::Connection& connection) {
  auto opened = loop.streaming_client(connection);
  if (!opened) return Error{opened.error()};
  const std::shared_ptr<http::StreamingClient> client = std::move(*opened);
  // Users' requests reach a cluster under the controller's account, so only a few go at a time.
  return std::shared_ptr<Link>(new Link{client, kube::Api(loop, client, {.max_in_flight = 4})});
}

void Clusters::update(ClusterNews news) {
  Known& known = known_[news.cluster.name];
  if (news.connection != known.news.connection || !news.cluster.active()) known.link.reset();
  known.news = std::move(news);
}

bool Clusters::ready() const { return known_.contains(dispatcher::kManagerCluster); }

const dispatcher::Cluster& Clusters::get(const std::string& name) const {
  using dispatcher::Health;
  static const dispatcher::Cluster unknown{
      .health = {Health::kInactive, Health::kEntryDeleted, "it has no MultiKueueCluster"}};
  const auto known = known_.find(name);
  return known == known_.end() ? unknown : known->second.news.cluster;
}

Result<std::shared_ptr<Link>> Clusters::link_to(const std::string& worker) {
  Known& known = known_.at(worker);
  if (known.link) return known.link;
  if (!known.news.connection) return Error{"it has no usable kubeconfig"};
  return Link::open(loop, *known.news.connection).map([&](auto link) {
    return known.link = std::move(link);
  });
}

}  // namespace rayferry::server
