#pragma once

#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "http/server.h"
#include "testing/memory/cluster.h"
#include "testing/memory/watch.h"

namespace rayferry::memory {

// A cluster that speaks the Kubernetes API over any transport: a simulated link, or a real http::Server.
class ApiServer : public Cluster {
 public:
  using Cluster::Cluster;

  // Answers before it returns, unless it is a watch. Observers are told that `writer` wrote, or, if that is
  // empty, the request's fieldManager.
  void handle(const http::Request& request, std::shared_ptr<http::Responder> responder,
              const std::string& writer = {});

  // Touches the object that `request` is about, so that a resourceVersion in the request is stale.
  void get_in_ahead_of(const http::Request& request);

  std::size_t open_watches() const { return watches_.size(); }

 private:
  struct Call;
  // What a list in pages saw when it began.
  struct Snapshot {
    std::uint64_t version = 0;
    std::vector<RevisionPtr> items;
  };

  http::Response describe(const std::string& path);
  http::Response read_list(const Call& call, const Filter& filter);
  http::Response access_object(const Call& call, const std::string& writer);
  void watch(const Call& call, Filter filter, std::shared_ptr<http::Responder> responder);

  std::map<std::string, std::string> catalogue_;
  int catalogue_version_ = 0;
  std::map<std::uint64_t, Snapshot> snapshots_;
  std::uint64_t snapshots_taken_ = 0;
  std::list<std::unique_ptr<Watch>> watches_;
};

http::Response to_response(const kube::Reply& reply);

}  // namespace rayferry::memory
