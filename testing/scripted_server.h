#pragma once

#include <doctest/doctest.h>

#include <deque>
#include <memory>

#include "base/url.h"
#include "kube/client/api.h"
#include "testing/virtual_clock.h"

// A test answers every exchange of this Api by hand, so that it can stage any order and any malformed
// response.
namespace rayferry::kube {

struct Exchange {
  http::Request request;
  std::function<void(http::Response)> done;
  http::StreamCallbacks stream;
  bool live = true;

  std::string path() const { return split_target(request.target).path; }
  std::string query(const std::string& name) const { return split_target(request.target).query[name]; }
  Json body() const { return *Json::parse(request.body); }

  void end(http::Response response) {
    REQUIRE(std::exchange(live, false));
    (done ? done : stream.on_end)(std::move(response));
  }
  void answer(int status, const Json& body) { end({.status = status, .body = body.dump()}); }
  Exchange& open() {
    stream.on_open();
    return *this;
  }
  void data(std::string_view bytes) const {
    REQUIRE(live);
    stream.on_data(bytes);
  }
  void event(const char* type, const Json& object) const {
    data(Json::object({{"type", type}, {"object", object}}).dump() + "\n");
  }
};

class ScriptedServer {
 public:
  explicit ScriptedServer(ApiOptions options = {})
      : api(std::make_unique<Api>(clock, std::make_unique<Client>(exchanges), std::move(options))) {}

  // Returns the oldest exchange that the test has not yet taken, and lets time pass until there is one.
  Exchange& next(Duration limit = 1min) {
    REQUIRE(clock.run_until([this] { return !quiet(); }, limit));
    return exchanges[taken_++];
  }
  bool quiet() const { return taken_ == exchanges.size(); }

  VirtualClock clock;
  std::deque<Exchange> exchanges;
  std::unique_ptr<Api> api;

 private:
  struct Client : http::Client {
    explicit Client(std::deque<Exchange>& exchanges) : exchanges(exchanges) {}
    Handle send(http::Request request, std::function<void(http::Response)> done) override {
      return add({std::move(request), std::move(done)});
    }
    Handle stream(http::Request request, http::StreamCallbacks callbacks) override {
      return add({std::move(request), nullptr, std::move(callbacks)});
    }
    Handle add(Exchange exchange) {
      return Handle([&added = exchanges.emplace_back(std::move(exchange))] { added.live = false; });
    }
    std::deque<Exchange>& exchanges;
  };

  std::size_t taken_ = 0;
};

inline Json object_at(const std::string& name, int version, const std::string& uid = "u1") {
  return Json().set("metadata", Json::object({{"name", name},
                                              {"namespace", "team"},
                                              {"resourceVersion", std::to_string(version)},
                                              {"uid", uid}}));
}

inline Json page_of(std::vector<Json> items, int version, const std::string& token = "") {
  return Json::object(
      {{"items", Json::array(std::move(items))},
       {"metadata", Json::object({{"continue", token}, {"resourceVersion", std::to_string(version)}})}});
}

}  // namespace rayferry::kube
