#include "adapter/ray/resources.h"
#include "base/base64.h"
#include "base/yaml.h"
#include "e2e/harness/tools.h"
#include "kueue/names.h"

// These test the commands `status`, `doctor`, `join`, `leave`, `cordon`, `uncordon` and `drain`.
namespace rayferry::scenarios {
namespace {

using Args = std::vector<std::string>;

const kube::Resource kClusterRoles{"rbac.authorization.k8s.io", "v1", "ClusterRole", "clusterroles"};

std::string succeed(const Scenario& s, const Args& args) {
  const fleet::Outcome outcome = s.cli(args);
  if (outcome.status != 0) FAIL(outcome.out << outcome.err);
  return outcome.out;
}

std::string refusal(const Scenario& s, const Args& args, int status = 1) {
  const fleet::Outcome outcome = s.cli(args);
  CHECK(outcome.status == status);
  CHECK(split(outcome.err, '\n').size() == 1);
  return outcome.err;
}

Json items(const Scenario& s, Args args) {
  args.insert(args.end(), {"-o", "json"});
  return fleet::must(Json::parse(s.cli(args).out))["items"];
}

// Returns a line "CLUSTER OBJECT: FINDING" for each finding. The harness's tokens last a day.
std::string findings(const Scenario& s, const std::string& level, Args args = {}) {
  args.insert(args.begin(), {"doctor", "--expiry-warning", "1h"});
  std::string text;
  const Json all = items(s, args);
  for (const Json& each : all.items()) {
    if (each["level"] == level)
      text += each["cluster"].str() + " " + each["object"].str() + ": " + each["finding"].str() + "\n";
  }
  return text;
}

TEST_SUITE("local") {
  TEST_CASE("join sets a worker up once, and leave undoes it when its jobs have ended") {
    const Scenario s({.workers = {"w1"}});
    const Joiner w2(s, s.w2);
    const auto listed = [&] {
      return s.manager.get(kueue::kMultiKueueConfigs, s.id)["spec"]["clusters"].dump();
    };
    const std::string first = succeed(s, w2.args("join", {"--tier", "0", "--label", "region=east"}));
    CHECK(contains(first, "worker   ClusterRole rayferry-w2 created\n"));
    CHECK(contains(first, "manager  MultiKueueCluster w2 created\n"));
    CHECK(listed() == R"(["w1","w2"])");

    const std::string second = succeed(s, w2.args("join"));
    CHECK_FALSE(contains(second, "created"));
    CHECK_FALSE(contains(second, "configured"));
    CHECK(kube::annotation(entry(s, "w2"), "rayferry.io/tier") == "0");
    CHECK(contains(refusal(s, {"join", "w2", "--worker-kubeconfig", s.w1.kubeconfig_file()}),
                   "another cluster"));
    CHECK(s.w1.get(kClusterRoles, "rayferry-w2").is_null());
    CHECK(s.w2.kubectl({"auth", "can-i", "create", "pods", "--as",
                        "system:serviceaccount:kueue-system:rayferry-w2"})
              .out == "no\n");

    const Json job = s.submit({.annotations = prefixed("cluster-selector", "region=east")});
    CHECK(running(s, job).name() == "w2");
    CHECK(contains(refusal(s, w2.args("leave")), "w2 still has 1 job: RayJob/" + s.id + "/job"));
    CHECK(kube::annotation(entry(s, "w2"), "rayferry.io/cordoned").empty());

    finish(s.w2, job);
    EVENTUALLY(completed(s, job));
    CHECK(contains(succeed(s, w2.args("leave")), "w2 has left."));
    CHECK(is_clean(s.w2));
    CHECK(listed() == R"(["w1"])");
    CHECK(entry(s, "w2").is_null());
    CHECK(s.manager.in(fleet::kKueueNamespace).get(kube::kSecrets, "rayferry-w2").is_null());
    CHECK(s.w2.get(kClusterRoles, "rayferry-w2").is_null());
    CHECK(s.w2.in(fleet::kKueueNamespace).get(kube::kServiceAccounts, "rayferry-w2").is_null());
    CHECK(succeed(s, w2.args("leave")) == "w2 was not a worker.\n");
  }

  TEST_CASE(
      "doctor knows the feature gates that each release of Kueue needs, and the releases that disagree") {
    const Scenario s({.workers = {"w1"}});
    const auto install_kueue = [](const Cluster& cluster, const std::string& release) {
      Json deployment =
          fakes::object(kube::kDeployments, {fleet::kKueueNamespace, "kueue-controller-manager"});
      deployment.set(
          "spec",
          R"({"selector": {"matchLabels": {"app": "kueue"}}, "template": {"metadata": {"labels": {"app": "kueue"}},
          "spec": {"volumes": [{"name": "config", "configMap": {"name": "kueue-manager-config"}}]}}})"_json);
      const Json container = Json::object({{"name", "manager"}, {"image", "kueue:" + release}});
      cluster.apply(deployment.set({"spec", "template", "spec", "containers"}, Json::array({container})));
    };
    s.manager.apply(fakes::object(kube::kConfigMaps, {fleet::kKueueNamespace, "kueue-manager-config"})
                        .set({"data", "controller_manager_config.yaml"},
                             "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\nfeatureGates: "
                             "{MultiKueue: false}"));
    for (const Cluster* cluster : {&s.manager, &s.w1}) install_kueue(*cluster, "v0.19.2");
    CHECK(findings(s, "problem") == "");
    CHECK(contains(findings(s, "note"), "Kueue v0.20 and later do not start with these feature gates"));
    install_kueue(s.manager, "v0.20.1");
    const std::string problems = findings(s, "problem");
    CHECK(contains(problems, "Kueue v0.20.1 does not start with these feature gates"));
    CHECK(contains(
        problems, "w1 Kueue v0.19.2: the manager's is v0.20.1, so Ray jobs with a history server end there"));
  }

