#include <doctest/doctest.h>

#include "adapter/ray/resources.h"
#include "base/base64.h"
#include "cli/inspect/findings.h"
#include "cli/inspect/occupancy.h"
#include "cli/membership/membership.h"

namespace rayferry::cli {
namespace {

std::optional<WallTime> expiry_of_token(const std::string& claims) {
  return credentials_expiry({.token = {"header." + to_base64(claims) + ".signature"}});
}

TEST_CASE("a token expires only if it says when") {
  CHECK(expiry_of_token(R"({"exp": 1800000000})") == WallTime(1'800'000'000s));
  for (const char* claims : {"{}", "text", R"({"exp": "soon"})", R"({"exp": 9223372036854775807})"}) {
    CHECK_FALSE(expiry_of_token(claims));
  }
  CHECK_FALSE(credentials_expiry({.client_certificate = {"no certificate"}, .token = {"opaque"}}));
}

TEST_CASE("the rules for a worker name no wildcard, and only read its queues and pods") {
  const Json rules = rbac_rules(worker_permissions(adapter::built_in_kinds()));
  CHECK(rules.dump().find('*') == std::string::npos);
  int read_only = 0;
  for (const Json& rule : rules.items()) {
    if (rule["resources"].item(0) != "localqueues" && rule["resources"].item(0) != "pods") continue;
    ++read_only;
    for (const Json& verb : rule["verbs"].items())
      CHECK((verb == "get" || verb == "list" || verb == "watch"));
  }
  CHECK(read_only == 3);
}

TEST_CASE("a controller that serves only RayJobs may still read a worker's RayClusters") {
  const auto all = worker_permissions({*adapter::find_kind(adapter::built_in_kinds(), "RayJob")});
  const auto found = std::ranges::find(all, adapter::kRayClusters, &Permission::resource);
  REQUIRE(found != all.end());
  CHECK(found->verbs == std::vector<std::string>{"get", "list", "watch"});
}

TEST_CASE("a config gets no entry for a worker that it lists or selects") {
  const Json config =
      R"({"metadata": {"annotations": {"rayferry.io/cluster-selector": "gpu"}}, "spec": {"clusters": ["w1"]}})"_json;
  CHECK(with_worker(config, "fleet", "w1", {}).object == config);
  CHECK(with_worker(config, "fleet", "w2", R"({"gpu": "yes"})"_json).object == config);
  CHECK(with_worker(config, "fleet", "w2", {}).object["spec"]["clusters"].dump() == R"(["w1","w2"])");
}

TEST_CASE("the configs in use are those of dispatching checks, or else all") {
  const auto checks = R"([{"spec": {"controllerName": "rayferry.io/dispatcher", "parameters": {"name": "a"}}},
                          {"spec": {"controllerName": "example.com/other", "parameters": {"name": "b"}}}])"_json
                          .items();
  const auto configs = R"([{"metadata": {"name": "b"}}, {"metadata": {"name": "c"}}])"_json.items();
  CHECK(configs_in_use(checks, configs) == std::vector<std::string>{"a"});
  CHECK(configs_in_use({}, configs) == std::vector<std::string>{"b", "c"});
}

TEST_CASE("doctor notes an unused right that is granted, and does not miss one that is withheld") {
  const dispatcher::Cluster manager, worker{.name = "w1", .health = {dispatcher::Health::kActive}};
  const dispatcher::Routes routes;
  Facts facts{.manager = {.unused_features = {"copying", "interactive"}}};
  facts.workers["w1"] = {.denied = {{"copying", kube::kConfigMaps},
                                    {"interactive", adapter::kRayJobs, "status", {"patch"}},
                                    {"secrets", kube::kSecrets}},
                         .reviewed = true};
  Diagnosis diagnosis{facts, manager, {&worker}, routes};
  check_workers(diagnosis);
  std::erase_if(diagnosis.findings, [](const Finding& each) { return each.object != "permissions"; });
  REQUIRE(diagnosis.findings.size() == 1);
  CHECK(contains(diagnosis.findings[0].text, "every ConfigMap"));
  CHECK(diagnosis.findings[0].fix == "run 'rayferry join w1 --without copying --without interactive'");
}

}  // namespace
}  // namespace rayferry::cli
