#include "kube/client/informer.h"

#include <fmt/core.h>

#include "kube/client/wire.h"

namespace rayferry::kube {
namespace {

constexpr Duration kFirstBackoff = 500ms;
constexpr Duration kMaxBackoff = 15s;  // Jitter may double this.
constexpr Duration kShortWatch = 1s;
constexpr Duration kLastingWatch = 10s;
constexpr Duration kPauseBetweenShortWatches = 100ms;
constexpr Duration kWatchTimeout = 5min;  // Jitter may double this.
constexpr Duration kWatchGrace = 15s;

bool cannot_resume(const Reply& reply) {
  return reply.code == 410 || reply.body["details"]["causes"].find("reason", "ResourceVersionTooLarge");
}

// Returns true if the write that returned `object` has also removed it from the server.
bool is_gone(const Request& request, const Json& object) {
  if (!deleting(object)) return request.verb == Verb::kDelete;
  const Json& metadata = object["metadata"];
  return metadata["finalizers"].items().empty() && metadata["deletionGracePeriodSeconds"].integer() == 0 &&
         object["spec"]["finalizers"].items().empty();
}

}  // namespace

Informer::Informer(Api& api, Resource resource, InformerOptions options)
    : api_(api),
      resource_(std::move(resource)),
      selection_(std::move(options.selection)),
      labels_(Selector::parse(selection_.labels)),
      cache_({std::move(options.trim), std::move(options.on_change), std::move(options.budget)}),
      on_state_(options.on_state ? std::move(options.on_state) : [] {}) {
  list();
}

std::vector<Json> Informer::all() const {
  std::vector<Json> objects;
  objects.reserve(size());
  for (const Key& key : keys()) objects.push_back(get(key));
  return objects;
}

void Informer::assume(const Request& request, const Reply& reply) {
  if (!reply.ok() || request.resource != resource() || request.has_parameter("dryRun")) return;
  if (!request.subresource.empty() && request.subresource != "status") return;
  Json body = reply.body;
  if (request.verb == Verb::kDelete && body["kind"].str() == "Status") {
    const Json& asked = request.body["preconditions"]["uid"];
    return cache_.assume_deleted(request.key, (asked ? asked : body["details"]["uid"]).str(), nullptr);
  }
  if (name(body).empty() || key(body) != request.key) return;
  fill_type(body, resource());
  if (is_gone(request, body)) return cache_.assume_deleted(request.key, uid(body), body);
  if (covers(body)) {
    cache_.assume(body);
  } else if (request.verb == Verb::kMergePatch && labels_ && !labels_->matches(body["metadata"]["labels"])) {
    cache_.assume_unselected(body);
  }
}

// An object that the watch does not cover would stay in the cache for ever.
bool Informer::covers(const Json& object) const {
  return (selection_.ns.empty() || selection_.ns == ns(object)) && labels_ &&
         labels_->matches(object["metadata"]["labels"]) && (selection_.fields.empty() || get(key(object)));
}

void Informer::list() {
  cache_.begin_list();
  pending_ = api_.list_each(
      resource_, selection_, [this](const Json& item) { cache_.listed(item); },
      [this](Reply reply) { listed(std::move(reply)); });
}

void Informer::listed(Reply reply) {
  if (!reply.ok()) return fail(std::move(reply), &Informer::list);
  if (version(reply.body).empty()) {
    return fail({.error = fmt::format("the list of {} has no resourceVersion", resource_.plural)},
                &Informer::list);
  }
  cache_.end_list(version(reply.body));
  if (cache_.overflowed()) return fail(overflow(), &Informer::list);
  watch();
  if (std::exchange(synced_, true)) return recover();
  failure_.reset();
  on_state_();
}

void Informer::watch() {
  Clock& clock = api_.clock();
  const auto timeout = std::chrono::duration_cast<std::chrono::seconds>(jittered(kWatchTimeout, clock));
  Request request = get_selected(resource_, selection_);
  if (selection_.metadata_only) request = for_metadata(std::move(request));
  request.query.insert(request.query.end(), {{"watch", "true"},
                                             {"allowWatchBookmarks", "true"},
                                             {"resourceVersion", cache_.position()},
                                             {"timeoutSeconds", std::to_string(timeout.count())}});
  request.timeout = timeout + kWatchGrace;
  watch_.emplace(Watch{clock.now(), WatchFramer()});
  const auto on_open = [this] {
    watch_->open = true;
    if (failure_) watch_->recovery = api_.clock().after(kShortWatch, [this] { recover(); });
  };
  pending_ = api_.stream(request, {on_open, [this](std::string_view bytes) { read(bytes); },
                                   [this](const http::Response& response) { ended(response); }});
}

void Informer::read(std::string_view bytes) {
  watch_->framer.feed(bytes);
  while (const auto line = watch_->framer.next()) {
    if (!apply(*line)) return;
  }
  if (watch_->framer.overflowed()) {
    return fail({.error = fmt::format("the watch of {} sent an event above {} MiB", resource_.plural,
                                      WatchFramer::kMaxEventBytes >> 20)},
                &Informer::list);
  }
  if (watch_->advanced) recover();
}

// Returns false if the event has ended the watch.
bool Informer::apply(std::string_view line) {
  JsonParseOptions options = kManagedFields;
  options.wrapped_in = "object";
  auto event = Json::parse(line, options);
  const std::string type = event ? (*event)["type"].str() : "";
  Json object = event ? std::move(event->edit("object")) : Json();
  const bool of_object =
      (type == "ADDED" || type == "MODIFIED" || type == "DELETED") && !name(object).empty();

  if (type == "ERROR") {
    const std::int64_t code = object["code"].integer();
    rejected(failure_reply(code >= 400 && code < 600 ? static_cast<int>(code) : 500, object));
    return false;
  }
  if (version(object).empty() || (!of_object && type != "BOOKMARK")) {
    fail({.error = fmt::format("the watch of {} sent something that is not an event", resource_.plural)},
         &Informer::list);
    return false;
  }
  watch_->advanced = watch_->advanced || newer(version(object), cache_.position());
  fill_type(object, resource_);
  if (!of_object) {
    cache_.bookmark(version(object));
  } else if (type == "DELETED") {
    cache_.deleted(object);
  } else {
    cache_.changed(object);
  }
  if (!cache_.overflowed()) return true;
  fail(overflow(), &Informer::list);
  return false;
}

void Informer::ended(const http::Response& response) {
  const bool clean = response.status >= 200 && response.status < 300;
  if (!clean && (response.status != 0 || !watch_->open)) return rejected(to_reply({}, response));

  const bool short_lived = api_.clock().now() - watch_->started < kShortWatch;
  const bool twice = std::exchange(cut_short_, short_lived) && short_lived;
  if (!twice) return schedule(0s, &Informer::watch);
  if (watch_->advanced) return schedule(kPauseBetweenShortWatches, &Informer::watch);
  fail({.error = fmt::format("the watch of {} ends as soon as it starts", resource_.plural)},
       &Informer::watch);
}

void Informer::rejected(Reply reply) {
  if (!cannot_resume(reply)) return fail(std::move(reply), &Informer::watch);
  end_watch();
  // An expired watch is routine, and counts as a failure only if listing again has not helped.
  if (std::exchange(has_expired_, true)) return fail(std::move(reply), &Informer::list);
  schedule(0s, &Informer::list);
}

void Informer::fail(Reply reply, Step retry) {
  end_watch();
  schedule(jittered(backoff(failures_++, kFirstBackoff, kMaxBackoff), api_.clock()), retry);
  const bool changed = !failure_ || failure_->code != reply.code || failure_->error != reply.error;
  failure_ = std::move(reply);
  if (changed) on_state_();
}

void Informer::schedule(Duration delay, Step step) {
  end_watch();
  pending_ = api_.clock().after(delay, [this, step] { (this->*step)(); });
}

void Informer::end_watch() {
  if (watch_ && watch_->open && api_.clock().now() - watch_->started >= kLastingWatch) {
    failures_ = 0;
    has_expired_ = false;
  }
  watch_.reset();
}

void Informer::recover() {
  if (!failure_) return;
  failure_.reset();
  on_state_();
}

Reply Informer::overflow() const {
  return {.error = fmt::format("the server holds more {} than fit in the cache", resource_.plural)};
}

}  // namespace rayferry::kube
