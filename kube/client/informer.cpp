#include "kube/client/informer.h"

#include "kube/client/cache.h"
#include "kube/client/watcher.h"
#include "kube/client/wire.h"
#include "kube/meta/selector.h"

namespace rayferry::kube {
namespace {

bool is_dry_run(const Request& request) {
  return std::ranges::any_of(request.query, [](const auto& pair) { return pair.first == "dryRun"; });
}

// Whether the object that a write returned has gone with that write.
bool is_gone(const Request& request, const Json& object) {
  if (!deleting(object)) return request.verb == Verb::kDelete;
  const Json& metadata = object["metadata"];
  return metadata["finalizers"].items().empty() && metadata["deletionGracePeriodSeconds"].integer() == 0 &&
         object["spec"]["finalizers"].items().empty();
}

}  // namespace

struct Informer::State {
  State(Api& api, Resource resource, InformerOptions options)
      : labels(Selector::parse(options.selection.labels)),
        cache({std::move(options.trim), std::move(options.on_change), std::move(options.budget)}),
        watcher(api, std::move(resource), std::move(options.selection), cache, std::move(options.on_state)) {}

  // An object that the watch does not cover would stay in the cache for ever.
  bool covers(const Json& object) const {
    const Selection& selection = watcher.selection();
    return (selection.ns.empty() || selection.ns == ns(object)) && labels &&
           labels->matches(object["metadata"]["labels"]) &&
           (selection.fields.empty() || cache.get(key(object)));
  }

  Result<Selector> labels;
  Cache cache;
  Watcher watcher;
};

Informer::Informer(Api& api, Resource resource, InformerOptions options)
    : state_(std::make_unique<State>(api, std::move(resource), std::move(options))) {}

Informer::~Informer() = default;

const Resource& Informer::resource() const { return state_->watcher.resource(); }
bool Informer::synced() const { return state_->watcher.synced(); }
const Reply* Informer::failure() const { return state_->watcher.failure(); }
Json Informer::get(const Key& key) const { return state_->cache.get(key); }
std::vector<Key> Informer::keys() const { return state_->cache.keys(); }
std::size_t Informer::size() const { return state_->cache.size(); }

std::vector<Json> Informer::all() const {
  std::vector<Json> objects;
  objects.reserve(size());
  for (const Key& key : keys()) objects.push_back(get(key));
  return objects;
}

void Informer::absorb(const Request& request, const Reply& reply) {
  if (!reply.ok() || request.resource != resource() || is_dry_run(request)) return;
  if (!request.subresource.empty() && request.subresource != "status") return;
  Cache& cache = state_->cache;
  Json body = reply.body;
  if (request.verb == Verb::kDelete && body["kind"].str() == "Status") {
    const Json& asked = request.body["preconditions"]["uid"];
    return cache.removed(request.key, (asked ? asked : body["details"]["uid"]).str(), nullptr);
  }
  if (name(body).empty() || key(body) != request.key) return;
  fill_type(body, resource());
  if (is_gone(request, body)) return cache.removed(request.key, uid(body), body);
  if (state_->covers(body)) {
    cache.wrote(body);
  } else if (request.verb == Verb::kMergePatch && state_->labels &&
             !state_->labels->matches(body["metadata"]["labels"])) {
    cache.left(body);
  }
}

}  // namespace rayferry::kube