  TEST_CASE("join returns only once the controller has connected, and says so if that cannot") {
    Scenario s({.workers = {"w1"}, .proxied = {"w2"}});
    const Joiner w2(s, s.w2);
    proxy::FaultProxy& way = s.proxy(s.w2);
    const Args join = w2.args("join", {"--server", way.url()});
    const auto held = [&] { return !way.seen().empty(); };

    way.set_rule([](const http::Request&) { return proxy::Fault::delay(); });
    Args command = join;
    command.insert(command.begin(), rayferry_binary());
    fleet::Process joining({command, {{"KUBECONFIG", s.manager.kubeconfig_file()}}},
                           fleet::scratch(s.id + "/join"));
    EVENTUALLY(held());
    s.settle();
    CHECK(joining.running());
    way.set_rule(nullptr);
    way.release_delayed();
    CHECK(joining.wait() == 0);
    CHECK(contains(s.rayferry.log(), "connected cluster=w2"));
    CHECK(kube::condition(s.manager.get(kueue::kAdmissionChecks, s.id), "Active")["reason"] == "Active");

    succeed(s, w2.args("leave", {"--force"}));
    way.down();
    const std::string line = refusal(s, w2.args("join", {"--server", way.url(), "--worker-timeout", "3s"}));
    CHECK_MESSAGE(contains(line, "w2 is set up, but the controller has not connected to it"), line);
    CHECK(contains(succeed(s, w2.args("join", {"--server", way.url(), "--multikueue-config", "unused"})),
                   "since no AdmissionCheck leads to w2 yet"));
    s.rayferry.stop();
    CHECK(contains(succeed(s, join), "since no controller holds the Lease"));
  }

