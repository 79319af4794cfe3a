#include "kube/client/discovery.h"

#include <optional>

#include "adapter/ray/resources.h"
#include "testing/scripted_server.h"

namespace rayferry::kube {
namespace {

const std::string kIndex = "/openapi/v3";
const std::string kGroup = "/apis/ray.io/v1";
const std::string kDocument = kIndex + kGroup;

struct Discovering : ScriptedServer {
  explicit Discovering(SchemaCache* shared = nullptr)
      : discovery(*api, shared ? *shared : schemas, {adapter::kRayJobs}, {}) {
    pages[kIndex] = R"({"paths":{}})"_json;
    pages["/api"] = Json::object();
  }

  // Publishes a RayJob CRD whose spec has only the given field.
  void install(const std::string& field) {
    pages[kIndex].set({"paths", "apis/ray.io/v1", "serverRelativeURL"}, kDocument + "?hash=" + field);
    pages[kGroup] = R"({"resources":[{"name":"rayjobs"}]})"_json;
    Json schema =
        R"({"x-kubernetes-group-version-kind":[{"group":"ray.io","version":"v1","kind":"RayJob"}]})"_json;
    schema.set({"properties", "spec", "properties", field}, Json::object());
    pages[kDocument] = Json().set({"components", "schemas", "RayJob"}, schema);
  }

  void serve(Exchange& exchange) {
    const auto page = pages.find(exchange.path());
    if (page == pages.end()) return exchange.end({.status = 404});
    if (page->second.type() == Json::Type::kInteger)
      return exchange.end({static_cast<int>(page->second.integer())});
    if (exchange.done) return exchange.answer(200, page->second);
    exchange.open().data(page->second.dump());
    exchange.end({.status = 200});
  }

  // Returns the paths that the refresh asked for.
  std::vector<std::string> refresh() {
    result.reset();
    discovery.refresh(5s, [this](const Reply& reply) { result = reply; });
    std::vector<std::string> paths;
    while (!result) {
      Exchange& exchange = next();
      paths.push_back(exchange.path());
      serve(exchange);
    }
    return paths;
  }

  bool keeps(const std::string& field) const {
    return discovery.served().at(adapter::kRayJobs)->keeps({"spec", field});
  }

  std::map<std::string, Json> pages;  // A number stands for a failure with that code.
  std::optional<Reply> result;
  SchemaCache schemas;
  Discovery discovery;
};

TEST_CASE_FIXTURE(Discovering, "while nothing changes, a refresh is one request") {
  SUBCASE("with the CRD") { install("a"); }
  SUBCASE("without it") {}
  refresh();
  clock.advance(1h);
  CHECK(refresh() == std::vector{kIndex});
  CHECK(result->ok());
}

TEST_CASE_FIXTURE(Discovering, "a CRD is noticed when it comes, changes and goes") {
  refresh();
  CHECK(discovery.served().empty());
  install("a");
  refresh();
  CHECK_FALSE(keeps("b"));
  install("b");
  refresh();
  CHECK(keeps("b"));
  pages = {{kIndex, R"({"paths":{}})"_json}};
  refresh();
  CHECK(discovery.served().empty());
}

TEST_CASE_FIXTURE(Discovering, "a part that lags behind the index is asked for again") {
  install("a");
  SUBCASE("the resources") { pages[kGroup] = R"({"resources":[]})"_json; }
  SUBCASE("the document") { pages[kDocument] = 301; }
  refresh();
  CHECK(result->ok());
  install("a");
  clock.advance(1min);
  refresh();
  CHECK(keeps("a"));
}

TEST_CASE_FIXTURE(Discovering, "like clusters share one schema") {
  install("a");
  refresh();
  Discovering other(&schemas);
  other.install("a");
  CHECK(other.refresh() == std::vector{kIndex, kGroup});
  CHECK(other.discovery.served() == discovery.served());
}

TEST_CASE_FIXTURE(Discovering, "without an index, resources are asked for once a minute") {
  install("a");
  pages[kIndex] = pages[kDocument] = 403;
  refresh();
  CHECK(discovery.served() == Served{{adapter::kRayJobs, nullptr}});
  pages.erase(kGroup);
  CHECK(refresh() == std::vector<std::string>{kIndex, "/api"});
  clock.advance(1min);
  refresh();
  CHECK(discovery.served().empty());
}

TEST_CASE_FIXTURE(Discovering, "a failure leaves what was known, and the next refresh makes up for it") {
  install("a");
  refresh();
  const auto healthy = (install("b"), pages);
  SUBCASE("unauthorized") { pages[kIndex] = 401; }
  SUBCASE("junk") { pages[kIndex] = "<html>"; }
  SUBCASE("a proxy without its server") { pages.clear(); }
  SUBCASE("no resources") { pages[kGroup] = 500; }
  SUBCASE("no document") { pages[kDocument] = 0; }
  refresh();
  CHECK_FALSE(result->ok());
  CHECK(keeps("a"));
  pages = healthy;
  refresh();
  CHECK(keeps("b"));
}

}  // namespace
}  // namespace rayferry::kube
