#include "base/base64.h"
#include "e2e/harness/tools.h"
#include "kueue/names.h"

// These test an admin's recurring chores: new teams, quota, tokens and drains.
namespace rayferry::scenarios {
namespace {

TEST_SUITE("local") {
  TEST_CASE("sync-queues prints or creates what a new team needs on every worker") {
    const Scenario s;
    const std::string team = s.id + "-new";
    s.manager.create(fakes::object(kube::kNamespaces, {"", team}).set({"metadata", "labels", "team"}, "new"));
    s.manager.create(fakes::local_queue({team, "gpus"}, s.id));
    s.manager.create(fakes::local_queue({team, "not-dispatched"}, s.id + "-local"));
    const auto sync = [&](std::vector<std::string> args) {
      args.insert(args.begin(), {rayferry_binary(), "sync-queues"});
      const std::string files =
          join({s.manager.kubeconfig_file(), s.w1.kubeconfig_file(), s.w2.kubeconfig_file()}, ":");
      return fleet::run({args, {{"KUBECONFIG", files}}});
    };
    const Handle removal([&] {
      for (const Cluster* worker : {&s.w1, &s.w2}) worker->in(team).purge(kueue::kLocalQueues);
      s.manager.in(team).purge(adapter::kRayJobs);
      for (const Cluster* cluster : {&s.manager, &s.w1, &s.w2}) cluster->in(team).purge(kueue::kWorkloads);
    });

    const std::string printed = output_of(sync({"w1", "--dry-run"}));
    CHECK(fleet::must(parse_yaml_documents(printed)).size() == 2);
    CHECK(!s.w1.get(kube::kNamespaces, team));
    const fleet::Outcome wrong = sync({"w1", "--worker-context", "w1=w2"});
    CHECK(wrong.status == 1);
    CHECK(contains(wrong.err, "leads to another cluster"));
    CHECK(contains(sync({"--cluster-queue", "typo"}).err, "w2: it has no ClusterQueue \"typo\""));
    CHECK(!s.w2.get(kube::kNamespaces, team));

    CHECK(contains(output_of(sync({})), "w2       LocalQueue " + team + "/gpus created\n"));
    for (const Cluster* worker : {&s.w1, &s.w2}) {
      CHECK(kube::label(worker->get(kube::kNamespaces, team), "team") == "new");
      CHECK(worker->in(team).list(kueue::kLocalQueues).size() == 1);
    }
    CHECK(contains(sync({}).err, "No worker lacks"));
    s.manager.create(s.job({.queue = "gpus"}).set({"metadata", "namespace"}, team));
    const auto job = [&] { return s.manager.in(team).get(adapter::kRayJobs, "job"); };
    EVENTUALLY(job()["status"]["jobStatus"] == "RUNNING");
    s.manager.in(team).remove(adapter::kRayJobs, "job");
    EVENTUALLY(s.w1.in(team).list(adapter::kRayJobs).empty() &&
               s.w2.in(team).list(adapter::kRayJobs).empty());
  }

  TEST_CASE("doctor reports quota that has drifted from the workers', and automation makes it follow them") {
    const Scenario s({.manager = {.cpu = "200", .memory = "2Ti"}, .w1 = {.gpu = "8"}, .w2 = {.gpu = "12"}});
    const auto doctor = [&] { return s.cli({"doctor", "--expiry-warning", "1h"}); };
    CHECK(contains(doctor().out, "it has 0 nvidia.com/gpu in flavor " + s.id + ", and its workers have 20"));
    CHECK(doctor().status == 1);

    s.manager.patch(kueue::kMultiKueueConfigs, s.id, R"({"spec": {"quotaManagement": "Automated"}})"_json);
    CHECK(running(s, s.submit({.gpus = 12})).name() == "w2");
    EVENTUALLY(kube::is_true(s.manager.get(kueue::kClusterQueues, s.id), "MultiKueueManagerQuotaAutomation"));
    CHECK_FALSE(contains(doctor().out, "its workers have"));
  }

  TEST_CASE("join replaces a listed worker's token with no gap, and asks for no config") {
    const Scenario s({.workers = {"w1"}});
    const Joiner w2(s, s.w2);
    output_of(s.cli(w2.args("join")));
    s.manager.create(fakes::multikueue_config(s.id + "-other", {"w1"}));
    s.manager.create(fakes::admission_check(s.id + "-other", kDispatcher, s.id + "-other"));
    const Json job = s.submit({.annotations = prefixed("clusters", "w2")});
    running(s, job);
    const Cluster secrets = s.w2.in(fleet::kKueueNamespace);
    const auto tokens = [&] { return secrets.list(kube::kSecrets, "rayferry.io/made-by=join"); };
    const Json old = tokens().at(0);

    output_of(s.cli(w2.args("join", {"--rotate-token"})));
    REQUIRE(tokens().size() == 1);
    CHECK(tokens().at(0)["data"]["token"] != old["data"]["token"]);
    CHECK_FALSE(contains(output_of(s.cli(w2.args("join"))), "configured"));
    finish(s.w2, job);
    EVENTUALLY(completed(s, job));
    CHECK(s.starts(job) == "w2");
    CHECK_FALSE(contains(s.rayferry.log(), "Unauthorized"));
    CHECK(s.manager.get(kueue::kMultiKueueConfigs, s.id + "-other")["spec"]["clusters"].items().size() == 1);
    output_of(s.cli(w2.args("leave")));
    EVENTUALLY(tokens().empty());
  }

  TEST_CASE("the old token stays valid until a controller has used the new one") {
    const Scenario s({.workers = {"w1"}});
    const Joiner w2(s, s.w2);
    output_of(s.cli(w2.args("join")));
    s.rayferry.stop();
    const fleet::Outcome outcome = s.cli(w2.args("join", {"--rotate-token", "--worker-timeout", "3s"}));
    CHECK(contains(outcome.err, "the old one stays valid"));
    CHECK(s.w2.in(fleet::kKueueNamespace).list(kube::kSecrets, "rayferry.io/made-by=join").size() == 2);
    output_of(s.cli(w2.args("leave")));
  }

  TEST_CASE("drain --requeue first names the jobs that have nowhere else to go") {
    const Scenario s({.manager = {.gpu = "16"}, .w1 = {.gpu = "12"}, .w2 = {.gpu = "4"}});
    const Json first = prefixed("clusters", "w1,w2");
    running(s, s.submit({.name = "large", .gpus = 8}));
    CHECK(running(s, s.submit({.name = "small", .gpus = 4, .annotations = first})).name() == "w1");
    const std::string said = output_of(s.cli({"drain", "w1", "--requeue"}));
    const std::size_t warning =
        said.find("/large has nowhere else to go (w2: even when idle it has too little quota");
    CHECK(warning < said.find(" requeued"));
    CHECK_FALSE(contains(said, "/small has nowhere"));
  }
}

}  // namespace
}  // namespace rayferry::scenarios