  TEST_CASE("a dry run of join changes nothing, and prints objects that make a working worker") {
    Scenario s({.workers = {}, .start = false});
    const Joiner w1(s, s.w1);
    const std::string for_worker = succeed(s, w1.args("join", {"--dry-run", "--only", "worker"}));
    std::string for_manager = succeed(s, w1.args("join", {"--dry-run", "--only", "manager"}));
    CHECK(succeed(s, w1.args("join", {"--dry-run"})) == for_worker + for_manager);
    CHECK(s.w1.get(kClusterRoles, "rayferry-w1").is_null());
    CHECK(entry(s, "w1").is_null());

    REQUIRE(s.w1.in(fleet::kKueueNamespace).kubectl({"apply", "-f", "-"}, for_worker).status == 0);
    const auto token = [&] {
      return s.w1.in(fleet::kKueueNamespace).get(kube::kSecrets, "rayferry-w1-token")["data"]["token"].str();
    };
    EVENTUALLY(!token().empty());
    const auto [before, after] = cut(for_manager, "PUT-THE-TOKEN-HERE");
    for_manager = std::string(before) + from_base64(token()).value() + std::string(after);
    REQUIRE(s.manager.in(fleet::kKueueNamespace).kubectl({"apply", "-f", "-"}, for_manager).status == 0);
    s.start();
    CHECK(running(s, s.submit()).name() == "w1");

    CHECK(contains(succeed(s, w1.args("leave", {"--force"})), "counts as lost"));
    CHECK(entry(s, "w1").is_null());
    CHECK(s.manager.get(kueue::kMultiKueueConfigs, s.id).is_null());
  }

  TEST_CASE("drain waits for a cordoned worker's jobs, or requeues them elsewhere") {
    const Scenario s;
    CHECK(succeed(s, {"cordon", "w2"}) == "w2 cordoned\n");
    CHECK(succeed(s, {"cordon", "w2"}) == "w2 already cordoned\n");
    s.settle();
    const Json brief = s.submit({.name = "brief"});
    const Json endless = s.submit({.name = "endless"}, adapter::kRayClusters);
    EVENTUALLY(s.starts(brief) == "w1" && s.starts(endless) == "w1");
    CHECK(succeed(s, {"uncordon", "w2"}) == "w2 uncordoned\n");

    CHECK(
        contains(refusal(s, {"drain", "w1", "--timeout", "1ms"}), "w1 still has 2 jobs, and stays cordoned"));
    fleet::Process drain({{rayferry_binary(), "drain", "w1", "--kubeconfig", s.manager.kubeconfig_file()}},
                         fleet::scratch(s.id + "/drain"));
    EVENTUALLY(contains(drain.output(), "/endless (it never ends by itself") &&
               contains(drain.output(), "/brief\n"));
    finish(s.w1, brief);
    EVENTUALLY(contains(drain.output(), "/brief is done with w1; 1 left"));
    CHECK(drain.running());

    const std::string requeued = succeed(s, {"drain", "w1", "--requeue"});
    CHECK(contains(requeued, "/endless requeued\n"));
    CHECK(requeued.ends_with("w1 drained\n"));
    CHECK(on(s.w1, endless).is_null());
    CHECK(drain.wait() == 0);
    EVENTUALLY(s.starts(endless) == "w1 w2");
    CHECK(s.starts(brief) == "w1");
    CHECK(std::ranges::none_of(s.runs(), &fleet::Run::overlapped));
  }

  TEST_CASE("status, doctor and explain answer with the controller down and a worker silent") {
    Scenario s({.w1 = {.cpu = "8"}, .proxied = {"w2"}});
    running(s, s.submit({.name = "a", .cpu = "2", .annotations = prefixed("clusters", "w1")}));
    running(s, s.submit({.name = "b", .annotations = prefixed("clusters", "w2")}));
    annotate(s, entry(s, "w1"), "tier", "7");
    succeed(s, {"cordon", "w1"});
    s.rayferry.stop();

    Json w1;
    EVENTUALLY((w1 = items(s, {"status"}).find("name", "w1"))["quota"]["cpu"]["used"] == "2");
    CHECK(w1["quota"]["cpu"]["quota"] == "8");
    CHECK(w1["kubernetes"] == s.w1.call(kube::get_path("/version"))["gitVersion"]);
    CHECK(w1["tier"] == 7);
    CHECK(w1["jobs"] == 1);
    CHECK(contains(succeed(s, {"status"}), "\nw1     Active,Cordoned   v1."));

    s.proxy(s.w2).set_rule([](const http::Request&) { return proxy::Fault::stall(); });
    const Json w2 = items(s, {"status", "--worker-timeout", "1s"}).find("name", "w2");
    CHECK(w2["active"] == false);
    CHECK(w2["problem"] == "no answer in time");
    CHECK(w2["jobs"] == 1);
    CHECK(contains(findings(s, "problem", {"--worker-timeout", "1s"}),
                   "w2 MultiKueueCluster w2: it has not answered in time"));
    CHECK(contains(succeed(s, {"explain", "b", "-n", s.id, "--worker-timeout", "1s"}),
                   "w2 cannot be seen from here"));
    CHECK(contains(refusal(s, {"leave", "w2", "--worker-timeout", "1s"}), "still has 1 job"));
  }

