#include <doctest/doctest.h>

#include "server/gateway/front_proxy.h"
#include "server/gateway/route.h"
#include "server/gateway/stream_limits.h"

namespace rayferry::server {
namespace {

struct Peer : http::Responder {
  explicit Peer(std::string name) : name(std::move(name)) {}
  std::string verified_peer(const std::string& ca_pem) const override { return ca_pem == "CA" ? name : ""; }
  void send(http::Response) override {}
  void begin(int, http::Headers) override {}
  void write(std::string_view) override {}
  void end() override {}
  void abort() override {}
  bool is_full() const override { return false; }
  void pause(bool) override {}
  void listen(Listener) override {}
  void on_abandoned(std::function<void()>) override {}
  std::string name;
};

const Json kConfig = R"({"data": {
  "requestheader-client-ca-file": "CA", "requestheader-allowed-names": "[\"proxy\"]",
  "requestheader-username-headers": "[\"X-Remote-User\"]", "requestheader-uid-headers": "[\"X-Remote-Uid\"]",
  "requestheader-group-headers": "[\"X-Remote-Group\"]",
  "requestheader-extra-headers-prefix": "[\"X-Remote-Extra-\"]"}})"_json;

TEST_CASE("the user is the one that the API server names, with all groups and extras") {
  const http::Headers headers{{"x-remote-user", "ann"},
                              {"X-Remote-Uid", "7"},
                              {"X-Remote-Group", "a,b"},
                              {"X-Remote-Group", "c"},
                              {"X-Remote-Extra-Example.com%2fscope", "read"}};
  CHECK(
      proxied_user(kConfig, Peer("proxy"), headers) ==
      R"({"user": "ann", "uid": "7", "groups": ["a,b", "c"], "extra": {"example.com/scope": ["read"]}})"_json);
}

TEST_CASE("nobody but the API server can name a user") {
  const auto believed = [](const char* peer, const char* key, const Json& value) {
    return bool(
        proxied_user(Json(kConfig).set({"data", key}, value), Peer(peer), {{"X-Remote-User", "ann"}}));
  };
  CHECK(believed("proxy", "unknown", ""));
  CHECK_FALSE(believed("", "unknown", ""));
  CHECK_FALSE(believed("other", "unknown", ""));
  CHECK(believed("other", "requestheader-allowed-names", "[]"));
  CHECK_FALSE(believed("", "requestheader-allowed-names", "[]"));
  CHECK_FALSE(believed("other", "requestheader-allowed-names", "not JSON"));
  CHECK_FALSE(believed("proxy", "requestheader-client-ca-file", "another CA"));
  CHECK_FALSE(believed("proxy", "requestheader-client-ca-file", nullptr));
  CHECK_FALSE(believed("proxy", "requestheader-username-headers", R"(["X-Other"])"));
}

const std::string kJobPath = "/apis/logs.rayferry.io/v1/namespaces/n/rayjobs/j/";

TEST_CASE("a route keeps a dashboard's path and query as they were sent") {
  const std::string target = kJobPath + "proxy/api/jobs/a%20b/?x[0]=1&x[1]=..";
  const Route route = parse_route(target).value();
  CHECK(route.key == kube::Key{"n", "j"});
  CHECK(route.path == "/api/jobs/a%20b/");
  CHECK(route.target() == target);
  CHECK(parse_route(kJobPath + "proxy").value().path == "/");
  CHECK(parse_route(kJobPath + "log?pod=a%2Fb").value().parameter("pod") == "a/b");
}

TEST_CASE("no path leads out of a job's dashboard") {
  for (const char* path : {"proxy/..", "proxy/../../secrets", "proxy/a/%2e%2E/", "proxy/..%2f..",
                           "proxy/%2e%2e/%zz", "proxy/api/actors/kill/.", "proxy/task/traceback/%2e",
                           "proxy/a#b", "log/more", "exec/..", "portforward", "../k/log", ""}) {
    CHECK_MESSAGE(!parse_route(kJobPath + path), path);
  }
  CHECK_FALSE(parse_route("/apis/logs.rayferry.io/v1/namespaces/n/rayjobs/j%2F..%2Fk/log"));
}

TEST_CASE("whatever runs code takes more than the right to get") {
  const auto verb = [](const char* method, const char* path) {
    return required_verb(method, parse_route(kJobPath + path).value()).value_or("none");
  };
  CHECK(verb("GET", "log") == "get");
  CHECK(verb("GET", "proxy/api/jobs/a/logs/tail") == "get");
  CHECK(verb("GET", "exec") == "create");
  CHECK(verb("POST", "proxy/api/jobs/") == "create");
  CHECK(verb("PUT", "proxy/api/packages/gcs/a.zip") == "update");
  CHECK(verb("DELETE", "proxy/api/jobs/a") == "delete");
  for (const char* path :
       {"proxy/worker/cpu_profile?pid=1", "proxy/task/%74raceback/", "proxy/api/actors/kill"})
    CHECK(verb("GET", path) == "create");
  CHECK(verb("POST", "log") == "none");
  CHECK(verb("CONNECT", "proxy/") == "none");
}

TEST_CASE("streams are limited for each user and in all, and one that ends makes room") {
  StreamLimits limits;
  std::vector<Handle> open;
  const auto fill = [&](const std::string& user) {
    for (auto slot = limits.admit(user); slot; slot = limits.admit(user)) open.push_back(std::move(*slot));
  };
  fill("first");
  CHECK(open.size() == StreamLimits::kForEachUser);
  for (int user = 0; user < 10; ++user) fill(std::to_string(user));
  CHECK(open.size() == StreamLimits::kInAll);
  open.pop_back();
  CHECK(contains(limits.admit("first").error(), "for one user"));
  CHECK(limits.admit("last"));
}

}  // namespace
}  // namespace rayferry::server
