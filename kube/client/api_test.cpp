#include "kube/client/api.h"

#include "adapter/ray/resources.h"
#include "base/log.h"
#include "testing/scripted_server.h"

namespace rayferry::kube {
namespace {

struct Calls : ScriptedServer {
  explicit Calls(ApiOptions options = {}) : ScriptedServer(std::move(options)) {}
  auto collect() {
    return [this](Reply reply) { replies.push_back(std::move(reply)); };
  }
  void send(Request request) { handles.push_back(api->send(std::move(request), collect())); }
  Reply reply_to(Request request, http::Response response) {
    send(std::move(request));
    next().end(std::move(response));
    return replies.back();
  }

  std::vector<Reply> replies;
  std::vector<Handle> handles;
};

Request get_job(const std::string& name = "a") { return get(adapter::kRayJobs, {"team", name}); }

TEST_CASE_FIXTURE(Calls, "an update sends the difference, guarded by version and UID") {
  const Json before = object_at("a", 7).set({"status", "old"}, 1).set("spec", 1);
  send(update_status(adapter::kRayJobs, before, object_at("a", 7).set({"status", "new"}, 2)));
  const Exchange& sent = next();
  CHECK(sent.request.method == "PATCH");
  CHECK(sent.request.target ==
        "/apis/ray.io/v1/namespaces/team/rayjobs/a/status?timeout=30s&fieldManager=rayferry");
  CHECK(http::header(sent.request.headers, "content-type") == "application/merge-patch+json");
  CHECK(sent.body() ==
        R"({"metadata":{"resourceVersion":"7","uid":"u1"},"status":{"new":2,"old":null}})"_json);
}

TEST_CASE_FIXTURE(Calls, "a create goes to the collection, and a delete names its UID") {
  send(create(kSecrets, object_at("a", 1)));
  send(remove_if_unchanged(kSecrets, object_at("a", 1)));
  CHECK(next().path() == "/api/v1/namespaces/team/secrets");
  const Json options = next().body();
  CHECK(options["preconditions"] == R"({"uid":"u1","resourceVersion":"1"})"_json);
  CHECK(options["propagationPolicy"] == "Background");
}

TEST_CASE_FIXTURE(Calls, "names stay text, and those that would change the path are never sent") {
  send(get_job("a?b c"));
  CHECK(next().path().ends_with("/rayjobs/a%3Fb%20c"));
  for (const char* name : {"", ".", "..", "a/b", "%2e"}) send(remove(adapter::kRayJobs, object_at(name, 1)));
  send(get(adapter::kRayJobs, {"..", "a"}));
  send(get_path("/apis/../x"));
  CHECK(replies.empty());
  clock.advance();
  CHECK(quiet());
  CHECK(std::ranges::count_if(replies, &Reply::refused) == 7);
}

TEST_CASE_FIXTURE(Calls, "replies are told apart by their Status") {
  const std::string no_job = R"({"message":"gone\n","details":{"name":"a","kind":"rayjobs"}})";
  const std::string no_namespace = R"({"details":{"name":"team","kind":"namespaces"}})";
  CHECK(reply_to(get_job(), {404, {}, no_job}).absent());
  CHECK(replies.back().error.find('\n') == std::string::npos);
  CHECK_FALSE(reply_to(get_job(), {404, {}, no_namespace}).absent());
  CHECK(reply_to(get(kNamespaces, {"", "team"}), {404, {}, no_namespace}).absent());
  CHECK_FALSE(reply_to(get_job(), {404, {}, "404 page not found"}).absent());
  CHECK(reply_to(get_job(), {409, {}, R"({"reason":"AlreadyExists"})"}).already_exists());
  CHECK(reply_to(get_job(), {409, {}, R"({"reason":"Conflict"})"}).conflict());
  CHECK(reply_to(get_job(), {502, {}, "<html>"}).error == "HTTP 502: <html>");
  CHECK_FALSE(replies.back().refused());
  CHECK(reply_to(get_job(), {200, {}, "<html>"}).code == 0);
  CHECK(reply_to(get_path("/healthz"), {200, {}, "ok"}).body == "ok");
}

TEST_CASE("urgent requests overtake, and one that waited is not sent late") {
  Calls calls({.max_in_flight = 1});
  Request urgent = get_job("urgent");
  urgent.urgent = true;
  for (const Request& request : {get_job("first"), get_job("late"), urgent}) calls.send(request);
  CHECK(calls.exchanges.size() == 1);
  calls.clock.advance(10s);
  calls.next().answer(200, Json::object());
  Exchange& second = calls.next();
  CHECK(second.path().ends_with("urgent"));
  CHECK(second.request.timeout == 20s);
  CHECK(second.query("timeout") == "20s");
  calls.clock.skip(20s);
  second.end({});
  calls.clock.advance();
  CHECK(calls.quiet());
  REQUIRE(calls.replies.size() == 3);
  CHECK(calls.replies[2].code == 0);
}

TEST_CASE("cancelling a request frees its place") {
  Calls calls({.max_in_flight = 1});
  calls.send(get_job("a"));
  calls.send(get_job("b"));
  calls.handles[0] = {};
  CHECK_FALSE(calls.next().live);
  CHECK(calls.next(0s).path().ends_with("/b"));
}

TEST_CASE_FIXTURE(Calls, "a 429 does not hold back another verb or resource") {
  send(get_job("a"));
  next().end({429, {{"Retry-After", "3"}}});
  send(get(kSecrets, {"team", "b"}));
  CHECK(next(0s).path().ends_with("/b"));
  send(merge_patch(get_job().resource, {"team", "c"}, Json::object()));
  CHECK(next(0s).path().ends_with("/c"));
}

TEST_CASE_FIXTURE(Calls, "a 429 holds back like requests for as long as it asks") {
  send(get_job("a"));
  next().end({429, {{"Retry-After", "3"}}});
  send(get_job("b"));
  const Handle stream = api->stream(get_job("c"), {});
  for (const char* name : {"/a", "/b", "/c"}) {
    CHECK(next().path().ends_with(name));
    CHECK(clock.elapsed() == 3s);
  }
  CHECK(replies.empty());
}

TEST_CASE_FIXTURE(Calls, "endless 429s end in that reply") {
  send(get_job());
  while (replies.empty()) next().end({429, {{"Retry-After", "junk"}}});
  CHECK(replies[0].code == 429);
  CHECK(clock.elapsed() == 10s);
}

TEST_CASE_FIXTURE(Calls, "a callback may destroy the Api") {
  const Handle first = api->send(get_job(), [this](const Reply&) { api.reset(); });
  send(get_job(".."));
  bool ended = false;
  const Handle stream = api->stream(get_job(".."), {.on_end = [&](const auto&) { ended = true; }});
  next().answer(200, Json::object());
  clock.advance(1h);
  CHECK(replies.empty());
  CHECK_FALSE(ended);
}

TEST_CASE_FIXTURE(Calls, "each warning is logged once, up to a limit") {
  int lines = 0;
  log::redirect([&](std::string_view) { ++lines; });
  const Handle restore([] { log::redirect(nullptr); });
  for (int i = 0; i < 3; ++i) reply_to(get_job(), {200, {{"Warning", "a"}, {"warning", "b"}}, "{}"});
  CHECK(lines == 2);
  for (int i = 0; i < 200; ++i) reply_to(get_job(), {200, {{"Warning", std::to_string(i)}}, "{}"});
  CHECK(lines == 100);
}

TEST_CASE_FIXTURE(Calls, "a list follows its tokens past empty pages, and starts again when they expire") {
  const Handle list = api->list(kSecrets, {.labels = "a=b"}, collect());
  next().answer(200, page_of({object_at("stale", 1)}, 5, "t/1"));
  next().answer(410, Json::object());
  next().answer(200, page_of({}, 6, "t/2"));
  Exchange& last = next();
  CHECK(last.query("continue") == "t/2");
  CHECK(last.query("labelSelector") == "a=b");
  last.answer(200, page_of({object_at("a", 1)}, 6));
  REQUIRE(replies.size() == 1);
  CHECK(replies[0].body["items"] ==
        Json::array({object_at("a", 1).set("kind", "Secret").set("apiVersion", "v1")}));
}

TEST_CASE_FIXTURE(Calls, "a list that never ends fails") {
  const Handle list = api->list(kSecrets, {}, collect());
  for (int page = 0; replies.empty() && page < 10'000; ++page)
    next().answer(200, page_of({}, 1, std::to_string(page)));
  REQUIRE(replies.size() == 1);
  CHECK(replies[0].error == "the server's answer to a list of secrets does not end");
}

TEST_CASE("a call that finds the queue full fails at once") {
  Calls calls({.max_in_flight = 1, .max_waiting = 1});
  for (const char* name : {"sent", "waits", "refused"}) calls.send(get_job(name));
  calls.clock.advance(0s);
  REQUIRE(calls.replies.size() == 1);
  CHECK(calls.replies[0].error == "too many requests are waiting");
}

TEST_CASE_FIXTURE(Calls, "a 429 from behind a proxy holds nothing back") {
  Request proxied = get_job();
  proxied.path = "/api/v1/namespaces/team/services/head:dashboard/proxy/api/jobs";
  const Handle stream = api->stream(proxied, {.on_end = [](const http::Response&) {}});
  next().end({.status = 429, .headers = {{"Retry-After", "60"}}});
  send(get_job());
  CHECK(next(0s).request.method == "GET");
}

}  // namespace
}  // namespace rayferry::kube
