#include <set>

#include "adapter/ray/resources.h"
#include "base/url.h"
#include "e2e/harness/steps.h"
#include "kueue/names.h"

// A job's way from the manager to a worker, and its status's way back.
namespace rayferry::scenarios {
namespace {

using proxy::Fault;

constexpr const char* kPrebuilt = "kueue.x-k8s.io/prebuilt-workload-name";
// This admission check is another controller's, and a test answers it itself.
constexpr const char* kGate = "e2e-gate";

void add_gate(const Cluster& cluster) {
  set_condition(cluster, cluster.create(fakes::admission_check(kGate, "example.com/gate")),
                {"Active", true, "Active", "for a test"});
}

// Leaves out the renewals of the Lease, and the writes that `settle` causes.
std::string writes_through(const proxy::FaultProxy& proxy) {
  std::string all;
  for (const auto& [request, fault, status] : proxy.seen()) {
    if (request.method == "GET" || contains(request.target, "/leases")) continue;
    if (contains(request.target + request.body, "sentinel-")) continue;
    all += request.method + " " + request.target + "\n";
  }
  return all;
}

// Holds back the writes whose target has `part`, until `let_through`.
void hold_writes(proxy::FaultProxy& proxy, const std::string& part) {
  proxy.set_rule([part](const http::Request& request) {
    return request.method != "GET" && contains(request.target, part) ? Fault::delay() : Fault::pass();
  });
}

bool is_holding(const proxy::FaultProxy& proxy) {
  return std::ranges::any_of(proxy.seen(), [](const proxy::Seen& seen) {
    return seen.fault == Fault::Kind::kDelay && seen.status == 0;
  });
}

void let_through(proxy::FaultProxy& proxy) {
  proxy.set_rule(nullptr);
  proxy.release_delayed();
}

// This suite holds rayferry to what MultiKueue does, so it runs rayferry in the same way.
TEST_SUITE("any-controller") {
  TEST_CASE("a job is offered only once it has quota and its other checks are ready") {
    Scenario s(like_multikueue(
        {.manager = {.cpu = "0", .checks = {kGate}}, .w1 = {.cpu = "0"}, .w2 = {.cpu = "0"}}));
    add_gate(s.manager);
    const Json job = s.submit();
    const auto require_no_offer = [&] {
      s.settle();
      CHECK_FALSE(nominees(s, job));
      CHECK_FALSE(s.ever_had(s.w1, kueue::kWorkloads));
      CHECK_FALSE(s.ever_had(s.w2, kueue::kWorkloads));
    };
    EVENTUALLY(s.check(job));
    require_no_offer();

    set_cpu_quota(s, s.manager, "1");
    EVENTUALLY(kube::is_true(s.workload(job), "QuotaReserved"));
    require_no_offer();

    set_check(s, job, kGate, "Ready");
    for (const Cluster* worker : {&s.w1, &s.w2}) {
      EVENTUALLY(s.workload_copy(*worker, job));
      const Json copy = s.workload_copy(*worker, job);
      const Json gates = Json::array({Json().set("name", fakes::kMultiKueue)});
      CHECK(copy["spec"] == Json(s.workload(job)["spec"]).set("preemptionGates", gates));
      CHECK(kube::label(copy, kOrigin) == "multikueue");
      CHECK(kube::label(copy, "kueue.x-k8s.io/job-uid").empty());
      CHECK_FALSE(copy["metadata"]["ownerReferences"]);
      CHECK_FALSE(copy["metadata"]["finalizers"]);
      CHECK_FALSE(copy["status"]["admission"]);
      CHECK_FALSE(s.ever_had(*worker, adapter::kRayJobs));
    }
    CHECK(std::ranges::is_permutation(nominees(s, job).items(), Json::strings({"w1", "w2"}).items()));
  }

  TEST_CASE("the worker that admits first gets the job, whoever reserved quota first") {
    const Scenario s(like_multikueue({.w1 = {.checks = {kGate}}, .w2 = {.cpu = "0"}}));
    add_gate(s.w1);
    const Json job = s.submit();
    EVENTUALLY(kube::is_true(s.workload_copy(s.w1, job), "QuotaReserved") && s.workload_copy(s.w2, job));
    s.settle();
    CHECK(s.check(job)["state"] == "Pending");
    CHECK(s.workload_copy(s.w1, job));
    CHECK(s.workload_copy(s.w2, job));
    CHECK_FALSE(s.ever_had(s.w2, adapter::kRayJobs));

    set_cpu_quota(s, s.w2, "1");
    CHECK(s.placed(job).name() == "w2");
    CHECK(contains(s.check(job)["message"].str(), "w2"));
    CHECK(nominees(s, job).items().empty());
    EVENTUALLY(!s.workload_copy(s.w1, job));
    EVENTUALLY(event(s.manager, s.workload(job), "MultiKueue")["type"] == "Normal");
    CHECK_FALSE(s.ever_had(s.w1, adapter::kRayJobs));
  }

  TEST_CASE("an offer that a worker's own check turns down is withdrawn, and made again later") {
    const Scenario s(like_multikueue({.w1 = {.checks = {kGate}}, .workers = {"w1"}}));
    add_gate(s.w1);
    const Json job = s.submit();
    const auto answer = [&](const char* state) {
      EVENTUALLY(kube::is_true(s.workload_copy(s.w1, job), "QuotaReserved") &&
                 s.workload_copy(s.w1, job)["status"]["admissionChecks"].item(0));
      s.w1.edit_status(kueue::kWorkloads, kube::name(s.workload(job)), [&](Json& offer) {
        offer.edit({"status", "admissionChecks"}).edit_items().at(0).set("state", state);
      });
    };
    answer("Retry");
    EVENTUALLY(contains(reason(s, job), "evicted the offer") && !s.workload_copy(s.w1, job));
    answer("Ready");
    CHECK(s.placed(job).name() == "w1");
    CHECK(offers(s, s.w1, job) == 2);
  }

  TEST_CASE("a job's copy has its labels, annotations and spec, and nothing else of the manager's") {
    const Scenario s(like_multikueue({.w2 = {.cpu = "0"}, .node_labels = Json().set("pool", "blue")}));
    const Json owner = s.manager.create(fakes::object(kube::kConfigMaps, {"", "owner"}));
    Json wanted = s.job({.annotations = Json().set("example.com/note", "é \"x\"\n")});
    wanted.edit("metadata")
        .set({"labels", "team"}, "vision")
        .set("finalizers", Json::strings({"example.com/stay"}))
        .edit("ownerReferences")
        .push(Json::object(
            {{"apiVersion", "v1"}, {"kind", "ConfigMap"}, {"name", "owner"}, {"uid", kube::uid(owner)}}));
    const Json job = s.manager.create(wanted);
    s.placed(job);

    const Json copy = s.history(s.w1, adapter::kRayJobs).front().after;
    // By this annotation the pods of an attempt are found, even where Kueue does not set it.
    const Json named = fakes::edit_templates(job, [&](auto&&, auto&&, Json& pod) {
      pod.set({"metadata", "annotations", kueue::kWorkloadAnnotation}, kube::name(s.workload(job)));
    });
    CHECK(copy["spec"] == Json(named["spec"]).erase("managedBy"));
    CHECK(copy["spec"]["suspend"] == true);
    CHECK(kube::label(copy, "team") == "vision");
    CHECK(kube::label(copy, fakes::kQueueLabel) == kQueue);
    CHECK(kube::label(copy, kOrigin) == "multikueue");
    CHECK(kube::annotation(copy, "example.com/note") == kube::annotation(job, "example.com/note"));
    CHECK(kube::annotation(copy, kPrebuilt) == kube::name(s.workload(job)));
    CHECK(kube::annotation(copy, "rayferry.io/job-uid") == kube::uid(job));
    CHECK(kube::annotation(copy, "rayferry.io/attempt").empty());
    CHECK(std::ranges::is_permutation(copy["metadata"]["finalizers"].items(),
                                      Json::strings({"rayferry.io/result", "foregroundDeletion"}).items()));
    CHECK_FALSE(copy["metadata"]["ownerReferences"]);
    CHECK_FALSE(copy["status"]);
    EVENTUALLY(kube::controller(s.workload_copy(s.w1, job))["uid"] == kube::uid(copy));
  }

  TEST_CASE("a Workload's name that is too long for a label still ties the copies together") {
    const Scenario s(like_multikueue({.w2 = {.cpu = "0"}}));
    const Json job = s.submit({.name = std::string(53, 'x')}, adapter::kRayClusters);
    const Json copy = on(s.placed(job), job);
    const std::string workload = kube::name(s.workload(job));
    REQUIRE(workload.size() > 63);
    CHECK(kube::annotation(copy, kPrebuilt) == workload);
    CHECK(kube::label(copy, kPrebuilt).empty());
    EVENTUALLY(kube::controller(s.workload_copy(s.w1, job))["uid"] == kube::uid(copy));
  }

  TEST_CASE("a worker derives the manager's pod sets from a spec that adds containers") {
    const Scenario s(like_multikueue({.w2 = {.cpu = "0"}}));
    const Json elastic = Json().set("kueue.x-k8s.io/elastic-job", "true");
    for (const Json& wanted : {s.job({.name = "submitter"}).set({"spec", "submissionMode"}, "K8sJobMode"),
                               s.job({.name = "sidecar"}).set({"spec", "submissionMode"}, "SidecarMode"),
                               s.job({.name = "autoscaler", .annotations = elastic})
                                   .set({"spec", "rayClusterSpec", "enableInTreeAutoscaling"}, true)}) {
      INFO(kube::name(wanted));
      const Json job = s.manager.create(wanted);
      s.placed(job);
      // A worker's Kueue starts a job only if it matches its Workload.
      EVENTUALLY(!on(s.w1, job)["spec"]["suspend"].boolean());
      const Json pod_sets = s.workload(job)["spec"]["podSets"];
      CHECK(s.workload_copy(s.w1, job)["spec"]["podSets"] == pod_sets);
      CHECK(pod_sets.items().size() + pod_sets.item(0)["template"]["spec"]["containers"].items().size() == 3);
      CHECK_FALSE(past_check(s, kube::name(s.workload(job)), "Retry"));
    }
  }

  TEST_CASE("a job's status is mirrored, and its copies go with it at once") {
    const Scenario s(like_multikueue({.run = {.flags = {"--gc-interval", "0"}}}));
    // The real KubeRay takes its time over this state anyway.
    const Json job = s.submit({.annotations = Json().set(fakes::kHold, "Initializing")});
    const Cluster& worker = s.placed(job);
    EVENTUALLY(state(s.manager, job) == "Initializing" && !worker.list(adapter::kRayClusters).empty());
    EVENTUALLY(on(s.manager, job)["status"] == on(worker, job)["status"]);

    s.manager.remove(adapter::kRayJobs, kube::name(job));
    EVENTUALLY(is_clean(s.w1) && is_clean(s.w2) && worker.list(adapter::kRayClusters).empty());
    for (const Change& change : s.history(worker, adapter::kRayJobs)) {
      CHECK_FALSE(kube::has_finalizer(change.after, "orphan"));
    }
  }

  TEST_CASE("a worker that joins the config is offered the jobs that wait") {
    Scenario s(like_multikueue({.w1 = {.cpu = "0"}, .workers = {"w1"}}));
    const Json job = s.submit();
    EVENTUALLY(s.workload_copy(s.w1, job));
    CHECK(nominees(s, job) == Json::strings({"w1"}));

    s.connect(s.w2);
    s.set_workers({"w1", "w2"});
    CHECK(s.placed(job).name() == "w2");
  }
}

TEST_SUITE("local") {
  TEST_CASE("a job that is managed by another controller is rejected, with both names") {
    const Scenario s;
    const Json absent = s.manager.create(s.job({.name = "absent"}).erase({"spec", "managedBy"}));
    const Json other = s.submit({.name = "other", .managed_by = "ray.io/kuberay-operator"});
    CHECK(contains(rejection(s, absent), fakes::kMultiKueue));
    const std::string message = rejection(s, other);
    CHECK(contains(message, fakes::kMultiKueue));
    CHECK(contains(message, "ray.io/kuberay-operator"));
    EVENTUALLY(event(s.manager, s.workload(other), "MultiKueue")["type"] == "Warning");
    CHECK_FALSE(s.ever_had(s.w1, kueue::kWorkloads));
    CHECK_FALSE(s.ever_had(s.w2, kueue::kWorkloads));
  }

  TEST_CASE("a RayJob runs to its end on a worker, in the default mode and in place of MultiKueue") {
    struct Case {
      bool replace_multikueue;
      const char *origin, *outcome, *state, *reason;
    };
    for (const Case& c : {Case{true, "multikueue", "succeed", "Complete", "Succeeded"},
                          Case{true, "multikueue", "fail", "Failed", "Failed"},
                          Case{false, "rayferry", "succeed", "Complete", "Succeeded"}}) {
      INFO(std::string(c.origin), " ", std::string(c.outcome));
      const Scenario s({.run = {.replace_multikueue = c.replace_multikueue}});
      const Json job = s.submit();
      const Cluster& worker = s.placed(job);
      running(s, job);
      EVENTUALLY(on(s.manager, job)["status"] == on(worker, job)["status"]);
      CHECK(kube::label(on(worker, job), kOrigin) == c.origin);
      CHECK(kube::is_true(entry(s, worker.name()), "Active") == c.replace_multikueue);

      finish(worker, job, c.outcome);
      EVENTUALLY(kube::condition(s.workload(job), "Finished")["reason"] == c.reason);
      EVENTUALLY(is_clean(s.w1) && is_clean(s.w2));
      CHECK(state(s.manager, job) == c.state);
      CHECK(on(s.manager, job)["status"] == s.history(worker, adapter::kRayJobs).back().object()["status"]);
      CHECK(s.starts(job) == worker.name());
      CHECK_FALSE(s.ever_had(s.manager, adapter::kRayClusters));
      EVENTUALLY(worker.list(adapter::kRayClusters).empty());
    }
  }

  TEST_CASE("nothing is copied before the nominees are stored, or deleted before the result is") {
    Scenario s({.w2 = {.cpu = "0"}, .proxied = {"manager", "w1"}});
    proxy::FaultProxy& manager = s.proxy(s.manager);
    hold_writes(manager, "/workloads/rayjob-job-");
    const Json job = s.submit();
    EVENTUALLY(is_holding(manager));
    s.settle();
    CHECK(writes_through(s.proxy(s.w1)).empty());

    let_through(manager);
    running(s, job);
    hold_writes(manager, "/rayjobs/job/status");
    finish(s.w1, job);
    EVENTUALLY(is_holding(manager) && state(s.w1, job) == "Complete");
    s.settle();
    CHECK_FALSE(kube::deleting(on(s.w1, job)));
    CHECK(s.workload_copy(s.w1, job));

    let_through(manager);
    EVENTUALLY(succeeded(s, job) && is_clean(s.w1));
    int deletions = 0;
    for (const proxy::Seen& seen : s.proxy(s.w1).seen()) {
      if (seen.request.method != "DELETE") continue;
      ++deletions;
      CHECK(fleet::must(Json::parse(seen.request.body))["propagationPolicy"] == "Background");
    }
    CHECK(deletions > 0);
  }

  TEST_CASE("of two workers that admit together, one gets the job") {
    Scenario s(all_at_once({.w1 = {.cpu = "0"}, .w2 = {.cpu = "0"}}));
    const Json job = s.submit();
    EVENTUALLY(offered_to_both(s, job));
    s.rayferry.signal(SIGSTOP);
    for (const Cluster* worker : {&s.w1, &s.w2}) {
      set_cpu_quota(s, *worker, "1");
      EVENTUALLY(kube::is_true(s.workload_copy(*worker, job), "Admitted"));
    }
    s.rayferry.signal(SIGCONT);

    const Cluster& winner = s.placed(job);
    const Cluster& loser = &winner == &s.w1 ? s.w2 : s.w1;
    running(s, job);
    EVENTUALLY(!s.workload_copy(loser, job));
    CHECK_FALSE(s.ever_had(loser, adapter::kRayJobs));
    for (const Change& change : s.history(s.manager, kueue::kWorkloads)) {
      if (change.before["status"]["clusterName"])
        CHECK(change.after["status"]["clusterName"] == winner.name());
    }
  }

  TEST_CASE(
      "fields and states that rayferry has never heard of travel both ways, and so does a cleared field") {
    const Scenario s({.w2 = {.cpu = "0"}});
    // The upstream CRDs prune "novelty", and the small ones keep it.
    Json wanted = s.job({.annotations = Json().set(fakes::kPaused, "true")});
    wanted.edit("spec")
        .set("novelty", R"({"list": [1, 2.5, {"deep": false}], "big": 9007199254740993})"_json)
        .set("preRunningDeadlineSeconds", 600);
    const Json job = s.manager.create(wanted);
    s.placed(job);
    CHECK(on(s.w1, job)["spec"]["novelty"] == job["spec"]["novelty"]);
    CHECK(on(s.w1, job)["spec"]["preRunningDeadlineSeconds"] == 600);
    EVENTUALLY(!on(s.manager, job)["spec"]["suspend"].boolean());
    const Json spec = on(s.manager, job)["spec"];

    for (const Json& status :
         {R"({"jobDeploymentStatus": "Hibernating", "message": "zzz", "novelty": {"a": [1]},
                                   "jobStatusCheckFailureStartTime": "2030-01-01T00:00:00Z"})"_json,
          R"({"jobDeploymentStatus": "Running", "jobId": "next"})"_json}) {
      const Json copy =
          s.w1.edit_status(adapter::kRayJobs, "job", [&](Json& it) { it.set("status", status); });
      EVENTUALLY(on(s.manager, job)["status"] == copy["status"]);
    }
    CHECK_FALSE(on(s.manager, job)["status"]["message"]);
    CHECK(on(s.manager, job)["spec"] == spec);
  }

