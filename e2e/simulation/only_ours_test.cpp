#include "adapter/ray/resources.h"
#include "e2e/simulation/fixture.h"
#include "e2e/simulation/generator.h"
#include "kueue/names.h"

// These tests cover which copies are this manager's, and that the copies hold what their authors sent.
namespace rayferry::simulation {
namespace {

Json code_on(const Fixture& f, const std::string& worker) {
  return f.cluster(worker).get(kube::kConfigMaps, {"default", "code"});
}

// This is what a backup tool, or `kubectl get -o yaml`, gives.
Json saved(Json job) { return job.erase("status").erase({"metadata", "resourceVersion"}); }

// Stops rayferry, deletes the job, and creates it again under a new UID.
void recreate(Fixture& f, const Json& job) {
  f.stop_rayferry();
  f.remove(kManager, f.submitted);
  f.clock.advance(1s);
  f.submitted = f.manager().put(f.resource_of(job), job, "user");
  f.clock.advance(1s);
}

TEST_CASE("the copies of another manager with the same settings are left alone") {
  Fixture f;
  f.run(fakes::ray_job({}));
  f.stop_rayferry();
  for (Json copy : {f.copy(), f.own_workload("w1")})
    f.cluster("w1").put(f.resource_of(copy),
                        copy.set({"metadata", "labels", "rayferry.io/manager"}, kOtherManager));
  f.remove(kManager, f.submitted);
  f.start();
  f.clock.advance(10min);
  CHECK_FALSE(f.executions.at(0).stopped);
}

TEST_CASE("a manager that is restored to before the start adopts the running copy") {
  Fixture f;
  f.stop_rayferry();
  f.start({.leader_elect = false});
  f.clock.advance(5s);
  f.stop_rayferry();
  f.submitted = f.submit_as(fakes::ray_job({}));
  f.clock.advance(2s);
  const std::vector<Json> backup{f.original(), f.own_workload()};
  f.start();
  f.await([&] { return fakes::is_active(f.original()); });
  f.clock.advance(5s);

  f.stop_rayferry();
  f.restore(backup);
  f.start();
  f.clock.advance(5min);
  CHECK(f.starts() == "w1");
  CHECK(fakes::is_active(f.original()));
  CHECK(f.own_workload()["status"]["clusterName"] == "w1");
}

TEST_CASE("a job that is restored under a new UID adopts its running copy, or its result") {
  for (const bool finishes_meanwhile : {false, true}) {
    CAPTURE(finishes_meanwhile);
    Fixture f;
    f.run(fakes::ray_job({}));
    recreate(f, saved(f.original()));
    if (finishes_meanwhile) f.annotate("w1", fakes::kOutcome, "succeed");
    f.clock.advance(1s);
    f.start();
    f.clock.advance(5min);
    CHECK((finishes_meanwhile || kube::is_true(f.own_workload(), "Admitted")));
    f.annotate("w1", fakes::kOutcome, "succeed");
    f.await([&] { return f.result() == "Succeeded"; });
    CHECK(f.starts() == "w1");
  }
}

TEST_CASE("a job that is made again from its manifest and its saved metadata gets the result that waited") {
  Fixture f;
  f.run(fakes::ray_job({}));
  // Unlike the stored spec, the manifest does not name the earlier Workload in its pod templates.
  Json again = f.submitted;
  for (const char* section : {"labels", "annotations"})
    again.set({"metadata", section}, f.original()["metadata"][section]);
  f.stop_rayferry();
  f.annotate("w1", fakes::kOutcome, "succeed");
  f.remove(kManager, f.submitted);
  f.clock.advance(1s);
  f.submitted = f.manager().put(adapter::kRayJobs, saved(again), "user");
  f.start();
  f.clock.advance(1min);
  CHECK(f.result() == "Succeeded");
  CHECK(f.starts() == "w1");
}

TEST_CASE("a job that is restored under a new UID waits for its worker, if that is out of reach") {
  Fixture f;
  f.run(fakes::ray_job({}));
  recreate(f, saved(f.original()));
  f.start();
  f.cut_off("w1");
  f.clock.advance(10min);
  CHECK(contains(f.check_message(), "rayferry abandon w1"));
  SUBCASE("the worker returns") {
    f.reconnect("w1");
    f.await([&] { return fakes::is_active(f.original()); });
    CHECK(f.starts() == "w1");
  }
  SUBCASE("the worker's entry is deleted and made again") {
    const Json entry = f.manager().get(kueue::kMultiKueueClusters, {"", "w1"});
    f.remove(kManager, entry);
    f.clock.advance(10min);
    f.reconnect("w1");
    f.manager().put(kueue::kMultiKueueClusters, Json(entry).erase("status"));
    f.await([&] { return fakes::is_active(f.original()); });
    CHECK(f.starts() == "w1");
  }
  SUBCASE("the worker is abandoned") {
    f.annotate_entry("w1", dispatcher::kOutOfService, "true");
    f.await([&] { return f.starts() == "w1 w2"; });
  }
}

TEST_CASE("a job that runs on the manager is not given up while only its entry cannot connect") {
  Fixture f({.options = {.worker_lost_timeout = 1min},
             .workers = {{"here", {}, Json().set(dispatcher::kManagerQueue, "local")}, {"w1"}}});
  f.submitted = f.submit({.annotations = Json().set(dispatcher::kClusters, "here,w1")});
  f.await([&] { return f.starts() == kManager; });
  const auto fail_entry = [](const http::Request& request) {
    const bool is_of_entry = contains(request.target, "/workloads?") && contains(request.target, "origin");
    return is_of_entry ? std::optional(memory::Fate::kErrorBefore) : std::nullopt;
  };
  f.processes.front().network.set_faults(kManager, {.script = fail_entry});
  f.processes.front().network.cut(kManager);
  f.clock.advance(10min);
  CHECK(contains(f.record(), "unreachable"));
  f.reconnect(kManager);
  f.clock.advance(2min);
  CHECK(f.starts() == kManager);
  CHECK(dispatcher::past_attempts(f.original()).empty());
}

TEST_CASE("the manager's own copy of a restored job, which has the old name, goes with that job") {
  Fixture f({.workers = {{"here", {}, Json().set(dispatcher::kManagerQueue, "local")}}});
  f.run(annotated(adapter::kRayJobs, {{fakes::kOutcome, "succeed"}, {fakes::kRunFor, "2m"}}));
  recreate(f, saved(f.original()));
  f.start();
  f.await([&] { return f.result() == "Succeeded"; });
  f.clock.advance(10s);
  CHECK(f.executions.size() == 1);
  f.remove(kManager, f.submitted);
  f.await([&] { return f.manager().list(adapter::kRayJobs).empty(); }, 1min);
}

TEST_CASE("a job that is restored before its queue keeps its copy") {
  Fixture f;
  f.run(fakes::ray_job({}));
  const Json queue = f.manager().get(kueue::kLocalQueues, {"default", kQueue});
  const Json job = saved(f.original());
  f.stop_rayferry();
  f.remove(kManager, f.submitted);
  f.remove(kManager, queue);
  f.clock.advance(1s);
  f.submitted = f.manager().put(adapter::kRayJobs, job, "user");
  f.start();
  f.clock.advance(1min);
  f.manager().put(kueue::kLocalQueues, saved(queue));
  f.await([&] { return fakes::is_active(f.original()); });
  CHECK(f.starts() == "w1");
}

TEST_CASE("a manager that is restored to before the start adopts the result on a kept copy") {
  Fixture f;
  f.stop_rayferry();
  f.annotate_entry("w1", dispatcher::kCordoned, "true");
  f.submitted = f.submit_as(annotated(adapter::kRayJobs, {{fakes::kOutcome, "succeed"}}));
  f.start();
  f.set_stop_policy("w2", "Hold");
  f.clock.advance(5s);
  const std::vector<Json> backup{f.original(), f.own_workload()};
  f.set_stop_policy("w2", "None");
  f.await([&] { return f.result() == "Succeeded"; });
  f.clock.advance(1min);

  f.stop_rayferry();
  f.annotate_entry("w1", dispatcher::kCordoned, nullptr);
  f.restore(backup);
  f.start().network.set_faults("w2", {.latency = 100ms});
  f.await([&] { return f.result() == "Succeeded"; });
  CHECK(f.starts() == "w2");
}

TEST_CASE("a manager that is restored to an earlier attempt adopts a later one's result, however late") {
  Fixture f;
  f.run(fakes::ray_job({}));
  const std::vector<Json> backup{f.original(), f.own_workload()};
  f.set_stop_policy("w1", "HoldAndDrain");
  f.await([&] { return f.starts() == "w1 w2"; });
  f.clock.advance(10s);
  f.stop_rayferry();
  f.annotate("w2", fakes::kOutcome, "succeed");
  f.restore(backup);
  f.start();
  f.cut_off("w2");
  f.kueue_links.set_faults(kManager, {.latency = 10s});
  f.await([&] { return contains(f.record(), "ending"); });
  f.reconnect("w2");
  f.await([&] { return f.result() == "Succeeded"; });
  CHECK(f.starts() == "w1 w2");
}

TEST_CASE("a job that is submitted again under an old name is a new run") {
  Fixture f;
  f.run(fakes::ray_job({}));
  SUBCASE("the earlier one has finished") {
    f.annotate("w1", fakes::kOutcome, "succeed");
    f.await([&] { return f.result() == "Succeeded"; });
    f.clock.advance(5s);
    recreate(f, saved(f.original()));
    f.start();
  }
  SUBCASE("the new one has another entrypoint") {
    recreate(f, saved(f.original()).set({"spec", "entrypoint"}, "python other.py"));
    f.start();
  }
  SUBCASE("rayferry has seen the earlier one being deleted") {
    const Json again = saved(f.original());
    f.remove(kManager, f.submitted);
    f.submitted = f.manager().put(adapter::kRayJobs, again, "user");
  }
  f.await([&] { return f.executions.size() == 2 && fakes::is_active(f.original()); });
  CHECK(f.executions[0].stopped);
  f.clock.advance(1min);
  CHECK(f.holds_quota());
}

TEST_CASE("a finished job that is submitted again does not wait for its old worker") {
  Fixture f;
  f.run(annotated(adapter::kRayJobs, {{fakes::kOutcome, "succeed"}, {fakes::kRunFor, "10s"}}));
  f.clock.advance(10min);
  Json again = saved(f.original());
  f.cut_off("w1");
  SUBCASE("under its old name") { f.remove(kManager, f.submitted); }
  SUBCASE("under a new name") { again.set({"metadata", "name"}, "second"); }
  f.clock.advance(1min);
  f.manager().put(adapter::kRayJobs, again, "user");
  f.await([&] { return f.starts() == "w1 w2"; });
}

TEST_CASE("a job that has lost both its record and its Workload still waits for its old pods") {
  Fixture f;
  f.run(annotated(adapter::kRayClusters, {{fakes::kGrace, "30s"}}));
  f.stop_rayferry();
  f.annotate(kManager, dispatcher::kAttempt, nullptr);
  f.kueue_links.set_faults(kManager, {.latency = 1s});
  f.patch(kManager, f.own_workload(), R"({"metadata": {"finalizers": null}})"_json);
  f.remove(kManager, f.own_workload());
  f.start({.leader_elect = false});
  f.await([&] { return f.executions.size() == 2; });
  CHECK(f.executions[0].stopped);
}

TEST_CASE("a worker that was only offered a job cannot claim it") {
  Fixture f;
  f.set_stop_policy(kManager, "Hold");
  f.submitted = f.submit_as(fakes::ray_job({}));
  f.set_stop_policy(kManager, "None");
  f.await([&] { return static_cast<bool>(f.own_workload("w1")); });
  const Json offer = f.own_workload("w1");
  f.stop_rayferry();
  Json forged = annotated(adapter::kRayJobs, {{fakes::kOutcome, "fail"}});
  forged.set({"metadata", "labels"}, offer["metadata"]["labels"]);
  for (const auto& [key, value] : offer["metadata"]["annotations"].members())
    forged.set({"metadata", "annotations", key}, value);
  f.cluster("w2").put(adapter::kRayJobs,
                      forged.set({"metadata", "annotations", dispatcher::kClusterAnnotation}, "w2"));
  f.start();
  f.clock.advance(1min);
  CHECK(f.result() == "");
  CHECK(f.own_workload()["status"]["clusterName"] == "w1");
}

TEST_CASE("a worker whose own ConfigMap has other data is passed over, and one with the same data is not") {
  Fixture f;
  f.manager().put(kube::kConfigMaps, code_config_map());
  const Json own = code_config_map().erase({"metadata", "labels"});
  for (const char* worker : {"w1", "w2"})
    f.cluster(worker).put(kube::kConfigMaps, Json(own).set({"data", "main.py"}, "other"));
  f.submitted = f.submit_as(using_code(fakes::ray_job({})));
  f.clock.advance(1min);
  CHECK(f.starts() == "");
  REQUIRE(contains(f.stuck_for(), "w1, w2: it has a ConfigMap code of its own, with other data"));

  f.cluster("w2").put(kube::kConfigMaps, own);
  f.await([&] { return f.starts() == "w2"; });
}

TEST_CASE("a ConfigMap that another manager has sent is not shared, since that manager may change it") {
  Fixture f({.workers = {{"w1"}}});
  f.manager().put(kube::kConfigMaps, code_config_map());
  f.cluster("w1").put(
      kube::kConfigMaps,
      code_config_map().set({"metadata", "labels"}, Json::object({{"rayferry.io/manager", kOtherManager}})));
  f.submitted = f.submit_as(using_code(fakes::ray_job({})));
  f.await([&] { return contains(f.check_message(), "w1: it has a ConfigMap code from another manager"); });
  CHECK(f.starts() == "");
}

TEST_CASE("an immutable ConfigMap that is made again reaches the next job") {
  Fixture f({.workers = {{"w1"}}});
  const Handle immutability = f.cluster("w1").admit([](memory::Change& change) {
    const bool edited =
        change.before["immutable"] && change.after && change.before["data"] != change.after["data"];
    return edited ? std::optional(kube::Reply{422, Json().set("message", "immutable"), "immutable"})
                  : std::nullopt;
  });
  const Json first = f.manager().put(kube::kConfigMaps, code_config_map().set("immutable", true));
  f.run(using_code(fakes::ray_job({})));
  f.remove(kManager, first);
  f.manager().put(kube::kConfigMaps,
                  code_config_map().set("immutable", true).set({"data", "main.py"}, "new"));
  f.submit_as(using_code(fakes::ray_job({.name = "next"})));
  f.await([&] { return f.executions.size() == 2; });
  CHECK(code_on(f, "w1")["data"]["main.py"] == "new");
}

TEST_CASE("copies carry no deployment tool's claim, and a ServiceAccount's token is copied as plain data") {
  Fixture f;
  f.manager().put(kube::kConfigMaps,
                  code_config_map().set({"metadata", "labels", "app.kubernetes.io/instance"}, "app"));
  f.manager().put(kube::kSecrets, fakes::object(kube::kSecrets, {"default", "token"})
                                      .set({"metadata", "labels", dispatcher::kCopyLabel}, "true")
                                      .set("type", "kubernetes.io/service-account-token"));
  f.run(using_code(
      annotated(adapter::kRayJobs, {{"argocd.argoproj.io/tracking-id", "app"}, {"team", "ours"}})));
  CHECK(kube::annotation(f.copy(), "argocd.argoproj.io/tracking-id") == "");
  CHECK(kube::annotation(f.copy(), "team") == "ours");
  CHECK(kube::label(code_on(f, "w1"), "app.kubernetes.io/instance") == "");
  CHECK(f.cluster("w1").get(kube::kSecrets, {"default", "token"})["type"] == "Opaque");
}

TEST_CASE("a job whose copy is deleted again and again backs off, and is then rejected") {
  Fixture f({.workers = {{"w1"}}});
  f.submitted = f.submit_as(fakes::ray_job({}));
  const auto prune_for = [&](Duration time) {
    for (const Instant end = f.clock.now() + time; f.clock.now() < end; f.clock.advance(2s)) {
      if (fakes::is_active(f.copy())) f.remove("w1", f.copy());
    }
  };
  prune_for(45s);
  CHECK(f.executions.size() <= 4);
  prune_for(30min);
  CHECK(f.executions.size() == 8);
  CHECK(contains(f.rejection(), "8 attempts in a row have failed, the last because the"));
  CHECK(contains(f.rejection(), "was deleted on w1"));
  CHECK(f.checker.unmet_promise() == "");

  f.patch(kManager, f.own_workload(), R"({"spec": {"active": true}})"_json);
  f.await([&] { return f.executions.size() == 9; }, 11min);
}

TEST_CASE("the invariant checker reports a job that is rejected after only one failed attempt") {
  Fixture f({.workers = {{"w1"}}});
  f.run(fakes::ray_job({}));
  f.remove("w1", f.copy());
  f.await([&] { return dispatcher::past_attempts(f.original()).size() == 1; });
  f.patch(kManager, f.own_workload(), R"({"spec": {"active": false}})"_json);
  f.clock.advance(1min);
  CHECK(f.checker.unmet_promise() == "job is rejected without cause");
}

TEST_CASE("a job whose pods never get ready on its worker is rejected in the end") {
  Fixture f({.workers = {{"w1"}}});
  f.submitted = f.submit_as(fakes::ray_job({}));
  for (std::size_t starts = 1; starts <= 8; ++starts) {
    f.await([&] { return f.executions.size() == starts; }, 11min);
    f.clock.advance(1s);
    const kube::Condition timeout{"Evicted", true, "PodsReadyTimeout", "Exceeded the PodsReady timeout"};
    f.patch(
        "w1", f.own_workload("w1"),
        Json().set("status", kube::with_condition(f.own_workload("w1"), timeout, f.clock.wall())["status"]));
  }
  f.await([&] { return contains(f.rejection(), "8 attempts in a row have failed"); });
  CHECK(contains(f.rejection(), "PodsReady timeout"));
}

}  // namespace
}  // namespace rayferry::simulation
