#include "kube/client/discovery.h"

#include <fmt/core.h>

#include "base/url.h"
#include "kube/client/wire.h"

namespace rayferry::kube {
namespace {

constexpr Duration kFallbackInterval = 1min;
constexpr Duration kSettleTime = 2s;
constexpr std::size_t kMaxDocumentBytes = std::size_t{64} << 20;
constexpr const char* kNotKubernetes = "the answer is not from a Kubernetes API server";

// A Group holds what is wanted from one API group and version, and what was last found there.
struct Group {
  std::map<Resource, bool> wanted;  // The value says whether the schema is wanted too.
  Served served;
  std::string hash;  // This is the hash of the group's OpenAPI document, or empty if the index has none.
  std::optional<Instant> fetched_at;
  // At this time the group is fetched again, even if its hash is unchanged.
  Instant refetch_at = Instant::min();
};
using Groups = std::map<std::string, Group>;  // The key is a path such as "/apis/ray.io/v1".

std::string hash_in(const Json& index, std::string_view group_path) {
  return split_target(index["paths"][group_path.substr(1)]["serverRelativeURL"].str()).query["hash"];
}

std::string cache_key(const Group& group, const Resource& resource) {
  return fmt::format("{} {} {}", group.hash, resource.api_version(), resource.kind);
}

bool is_unreachable(int code) { return code == 0 || code == 401; }

}  // namespace

struct Discovery::State {
  // A Refresh works on a copy of the groups, so that a failure changes nothing.
  struct Refresh {
    std::function<void(const Reply&)> done;
    Duration timeout{};
    Groups groups;
    std::vector<std::string> stale;  // The last of these groups is the one that is being fetched.
    std::string document;
  };

  Api& api;
  SchemaCache& schemas;
  Groups groups;
  Served served;
  Refresh pass;
  Handle pending;

  Instant now() const { return api.clock().now(); }
  Group& current() { return pass.groups.at(pass.stale.back()); }

  void ask(std::string path, Duration timeout, void (State::*next)(const Reply&)) {
    Request request = get_path(std::move(path));
    request.timeout = timeout;
    request.unqueued = true;
    pending = api.send(std::move(request), [this, next](const Reply& reply) { (this->*next)(reply); });
  }

  void on_index(const Reply& reply) {
    // A proxy whose server is gone gives these codes too, so ask for a path that every API server has.
    if (reply.code == 403 || reply.code == 404 || reply.code == 503) {
      return ask("/api", pass.timeout, &State::on_no_index);
    }
    if (!reply.ok()) return finish(reply);
    if (!reply.body["paths"].is_object()) return finish({.error = kNotKubernetes});
    for (auto& [path, group] : pass.groups) {
      std::string hash = hash_in(reply.body, path);
      if (hash == group.hash && now() < group.refetch_at) continue;
      // The list of resources can lag behind the index, so a changed group is fetched a second time.
      group.refetch_at = group.fetched_at && hash != group.hash ? now() + kSettleTime : Instant::max();
      group.hash = std::move(hash);
      pass.stale.push_back(path);
    }
    fetch_next_group();
  }

  void on_no_index(const Reply& reply) {
    if (!reply.ok()) return finish(reply);
    for (auto& [path, group] : pass.groups) {
      if (group.fetched_at && now() < *group.fetched_at + kFallbackInterval) continue;
      group.hash.clear();
      pass.stale.push_back(path);
    }
    fetch_next_group();
  }

  void fetch_next_group() {
    if (!pass.stale.empty()) return ask(pass.stale.back(), 30s, &State::on_resources);
    groups = std::move(pass.groups);
    served.clear();
    for (const auto& [path, group] : groups) served.insert(group.served.begin(), group.served.end());
    finish({.code = 200});
  }

