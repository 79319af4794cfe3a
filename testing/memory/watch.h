#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "http/server.h"
#include "kube/meta/selector.h"
#include "testing/memory/cluster.h"

namespace rayferry::memory {

// Which objects a list or a watch is about.
class Filter {
 public:
  // Only a few of the fields that real API servers know can be selected.
  static Result<Filter> parse(std::string ns, std::string_view labels, std::string_view fields);
  bool matches(const RevisionPtr& revision) const;

 private:
  struct Field {
    std::vector<std::string> path;
    std::string value;
    bool equal = true;
  };
  kube::Selector labels_;
  std::vector<Field> fields_;
};

struct WatchOptions {
  Filter filter;
  std::uint64_t from = 0;  // If this is 0, the watch begins with the objects that exist.
  Duration timeout;
  bool bookmarks = false;
};

// Streams one collection's changes to one client.
class Watch {
 public:
  // `on_end` is called once, never from here, and may destroy the watch.
  Watch(Cluster& cluster, Collection& collection, WatchOptions options,
        std::shared_ptr<http::Responder> responder, std::function<void()> on_end);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

 private:
  void replay(const Collection& collection);
  void send(const Commit& commit);
  void send_bookmark();
  void schedule_bookmark();
  void end();

  Cluster& cluster_;
  kube::Resource resource_;
  std::uint64_t opened_at_;  // As on a real server, no bookmark comes until something is newer.
  WatchOptions options_;
  std::shared_ptr<http::Responder> responder_;
  std::shared_ptr<std::function<void()>> on_end_;
  Handle commits_, hang_up_, bookmark_, timeout_;
};

}  // namespace rayferry::memory
