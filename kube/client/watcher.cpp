#include "kube/client/watcher.h"

#include <fmt/core.h>

#include "kube/client/wire.h"

namespace rayferry::kube {
namespace {

constexpr Duration kFirstBackoff = 500ms;
constexpr Duration kMaxBackoff = 15s;  // Jitter may double it.
constexpr Duration kShortWatch = 1s;
constexpr Duration kLastingWatch = 10s;
constexpr Duration kPauseBetweenShortWatches = 100ms;
constexpr Duration kWatchTimeout = 5min;  // Jitter may double it.
constexpr Duration kWatchGrace = 15s;

bool cannot_resume(const Reply& reply) {
  return reply.code == 410 || reply.body["details"]["causes"].find("reason", "ResourceVersionTooLarge");
}

}  // namespace

Watcher::Watcher(Api& api, Resource resource, Selection selection, Cache& cache,
                 std::function<void()> on_state)
    : api_(api),
      resource_(std::move(resource)),
      selection_(std::move(selection)),
      cache_(cache),
      on_state_(on_state ? std::move(on_state) : [] {}) {
  list();
}

void Watcher::list() {
  cache_.begin_list();
  pending_ = api_.list_each(
      resource_, selection_, [this](const Json& item) { cache_.listed(item); },
      [this](Reply reply) { listed(std::move(reply)); });
}

void Watcher::listed(Reply reply) {
  if (!reply.ok()) return fail(std::move(reply), &Watcher::list);
  if (version(reply.body).empty()) {
    return fail({.error = fmt::format("the list of {} has no resourceVersion", resource_.plural)},
                &Watcher::list);
  }
  cache_.end_list(version(reply.body));
  if (cache_.overflowed()) return fail(overflow(), &Watcher::list);
  watch();
  if (std::exchange(synced_, true)) return recover();
  failure_.reset();
  on_state_();
}

void Watcher::watch() {
  Clock& clock = api_.clock();
  const auto timeout = std::chrono::duration_cast<std::chrono::seconds>(jittered(kWatchTimeout, clock));
  Request request = get_selected(resource_, selection_);
  request.query.insert(request.query.end(), {{"watch", "true"},
                                             {"allowWatchBookmarks", "true"},
                                             {"resourceVersion", cache_.position()},
                                             {"timeoutSeconds", std::to_string(timeout.count())}});
  request.timeout = timeout + kWatchGrace;
  watch_.emplace(Watch{clock.now(), WatchFramer()});
  const auto on_open = [this] {
    watch_->open = true;
    if (failure_) watch_->probation = api_.clock().after(kShortWatch, [this] { recover(); });
  };
  pending_ = api_.stream(request, {on_open, [this](std::string_view bytes) { read(bytes); },
                                   [this](const http::Response& response) { ended(response); }});
}

void Watcher::read(std::string_view bytes) {
  watch_->framer.feed(bytes);
  while (const auto line = watch_->framer.next()) {
    if (!apply(*line)) return;
  }
  if (watch_->framer.overflowed()) {
    return fail({.error = fmt::format("the watch of {} sent an event above {} MiB", resource_.plural,
                                      WatchFramer::kMaxEventBytes >> 20)},
                &Watcher::list);
  }
  if (watch_->advanced) recover();
}

// False if the event has ended the watch.
bool Watcher::apply(std::string_view line) {
  auto event = Json::parse(line, kManagedFields);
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
         &Watcher::list);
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
  fail(overflow(), &Watcher::list);
  return false;
}

void Watcher::ended(const http::Response& response) {
  const bool clean = response.status >= 200 && response.status < 300;
  if (!clean && (response.status != 0 || !watch_->open)) return rejected(to_reply({}, response));

  const bool short_lived = api_.clock().now() - watch_->started < kShortWatch;
  const bool twice = std::exchange(cut_short_, short_lived) && short_lived;
  if (!twice) return schedule(0s, &Watcher::watch);
  if (watch_->advanced) return schedule(kPauseBetweenShortWatches, &Watcher::watch);
  fail({.error = fmt::format("the watch of {} ends as soon as it starts", resource_.plural)},
       &Watcher::watch);
}

void Watcher::rejected(Reply reply) {
  if (!cannot_resume(reply)) return fail(std::move(reply), &Watcher::watch);
  end_watch();
  // An expired watch is routine, unless lists do not cure it.
  if (setbacks_ > 0) return fail(std::move(reply), &Watcher::list);
  ++setbacks_;
  schedule(0s, &Watcher::list);
}

void Watcher::fail(Reply reply, Step retry) {
  end_watch();
  schedule(jittered(backoff(setbacks_++, kFirstBackoff, kMaxBackoff), api_.clock()), retry);
  const bool news = !failure_ || failure_->code != reply.code || failure_->error != reply.error;
  failure_ = std::move(reply);
  if (news) on_state_();
}

void Watcher::schedule(Duration delay, Step step) {
  end_watch();
  pending_ = api_.clock().after(delay, [this, step] { (this->*step)(); });
}

void Watcher::end_watch() {
  if (watch_ && watch_->open && api_.clock().now() - watch_->started >= kLastingWatch) setbacks_ = 0;
  watch_.reset();
}

void Watcher::recover() {
  if (!failure_) return;
  failure_.reset();
  on_state_();
}

Reply Watcher::overflow() const {
  return {.error = fmt::format("the server holds more {} than fit in the cache", resource_.plural)};
}

}  // namespace rayferry::kube