  void on_resources(const Reply& reply) {
    if (!reply.ok() && reply.code != 404) return finish(reply);
    if (reply.ok() && !reply.body.is_object()) return finish({.error = kNotKubernetes});
    Group& group = current();
    for (const auto& [resource, with_schema] : group.wanted) {
      if (reply.body["resources"].find("name", resource.plural)) {
        group.served.try_emplace(resource);
      } else {
        group.served.erase(resource);
      }
    }
    // The index and the list of resources disagree about whether the group exists.
    if (reply.ok() == group.hash.empty()) refetch_within(kFallbackInterval);
    if (!group.fetched_at && !group.hash.empty() && group.served.size() < group.wanted.size()) {
      refetch_within(kSettleTime);
    }
    group.fetched_at = now();
    if (take_shared_schemas()) return group_done();
    download();
  }

  // Fills in schemas from the shared cache, and returns true if none is left to be read from the document.
  bool take_shared_schemas() {
    Group& group = current();
    bool complete = true;
    for (auto& [resource, schema] : group.served) {
      if (!group.wanted.at(resource)) continue;
      const auto shared = schemas.find(cache_key(group, resource));
      if (shared != schemas.end() && !shared->second.expired()) {
        schema = shared->second.lock();
      } else {
        complete = false;
      }
    }
    return complete;
  }

  // The document is fetched as bytes, so that when many similar clusters connect at once, only the first to
  // finish has to parse it.
  void download() {
    Request request = get_path("/openapi/v3" + pass.stale.back());
    if (!current().hash.empty()) request.query.emplace_back("hash", current().hash);
    const auto on_data = [this](std::string_view bytes) {
      if (pass.document.size() + bytes.size() > kMaxDocumentBytes) {
        return finish({.error = fmt::format("the OpenAPI document of {} is above {} MiB", pass.stale.back(),
                                            kMaxDocumentBytes >> 20)});
      }
      pass.document += bytes;
    };
    pending =
        api.stream(request, {.on_data = on_data, .on_end = [this](const auto& end) { on_document(end); }});
  }

  void on_document(const http::Response& end) {
    const std::string text = std::exchange(pass.document, {});
    if (is_unreachable(end.status)) return finish(to_reply({}, end));
    if (take_shared_schemas()) return group_done();
    const auto document = Json::parse(text);
    std::erase_if(schemas, [](const auto& entry) { return entry.second.expired(); });
    Group& group = current();
    for (auto& [resource, schema] : group.served) {
      if (!group.wanted.at(resource)) continue;
      if (auto found = document ? Schema::from_openapi(*document, resource) : nullptr) {
        schema = std::move(found);
        if (!group.hash.empty()) schemas.try_emplace(cache_key(group, resource), schema);
      } else {
        refetch_within(kFallbackInterval);  // Until then, the last known schema stays in use.
      }
    }
    group_done();
  }

  void refetch_within(Duration delay) {
    Instant& when = current().refetch_at;
    when = when > now() ? std::min(when, now() + delay) : now() + delay;
  }

  void group_done() {
    pass.stale.pop_back();
    fetch_next_group();
  }

  void finish(const Reply& reply) {
    const auto done = std::exchange(pass, {}).done;
    pending = {};
    done(reply);
  }
};

Discovery::Discovery(Api& api, SchemaCache& schemas, std::vector<Resource> with_schema,
                     std::vector<Resource> without_schema)
    : state_(std::make_unique<State>(State{api, schemas})) {
  for (const Resource& resource : without_schema)
    state_->groups[resource.group_path()].wanted[resource] = false;
  for (const Resource& resource : with_schema) state_->groups[resource.group_path()].wanted[resource] = true;
}

Discovery::~Discovery() = default;

void Discovery::refresh(Duration timeout, std::function<void(const Reply&)> done) {
  state_->pass = {std::move(done), timeout, state_->groups};
  state_->ask("/openapi/v3", timeout, &State::on_index);
}

const Served& Discovery::served() const { return state_->served; }

}  // namespace rayferry::kube
