#include "adapter/ray/resources.h"
#include "base/base64.h"
#include "e2e/harness/steps.h"

// ConfigMaps and Secrets that travel with the jobs that refer to them.
namespace rayferry::scenarios {
namespace {

Json holding(const kube::Resource& kind, const std::string& name, const std::string& text) {
  return fakes::object(kind, {"", name})
      .set({"data", "key"}, kind == kube::kSecrets ? to_base64(text) : text);
}

Json may_travel(Json object) { return object.set({"metadata", "labels"}, prefixed("copy", "true")); }

// Mounts the ConfigMap "code", and takes its environment from the Secret "token".
Json needy_job(const Scenario& s, const std::string& name) {
  Json job = s.job({.name = name});
  Json& pod = job.edit({"spec", "rayClusterSpec", "headGroupSpec", "template", "spec"});
  pod.set("volumes", R"([{"name": "code", "configMap": {"name": "code"}}])"_json);
  pod.edit("containers").edit_items().front().set("envFrom", R"([{"secretRef": {"name": "token"}}])"_json);
  return job;
}

TEST_SUITE("local") {
  TEST_CASE("labelled ConfigMaps and Secrets travel, are shared, and go after the last job") {
    const Scenario s({.w2 = {.cpu = "0"}, .grants_secrets = true});
    const Json code = s.manager.create(may_travel(holding(kube::kConfigMaps, "code", "print(1)")));
    const Json token = s.manager.create(may_travel(holding(kube::kSecrets, "token", "hush")));
    const Json unused = s.manager.create(may_travel(holding(kube::kSecrets, "unused", "hush")));
    const Json first = s.manager.create(needy_job(s, "first"));
    running(s, first);
    const Json code_copy = on(s.w1, code);
    CHECK(code_copy["data"] == code["data"]);
    CHECK(on(s.w1, token)["data"] == token["data"]);
    CHECK_FALSE(on(s.w1, unused));
    CHECK_FALSE(on(s.w2, code));

    const Json second = s.manager.create(needy_job(s, "second"));
    running(s, second);
    finish(s.w1, first);
    EVENTUALLY(is_done_with(s.w1, first));
    // New copies are kept for a while. Once a newer one has gone, only the second job can be keeping these
    // two.
    Json third = s.job({.name = "third", .annotations = Json().set(fakes::kOutcome, "succeed")});
    third.set({"spec", "rayClusterSpec", "headGroupSpec", "template", "spec", "imagePullSecrets"},
              R"([{"name": "unused"}])"_json);
    s.manager.create(third);
    EVENTUALLY(on(s.w1, unused));
    EVENTUALLY(!on(s.w1, unused));
    CHECK(kube::uid(on(s.w1, code)) == kube::uid(code_copy));

    finish(s.w1, second);
    EVENTUALLY(!on(s.w1, code) && !on(s.w1, token));
    CHECK(kube::version(on(s.manager, code)) == kube::version(code));
  }

  TEST_CASE("a worker's own ConfigMap is left alone, and a Secret without the label stays behind") {
    const Scenario s({.workers = {"w1"}, .grants_secrets = true});
    const Json own = s.w1.create(holding(kube::kConfigMaps, "code", "the same"));
    s.manager.create(may_travel(holding(kube::kConfigMaps, "code", "the same")));
    const Json token = s.manager.create(holding(kube::kSecrets, "token", "hush"));
    const Json job = s.manager.create(needy_job(s, "job"));

    running(s, job);
    CHECK_FALSE(on(s.w1, token));
    finish(s.w1, job);
    EVENTUALLY(is_clean(s.w1));
    s.settle();
    CHECK(kube::version(on(s.w1, own)) == kube::version(own));
  }

  TEST_CASE("a worker whose own ConfigMap has other data is passed over, and the job says so") {
    const Scenario s({.workers = {"w1"}, .grants_secrets = true});
    const Json own = s.w1.create(holding(kube::kConfigMaps, "code", "the worker's"));
    s.manager.create(may_travel(holding(kube::kConfigMaps, "code", "the manager's")));
    const Json job = s.manager.create(needy_job(s, "job"));
    EVENTUALLY(contains(reason(s, job), "w1: it has a ConfigMap code of its own, with other data"));
    CHECK_FALSE(s.ever_had(s.w1, adapter::kRayJobs));
    CHECK(kube::version(on(s.w1, own)) == kube::version(own));
  }

  TEST_CASE("an immutable ConfigMap that is made again, and a ServiceAccount's token, reach the next job") {
    const Scenario s({.workers = {"w1"}, .grants_secrets = true});
    const auto immutable = [](const std::string& text) {
      return may_travel(holding(kube::kConfigMaps, "code", text)).set("immutable", true);
    };
    s.manager.create(immutable("old"));
    running(s, s.manager.create(needy_job(s, "first")));
    s.manager.remove(kube::kConfigMaps, "code");
    const Json code = s.manager.create(immutable("new"));
    s.manager.create(fakes::object(kube::kServiceAccounts, {"", "account"}));
    Json token = may_travel(holding(kube::kSecrets, "token", "hush"))
                     .set("type", "kubernetes.io/service-account-token");
    token = s.manager.create(
        token.set({"metadata", "annotations", "kubernetes.io/service-account.name"}, "account"));
    s.settle();

    running(s, s.manager.create(needy_job(s, "second")));
    CHECK(on(s.w1, code)["data"]["key"] == "new");
    CHECK(on(s.w1, token)["data"]["key"] == token["data"]["key"]);
  }

  TEST_CASE("a later job brings the ConfigMap's new content") {
    const Scenario s({.workers = {"w1"}, .grants_secrets = true});
    const Json code = s.manager.create(may_travel(holding(kube::kConfigMaps, "code", "old")));
    running(s, s.manager.create(needy_job(s, "first")));

    s.manager.patch(kube::kConfigMaps, "code", R"({"data": {"key": "new"}})"_json);
    s.settle();
    s.placed(s.manager.create(needy_job(s, "second")));
    CHECK(on(s.w1, code)["data"]["key"] == "new");
  }

  TEST_CASE("a job is not copied before what it needs, and says so") {
    Scenario s({.workers = {"w1"},
                .proxied = {"w1"},
                .grants_secrets = true,
                .run = {.flags = {"--log-level", "debug"}}});
    const Json token = s.manager.create(may_travel(holding(kube::kSecrets, "token", "hush-hush")));
    s.proxy(s.w1).set_rule([](const http::Request& request) {
      const bool sends_secret = request.method == "POST" && contains(request.target, "/secrets");
      return sends_secret ? proxy::Fault::answer(500) : proxy::Fault::pass();
    });
    const Json job = s.manager.create(needy_job(s, "job"));
    EVENTUALLY(contains(reason(s, job), "token") || told(s, job, "token"));
    CHECK_FALSE(s.ever_had(s.w1, adapter::kRayJobs));

    s.proxy(s.w1).set_rule(nullptr);
    running(s, job);
    CHECK(on(s.w1, token)["data"] == token["data"]);
    CHECK_FALSE(contains(s.rayferry.log(), token["data"]["key"].str()));
    CHECK_FALSE(contains(s.rayferry.log(), "hush-hush"));
  }

  TEST_CASE("the manager's Secrets are never read wholesale") {
    Scenario s({.proxied = {"manager"}, .grants_secrets = true});
    s.manager.create(may_travel(holding(kube::kSecrets, "token", "hush")));
    running(s, s.manager.create(needy_job(s, "job")));

    int reads = 0;
    for (const auto& [request, fault, status] : s.proxy(s.manager).seen()) {
      if (!request.target.starts_with("/api/v1/secrets")) continue;
      ++reads;
      CHECK(contains(request.target, "labelSelector=rayferry.io%2Fcopy"));
    }
    CHECK(reads > 0);
  }
}

}  // namespace
}  // namespace rayferry::scenarios