  TEST_CASE("a job of a kind that is switched off or unknown is rejected, and others run") {
    const Scenario s({.run = {.flags = {"--kinds", "RayJob"}}});
    const Json cluster = s.submit({.name = "cluster"}, adapter::kRayClusters);
    const Json owner = s.manager.create(fakes::object(fleet::kWidgets, {"", "widget"}));
    s.manager.create(workload_for(owner));
    const Json job = s.submit();

    running(s, job);
    CHECK(contains(rejection(s, cluster), "RayCluster"));
    CHECK(contains(rejection(s, owner), "Widget"));
    for (const Cluster* worker : {&s.w1, &s.w2}) {
      for (const Change& change : s.history(*worker, kueue::kWorkloads)) {
        CHECK(kube::name(change.object()) == kube::name(s.workload(job)));
      }
    }
  }

  TEST_CASE("jobs that are not dispatched run where they are, untouched") {
    Scenario s(
        {.w2 = {.cpu = "0"}, .proxied = {"manager", "w1"}, .run = {.flags = {"--gc-interval", "100ms"}}});
    const Json home = s.manager.create(s.local_job({.name = "native-manager"}));
    const Json native = s.w1.create(s.local_job({.name = "native-worker", .queue = kQueue}));
    const Json job = s.submit();
    running(s, job);
    EVENTUALLY(s.starts(home) == "manager" && s.starts(native) == "w1");

    finish(s.manager, home);
    finish(s.w1, native);
    finish(s.w1, job);
    EVENTUALLY(succeeded(s, home) && succeeded(s, job) && state(s.w1, native) == "Complete");
    EVENTUALLY(is_done_with(s.w1, job));
    s.settle();
    CHECK(on(s.w1, native));
    for (const Cluster* cluster : {&s.manager, &s.w1}) {
      for (const proxy::Seen& seen : s.proxy(*cluster).seen()) {
        CHECK_FALSE(contains(seen.request.target + seen.request.body, "native-"));
      }
    }
  }

