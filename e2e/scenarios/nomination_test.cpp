#include "e2e/harness/steps.h"

#include "kueue/names.h"

// Who is offered a job, and what the manager's Workload says of the worker that takes it.
namespace rayferry::scenarios {
namespace {

void nominate(const Scenario& s, const Json& job, const std::vector<std::string>& workers) {
  const auto reply =
      apply_status(s, job, "external", Json().set("nominatedClusterNames", Json::strings(workers)));
  REQUIRE_MESSAGE(reply.ok(), reply.error);
}

Json assignment(const Json& workload) { return workload["status"]["admission"]["podSetAssignments"].item(0); }

void assign(const Cluster& cluster, const Json& workload, std::string_view field, const Json& value) {
  cluster.edit_status(kueue::kWorkloads, kube::name(workload), [&](Json& latest) {
    latest.edit({"status", "admission", "podSetAssignments"}).edit_items().at(0).set(field, value);
  });
}

void check_topology_stays_on_w1(const Scenario& s, const Json& job) {
  EVENTUALLY(runs_after(s, job, "w1"));
  CHECK(assignment(s.workload(job))["delayedTopologyRequest"] == "Ready");
  CHECK_FALSE(assignment(s.workload(job))["topologyAssignment"]);
  CHECK(assignment(s.workload_copy(s.w1, job))["topologyAssignment"]);
}

// The job is named like the template that it asks for.
Json submit_with_claim(const Scenario& s, const std::string& name) {
  Json job = s.job({.name = name}, kube::kBatchJobs);
  Json& pod = job.edit({"spec", "template", "spec"});
  pod.edit("resourceClaims").push(Json().set("name", "device").set("resourceClaimTemplateName", name));
  pod.edit("containers").edit_items().at(0).set({"resources", "claims"}, R"([{"name": "device"}])"_json);
  return s.manager.create(job);
}

void check_claims_reach_w2(const Scenario& s, const Json& job) {
  EVENTUALLY(runs_after(s, job, "w2"));
  const Json& pod = job["spec"]["template"]["spec"];
  for (const Json& copied : {on(s.w2, job)["spec"]["template"]["spec"],
                             s.workload_copy(s.w2, job)["spec"]["podSets"].item(0)["template"]["spec"]}) {
    CHECK(copied["resourceClaims"] == pod["resourceClaims"]);
    CHECK(copied["containers"] == pod["containers"]);
  }
}

TEST_SUITE("local") {
  TEST_CASE("incremental placement adds workers round by round, in the config's order") {
    const Scenario s({.w1 = {.cpu = "0"},
                      .w2 = {.cpu = "0"},
                      .workers = {"w2", "w1"},
                      .run = {.placement = "incremental", .flags = {"--incremental-step", "1"}}});
    const Json job = s.submit();
    EVENTUALLY(s.workload_copy(s.w2, job));
    const Json first_offer = s.workload_copy(s.w2, job);
    s.settle();
    CHECK(nominees(s, job) == Json::strings({"w2"}));
    CHECK_FALSE(s.ever_had(s.w1, kueue::kWorkloads));

    s.rayferry.options.flags = {"--incremental-step", "1", "--incremental-round", "1s"};
    s.rayferry.restart();
    EVENTUALLY(offered_to_both(s, job));
    CHECK(nominees(s, job).items().size() == 2);
    CHECK(kube::uid(s.workload_copy(s.w2, job)) == kube::uid(first_offer));

    // With no restart, only the timer can start the second round.
    const Json next = s.submit({.name = "next"});
    EVENTUALLY(offered_to_both(s, next));
    const Json first_round = first_seen(s, s.manager, kueue::kWorkloads, [&](const Json& workload) {
      return kube::controller(workload)["uid"] == kube::uid(next) &&
             workload["status"]["nominatedClusterNames"];
    });
    CHECK(first_round["status"]["nominatedClusterNames"] == Json::strings({"w2"}));
  }

  TEST_CASE("under external placement the offers follow the nominations, and nothing else") {
    Scenario s({.w1 = {.cpu = "0"}, .w2 = {.cpu = "0"}, .proxied = {"w1"}, .run = {.placement = "external"}});
    const Json job = s.submit();
    EVENTUALLY(reserved(s, job));
    s.settle();
    CHECK(names_no_worker(s, job));
    CHECK_FALSE(s.ever_had(s.w1, kueue::kWorkloads));
    CHECK_FALSE(s.ever_had(s.w2, kueue::kWorkloads));

    nominate(s, job, {"w2"});
    EVENTUALLY(s.workload_copy(s.w2, job));
    CHECK_FALSE(s.ever_had(s.w1, kueue::kWorkloads));
    nominate(s, job, {"w1", "w2"});
    EVENTUALLY(offered_to_both(s, job));
    nominate(s, job, {"w1"});
    EVENTUALLY(s.workload_copy(s.w1, job) && !s.workload_copy(s.w2, job));

    s.proxy(s.w1).down();
    const Json next = s.submit({.name = "next"});
    EVENTUALLY(reserved(s, next));
    nominate(s, next, {"w1", "w2"});
    EVENTUALLY(s.workload_copy(s.w2, next));
    s.proxy(s.w1).up();
    EVENTUALLY(offered_to_both(s, next));

    set_condition(s.manager, s.workload(next), {"Unrelated", true, "Unrelated", "by hand"});
    s.settle();
    CHECK(nominees(s, next) == Json::strings({"w1", "w2"}));
    set_cpu_quota(s, s.w2, "1");
    EVENTUALLY(runs_after(s, next, "w2"));
    CHECK(s.workload(next)["status"]["clusterName"] == "w2");
    CHECK(nominees(s, next).items().empty());
  }

  TEST_CASE("under every placement an eviction or a rejection leaves no copy and no worker's name") {
    const Scenario s({.w2 = {.cpu = "0"}, .start = false});
    for (const std::string placement : {"all-at-once", "incremental", "external", "ranked"}) {
      INFO(placement);
      s.rayferry.options = {.placement = placement, .flags = {"--gc-interval", "0"}};
      s.rayferry.restart();
      const Json evicted = s.submit({.name = placement + "-evicted"});
      const Json rejected = s.submit({.name = placement + "-rejected"});
      for (const Json& job : {evicted, rejected}) {
        EVENTUALLY(reserved(s, job));
        if (placement == "external") nominate(s, job, {"w1"});
        EVENTUALLY(runs_after(s, job, "w1"));
      }

      set_active(s, evicted, false);
      set_check(s, rejected, s.id, "Rejected");
      for (const Json& job : {evicted, rejected}) {
        EVENTUALLY(!reserved(s, job) && gone_from(s, s.w1, job) && names_no_worker(s, job));
      }
      s.settle();
      for (const Json& job : {evicted, rejected}) CHECK(names_no_worker(s, job));
    }
  }

  TEST_CASE("no worker is offered a job while its Workload still names an earlier one") {
    Scenario s({.w1 = {.cpu = "0"}, .proxied = {"manager"}});
    s.rayferry.stop();
    const Json job = s.submit();
    EVENTUALLY(reserved(s, job));
    const std::string name = kube::name(s.workload(job));
    s.manager.patch_status(kueue::kWorkloads, name, R"({"nominatedClusterNames": ["w1"]})"_json);
    s.manager.patch_status(kueue::kWorkloads, name,
                           R"({"nominatedClusterNames": null, "clusterName": "w1"})"_json);

    bool held = false;
    s.proxy(s.manager).set_rule([&](const http::Request& request) {
      if (request.method != "PATCH" || !contains(request.target, name)) return proxy::Fault::pass();
      held = true;
      return proxy::Fault::delay();
    });
    s.rayferry.start();
    EVENTUALLY(held);
    s.settle();
    CHECK_FALSE(s.ever_had(s.w1, kueue::kWorkloads));
    CHECK_FALSE(s.ever_had(s.w2, kueue::kWorkloads));

    s.proxy(s.manager).set_rule(nullptr);
    s.proxy(s.manager).release_delayed();
    EVENTUALLY(runs_after(s, job, "w2"));
  }

  TEST_CASE("a delayed topology request turns Ready once the worker has assigned a topology") {
    const Scenario s(all_at_once({.w1 = {.cpu = "0"}, .w2 = {.cpu = "0"}}));
    const Json job = s.submit();
    EVENTUALLY(offered_to_both(s, job));
    s.rayferry.stop();
    set_cpu_quota(s, s.w1, "1");
    EVENTUALLY(kube::is_true(s.workload_copy(s.w1, job), "Admitted"));
    assign(s.manager, s.workload(job), "delayedTopologyRequest", "Pending");
    assign(s.w1, s.workload(job), "topologyAssignment", R"({"levels": ["rack"], "slices": [
      {"domainCount": 1, "valuesPerLevel": [{"universal": "a"}], "podCounts": {"universal": 1}}]})"_json);