  TEST_CASE("doctor finds nothing in a sound fleet, and then each thing that is broken") {
    Scenario s({.workers = {"w1"}, .proxied = {"w1"}, .start = false});
    CHECK(contains(findings(s, "problem"), "no controller has taken it up"));
    s.start();
    // Kueue activates the queues only after the check has turned active.
    EVENTUALLY(kube::is_true(s.manager.get(kueue::kClusterQueues, s.id), "Active") &&
               kube::is_true(s.manager.get(kueue::kLocalQueues, kQueue), "Active"));
    CHECK(succeed(s, {"doctor", "--expiry-warning", "1h"}).ends_with("No problems.\n"));
    CHECK_FALSE(contains(findings(s, "note"), "not checked"));
    CHECK(contains(findings(s, "problem", {"--expiry-warning", "48h"}), "its credentials expire in 2"));

    const Joiner w2(s, s.w2);
    succeed(s, w2.args("join", {"--without", "logs"}));
    // Advice to give up one right must not grant another again.
    CHECK(contains(
        s.cli({"doctor"}).out,
        "rayferry join w2 --without copying --without interactive --without logs --without dashboard"));
    s.rayferry.stop();
    s.w2.edit(kClusterRoles, "rayferry-w2", [](Json& role) {
      std::erase(role.edit("rules").edit_items()[0].edit("verbs").edit_items(), "delete");
    });
    s.w1.remove(kueue::kLocalQueues, kQueue);
    const Cluster elsewhere = s.manager.in(s.id + "-b");
    s.manager.create(fakes::object(kube::kNamespaces, {"", elsewhere.ns()}));
    s.manager.create(fakes::local_queue({elsewhere.ns(), kQueue}, s.id));
    // This leads to the same cluster as w1, but not through the fault proxy.
    const Json direct = fleet::make_kubeconfig("w1", s.w1.server(), s.w1.ca_pem(),
                                               Json().set("token", s.worker_account(s.w1).token));
    s.manager.create(fakes::kubeconfig_secret({fleet::kKueueNamespace, s.id + "-twin"}, to_yaml(direct)));
    s.manager.create(fakes::multikueue_cluster("w3", s.id + "-twin"));
    s.manager.create(fakes::multikueue_cluster("w4", "no-such-secret"));
    s.set_workers({"w1", "w2", "w5"});
    s.manager.create(fakes::admission_check(s.id + "-stock", fakes::kMultiKueue, s.id));
    Json webhook =
        R"({"name": "managed-by.rayferry.io", "admissionReviewVersions": ["v1"], "sideEffects": "None"})"_json;
    s.manager.create(
        fakes::object({"admissionregistration.k8s.io", "v1", "MutatingWebhookConfiguration"}, {"", s.id})
            .set("webhooks", Json::array({webhook.set({"clientConfig", "url"}, s.proxy(s.w1).url())})));
    s.manager.create(fakes::object(kube::kConfigMaps, {fleet::kKueueNamespace, s.id})
                         .set({"data", "config.yaml"}, "apiVersion: config.kueue.x-k8s.io/v1beta2"));

    EVENTUALLY(s.w2.kubectl({"auth", "can-i", "delete", "workloads", "--as",
                             "system:serviceaccount:kueue-system:rayferry-w2"})
                   .out == "no\n");
    const std::string problems = findings(s, "problem", {"--replace-multikueue"});
    INFO(problems);
    for (const std::string& expected : Args{
             "(manager) Lease kueue-system/rayferry: no controller holds it",
             "(manager) MultiKueueConfig " + s.id + ": it names w5",
             "(manager) AdmissionCheck " + s.id + "-stock: both rayferry and Kueue's MultiKueue serve it",
             "(manager) webhook: it did not set managedBy",
             "w1 LocalQueue " + s.id + "/queue: it is missing",
             "w2 Namespace " + elsewhere.ns() + ": it is missing",
             "w2 permissions: the controller may not delete workloads,",
             "w3 MultiKueueCluster w3: it is the same cluster as w1",
             "w4 MultiKueueCluster w4: it cannot be used",
         }) {
      CHECK_MESSAGE(contains(problems, expected), expected);
    }
    CHECK_FALSE(contains(problems, "w1 Namespace " + s.id + ":"));
    const fleet::Outcome text = s.cli({"doctor"});
    CHECK(text.status == 1);
    CHECK(contains(text.out,
                   "so 'rayferry logs' and 'rayferry dashboard' fail. Fix: run 'rayferry join w2' again.\n"));
  }