  TEST_CASE("a worker's job of the same name is never changed, deleted or mirrored") {
    Scenario s({.proxied = {"w1", "w2"}, .run = {.flags = {"--gc-interval", "100ms"}}});
    Json namesake = fakes::ray_job({.ns = s.id, .annotations = Json().set(fakes::kPaused, "true")});
    s.w1.create(namesake);
    s.w2.create(namesake.set({"metadata", "labels", kOrigin}, "another-manager"));
    const Json complete = R"({"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"})"_json;
    const Json on_w1 = s.w1.patch_status(adapter::kRayJobs, "job", complete);
    const Json on_w2 = s.w2.patch_status(adapter::kRayJobs, "job", complete);

    const Json job = s.submit();
    const auto waits_for_both = [&] {
      const std::string message = s.check(job)["message"].str();
      return s.check(job)["state"] == "Pending" && contains(message, "w1") && contains(message, "w2") &&
             contains(message, "already");
    };
    EVENTUALLY(waits_for_both());
    s.manager.remove(adapter::kRayJobs, "job");
    EVENTUALLY(s.manager.list(kueue::kWorkloads).empty() && s.w1.list(kueue::kWorkloads).empty() &&
               s.w2.list(kueue::kWorkloads).empty());
    s.settle();

    CHECK(on(s.w1, job) == on_w1);
    CHECK(on(s.w2, job) == on_w2);
    for (const Change& change : s.history(s.manager, adapter::kRayJobs)) {
      CHECK(change.object()["status"]["jobStatus"] != "SUCCEEDED");
    }
  }

