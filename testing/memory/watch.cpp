#include "testing/memory/watch.h"

#include <algorithm>
#include <array>

#include "testing/memory/status.h"

namespace rayferry::memory {
namespace {

constexpr Duration kBookmarkInterval = 1min;
constexpr std::array<std::string_view, 4> kSelectable{"metadata.name", "metadata.namespace", "regarding.uid",
                                                      "status.phase"};

}  // namespace

Result<Filter> Filter::parse(std::string ns, std::string_view labels, std::string_view fields) {
  Result<kube::Selector> selector = kube::Selector::parse(labels);
  if (!selector) return Error{selector.error()};
  Filter filter;
  filter.labels_ = std::move(*selector);
  if (!ns.empty()) filter.fields_.push_back({{"metadata", "namespace"}, std::move(ns)});
  for (const std::string& term : split(fields, ',')) {
    const std::size_t op = term.find_first_of("!=");
    const std::string path = term.substr(0, op);
    if (term.find('=') == std::string::npos || std::ranges::count(kSelectable, path) == 0) {
      return Error{"field label not supported: " + path};
    }
    filter.fields_.push_back({split(path, '.'), term.substr(term.rfind('=') + 1), term[op] == '='});
  }
  return filter;
}

bool Filter::matches(const RevisionPtr& revision) const {
  if (!revision) return false;
  const Json& metadata = revision->object()["metadata"];
  const auto holds = [&](const Field& field) {
    return (revision->object().at(field.path).str() == field.value) == field.equal;
  };
  return std::ranges::all_of(fields_, holds) && labels_.matches(metadata["labels"]);
}

Watch::Watch(Cluster& cluster, Collection& collection, WatchOptions options,
             std::shared_ptr<http::Responder> responder, std::function<void()> on_end)
    : cluster_(cluster),
      resource_(collection.served.resource),
      opened_at_(cluster.version()),
      options_(std::move(options)),
      responder_(std::move(responder)),
      on_end_(std::make_shared<std::function<void()>>(std::move(on_end))) {
  responder_->begin(200, {{"Content-Type", "application/json"}});
  if (options_.from != 0 && options_.from < collection.forgotten_up_to) {
    responder_->write(watch_event("ERROR", expired().body.dump()));
    timeout_ = cluster.clock().after({}, [this] { end(); });
    return;
  }
  replay(collection);
  commits_ = collection.watchers.add([this](const Commit& commit) { send(commit); });
  hang_up_ = collection.on_hang_up.add([this] { end(); });
  timeout_ = cluster.clock().after(options_.timeout, [this] {
    send_bookmark();
    end();
  });
  if (options_.bookmarks) schedule_bookmark();
  // This goes through a timer, since the peer may be found gone in the middle of a write.
  responder_->on_abandoned([this, alive = std::weak_ptr(on_end_)] {
    if (!alive.expired()) timeout_ = cluster_.clock().after({}, [this] { end(); });
  });
}

void Watch::replay(const Collection& collection) {
  if (options_.from == 0) {
    for (const auto& [key, revision] : collection.objects) send({cluster_.version(), nullptr, revision});
    return;
  }
  const auto first = std::ranges::upper_bound(collection.history, options_.from, {}, &Commit::version);
  std::for_each(first, collection.history.end(), [this](const Commit& commit) { send(commit); });
}

void Watch::send(const Commit& commit) {
  if (commit.version <= options_.from) return;
  const bool matched = options_.filter.matches(commit.before);
  if (options_.filter.matches(commit.after)) {
    responder_->write(watch_event(matched ? "MODIFIED" : "ADDED", commit.after->text()));
  } else if (matched) {
    Json last = commit.before->object();
    last.set({"metadata", "resourceVersion"}, std::to_string(commit.version));
    responder_->write(watch_event("DELETED", last.dump()));
  }
}

void Watch::send_bookmark() {
  if (!options_.bookmarks || cluster_.version() == opened_at_) return;
  Json mark = Json::object({{"apiVersion", resource_.api_version()}, {"kind", resource_.kind}});
  mark.set({"metadata", "resourceVersion"}, std::to_string(cluster_.version()));
  responder_->write(watch_event("BOOKMARK", mark.dump()));
}

void Watch::schedule_bookmark() {
  bookmark_ = cluster_.clock().after(kBookmarkInterval, [this] {
    schedule_bookmark();
    send_bookmark();
  });
}

void Watch::end() {
  responder_->end();
  const auto on_end = std::move(on_end_);
  (*on_end)();
}

}  // namespace rayferry::memory
