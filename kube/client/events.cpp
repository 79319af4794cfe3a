#include "kube/client/events.h"

#include <fmt/core.h>

#include <array>
#include <deque>
#include <map>

#include "base/log.h"
#include "base/text.h"

namespace rayferry::kube {
namespace {

constexpr std::size_t kMaxWaiting = 1000;
constexpr std::size_t kMaxRemembered = 1000;
constexpr std::size_t kMaxNoteBytes = 1024;
constexpr std::size_t kMaxFieldBytes = 128;
constexpr std::size_t kMaxNamePrefix = 236;
constexpr Duration kPause = 5s;  // This is the least time between two requests for one Event.
constexpr int kMaxFailures = 3;

Json reference(const Json& object) {
  Json result = Json::object({{"apiVersion", object["apiVersion"]},
                              {"kind", object["kind"]},
                              {"name", name(object)},
                              {"uid", uid(object)}});
  if (!ns(object).empty()) result.set("namespace", ns(object));
  return result;
}

std::string event_name(const Json& regarding, std::uint64_t stamp) {
  const std::string prefix = name(regarding).substr(0, kMaxNamePrefix);
  return fmt::format("{}.{:x}", prefix.substr(0, prefix.find_last_not_of(".-") + 1), stamp);
}

// A Series is one Event and its repeats.
struct Series {
  Json event;
  int count = 0;
  WallTime last;
  int delivered = 0;  // This is the count that the server has stored.
  int failures = 0;
  bool busy = false;  // This is true while the series is waiting, in flight or pausing.
  Handle pause;

  Request request() const {
    const Json series = Json::object({{"count", count}, {"lastObservedTime", format_micro_time(last)}});
    if (delivered > 0) return merge_patch(kEvents, key(event), Json().set("series", series));
    return create(kEvents, count > 1 ? Json(event).set("series", series) : event);
  }
};

}  // namespace

struct EventRecorder::State {
  using Sender = std::optional<Handle>;  // This is the request in flight, if any.

  Api& api;
  std::string controller;
  std::string instance;
  std::map<std::string, std::shared_ptr<Series>> remembered;
  std::deque<decltype(remembered)::iterator> by_age;
  std::deque<std::shared_ptr<Series>> waiting;
  // There are only two senders, so that Events leave most connections to real work.
  std::array<Sender, 2> senders;
  std::uint64_t stamp = 0;

  Json first_of_series(const Event& event) {
    const WallTime now = api.clock().wall();
    stamp = std::max<std::uint64_t>(stamp + 1, Duration(now.time_since_epoch()).count());
    const std::string& home = ns(event.regarding);
    const Json reason = shorten(event.reason, kMaxFieldBytes);
    return Json::object({
        {"action", reason},
        {"eventTime", format_micro_time(now)},
        {"metadata", Json::object({{"name", event_name(event.regarding, stamp)},
                                   {"namespace", home.empty() ? "default" : home}})},
        {"note", shorten(printable(event.note), kMaxNoteBytes)},
        {"reason", reason},
        {"regarding", reference(event.regarding)},
        {"reportingController", controller},
        {"reportingInstance", shorten(instance, kMaxFieldBytes)},
        {"type", event.warning ? "Warning" : "Normal"},
    });
  }

  std::shared_ptr<Series> series_of(const Event& event) {
    const auto [place, fresh] =
        remembered.try_emplace(fmt::format("{} {} {} {} {}", uid(event.regarding), key(event.regarding).str(),
                                           event.warning, event.reason, shorten(event.note, kMaxNoteBytes)));
    if (!fresh) return place->second;
    place->second = std::make_shared<Series>(Series{first_of_series(event)});
    by_age.push_back(place);
    if (by_age.size() > kMaxRemembered) {
      remembered.erase(by_age.front());
      by_age.pop_front();
    }
    return place->second;
  }

  void enqueue(const std::shared_ptr<Series>& series) {
    if (series->busy || waiting.size() >= kMaxWaiting) return;
    series->busy = true;
    waiting.push_back(series);
    for (Sender& sender : senders) send_next(sender);
  }

  void send_next(Sender& sender) {
    if (sender || waiting.empty()) return;
    const auto series = std::move(waiting.front());
    waiting.pop_front();
    sender = api.send(series->request(), [this, &sender, series, count = series->count](const Reply& reply) {
      answered(series, count, reply);
      sender.reset();
      send_next(sender);
    });
  }

  void answered(const std::shared_ptr<Series>& series, int count, const Reply& reply) {
    if (reply.ok() || reply.already_exists()) {
      series->delivered = reply.ok() ? count : 1;
      series->failures = 0;
    } else if (reply.code == 404 && series->delivered > 0) {
      series->delivered = 0;  // The Event has expired on the server.
    } else {
      series->failures = reply.refused() ? kMaxFailures : series->failures + 1;
      log::debug("an Event was not stored", {{"event", key(series->event).str()}, {"reason", reply.error}});
    }
    series->pause = api.clock().after(kPause, [this, weak = std::weak_ptr(series)] {
      const auto paused = weak.lock();
      paused->busy = false;
      if (paused->delivered < paused->count && paused->failures < kMaxFailures) enqueue(paused);
    });
  }
};

EventRecorder::EventRecorder(Api& api, std::string controller, std::string instance)
    : state_(std::make_unique<State>(State{api, std::move(controller), std::move(instance)})) {}

EventRecorder::~EventRecorder() = default;

void EventRecorder::record(const Event& event) {
  const auto series = state_->series_of(event);
  ++series->count;
  series->last = state_->api.clock().wall();
  state_->enqueue(series);
}

}  // namespace rayferry::kube