  TEST_CASE("nothing is written while a job runs, and nothing to its worker while its status changes") {
    Scenario s({.w2 = {.cpu = "0"},
                .proxied = {"manager", "w1"},
                .run = {.flags = {"--gc-interval", "100ms", "--worker-lost-timeout", "8s"}}});
    const proxy::FaultProxy &manager = s.proxy(s.manager), &w1 = s.proxy(s.w1);
    const Json job = s.submit();
    running(s, job);
    EVENTUALLY(event(s.manager, s.workload(job), "MultiKueue"));
    s.w1.patch(adapter::kRayJobs, "job", Json().set({"metadata", "annotations", fakes::kPaused}, "true"));
    EVENTUALLY(runs_after(s, job, "w1") && on(s.manager, job)["status"] == on(s.w1, job)["status"]);
    s.settle();
    const auto on_manager = writes_through(manager), on_w1 = writes_through(w1);

    // Only heartbeats come, and two of them span many sweeps.
    const std::size_t requests = w1.seen().size();
    EVENTUALLY(w1.seen().size() >= requests + 2);
    CHECK(writes_through(manager) == on_manager);

    for (int i = 1; i <= 20; ++i) {
      s.w1.patch_status(adapter::kRayJobs, "job", Json().set("message", std::to_string(i)));
    }
    EVENTUALLY(on(s.manager, job)["status"]["message"] == "20");
    CHECK(writes_through(w1) == on_w1);
  }

