#include "e2e/harness/scenario.h"

#include "adapter/ray/resources.h"
#include "kueue/names.h"
#include "testing/resources.h"

// The fleet and the harness themselves, with no controller.
namespace rayferry::scenarios {
namespace {

Cluster reach(const Json& kubeconfig) {
  return {"w1", fleet::write_file(fleet::scratch("kubeconfig"), kubeconfig.dump())};
}

TEST_CASE("a job in a queue with no check is admitted and unsuspended where it is") {
  const Scenario s({.start = false});
  const Json job = s.manager.create(s.local_job());
  CHECK(job["spec"]["suspend"] == true);

  EVENTUALLY(kube::is_true(s.workload(job), "Admitted"));
  EVENTUALLY(!on(s.manager, job)["spec"]["suspend"].boolean());
  CHECK(s.ever_had(s.manager, adapter::kRayJobs));
  CHECK_FALSE(s.ever_had(s.w1, adapter::kRayJobs));
}

TEST_CASE("the history shows an object that has come and gone") {
  const Scenario s({.start = false});
  s.w2.create(tiny_workload("brief", "none"));
  s.w2.purge(kueue::kWorkloads);

  const auto history = s.history(s.w2, kueue::kWorkloads);
  REQUIRE(history.size() >= 2);
  CHECK(kube::name(history.front().after) == "brief");
  CHECK(history.back().after.is_null());
}

TEST_CASE("what a scenario made is gone after it") {
  const Cluster manager = Stage::get().observed("manager").cluster();
  std::string id;
  {
    const Scenario s({.start = false});
    id = s.id;
    s.manager.create(fakes::priority_class(id, 1));
    const Json job =
        s.manager.create(s.local_job().set({"metadata", "finalizers"}, Json::strings({"a.b/stay"})));
    EVENTUALLY(s.workload(job));
  }
  CHECK(manager.in(id).list(adapter::kRayJobs).empty());
  CHECK(manager.in(id).list(kueue::kWorkloads).empty());
  CHECK_FALSE(manager.get(kWorkloadPriorityClasses, id));
  CHECK_FALSE(manager.get(kueue::kClusterQueues, id));
  CHECK_FALSE(manager.get(kueue::kAdmissionChecks, id));
  CHECK_FALSE(manager.get(kueue::kMultiKueueClusters, "w1"));
}

TEST_CASE("a ServiceAccount can do only what it has been granted") {
  const Scenario s({.start = false});
  const auto as = [&](const std::string& token) {
    return reach(fleet::make_kubeconfig("w1", s.w1.server(), s.w1.ca_pem(), Json().set("token", token)));
  };
  CHECK(as(s.w1.token("nobody")).send(kube::get(kueue::kWorkloads, {})).code == 403);
  CHECK(as(s.worker_account(s.w1).token).send(kube::get(kueue::kWorkloads, {})).code == 200);
}

TEST_CASE("the garbage collector deletes what a deleted object owned") {
  const Scenario s({.start = false});
  const Json job = s.manager.create(s.local_job());
  Json owner = Json::object({{"apiVersion", job["apiVersion"]}, {"kind", job["kind"]}});
  owner.set("name", kube::name(job)).set("uid", kube::uid(job));
  const Json owned = s.manager.create(fakes::object(kube::kConfigMaps, {"", "owned"})
                                          .set({"metadata", "ownerReferences"}, Json::array({owner})));

  s.manager.remove(adapter::kRayJobs, kube::name(job));
  EVENTUALLY(!on(s.manager, owned));
}

TEST_CASE("a Workload cannot name a cluster that was never nominated") {
  const Scenario s({.start = false});
  s.manager.create(tiny_workload("w", "none"));
  CHECK_THROWS_WITH(s.manager.patch_status(kueue::kWorkloads, "w", R"({"clusterName": "w1"})"_json),
                    doctest::Contains("clusterName"));
}

TEST_SUITE("local") {
  TEST_CASE("a local job of every kind that ends runs once, and its Workload finishes") {
    for (const auto& kind : {adapter::kRayJobs, kube::kBatchJobs, fakes::kJobSets}) {
      INFO(kind.kind);
      const Scenario s({.start = false});
      const Json job = s.manager.create(s.local_job({}, kind));
      EVENTUALLY(s.starts(job) == "manager");

      finish(s.manager, job);
      EVENTUALLY(kube::condition(s.workload(job), "Finished")["reason"] == "Succeeded");
      CHECK(s.starts(job) == "manager");
      EVENTUALLY(!s.runs().front().active);
    }
  }

  TEST_CASE("a job waits for a worker's quota until another has finished") {
    const Scenario s({.w1 = {.cpu = "1"}, .start = false});
    const Json first = s.w1.create(s.local_job({.name = "first", .queue = kQueue}));
    EVENTUALLY(s.starts(first) == "w1");
    const Json second = s.w1.create(s.local_job({.name = "second", .queue = kQueue}));
    EVENTUALLY(s.w1.list(kueue::kWorkloads).size() == 2);
    CHECK(s.starts(second).empty());

    finish(s.w1, first);
    EVENTUALLY(s.starts(second) == "w1");
  }

  TEST_CASE("an API server comes back with its objects") {
    const Scenario s({.start = false});
    const Json kept = s.w2.create(fakes::object(kube::kConfigMaps, {"", "kept"}));

    s.local(s.w2).stop_api_server();
    CHECK(s.w2.kubectl({"get", "configmap", "kept"}).status == 1);
    s.local(s.w2).start_api_server();
    CHECK(kube::uid(on(s.w2, kept)) == kube::uid(kept));
    const Json job = s.w2.create(s.local_job({.queue = kQueue}));
    EVENTUALLY(s.starts(job) == "w2");
  }

  TEST_CASE("a proxied worker's kubeconfig leads through the fault proxy, with the caller's identity") {
    Scenario s({.proxied = {"w1"}, .start = false});
    const Cluster proxied = reach(s.worker_kubeconfig(s.w1));
    const Json review = R"({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"})"_json;
    CHECK(contains(proxied.create(review)["status"]["userInfo"]["username"].str(), "system:serviceaccount:"));

