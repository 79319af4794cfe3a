// Lists, page by page.
#include <fmt/core.h>

#include "kube/client/api.h"
#include "kube/client/wire.h"

namespace rayferry::kube {
namespace {

constexpr int kPageSize = 500;
constexpr int kMaxPages = 2000;
constexpr int kMaxRestarts = 2;

struct Pager : std::enable_shared_from_this<Pager> {
  Api* api = nullptr;
  std::weak_ptr<void> api_alive;
  Request request;
  Json::Omit omit;
  std::function<void(Json)> on_item;
  std::function<void(Reply)> done;
  std::string token;
  int pages = 0;
  bool cancelled = false;
  Handle pending;

  void ask() {
    Request next = request;
    next.query.emplace_back("limit", std::to_string(kPageSize));
    if (!token.empty()) next.query.emplace_back("continue", token);
    pending = api->send(std::move(next), [this](Reply reply) { shared_from_this()->take(std::move(reply)); });
  }

  bool abandoned() const { return cancelled || api_alive.expired(); }

  void take(Reply reply) {
    if (!reply.ok()) return done(std::move(reply));
    bool nameless = false;
    const auto page = Json::parse_items(reply.body.str(), "items", omit, [&](Json item) {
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

struct Collector : std::enable_shared_from_this<Collector> {
  Api* api = nullptr;
  Resource resource;
  Selection selection;
  std::function<void(Reply)> done;
  std::vector<Json> items;
  int restarts = 0;
  Handle pending;

  void start() {
    items.clear();
    pending = api->list_each(
        resource, selection, [this](Json item) { items.push_back(std::move(item)); },
        [this](Reply reply) { shared_from_this()->finish(std::move(reply)); });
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
  const auto pager = std::make_shared<Pager>();
  pager->api = this;
  pager->api_alive = state_;
  pager->request = get_selected(resource, selection);
  pager->request.timeout = 60s;
  pager->request.unparsed = true;
  pager->omit = omit();
  pager->on_item = std::move(on_item);
  pager->done = std::move(done);
  pager->ask();
  return Handle([pager] {
    pager->cancelled = true;
    pager->pending = {};
  });
}

Handle Api::list(const Resource& resource, const Selection& selection, std::function<void(Reply)> done) {
  const auto collector = std::make_shared<Collector>();
  collector->api = this;
  collector->resource = resource;
  collector->selection = selection;
  collector->done = std::move(done);
  collector->start();
  return Handle([collector] { collector->pending = {}; });
}

}  // namespace rayferry::kube