  TEST_CASE("SIGTERM ends rayferry cleanly, and the next one takes over what runs") {
    Scenario s({.w2 = {.cpu = "0"}});
    const Json jobs[] = {s.submit({.name = "whole"}), s.submit({.name = "unnamed"})};
    running(s, jobs[0]);
    running(s, jobs[1]);
    CHECK(s.rayferry.stop() == 0);
    // An older MultiKueue leaves a job in this state.
    s.manager.patch_status(kueue::kWorkloads, kube::name(s.workload(jobs[1])),
                           R"({"clusterName": null})"_json);
    s.manager.patch(adapter::kRayJobs, "unnamed",
                    Json().set({"metadata", "annotations", "rayferry.io/attempt"}, nullptr));

    s.rayferry.start();
    for (const Json& job : jobs) {
      INFO(kube::name(job));
      s.w1.patch_status(adapter::kRayJobs, kube::name(job), Json().set("message", "still here"));
      EVENTUALLY(on(s.manager, job)["status"]["message"] == "still here");
    }
    for (const auto& kind : {kueue::kWorkloads, adapter::kRayJobs}) {
      for (const Change& change : s.history(s.w1, kind))
        CHECK((change.after && !kube::deleting(change.after)));
    }
    for (const Json& job : jobs) {
      finish(s.w1, job);
      EVENTUALLY(succeeded(s, job));
      CHECK(s.starts(job) == "w1");
      CHECK_FALSE(past_check(s, kube::name(s.workload(job)), "Retry"));
    }
    EVENTUALLY(is_clean(s.w1));
  }

