#include <filesystem>
#include <set>

#include "adapter/ray/resources.h"
#include "base/url.h"
#include "base/yaml.h"
#include "e2e/harness/steps.h"
#include "kueue/names.h"

// How rayferry follows its configuration, and workers that come and go.
namespace rayferry::scenarios {
namespace {

using proxy::Fault;

// `section` is "cluster" or "user".
Json with_setting(Json kubeconfig, const std::string& section, const Json& patch) {
  Json& settings = kubeconfig.edit(section + "s").edit_items().front().edit(section);
  settings = merge_patched(settings, patch);
  return kubeconfig;
}

void set_source(const Scenario& s, const Cluster& worker, const Json& source) {
  s.manager.edit(kueue::kMultiKueueClusters, worker.name(), [&](Json& it) {
    it.set({"spec", "clusterSource"}, source);
  });
}

void set_path(const Scenario& s, const Cluster& worker, const std::string& path) {
  set_source(s, worker,
             Json().set("kubeConfig", Json::object({{"locationType", "Path"}, {"location", path}})));
}

// Returns whether the object's Active condition is such as "False/BadConfig", with `cause` in its message.
bool says(const Json& object, std::string_view status_and_reason, std::string_view cause = {}) {
  const Json& active = kube::condition(object, "Active");
  return active["status"].str() + "/" + active["reason"].str() == status_and_reason &&
         contains(active["message"].str(), cause);
}

Json admission_check(const Scenario& s) { return s.manager.get(kueue::kAdmissionChecks, s.id); }

bool is_active(const Scenario& s, const Cluster& worker) {
  return says(entry(s, worker.name()), "True/Active");
}
bool is_unreachable(const Scenario& s, const Cluster& worker) {
  return says(entry(s, worker.name()), "False/ClientConnectionFailed");
}

bool is_watch(const http::Request& request) { return split_target(request.target).query.contains("watch"); }

proxy::Rule expire_each_watch_once() {
  return [expired = std::make_shared<std::set<std::string>>()](const http::Request& request) {
    const bool first = is_watch(request) && expired->emplace(cut(request.target, "?").first).second;
    return first ? Fault::answer(410) : Fault::pass();
  };
}

// Submits a job for w1, and returns once the manager shows it running.
Json run_on_w1(const Scenario& s) {
  Json job = s.submit({.annotations = Json().set("rayferry.io/clusters", "w1")});
  running(s, job);
  return job;
}

// Returns the check as it was when it turned Retry, or null if it never has.
Json retry(const Scenario& s, const Json& job) { return past_check(s, kube::name(s.workload(job)), "Retry"); }

// This suite holds rayferry to what MultiKueue does, so it runs rayferry in the same way.
TEST_SUITE("any-controller") {
  TEST_CASE("a check says which of its config and clusters are missing or inactive") {
    Scenario s(like_multikueue({.workers = {}, .start = false}));
    s.rayferry.start();
    EVENTUALLY(says(admission_check(s), "False/BadConfig", s.id));

    s.set_workers({"w1", "w2"});
    EVENTUALLY(says(admission_check(s), "False/NoUsableClusters", "w1"));

    s.manager.create(fakes::multikueue_cluster("w1", s.secret_key(s.w1).name)
                         .set({"metadata", "labels", kTestLabel}, s.id));
    EVENTUALLY(says(entry(s, "w1"), "False/BadKubeConfig", s.secret_key(s.w1).name));
    EVENTUALLY(says(admission_check(s), "False/NoUsableClusters",
                    "Missing clusters: [w2], Inactive clusters: [w1]"));

    s.manager.create(fakes::object(kube::kSecrets, s.secret_key(s.w1)).set({"data", "other"}, "eA=="));
    EVENTUALLY(says(entry(s, "w1"), "False/BadKubeConfig", "key"));
    s.set_kubeconfig(s.w1, s.worker_kubeconfig(s.w1));
    EVENTUALLY(is_active(s, s.w1) && says(admission_check(s), "True/SomeActiveClusters", "w2"));

    s.connect(s.w2);
    EVENTUALLY(says(admission_check(s), "True/Active"));
    s.manager.remove(kueue::kMultiKueueConfigs, s.id);
    EVENTUALLY(says(admission_check(s), "False/BadConfig"));
  }

  TEST_CASE("an object of unexpected shape is reported on that object, and other jobs run") {
    const Scenario s(like_multikueue({.w2 = {.cpu = "0"}}));
    const Json bare = s.manager.create(fakes::admission_check(s.id + "-bare", fakes::kMultiKueue));
    const Json stray =
        s.manager.create(fakes::admission_check(s.id + "-stray", fakes::kMultiKueue, s.id)
                             .set({"spec", "parameters", "kind"}, "ProvisioningRequestConfig"));
    s.manager.apply(fakes::kubeconfig_secret(s.secret_key(s.w2), "clusters: 7"));
    s.manager.create(tiny_workload("ownerless", kQueue));
    const Json odd =
        s.submit({.name = "odd", .annotations = Json().set("rayferry.io/on-worker-lost", "[1, 2]")});
    const Json job = s.submit({.annotations = Json().set("rayferry.io/attempt", R"({"cluster": [)")});

    CHECK(s.placed(job).name() == "w1");
    EVENTUALLY(says(on(s.manager, bare), "False/BadConfig", "parameters"));
    EVENTUALLY(says(on(s.manager, stray), "False/BadConfig", "parameters"));
    EVENTUALLY(says(entry(s, "w2"), "False/BadKubeConfig", "clusters"));
    EVENTUALLY(contains(s.check(odd)["message"].str(), "rayferry.io/on-worker-lost"));
    EVENTUALLY(Json::array(s.manager.events("ownerless")).find("reason", "MultiKueue")["type"] == "Warning");
  }

  TEST_CASE("a cluster that refers to a ClusterProfile is inactive without access providers") {
    const Scenario s(like_multikueue());
    set_source(s, s.w1, Json().set({"clusterProfileRef", "name"}, "profile"));
    EVENTUALLY(says(entry(s, "w1"), "False/BadClusterProfile", "needs access-providers"));
    CHECK(s.placed(s.submit()).name() == "w2");
  }
}

// Only the mode that replaces MultiKueue writes a MultiKueueCluster's status, which many of these tests
// check.
TEST_SUITE("local") {
  TEST_CASE("an insecure kubeconfig is refused by the setting's name, and is never used") {
    Scenario s(replacing_multikueue({.proxied = {"w1"}}));
    const proxy::FaultProxy& proxy = s.proxy(s.w1);
    const Json good = s.worker_kubeconfig(s.w1);
    const std::string token_file = fleet::write_file(fleet::scratch(s.id + "/token"), "token");
    const std::string trace = fleet::scratch(s.id + "/plugin-has-run");
    const Json plugin = Json::object({{"apiVersion", "client.authentication.k8s.io/v1beta1"},
                                      {"command", "touch"},
                                      {"args", Json::strings({trace})}});
    struct Case {
      std::string section, setting;
      Json value;
    };
    std::optional<std::size_t> requests;
    for (const Case& c :
         {Case{"user", "tokenFile", token_file},
          Case{"cluster", "certificate-authority", s.local(s.w1).file("ca.crt")},
          Case{"cluster", "insecure-skip-tls-verify", true}, Case{"user", "username", "admin"},
          Case{"user", "exec", plugin}, Case{"user", "auth-provider", Json().set("name", "oidc")}}) {
      INFO(c.setting);
      const char* replaced = c.section == "user" ? "token" : "certificate-authority-data";
      s.set_kubeconfig(s.w1,
                       with_setting(good, c.section, Json().set(c.setting, c.value).set(replaced, nullptr)));
      EVENTUALLY(says(entry(s, "w1"), "False/InsecureKubeConfig", c.setting));
      EVENTUALLY(proxy.open_calls() == 0);
      requests = requests.value_or(proxy.seen().size());
    }
    const Json job = s.submit();
    CHECK(s.placed(job).name() == "w2");
    for (const Change& change : s.history(s.manager, kueue::kWorkloads)) {
      CHECK(std::ranges::count(change.after["status"]["nominatedClusterNames"].items(), Json("w1")) == 0);
    }
    CHECK(proxy.seen().size() == requests);
    CHECK_FALSE(std::filesystem::exists(trace));

    s.set_kubeconfig(s.w1, good);
    EVENTUALLY(is_active(s, s.w1));
  }

  TEST_CASE("a kubeconfig file is used once it appears, and only inside the trusted folder") {
    const std::string trusted = std::filesystem::path(fleet::scratch("trusted/token")).parent_path();
    const Scenario s(replacing_multikueue({.run = {.flags = {"--trusted-kubeconfig-dir", trusted}}}));
    set_path(s, s.w1, trusted + "/" + s.id);
    set_path(s, s.w2, fleet::write_file(trusted + "-not/" + s.id, to_yaml(s.worker_kubeconfig(s.w2))));
    EVENTUALLY(says(entry(s, "w1"), "False/BadKubeConfig", s.id));
    EVENTUALLY(says(entry(s, "w2"), "False/BadKubeConfig", "outside --trusted-kubeconfig-dir"));

    fleet::write_file(trusted + "/token", "");
    fleet::write_file(trusted + "/" + s.id,
                      to_yaml(with_setting(s.worker_kubeconfig(s.w1), "user",
                                           R"({"token": null, "tokenFile": "token"})"_json)));
    EVENTUALLY(says(entry(s, "w1"), "False/BadKubeConfig", "the file is empty"));
    fleet::write_file(trusted + "/token", s.worker_account(s.w1).token);
    EVENTUALLY(is_active(s, s.w1));
    CHECK(s.placed(s.submit()).name() == "w1");
  }

  TEST_CASE("a job outlives its worker's token, if that is renewed in time") {
    Scenario s(replacing_multikueue({.proxied = {"w1"}, .run = {.flags = {"--worker-lost-timeout", "40s"}}}));
    const Json job = run_on_w1(s);
    s.proxy(s.w1).set_rule([expired =
                                "Bearer " + s.worker_account(s.w1).token](const http::Request& request) {
      return http::header(request.headers, "Authorization") == expired ? Fault::answer(401) : Fault::pass();
    });
    s.proxy(s.w1).cut_all_connections();
    EVENTUALLY(is_unreachable(s, s.w1));

    const std::string renewed = s.w1.in(fleet::kKueueNamespace).token(s.worker_account(s.w1).name);
    s.set_kubeconfig(s.w1, with_setting(s.worker_kubeconfig(s.w1), "user", Json().set("token", renewed)));
    EVENTUALLY(is_active(s, s.w1));
    finish(s.w1, job);
    EVENTUALLY(succeeded(s, job));
    CHECK(s.starts(job) == "w1");
    CHECK_FALSE(retry(s, job));
  }

  TEST_CASE("jobs all run once though their worker's API server goes away and comes back") {
    const Scenario s({.workers = {"w1"}});
    const Json first = s.submit({.name = "first"});
    running(s, first);
    std::vector<Json> jobs;
    jobs.reserve(6);
    for (int i = 0; i < 6; ++i) {
      jobs.push_back(s.submit(
          {.name = "job-" + std::to_string(i), .annotations = Json().set(fakes::kOutcome, "succeed")}));
    }
    s.local(s.w1).stop_api_server();
    EVENTUALLY(is_inactive(s, s.w1) && says(admission_check(s), "False/NoUsableClusters"));

    s.local(s.w1).start_api_server();
    EVENTUALLY(says(admission_check(s), "True/Active"));
    finish(s.w1, first);
    jobs.push_back(first);
    for (const Json& job : jobs) {
      INFO(kube::name(job));
      EVENTUALLY(succeeded(s, job));
      CHECK(s.starts(job) == "w1");
    }
  }

  TEST_CASE("an old job survives a short outage, and what happened meanwhile is picked up") {
    Scenario s(replacing_multikueue({.proxied = {"w1"}}));
    const Json job = run_on_w1(s);
    const std::string long_ago = format_time(fleet::loop().wall() - 24h);
    s.manager.edit_status(kueue::kWorkloads, kube::name(s.workload(job)), [&](Json& workload) {
      for (const char* list : {"admissionChecks", "conditions"}) {
        for (Json& it : workload.edit({"status", list}).edit_items()) it.set("lastTransitionTime", long_ago);
      }
    });

    s.proxy(s.w1).down();
    EVENTUALLY(is_unreachable(s, s.w1));
    finish(s.w1, job);
    const auto tries = std::make_shared<std::vector<Instant>>();
    s.proxy(s.w1).set_rule([tries](const http::Request&) {
      tries->push_back(fleet::loop().now());
      return Fault::answer(502);
    });
    s.proxy(s.w1).up();
    EVENTUALLY(state(s.w1, job) == "Complete" && tries->size() >= 2);
    s.proxy(s.w1).set_rule(nullptr);
    // The delay starts below half a second, and has doubled twice by now.
    CHECK(tries->at(1) - tries->at(0) > 500ms);
    CHECK(s.check(job)["state"] == "Ready");

    EVENTUALLY(is_active(s, s.w1) && succeeded(s, job));
    CHECK(s.starts(job) == "w1");
    CHECK_FALSE(retry(s, job));
  }

  TEST_CASE("a job is retried once its only worker has been lost for the timeout, and no sooner") {
    Scenario s({.workers = {"w1"}, .proxied = {"w1"}, .run = {.flags = {"--worker-lost-timeout", "3s"}}});
    const Json job = s.submit();
    running(s, job);
    Instant since = fleet::loop().now();

    SUBCASE("it goes down") { s.proxy(s.w1).down(); }
    SUBCASE("its kubeconfig now leads nowhere") {
      const std::string nowhere = "https://127.0.0.1:" + std::to_string(fleet::reserve_port());
      s.set_kubeconfig(s.w1,
                       with_setting(s.worker_kubeconfig(s.w1), "cluster", Json().set("server", nowhere)));
    }
    SUBCASE("its MultiKueueCluster is deleted") { s.manager.remove(kueue::kMultiKueueClusters, "w1"); }
    SUBCASE("it is down when rayferry starts") {
      s.rayferry.stop();
      s.proxy(s.w1).down();
      since = fleet::loop().now();
      s.rayferry.start();
    }
    EVENTUALLY(s.check(job)["state"] == "Retry" || s.check(job)["retryCount"]);
    CHECK(fleet::loop().now() - since >= 3s);
    CHECK(contains(retry(s, job)["message"].str(), "w1"));
  }

  TEST_CASE("a worker that never answers holds up no other, and turns inactive") {
    Scenario s(replacing_multikueue(
        {.proxied = {"w1"}, .run = {.flags = {"--worker-lost-timeout", "8s"}}, .start = false}));
    const auto stall = [](const http::Request&) { return Fault::stall(); };
    SUBCASE("from the start") {
      s.proxy(s.w1).set_rule(stall);
      s.rayferry.start();
    }
    SUBCASE("behind watches that stay open") {
      s.start();
      s.proxy(s.w1).set_rule(stall);
    }
    const Json job = s.submit({.annotations = Json().set(fakes::kOutcome, "succeed")});
    EVENTUALLY(succeeded(s, job));
    CHECK(s.starts(job) == "w2");
    EVENTUALLY(is_unreachable(s, s.w1));
    CHECK(is_active(s, s.w2));
  }

  TEST_CASE("no change is missed and no cluster turns inactive when watches are cut or expire") {
    Scenario s(replacing_multikueue({.proxied = {"manager", "w1"}}));
    const Json job = run_on_w1(s);
    EVENTUALLY(is_active(s, s.w1));
    const Json before = entry(s, "w1");
    for (const Cluster* cluster : {&s.manager, &s.w1}) s.proxy(*cluster).cut_all_connections();
    s.w1.patch_status(adapter::kRayJobs, "job", Json().set("message", "after a cut"));
    EVENTUALLY(on(s.manager, job)["status"]["message"] == "after a cut");

    for (const Cluster* cluster : {&s.manager, &s.w1}) {
      s.proxy(*cluster).set_rule(expire_each_watch_once());
      s.proxy(*cluster).cut_all_connections();
    }
    finish(s.w1, job);
    EVENTUALLY(succeeded(s, job) && is_clean(s.w1));
    const auto expired = std::ranges::count(s.proxy(s.w1).seen(), Fault::Kind::kAnswer, &proxy::Seen::fault);
    CHECK(expired > 0);
    CHECK(entry(s, "w1") == before);
    CHECK(s.starts(job) == "w1");
    CHECK_FALSE(retry(s, job));
    for (const proxy::Seen& seen : s.proxy(s.w1).seen()) {
      if (is_watch(seen.request)) CHECK(contains(seen.request.target, "allowWatchBookmarks=true"));
    }
  }

  TEST_CASE("a worker without the CRD of one kind is active, and takes the others") {
    Scenario s(
        replacing_multikueue({.workers = {"w2"},
                              .own_clusters = {{.name = "w2",
                                                .crd_folders = fleet::kueue_crd_folders(),
                                                .without_crds = {adapter::kRayServices, fakes::kJobSets}}},
                              .run = {.flags = {"--kinds", "RayJob,RayService"}}}));
    const Json job = s.submit({.annotations = Json().set(fakes::kOutcome, "succeed")});
    EVENTUALLY(succeeded(s, job));
    CHECK(s.starts(job) == "w2");
    CHECK(is_active(s, s.w2));
  }

  TEST_CASE("a job ends on a worker that has been taken off the config, and leaves nothing") {
    const Scenario s;
    const Json job = run_on_w1(s);
    s.set_workers({"w2"});
    s.settle();
    CHECK(s.placed(s.submit({.name = "next"})).name() == "w2");
    CHECK(s.check(job)["state"] == "Ready");

    finish(s.w1, job);
    EVENTUALLY(succeeded(s, job) && is_clean(s.w1));
    CHECK(s.starts(job) == "w1");
  }
}

}  // namespace
}  // namespace rayferry::scenarios
