// This file holds the part of Api that fetches lists, page by page.
#include <fmt/core.h>

#include "kube/client/api.h"
#include "kube/client/wire.h"

namespace rayferry::kube {
namespace {

constexpr int kPageSize = 500;
constexpr int kMaxPages = 2000;
constexpr int kMaxRestarts = 2;

// Its callbacks may destroy the Handle, so it holds on to itself while they run.
struct Pager {
  Api* api = nullptr;
  std::weak_ptr<void> api_alive;
  Request request;
  JsonParseOptions parse_options;
  std::function<void(Json)> on_item;
  std::function<void(Reply)> done;
  std::string token;
  int pages = 0;
  bool cancelled = false;
  std::weak_ptr<Pager> self;
  Handle pending;

  void ask() {
    Request next = request;
    next.query.emplace_back("limit", std::to_string(kPageSize));
    if (!token.empty()) next.query.emplace_back("continue", token);
    pending = api->send(std::move(next), [this](Reply reply) { self.lock()->take(std::move(reply)); });
  }

  bool abandoned() const { return cancelled || api_alive.expired(); }

  void take(Reply reply) {
    if (!reply.ok()) return done(std::move(reply));
    bool nameless = false;
    const auto page = Json::parse_items(reply.body.str(), "items", parse_options, [&](Json item) {
      nameless = nameless || name(item).empty();
      if (nameless || abandoned()) return;
      fill_type(item, request.resource);
      on_item(std::move(item));
    });
    if (abandoned()) return;
    if (!page || !is_list(*page)) return fail("is not a list");
    if (nameless) return fail("holds an item without a name");
    const std::string previous = std::exchange(token, (*page)["metadata"]["continue"].str());
    if (token.empty()) return done({.code = reply.code, .body = *page});
    if (token == previous || ++pages >= kMaxPages) return fail("does not end");
    ask();
  }

  void fail(std::string_view problem) const {
    done({.error = fmt::format("the server's answer to a list of {} {}", request.resource.plural, problem)});
  }
};

struct Collector {
  Api* api = nullptr;
  Resource resource;
  Selection selection;
  std::function<void(Reply)> done;
  std::vector<Json> items;
  int restarts = 0;
  std::weak_ptr<Collector> self;
  Handle pending;

  void start() {
    items.clear();
    pending = api->list_each(
        resource, selection, [this](Json item) { items.push_back(std::move(item)); },
        [this](Reply reply) { self.lock()->finish(std::move(reply)); });
  }

  void finish(Reply reply) {
    if (reply.code == 410 && restarts++ < kMaxRestarts) return start();
    if (reply.ok()) reply.body.set("items", Json::array(std::move(items)));
    done(std::move(reply));
  }
};

}  // namespace

Handle Api::list_each(const Resource& resource, const Selection& selection, std::function<void(Json)> on_item,
                      std::function<void(Reply)> done) {
  Request request = get_selected(resource, selection);
  request.timeout = 60s;
  request.unparsed = true;
  const auto pager = std::make_shared<Pager>(
      Pager{this, state_, request, parse_options(), std::move(on_item), std::move(done)});
  pager->self = pager;
  pager->ask();
  return Handle([pager] {
    pager->cancelled = true;
    pager->pending = {};
  });
}

Handle Api::list(const Resource& resource, const Selection& selection, std::function<void(Reply)> done) {
  const auto collector = std::make_shared<Collector>(Collector{this, resource, selection, std::move(done)});
  collector->self = collector;
  collector->start();
  return Handle([collector] { collector->pending = {}; });
}

}  // namespace rayferry::kube
