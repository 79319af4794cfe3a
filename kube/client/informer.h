#pragma once

#include "kube/client/api.h"
#include "kube/client/cache.h"
#include "kube/client/watch_framer.h"
#include "kube/meta/selector.h"

namespace rayferry::kube {

struct InformerOptions {
  Selection selection;
  // This is optional, and cuts an object down before it is cached.
  std::function<Json(Json)> trim;
  // This is called when the cache changes. `before` is null for a new object, and `after` is null for a
  // deleted one. The same name with another UID is reported as a deletion and then a creation. It is also
  // called for each object of the first list, before `synced` turns true. It must not destroy the informer.
  std::function<void(const Json& before, const Json& after)> on_change;
  // This is called when `synced` or `failure` changes. It must not destroy the informer.
  std::function<void()> on_state;
  // This counts the bytes of JSON text that the caches which share it may still take. To exceed it is a
  // failure. If it is null, there is no limit.
  std::shared_ptr<std::size_t> budget;
};

// An Informer keeps a cache of one resource up to date, until it is destroyed. It lists, watches from
// where the list ended, resumes a watch that ends, and lists again when the server can no longer resume it.
class Informer {
 public:
  Informer(Api& api, Resource resource, InformerOptions options = {});

  const Resource& resource() const { return resource_; }
  // Until this is true, an object that is missing from the cache may still exist.
  bool synced() const { return synced_; }
  // Returns why listing or watching currently fails, or null while both work. A watch that is cut and resumes
  // at the first try does not count as a failure.
  const Reply* failure() const { return failure_ ? &*failure_ : nullptr; }

  Json get(const Key& key) const { return cache_.get(key); }
  std::vector<Key> keys() const { return cache_.keys(); }  // The keys are sorted.
  std::vector<Json> all() const;  // This unpacks every object, so use it only for small collections.
  std::size_t size() const { return cache_.size(); }

  // Like the assume cache of Kubernetes, this shows the result of the caller's own successful write at once,
  // and older watch events cannot roll it back. The result is a newer object, or the object's disappearance
  // after a delete, the removal of its last finalizer, or a change of its labels.
  void assume(const Request& request, const Reply& reply);

 private:
  using Step = void (Informer::*)();
  struct Watch {
    Instant started;
    WatchFramer framer;
    bool open = false;
    bool advanced = false;
    Handle recovery;  // This timer clears the failure once the watch has stayed open for a moment.
  };

  bool covers(const Json& object) const;
  void list();
  void listed(Reply reply);
  void watch();
  void read(std::string_view bytes);
  bool apply(std::string_view line);
  void ended(const http::Response& response);
  void rejected(Reply reply);
  void fail(Reply reply, Step retry);
  void schedule(Duration delay, Step step);
  void end_watch();
  void recover();
  Reply overflow() const;

  Api& api_;
  Resource resource_;
  Selection selection_;
  Result<Selector> labels_;
  Cache cache_;
  std::function<void()> on_state_;

  bool synced_ = false;
  std::optional<Reply> failure_;
  int failures_ = 0;          // This counts the failures since the last watch that stayed open.
  bool has_expired_ = false;  // This is true if a watch has expired since then.
  bool cut_short_ = false;    // This is true if the last watch ended at once.
  std::optional<Watch> watch_;
  Handle pending_;  // This is the list, the watch, or the pause before one of them.
};

}  // namespace rayferry::kube