    s.proxy(s.w1).set_rule([](const http::Request&) { return proxy::Fault::answer(503); });
    CHECK(proxied.send(kube::get_path("/version")).code == 503);
    CHECK(s.w1.send(kube::get_path("/version")).ok());
  }

  TEST_CASE("Kueue can be restarted to evict a job whose pods are never ready") {
    const Scenario s({.start = false});
    s.local(s.manager).restart_kueue({.pods_ready_timeout = 1s});
    const Json job = s.manager.create(s.local_job({.annotations = Json().set(fakes::kHold, "Initializing")}));
    EVENTUALLY(s.workload(job)["status"]["requeueState"]["count"].integer() > 0);
  }
}

TEST_SUITE("upstream-crds") {
  TEST_CASE("a scenario can have a worker with other CRDs") {
    const Scenario s({.own_clusters = {{.name = "w2",
                                        .crd_folders = {"kueue-v0.19.2", "kuberay-v1.2.2"},
                                        .without_crds = {fakes::kJobSets}}},
                      .start = false});
    CHECK_FALSE(s.w2.serves(fakes::kJobSets));
    CHECK(s.w1.create(s.job())["spec"]["managedBy"] == fakes::kMultiKueue);
    CHECK(s.w2.create(s.job())["spec"]["managedBy"].is_null());
  }
}

TEST_SUITE("real-kueue") {
  TEST_CASE("Kueue's own MultiKueue dispatches a job in the same set-up") {
    const Scenario s({.w1 = {.cpu = "0"}, .check_controller = fakes::kMultiKueue, .start = false});
    s.local(s.manager).restart_kueue({.multikueue = true});
    const Json job = s.submit();
    CHECK(s.placed(job).name() == "w2");
    EVENTUALLY(s.starts(job) == "w2");
    s.settle();
    CHECK_FALSE(s.ever_had(s.w1, adapter::kRayJobs));

    finish(s.w2, job);
    EVENTUALLY(kube::is_true(s.workload(job), "Finished"));
    EVENTUALLY(!s.workload_copy(s.w2, job));
  }
}

}  // namespace
}  // namespace rayferry::scenarios