  TEST_CASE("the nominees are not rewritten for a new order, and are never more than twenty") {
    Scenario s(like_multikueue({.w1 = {.cpu = "0"},
                                .w2 = {.cpu = "0"},
                                .proxied = {"w2"},
                                .run = {.flags = {"--kinds", "RayJob"}}}));
    const Json job = s.submit();
    EVENTUALLY(offered_to_both(s, job));
    const Json first = nominees(s, job);
    s.set_workers({first.item(1).str(), first.item(0).str()});
    s.settle();
    CHECK(nominees(s, job) == first);

    // Entries whose identity may not be read count as different workers.
    s.proxy(s.w2).set_rule([](const http::Request& request) {
      return split_target(request.target).path.ends_with("/namespaces/kube-system")
                 ? proxy::Fault::answer(403)
                 : proxy::Fault::pass();
    });
    // A config lists at most twenty, and its selector adds the rest.
    s.manager.patch(kueue::kMultiKueueConfigs, s.id,
                    Json().set({"metadata", "annotations", "rayferry.io/cluster-selector"}, kTestLabel));
    // They join one by one, because on a busy machine hundreds of TLS handshakes at once would time out.
    for (int i = 0; i < 20; ++i) {
      const std::string alias = "alias-" + std::to_string(i);
      s.manager.create(fakes::multikueue_cluster(alias, s.secret_key(s.w2).name)
                           .set({"metadata", "labels", kTestLabel}, s.id));
      EVENTUALLY(kube::is_true(entry(s, alias), "Active"));
    }
    EVENTUALLY(std::ranges::all_of(s.manager.list(kueue::kMultiKueueClusters),
                                   [](const Json& cluster) { return kube::is_true(cluster, "Active"); }));
    const Json second = s.submit({.name = "second"});
    EVENTUALLY(nominees(s, second).items().size() == 20);
  }