  TEST_CASE("an admin's mistake gets an error of one line, and changes nothing") {
    const Scenario s({.start = false});
    const std::string w2 = s.w2.kubeconfig_file();
    const std::tuple<Args, int, const char*> cases[] = {
        {{"cordon", "w9"}, 1, "there is no worker \"w9\""},
        {{"drain", "w9"}, 1, "there is no worker"},
        {{"drain", "w1", "--timeout", "soon"}, 2, "--timeout"},
        {{"doctor", "--expiry-warning", "7d"}, 2, "--expiry-warning"},
        {{"join", "w9"}, 2, "--worker-context"},
        {{"join", "W_9", "--worker-kubeconfig", w2}, 2, "is not a name"},
        {{"join", "w9", "--worker-kubeconfig", w2, "--label", "east"}, 2, "KEY=VALUE"},
        {{"join", "w9", "--worker-kubeconfig", w2, "--label", "two words=east"}, 2, "KEY=VALUE"},
        {{"join", "w9", "--worker-kubeconfig", w2, "--server", "http://127.0.0.1:1"}, 1, "plain HTTP"},
        {{"join", "w9", "--worker-context", "nowhere"}, 1, "nowhere"},
        {{"join", "w9", "--worker-context", "manager"}, 1, "the manager itself"},
        {{"leave", "w1", "--worker-context", "nowhere"}, 1, "nowhere"},
    };
    for (const auto& [args, status, text] : cases) {
      const std::string line = refusal(s, args, status);
      CHECK_MESSAGE(contains(line, text), line);
    }
    CHECK(s.w2.get(kClusterRoles, "rayferry-w9").is_null());
    CHECK(entry(s, "w1")["metadata"]["annotations"].is_null());
  }
}

TEST_SUITE("upstream-crds") {
  TEST_CASE("status and doctor tell an old KubeRay by its CRDs") {
    const Scenario s({.own_clusters = {{.name = "w2",
                                        .crd_folders = {"kueue-v0.19.2", "kuberay-v1.3.2"},
                                        .without_crds = {fakes::kJobSets}}},
                      .start = false});
    const Json workers = items(s, {"status"});
    CHECK(workers.find("name", "w1")["kuberay"] == "1.7+");
    CHECK(workers.find("name", "w2")["kuberay"] == "1.3");
    const std::string notes = findings(s, "note");
    CHECK(contains(notes, "w2 CRD RayJob: it is older than the manager's"));
    CHECK(contains(notes, "w2 CRD JobSet: jobset.x-k8s.io/v1alpha2 is not served"));
    CHECK(contains(findings(s, "note", {"--kubeconfig", s.w2.kubeconfig_file()}),
                   "CRD RayService: it has no spec.managedBy"));
  }
}

}  // namespace
}  // namespace rayferry::scenarios
