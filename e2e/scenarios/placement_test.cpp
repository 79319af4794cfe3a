#include "e2e/harness/steps.h"

#include "adapter/ray/resources.h"
#include "kueue/names.h"

// Where `ranked` sends a job, and what it costs.
namespace rayferry::scenarios {
namespace {

void label(const Scenario& s, const std::string& worker, const std::string& key, const Json& value) {
  s.manager.patch(kueue::kMultiKueueClusters, worker, Json().set({"metadata", "labels", key}, value));
}

// Starts the controller, with w1 in the lower tier.
void start_preferring_w1(Scenario& s) {
  annotate(s, entry(s, "w1"), "tier", "0");
  s.start();
}

// Lets the controller work with jobs and Workloads on that worker, and see nothing else.
void hide_queues(const Scenario& s, const Cluster& worker) {
  const kube::Resource roles{"rbac.authorization.k8s.io", "v1", "ClusterRole", "clusterroles"};
  const kube::Resource bindings{roles.group, "v1", "ClusterRoleBinding", "clusterrolebindings"};
  worker.create(fakes::object(roles, {"", s.id}).set("rules", R"([
    {"apiGroups": ["ray.io", "batch", "jobset.x-k8s.io"], "resources": ["*"], "verbs": ["*"]},
    {"apiGroups": ["kueue.x-k8s.io"], "resources": ["workloads", "workloads/status"], "verbs": ["*"]}])"_json));
  const Json account = Json::object({{"kind", "ServiceAccount"}, {"name", "limited"}, {"namespace", s.id}});
  worker.create(fakes::object(bindings, {"", s.id})
                    .set("roleRef", Json::object({{"kind", roles.kind}, {"name", s.id}}))
                    .set("subjects", Json::array({account})));
  const Json user = Json().set("token", worker.token("limited"));
  s.set_kubeconfig(worker,
                   fleet::make_kubeconfig(worker.name(), Stage::get().observed(worker.name()).address(),
                                          worker.ca_pem(), user));
}

TEST_CASE("ranked counts offers in flight, so a burst fills the workers with one offer per job") {
  Scenario s({.w1 = {.cpu = "2"}, .w2 = {.cpu = "4"}, .start = false});
  s.start();
  s.rayferry.stop();
  std::vector<Json> jobs;
  for (const char* name : {"a", "b", "c", "d", "e", "f"}) jobs.push_back(s.submit({.name = name}));
  for (const Json& job : jobs) EVENTUALLY(kube::is_true(s.workload(job), "QuotaReserved"));
  s.rayferry.start();

  for (const Json& job : jobs) s.placed(job);
  for (const Json& job : jobs) CHECK(offers(s, s.w1, job) + offers(s, s.w2, job) == 1);
}

TEST_CASE("a lower tier fills first, and a job's own order goes before tiers") {
  Scenario s({.w1 = {.cpu = "2"}, .start = false});
  start_preferring_w1(s);

  CHECK(s.placed(s.submit({.name = "first"})).name() == "w1");
  CHECK(s.placed(s.submit({.name = "choosy", .annotations = prefixed("clusters", "w2, w1")})).name() == "w2");
  CHECK(s.placed(s.submit({.name = "second"})).name() == "w1");
  CHECK(s.placed(s.submit({.name = "third"})).name() == "w2");
  CHECK(s.placed(s.submit({.name = "flexible", .annotations = prefixed("clusters", "w1,w2")})).name() ==
        "w2");
}

TEST_CASE("ranked knows about GPUs, flavors' node labels and borrowing") {
  Scenario s({.manager = {.gpu = "8"}, .w1 = {.cpu = "4"}, .w2 = {.cpu = "4", .gpu = "2"}, .start = false});
  s.w1.patch(kueue::kResourceFlavors, s.id, R"({"spec": {"nodeLabels": {"zone": "east"}}})"_json);
  s.w2.patch(kueue::kResourceFlavors, s.id, R"({"spec": {"nodeLabels": {"zone": "west"}}})"_json);
  set_queue(s, s.w2, {.cpu = "4", .gpu = "2", .cohort = s.id});
  s.w2.create(fakes::cluster_queue({.name = s.id + "-lender", .flavor = s.id, .cpu = "8", .cohort = s.id}));
  start_preferring_w1(s);

  Json western = s.job({.name = "western"});
  western.set({"spec", "rayClusterSpec", "headGroupSpec", "template", "spec", "nodeSelector", "zone"},
              "west");
  for (const Json& job : {s.job({.name = "gpu", .gpus = 1}), western, s.job({.name = "large", .cpu = "9"})}) {
    INFO(kube::name(job));
    CHECK(s.placed(s.manager.create(job)).name() == "w2");
  }
  CHECK_FALSE(s.ever_had(s.w1, kueue::kWorkloads));
}

TEST_CASE("a job's clusters and cluster-selector narrow its choice, whatever the placement") {
  for (const char* placement : {"ranked", "all-at-once", "incremental"}) {
    INFO(std::string(placement));
    Scenario s({.run = {.placement = placement}, .start = false});
    label(s, "w1", "region", "us");
    label(s, "w2", "region", "eu");
    start_preferring_w1(s);

    CHECK(s.placed(s.submit({.name = "named", .annotations = prefixed("clusters", "w2")})).name() == "w2");
    const Json selective = s.submit({.annotations = prefixed("cluster-selector", "region in (eu, asia)")});
    CHECK(s.placed(selective).name() == "w2");
    CHECK_FALSE(s.ever_had(s.w1, kueue::kWorkloads));
  }
}

TEST_CASE("a config's cluster-selector adds the clusters that match, as their labels change") {
  Scenario s({.w1 = {.cpu = "0"}, .workers = {"w1"}});
  s.connect(s.w2);
  annotate(s, s.manager.get(kueue::kMultiKueueConfigs, s.id), "cluster-selector", "pool=" + s.id);
  const Json job = s.submit();
  EVENTUALLY(contains(reason(s, job), "w1: "));
  CHECK_FALSE(contains(reason(s, job), "w2"));

  label(s, "w2", "pool", s.id);
  CHECK(s.placed(job).name() == "w2");
}

TEST_CASE("ranked moves on from a worker that has room and yet declines") {
  Scenario s({.start = false});
  s.w1.patch(kueue::kClusterQueues, s.id, R"({"spec": {"namespaceSelector": null}})"_json);
  start_preferring_w1(s);
  const Json job = s.submit();

  CHECK(s.placed(job).name() == "w2");
  CHECK(offers(s, s.w1, job) == 1);
  EVENTUALLY(is_clean(s.w1));
}

TEST_CASE("ranked moves on from a worker that reserves quota and never admits") {
  Scenario s({.start = false});
  const Json check = s.w1.create(fakes::admission_check(s.id, "example.com/nobody"));
  s.w1.edit_status(kueue::kAdmissionChecks, s.id, [](Json& object) {
    object = kube::with_condition(object, {"Active", true, "Active", "active"}, fleet::loop().wall());
  });
  set_queue(s, s.w1, {.checks = {s.id}});
  start_preferring_w1(s);
  const Json job = s.submit();

  CHECK(s.placed(job).name() == "w2");
  CHECK(offers(s, s.w1, job) == 1);
  EVENTUALLY(is_clean(s.w1));
}

TEST_SUITE("local") {
  TEST_CASE("ranked makes one offer, to the worker with the most free quota") {
    const Scenario s({.w1 = {.cpu = "4"}, .w2 = {.cpu = "8"}});
    const Json job = s.submit();

    CHECK(running(s, job).name() == "w2");
    CHECK(offers(s, s.w2, job) == 1);
    CHECK(offers(s, s.w1, job) == 0);
  }

  TEST_CASE("ranked counts what a worker's own users have taken") {
    Scenario s({.w1 = {.cpu = "4"}, .w2 = {.cpu = "8"}, .start = false});
    occupy(s, s.w2, "8");
    s.start();
    const Json job = s.submit();

    CHECK(s.placed(job).name() == "w1");
    CHECK(offers(s, s.w2, job) == 0);
  }

  TEST_CASE("a cordoned worker gets nothing new, and finishes what it has") {
    Scenario s({.start = false});
    start_preferring_w1(s);
    const Json old = s.submit({.name = "old"});
    REQUIRE(running(s, old).name() == "w1");

    annotate(s, entry(s, "w1"), "cordoned", "true");
    s.settle();
    const Json pinned = s.submit({.name = "pinned", .annotations = prefixed("clusters", "w1")});
    EVENTUALLY(contains(reason(s, pinned), "cordoned"));
    CHECK(s.placed(s.submit({.name = "free"})).name() == "w2");
    finish(s.w1, old);
    EVENTUALLY(completed(s, old));
    CHECK(offers(s, s.w1, pinned) == 0);

    annotate(s, entry(s, "w1"), "cordoned", nullptr);
    CHECK(s.placed(pinned).name() == "w1");
  }

  TEST_CASE("the worker where an attempt has just failed ranks last") {
    Scenario s({.start = false});
    start_preferring_w1(s);
    const Json job = s.submit();
    REQUIRE(running(s, job).name() == "w1");

    s.w1.remove(adapter::kRayJobs, kube::name(job));
    EVENTUALLY(on(s.w2, job));
    CHECK(offers(s, s.w1, job) == 1);
  }

  TEST_CASE("a backlog keeps few offers, and starts in order of priority wherever room appears") {
    Scenario s({.w1 = {.cpu = "1"}, .w2 = {.cpu = "1"}, .start = false});
    s.manager.create(fakes::priority_class(s.id, 100));
    const Json own1 = occupy(s, s.w1, "1");
    const Json own2 = occupy(s, s.w2, "1");
    s.start();
    std::vector<Json> backlog;
    for (const char* name : {"a", "b", "c", "d", "e", "f"}) backlog.push_back(s.submit({.name = name}));
    const Json urgent = s.submit({.name = "urgent", .priority_class = s.id});
    for (const Json& job : backlog) EVENTUALLY(contains(reason(s, job), "w1"));
    EVENTUALLY(s.workload_copy(s.w2, urgent));

    // A worker keeps its own Workload, and an offer for the first job of each priority.
    for (const Cluster* worker : {&s.w1, &s.w2}) EVENTUALLY(worker->list(kueue::kWorkloads).size() <= 3);
    // A job whose offer is just being withdrawn can be overtaken. Offers come and go while the status of a
    // ClusterQueue lags, so room appears only once both statuses are up to date.
    const auto is_at_rest = [&](const Cluster& worker, const Json& next) {
      const Json status = worker.get(kueue::kClusterQueues, s.id)["status"];
      const auto pending = std::ranges::count_if(worker.list(kueue::kWorkloads), [](const Json& workload) {
        return !kube::is_true(workload, "QuotaReserved");
      });
      const bool is_nominated = std::ranges::count(nominees(s, next).items(), Json(worker.name())) > 0;
      return status["admittedWorkloads"] == 1 && status["pendingWorkloads"].integer() == pending &&
             is_nominated == s.workload_copy(worker, next).is_object();
    };
    const auto await_rest = [&](const Json& next) {
      EVENTUALLY(is_at_rest(s.w1, next) && is_at_rest(s.w2, next));
      s.settle();
      EVENTUALLY(is_at_rest(s.w1, next) && is_at_rest(s.w2, next));
    };
    await_rest(urgent);
    finish(s.w2, own2);
    CHECK(running(s, urgent).name() == "w2");
    await_rest(backlog[0]);
    finish(s.w1, own1);
    CHECK(running(s, backlog[0]).name() == "w1");
    await_rest(backlog[1]);
    finish(s.w2, urgent);
    CHECK(s.placed(backlog[1]).name() == "w2");
  }

  TEST_CASE("where only our jobs fill the workers, a backlog waits with no offers, by priority") {
    const Scenario s({.w1 = {.cpu = "1"}, .workers = {"w1"}});
    s.manager.create(fakes::priority_class(s.id, 100));
    const Json first = s.submit({.name = "first"});
    running(s, first);
    const Json plain = s.submit({.name = "plain"});
    EVENTUALLY(contains(reason(s, plain), "w1: "));
    const Json urgent = s.submit({.name = "urgent", .priority_class = s.id});
    EVENTUALLY(contains(reason(s, urgent), "w1: "));

    finish(s.w1, first);
    running(s, urgent);
    CHECK(offers(s, s.w1, plain) == 0);
    finish(s.w1, urgent);
    running(s, plain);
  }

  TEST_CASE("a full worker can preempt for a job of higher priority, and the victim runs again") {
    const Scenario s({.w1 = {.cpu = "1", .preempts = true}, .w2 = {.cpu = "0"}});
    for (const Cluster* cluster : {&s.manager, &s.w1}) cluster->create(fakes::priority_class(s.id, 100));
    const Json victim = s.submit({.name = "victim"});
    running(s, victim);

    const Json urgent = s.submit({.name = "urgent", .priority_class = s.id});
    CHECK(running(s, urgent).name() == "w1");
    EVENTUALLY(!on(s.w1, victim));
    finish(s.w1, urgent);
    CHECK(running(s, victim).name() == "w1");
  }

  TEST_CASE("with no permission to read the workers' queues, ranked works on offers alone") {
    Scenario s({.w1 = {.cpu = "1"}, .w2 = {.cpu = "1"}, .start = false});
    hide_queues(s, s.w1);
    hide_queues(s, s.w2);
    start_preferring_w1(s);

    CHECK(s.placed(s.submit({.name = "first"})).name() == "w1");
    const Json second = s.submit({.name = "second"});
    CHECK(running(s, second).name() == "w2");
    CHECK(offers(s, s.w1, second) == 1);

    const Json third = s.submit({.name = "third"});
    EVENTUALLY(contains(reason(s, third), "not enough free quota for cpu"));
    finish(s.w2, second);
    CHECK(s.placed(third).name() == "w2");
  }

  TEST_CASE("a finished copy is kept as long as the flag or the job says, and holds no quota") {
    const Scenario s({.manager = {.cpu = "1"},
                      .w1 = {.cpu = "1"},
                      .workers = {"w1"},
                      .run = {.flags = {"--keep-finished", "1h", "--gc-interval", "200ms"}}});
    const auto run = [&](const std::string& name, const Json& annotations) {
      Json job = s.submit({.name = name, .annotations = annotations});
      finish(running(s, job), job);
      EVENTUALLY(completed(s, job));
      return job;
    };
    const Json kept = run("kept", {});
    const Json brief = run("brief", prefixed("keep-finished", "1s"));

    EVENTUALLY(!on(s.w1, brief));
    CHECK(state(s.w1, kept) == "Complete");
    CHECK_FALSE(kube::deleting(on(s.w1, kept)));
    s.manager.remove(adapter::kRayJobs, "kept");
    EVENTUALLY(is_clean(s.w1) && !on(s.w1, kept));
  }

  TEST_CASE("ranked moves on from a worker that refuses the offer, or never answers it") {
    for (const auto& fault : {proxy::Fault::answer(403), proxy::Fault::stall()}) {
      Scenario s({.proxied = {"w1"}, .start = false});
      start_preferring_w1(s);
      s.proxy(s.w1).set_rule([&](const http::Request& request) {
        return request.method == "GET" ? proxy::Fault::pass() : fault;
      });

      CHECK(s.placed(s.submit()).name() == "w2");
      CHECK_FALSE(writes(s, s.w1).empty());
    }
  }

  TEST_CASE("a worker that does not serve the job's kind gets no offer") {
    Scenario s({.own_clusters = {{.name = "w1",
                                  .crd_folders = fleet::kueue_crd_folders(),
                                  .without_crds = {fakes::kJobSets}}},
                .start = false});
    start_preferring_w1(s);

    CHECK(s.placed(s.submit({}, fakes::kJobSets)).name() == "w2");
    const Json pinned =
        s.submit({.name = "pinned", .annotations = prefixed("clusters", "w1")}, fakes::kJobSets);
    EVENTUALLY(contains(reason(s, pinned), "JobSet"));
    CHECK_FALSE(s.ever_had(s.w1, kueue::kWorkloads));
  }
}

}  // namespace
}  // namespace rayferry::scenarios