  TEST_CASE("the log names each decision's job and cluster, and no credential or spec") {
    Scenario s(replacing_multikueue(
        {.w2 = {.cpu = "0"}, .run = {.flags = {"--log-level", "debug", "--log-format", "json"}}}));
    Json wanted = s.job({.name = "logged"});
    wanted.edit("spec")
        .set("entrypoint", "train --key=confidential")
        .set("runtimeEnvYAML", "env_vars: {KEY: confidential}");
    wanted.edit({"spec", "rayClusterSpec", "headGroupSpec", "template", "spec", "containers"})
        .edit_items()
        .front()
        .set("env", R"([{"name": "KEY", "value": "confidential"}])"_json);
    const Json job = s.manager.create(wanted);
    running(s, job);
    s.manager.apply(fakes::kubeconfig_secret(s.secret_key(s.w2), "users: [{user: {token: confidential}"));
    EVENTUALLY(kube::condition(entry(s, "w2"), "Active")["reason"] == "BadKubeConfig");
    finish(s.w1, job);
    EVENTUALLY(succeeded(s, job) && is_clean(s.w1));
    CHECK(s.rayferry.stop() == 0);

    std::set<std::string> decisions;
    for (const std::string& line : split(s.rayferry.log(), '\n')) {
      INFO(line);
      const Json fields = fleet::must(Json::parse(line));
      if (fields["job"].str().ends_with("/logged") && fields["cluster"] == "w1" && fields["reason"]) {
        decisions.insert(fields["msg"].str());
      }
      for (const std::string& secret :
           {std::string("confidential"), s.worker_account(s.w1).token, std::string("-----BEGIN")}) {
        CHECK_FALSE(contains(line, secret));
      }
    }
    // The log must have at least the offer, the start, the mirroring and the removal.
    CHECK(decisions.size() >= 4);
    CHECK_FALSE(contains(entry(s, "w2").dump(), "confidential"));
  }
}

TEST_SUITE("real-kueue") {
  TEST_CASE("rayferry and Kueue's own MultiKueue each serve their queue on one manager") {
    const Scenario s({.local = {.checks = {"e2e-stock"}}, .w2 = {.cpu = "0"}});
    s.local(s.manager).restart_kueue({.multikueue = true});
    s.manager.create(fakes::admission_check("e2e-stock", fakes::kMultiKueue, s.id));
    const Json ours = s.submit({.name = "ours"});
    s.w1.create(fakes::local_queue({s.id, kLocalQueue}, s.id));
    const Json theirs = s.submit({.name = "theirs", .queue = kLocalQueue});

    running(s, ours);
    EVENTUALLY(runs_after(s, theirs, "w1"));
    CHECK(kube::label(on(s.w1, ours), kOrigin) == "rayferry");
    CHECK(kube::label(on(s.w1, theirs), kOrigin) == "multikueue");
    for (const Json& job : {ours, theirs}) {
      finish(s.w1, job);
      EVENTUALLY(succeeded(s, job));
      CHECK(s.starts(job) == "w1");
    }
    EVENTUALLY(is_clean(s.w1) && is_clean(s.w2));
  }
}

}  // namespace
}  // namespace rayferry::scenarios
