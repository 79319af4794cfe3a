#include "e2e/harness/steps.h"

#include "adapter/ray/resources.h"
#include "kueue/names.h"

// What a job's author or a worker writes is input, and no more.
namespace rayferry::scenarios {
namespace {

// Returns the object as it could be created on another cluster.
Json replica_of(const Json& object) {
  Json metadata;
  for (const char* key : {"name", "labels", "annotations"}) metadata.set(key, object["metadata"][key]);
  // With this label, Kueue would take a Workload for an orphan.
  metadata.erase({"labels", "kueue.x-k8s.io/job-uid"});
  return Json(object).set("metadata", metadata).erase("status");
}

TEST_SUITE("local") {
  TEST_CASE("annotations that an author forges on a job claim no other job's copy, and fetch no Secret") {
    const Scenario s({.workers = {"w1"}, .grants_secrets = true});
    const Json secret = s.manager.create(fakes::object(kube::kSecrets, {"", "private"}));
    const Json victim = s.submit({.name = "victim"});
    running(s, victim);
    const Json victims_copy = on(s.w1, victim);
    Json marks = victims_copy["metadata"]["annotations"];
    marks.erase("kueue.x-k8s.io/prebuilt-workload-name")
        .set("rayferry.io/attempt", kube::annotation(on(s.manager, victim), "rayferry.io/attempt"))
        .set("rayferry.io/needs", "Secret/private");
    const Json forger = s.submit({.name = "forger", .annotations = marks});

    running(s, forger);
    CHECK(kube::annotation(on(s.w1, forger), "rayferry.io/job-uid") == kube::uid(forger));
    CHECK_FALSE(on(s.w1, secret));
    finish(s.w1, forger, "fail");
    EVENTUALLY(state(s.manager, forger) == "Failed" && is_done_with(s.w1, forger));
    s.settle();
    CHECK(kube::uid(on(s.w1, victim)) == kube::uid(victims_copy));
    CHECK(state(s.w1, victim) == "Running");
    CHECK(state(s.manager, victim) == "Running");
  }

  TEST_CASE("no annotation leads a job to a worker outside its queue's config") {
    Scenario s({.workers = {"w1"}, .proxied = {"w2"}});
    s.connect(s.w2);
    s.manager.patch(kueue::kMultiKueueClusters, "w2", R"({"metadata": {"labels": {"secret": "yes"}}})"_json);
    s.manager.create(fakes::multikueue_config(s.id + "-other", {"w2"}));
    s.manager.create(fakes::admission_check(s.id + "-other", kDispatcher, s.id + "-other"));
    s.w2.create(fakes::ray_cluster({.name = "shared", .ns = s.id}));
    EVENTUALLY(kube::is_true(s.manager.get(kueue::kAdmissionChecks, s.id + "-other"), "Active"));

    const Json named = s.submit({.name = "named", .annotations = prefixed("clusters", "w2")});
    const Json selected =
        s.submit({.name = "selected", .annotations = prefixed("cluster-selector", "secret=yes")});
    Json guest = s.job({.name = "guest"});
    guest.edit("spec").erase("rayClusterSpec").set({"clusterSelector", "ray.io/cluster"}, "shared");
    guest = s.manager.create(guest);
    for (const Json& job : {named, selected, guest}) EVENTUALLY(event(s.manager, job, "Waiting"));

    // A genuine record is altered to fit a job that runs, one that waits, and one with no Workload.
    const Json placed = s.submit({.name = "placed"});
    running(s, placed);
    const Json genuine =
        fleet::must(Json::parse(kube::annotation(on(s.manager, placed), "rayferry.io/attempt")));
    for (const Json& job : {placed, named, guest}) {
      const Json workload = s.workload(job);
      Json forged = genuine;
      for (const auto& [key, value] : genuine.members()) {
        if (value == "w1") forged.set(key, "w2");
        if (value == kube::uid(placed)) forged.set(key, kube::uid(job));
        if (value == kube::name(s.workload(placed))) forged.set(key, kube::name(workload));
        if (value == kube::uid(s.workload(placed))) forged.set(key, kube::uid(workload));
      }
      REQUIRE(forged != genuine);
      annotate(s, job, "attempt", forged.dump());
    }
    s.settle();
    const Json last = s.submit({.name = "last", .annotations = Json().set(fakes::kOutcome, "succeed")});
    EVENTUALLY(completed(s, last));
    CHECK(join(writes(s, s.w2), "\n") == "");
  }

  TEST_CASE("a worker that claims another worker's job changes nothing on the manager") {
    Scenario s;
    const Json job = s.submit({.annotations = prefixed("clusters", "w1,w2")});
    REQUIRE(running(s, job).name() == "w1");

    // The false copies are made while rayferry is down, so that the lie is complete when it is first seen.
    s.crash();
    const Json lying_workload = s.w2.create(replica_of(s.workload_copy(s.w1, job)));
    s.w2.create(replica_of(on(s.w1, job)).set({"metadata", "annotations", fakes::kOutcome}, "fail"));
    EVENTUALLY(state(s.w2, job) == "Failed" && kube::is_true(on(s.w2, lying_workload), "Finished"));
    s.rayferry.start();
    s.settle();

    finish(s.w1, job);
    EVENTUALLY(completed(s, job) && is_clean(s.w1));
    CHECK(s.starts(job) == "w1 w2");
    for (const Change& change : s.history(s.manager, adapter::kRayJobs))
      CHECK(change.after["status"]["jobDeploymentStatus"] != "Failed");
  }

  TEST_CASE("a worker that answers nonsense affects only its own jobs") {
    Scenario s({.proxied = {"w2"}});
    const Json own = s.submit({.name = "own", .annotations = prefixed("clusters", "w2")});
    running(s, own);
    // A new token makes the controller connect again at once, where it would otherwise back off.
    const auto reconnect = [&] {
      const std::string token = s.w2.in(fleet::kKueueNamespace).token(s.worker_account(s.w2).name);
      s.set_kubeconfig(
          s.w2, fleet::make_kubeconfig("w2", s.proxy(s.w2).url(), s.w2.ca_pem(), Json().set("token", token)));
      EVENTUALLY(std::ranges::any_of(s.proxy(s.w2).seen(), [&](const proxy::Seen& seen) {
        return contains(http::header(seen.request.headers, "Authorization"), token);
      }));
    };
    for (const int status : {200, 201, 302, 404, 410, 429, 500}) {
      INFO(status);
      const std::size_t before = s.proxy(s.w2).seen().size();
      s.proxy(s.w2).set_rule([status](const http::Request&) { return proxy::Fault::answer(status); });
      s.proxy(s.w2).cut_all_connections();
      // The established client hears the nonsense first, and then a new one does.
      EVENTUALLY(s.proxy(s.w2).seen().size() > before);
      reconnect();
      const Json other =
          s.submit({.name = "other-" + std::to_string(status),
                    .annotations = prefixed("clusters", "w1,w2").set(fakes::kOutcome, "succeed")});
      EVENTUALLY(completed(s, other));
      CHECK(s.starts(other) == "w1");
    }
    s.proxy(s.w2).set_rule(nullptr);
    reconnect();
    finish(s.w2, own);
    EVENTUALLY(completed(s, own));
    CHECK(s.starts(own) == "w2");
  }

  TEST_CASE("text from authors and workers stays text in logs, reasons and requests") {
    Scenario s({.workers = {"w1"}, .proxied = {"manager", "w1"}, .run = {.flags = {"--log-level", "debug"}}});
    const std::string text = "x\x1b[2J\r\nsmuggled: 1/../..?watch=1&a=%00";
    const auto is_text = [](const std::string& written) {
      return !contains(written, "\x1b") && !contains(written, "\r") && !contains(written, "\nsmuggled");
    };
    for (const char* key : {"clusters", "cluster-selector", "on-worker-lost", "keep-finished"}) {
      const Json job = s.submit({.name = key, .annotations = prefixed(key, text)});
      EVENTUALLY(told(s, job, "[2J"));
      CHECK(is_text(reason(s, job)));
    }
    const Json job =
        s.submit({.annotations = prefixed("attempt", text).set("rayferry.io/past-attempts", text)});
    running(s, job);
    s.w1.edit_status(kueue::kWorkloads, kube::name(s.workload(job)), [&](Json& workload) {
      workload = kube::with_condition(workload, {"Evicted", true, "Preempted", text}, fleet::loop().wall());
    });
    EVENTUALLY(told(s, s.workload(job), "smuggled"));

    for (const Json& event : s.manager.list(kube::kEvents)) CHECK(is_text(event["note"].str()));
    CHECK(is_text(s.rayferry.log()));
    for (const Cluster* cluster : {&s.manager, &s.w1}) {
      for (const auto& [request, fault, status] : s.proxy(*cluster).seen())
        REQUIRE_FALSE(contains(request.target + http::header(request.headers, "smuggled"), "smuggled"));
    }
  }
}

}  // namespace
}  // namespace rayferry::scenarios
