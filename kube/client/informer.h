#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kube/client/api.h"

namespace rayferry::kube {

struct InformerOptions {
  Selection selection;
  // Cuts an object down before it is cached. Optional.
  std::function<Json(Json)> trim;
  // The cache has changed: `before` is null for a new object, and `after` for one that has gone. The same
  // name with another UID is a deletion and then a creation. Also called for each object of the first list,
  // before `synced` turns true. It must not destroy the informer.
  std::function<void(const Json& before, const Json& after)> on_change;
  // `synced` or `failure` has changed. It must not destroy the informer.
  std::function<void()> on_state;
  // The bytes of JSON text that the caches sharing it may still take. More is a failure. Null: no limit.
  std::shared_ptr<std::size_t> budget;
};

// Keeps a cache of one resource up to date by list and watch, for as long as it lives.
class Informer {
 public:
  Informer(Api& api, Resource resource, InformerOptions options = {});
  ~Informer();
  Informer(const Informer&) = delete;
  Informer& operator=(const Informer&) = delete;

  const Resource& resource() const;
  // Until the first list has ended, the cache means "unknown", not "empty".
  bool synced() const;
  // Why listing or watching fails now; null while it works. A watch that is cut and resumes at the first try
  // is routine, and no failure.
  const Reply* failure() const;

  Json get(const Key& key) const;
  std::vector<Key> keys() const;  // Sorted.
  std::vector<Json> all() const;  // Sorted by key. For small collections.
  std::size_t size() const;

  // Shows the result of one's own successful write at once, ahead of the watch, which then cannot roll it
  // back: a newer object, or its disappearance after a delete, the removal of its last finalizer, or a change
  // of its labels.
  void absorb(const Request& request, const Reply& reply);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rayferry::kube