    s.rayferry.start();
    check_topology_stays_on_w1(s, job);
  }

  // The real Kueue would want the templates themselves, which it gets below.
  TEST_CASE("references to resource claim templates travel unchanged" *
            doctest::skip(!fleet::env("KUEUE_BIN").empty())) {
    const Scenario s({.w1 = {.cpu = "0"}});
    check_claims_reach_w2(s, submit_with_claim(s, "template"));
  }
}

TEST_SUITE("real-kueue") {
  TEST_CASE("Kueue leaves the topology of a dispatched job to its worker") {
    // Kueue does that only for a check that has MultiKueue's controller name.
    Scenario s(replacing_multikueue(
        {.w2 = {.cpu = "0"}, .node_labels = R"({"example.com/pool": "racks"})"_json, .start = false}));
    for (const Cluster* cluster : {&s.manager, &s.w1}) {
      cluster->create(fakes::object({"kueue.x-k8s.io", "v1beta2", "Topology"}, {"", s.id})
                          .set("spec", R"({"levels": [{"nodeLabel": "example.com/rack"}]})"_json));
      cluster->patch(kueue::kResourceFlavors, s.id, Json().set({"spec", "topologyName"}, s.id));
    }
    const Json node = s.w1.create(R"({"apiVersion": "v1", "kind": "Node",
      "metadata": {"name": "node", "labels": {"example.com/pool": "racks", "example.com/rack": "a"}},
      "status": {"allocatable": {"cpu": "8", "pods": "10"}, "conditions": [{"type": "Ready", "status": "True"}]}})"_json);
    patch(s.w1, node, R"({"spec": {"taints": null}})"_json);
    s.start();

    const Json job = s.manager.create(
        s.job({}, kube::kBatchJobs)
            .set({"spec", "template", "metadata", "annotations", "kueue.x-k8s.io/podset-required-topology"},
                 "example.com/rack"));
    check_topology_stays_on_w1(s, job);
  }

  TEST_CASE("a job runs on the worker that has its resource claim template, and waits if none has") {
    Scenario s(
        all_at_once({.manager = {.gpu = "9"}, .w1 = {.gpu = "9"}, .w2 = {.gpu = "9"}, .start = false}));
    const Json mapping =
        Json().set("name", fakes::kGpu).set("deviceClassNames", Json::strings({"gpu.example.com"}));
    for (const Cluster* cluster : {&s.manager, &s.w1, &s.w2}) {
      s.local(*cluster).restart_kueue(
          {.configuration = Json().set({"resources", "deviceClassMappings"}, Json::array({mapping}))});
    }
    const auto provide = [&](const Cluster& cluster, const std::string& name) {
      cluster.create(R"({"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaimTemplate", "spec": {"spec":
        {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu.example.com"}}]}}}})"_json
                         .set({"metadata", "name"}, name));
    };
    provide(s.manager, "nowhere");
    provide(s.manager, "on-w2");
    provide(s.w2, "on-w2");
    s.start();

    const Json homeless = submit_with_claim(s, "nowhere");
    check_claims_reach_w2(s, submit_with_claim(s, "on-w2"));
    EVENTUALLY(offered_to_both(s, homeless));
    CHECK_FALSE(s.workload(homeless)["status"]["clusterName"]);
  }
}

}  // namespace
}  // namespace rayferry::scenarios
