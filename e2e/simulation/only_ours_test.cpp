#include "adapter/ray/resources.h"
#include "e2e/simulation/cast.h"
#include "e2e/simulation/scene.h"
#include "kueue/names.h"

// Which copies are this manager's, and that they hold what their authors sent.
namespace rayferry::simulation {
namespace {

Json using_code(Json job) {
  return fakes::edit_templates(std::move(job), [](auto&&, auto&&, Json& pod) {
    pod.set({"spec", "volumes"}, R"([{"name": "code", "configMap": {"name": "code"}},
                                     {"name": "token", "secret": {"secretName": "token"}}])"_json);
  });
}

Json code_on(const Scene& s, const std::string& worker) {
  return s.cluster(worker).get(kube::kConfigMaps, {"default", "code"});
}

// This is what a backup tool, or `kubectl get -o yaml`, gives.
Json saved(Json job) { return job.erase("status").erase({"metadata", "resourceVersion"}); }

// With rayferry down, the job goes and is created again under a new UID.
void recreate(Scene& s, const Json& job) {
  s.stop_rayferry();
  s.remove(kManager, s.submitted);
  s.clock.advance(1s);
  s.submitted = s.manager().put(s.resource_of(job), job, "user");
  s.clock.advance(1s);
}

TEST_CASE("the copies of another manager with the same settings are left alone") {
  Scene s;
  s.run(fakes::ray_job({}));
  s.stop_rayferry();
  for (Json copy : {s.copy(), s.own_workload("w1")})
    s.cluster("w1").put(s.resource_of(copy),
                        copy.set({"metadata", "labels", "rayferry.io/manager"}, kOtherManager));
  s.remove(kManager, s.submitted);
  s.start();
  s.clock.advance(10min);
  CHECK_FALSE(s.runs.at(0).stopped);
}

TEST_CASE("a manager that is put back to before the start takes the running copy up") {
  Scene s;
  s.stop_rayferry();
  s.start({.leader_elect = false});
  s.clock.advance(5s);
  s.stop_rayferry();
  s.submitted = s.submit_as(fakes::ray_job({}));
  s.clock.advance(2s);
  const std::vector<Json> backup{s.original(), s.own_workload()};
  s.start();
  s.await([&] { return fakes::is_active(s.original()); });
  s.clock.advance(5s);

  s.stop_rayferry();
  s.restore(backup);
  s.start();
  s.clock.advance(5min);
  CHECK(s.starts() == "w1");
  CHECK(fakes::is_active(s.original()));
  CHECK(s.own_workload()["status"]["clusterName"] == "w1");
}

TEST_CASE("a job that is restored under a new UID takes up its running copy, or its result") {
  for (const bool finishes_meanwhile : {false, true}) {
    CAPTURE(finishes_meanwhile);
    Scene s;
    s.run(fakes::ray_job({}));
    recreate(s, saved(s.original()));
    if (finishes_meanwhile) s.annotate("w1", fakes::kOutcome, "succeed");
    s.clock.advance(1s);
    s.start();
    s.clock.advance(5min);
    CHECK((finishes_meanwhile || kube::is_true(s.own_workload(), "Admitted")));
    s.annotate("w1", fakes::kOutcome, "succeed");
    s.await([&] { return s.result() == "Succeeded"; });
    CHECK(s.starts() == "w1");
  }
}

TEST_CASE("a job that is restored under a new UID waits for its worker, if that is out of reach") {
  Scene s;
  s.run(fakes::ray_job({}));
  recreate(s, saved(s.original()));
  s.start();
  s.cut_off("w1");
  s.clock.advance(10min);
  CHECK(contains(s.check_message(), "rayferry abandon w1"));
  SUBCASE("the worker returns") {
    s.reconnect("w1");
    s.await([&] { return fakes::is_active(s.original()); });
    CHECK(s.starts() == "w1");
  }
  SUBCASE("it is abandoned") {
    s.annotate_entry("w1", dispatcher::kOutOfService, "true");
    s.await([&] { return s.starts() == "w1 w2"; });
  }
}

TEST_CASE("the manager's own copy of a restored job, which has the old name, goes with that job") {
  Scene s({.workers = {{"here", {}, Json().set(dispatcher::kManagerQueue, "local")}}});
  s.run(annotated(adapter::kRayJobs, {{fakes::kOutcome, "succeed"}, {fakes::kRunFor, "2m"}}));
  recreate(s, saved(s.original()));
  s.start();
  s.await([&] { return s.result() == "Succeeded"; });
  s.clock.advance(10s);
  CHECK(s.runs.size() == 1);
  s.remove(kManager, s.submitted);
  s.await([&] { return s.manager().list(adapter::kRayJobs).empty(); }, 1min);
}

TEST_CASE("a job that is restored before its queue keeps its copy") {
  Scene s;
  s.run(fakes::ray_job({}));
  const Json queue = s.manager().get(kueue::kLocalQueues, {"default", kQueue});
  const Json job = saved(s.original());
  s.stop_rayferry();
  s.remove(kManager, s.submitted);
  s.remove(kManager, queue);
  s.clock.advance(1s);
  s.submitted = s.manager().put(adapter::kRayJobs, job, "user");
  s.start();
  s.clock.advance(1min);
  s.manager().put(kueue::kLocalQueues, saved(queue));
  s.await([&] { return fakes::is_active(s.original()); });
  CHECK(s.starts() == "w1");
}

TEST_CASE("a manager that is put back to before the start takes up the result on a kept copy") {
  Scene s;
  s.stop_rayferry();
  s.annotate_entry("w1", dispatcher::kCordoned, "true");
  s.submitted = s.submit_as(annotated(adapter::kRayJobs, {{fakes::kOutcome, "succeed"}}));
  s.start();
  s.set_stop_policy("w2", "Hold");
  s.clock.advance(5s);
  const std::vector<Json> backup{s.original(), s.own_workload()};
  s.set_stop_policy("w2", "None");
  s.await([&] { return s.result() == "Succeeded"; });
  s.clock.advance(1min);

  s.stop_rayferry();
  s.annotate_entry("w1", dispatcher::kCordoned, nullptr);
  s.restore(backup);
  s.start().network.set_faults("w2", {.latency = 100ms});
  s.await([&] { return s.result() == "Succeeded"; });
  CHECK(s.starts() == "w2");
}

TEST_CASE("a manager that is put back to an earlier attempt takes up a later one's result, however late") {
  Scene s;
  s.run(fakes::ray_job({}));
  const std::vector<Json> backup{s.original(), s.own_workload()};
  s.set_stop_policy("w1", "HoldAndDrain");
  s.await([&] { return s.starts() == "w1 w2"; });
  s.clock.advance(10s);
  s.stop_rayferry();
  s.annotate("w2", fakes::kOutcome, "succeed");
  s.restore(backup);
  s.start();
  s.cut_off("w2");
  s.kueue_links.set_faults(kManager, {.latency = 10s});
  s.await([&] { return contains(s.record(), "ending"); });
  s.reconnect("w2");
  s.await([&] { return s.result() == "Succeeded"; });
  CHECK(s.starts() == "w1 w2");
}

TEST_CASE("a job that is submitted again under an old name is a new run") {
  Scene s;
  s.run(fakes::ray_job({}));
  SUBCASE("the earlier one has finished") {
    s.annotate("w1", fakes::kOutcome, "succeed");
    s.await([&] { return s.result() == "Succeeded"; });
    s.clock.advance(5s);
    recreate(s, saved(s.original()));
    s.start();
  }
  SUBCASE("it has another entrypoint") {
    recreate(s, saved(s.original()).set({"spec", "entrypoint"}, "python other.py"));
    s.start();
  }
  SUBCASE("rayferry has seen the earlier one being deleted") {
    const Json again = saved(s.original());
    s.remove(kManager, s.submitted);
    s.submitted = s.manager().put(adapter::kRayJobs, again, "user");
  }
  s.await([&] { return s.runs.size() == 2 && fakes::is_active(s.original()); });
  CHECK(s.runs[0].stopped);
  s.clock.advance(1min);
  CHECK(s.holds_quota());
}

TEST_CASE("a job that has lost both its record and its Workload still waits for its old pods") {
  Scene s;
  s.run(annotated(adapter::kRayClusters, {{fakes::kGrace, "30s"}}));
  s.stop_rayferry();
  s.annotate(kManager, dispatcher::kAttempt, nullptr);
  s.kueue_links.set_faults(kManager, {.latency = 1s});
  s.patch(kManager, s.own_workload(), R"({"metadata": {"finalizers": null}})"_json);
  s.remove(kManager, s.own_workload());
  s.start({.leader_elect = false});
  s.await([&] { return s.runs.size() == 2; });
  CHECK(s.runs[0].stopped);
}

TEST_CASE("a worker that was only offered a job cannot claim it") {
  Scene s;
  s.set_stop_policy(kManager, "Hold");
  s.submitted = s.submit_as(fakes::ray_job({}));
  s.set_stop_policy(kManager, "None");
  s.await([&] { return static_cast<bool>(s.own_workload("w1")); });
  const Json offer = s.own_workload("w1");
  s.stop_rayferry();
  Json forged = annotated(adapter::kRayJobs, {{fakes::kOutcome, "fail"}});
  forged.set({"metadata", "labels"}, offer["metadata"]["labels"]);
  for (const auto& [key, value] : offer["metadata"]["annotations"].members())
    forged.set({"metadata", "annotations", key}, value);
  s.cluster("w2").put(adapter::kRayJobs,
                      forged.set({"metadata", "annotations", dispatcher::kClusterAnnotation}, "w2"));
  s.start();
  s.clock.advance(1min);
  CHECK(s.result() == "");
  CHECK(s.own_workload()["status"]["clusterName"] == "w1");
}

TEST_CASE("a worker whose own ConfigMap has other data is passed over, and one with the same data is not") {
  Scene s;
  s.manager().put(kube::kConfigMaps, code_config_map());
  const Json own = code_config_map().erase({"metadata", "labels"});
  for (const char* worker : {"w1", "w2"})
    s.cluster(worker).put(kube::kConfigMaps, Json(own).set({"data", "main.py"}, "other"));
  s.submitted = s.submit_as(using_code(fakes::ray_job({})));
  s.await([&] {
    return contains(s.check_message(), "w1, w2: it has a ConfigMap code of its own, with other data");
  });
  CHECK(s.starts() == "");

  s.cluster("w2").put(kube::kConfigMaps, own);
  s.await([&] { return s.starts() == "w2"; });
}

TEST_CASE("a ConfigMap that another manager has sent is not shared, since that may change or delete it") {
  Scene s({.workers = {{"w1"}}});
  s.manager().put(kube::kConfigMaps, code_config_map());
  s.cluster("w1").put(
      kube::kConfigMaps,
      code_config_map().set({"metadata", "labels"}, Json::object({{"rayferry.io/manager", kOtherManager}})));
  s.submitted = s.submit_as(using_code(fakes::ray_job({})));
  s.await([&] { return contains(s.check_message(), "w1: it has a ConfigMap code from another manager"); });
  CHECK(s.starts() == "");
}

TEST_CASE("an immutable ConfigMap that is made again reaches the next job") {
  Scene s({.workers = {{"w1"}}});
  const Handle immutability = s.cluster("w1").admit([](memory::Change& change) {
    const bool edited =
        change.before["immutable"] && change.after && change.before["data"] != change.after["data"];
    return edited ? std::optional(kube::Reply{422, Json().set("message", "immutable"), "immutable"})
                  : std::nullopt;
  });
  const Json first = s.manager().put(kube::kConfigMaps, code_config_map().set("immutable", true));
  s.run(using_code(fakes::ray_job({})));
  s.remove(kManager, first);
  s.manager().put(kube::kConfigMaps,
                  code_config_map().set("immutable", true).set({"data", "main.py"}, "new"));
  s.submit_as(using_code(fakes::ray_job({.name = "next"})));
  s.await([&] { return s.runs.size() == 2; });
  CHECK(code_on(s, "w1")["data"]["main.py"] == "new");
}

TEST_CASE("copies carry no deployment tool's claim, and a ServiceAccount's token travels as plain data") {
  Scene s;
  s.manager().put(kube::kConfigMaps,
                  code_config_map().set({"metadata", "labels", "app.kubernetes.io/instance"}, "app"));
  s.manager().put(kube::kSecrets, fakes::object(kube::kSecrets, {"default", "token"})
                                      .set({"metadata", "labels", dispatcher::kCopyLabel}, "true")
                                      .set("type", "kubernetes.io/service-account-token"));
  s.run(using_code(
      annotated(adapter::kRayJobs, {{"argocd.argoproj.io/tracking-id", "app"}, {"team", "ours"}})));
  CHECK(kube::annotation(s.copy(), "argocd.argoproj.io/tracking-id") == "");
  CHECK(kube::annotation(s.copy(), "team") == "ours");
  CHECK(kube::label(code_on(s, "w1"), "app.kubernetes.io/instance") == "");
  CHECK(s.cluster("w1").get(kube::kSecrets, {"default", "token"})["type"] == "Opaque");
}

TEST_CASE("a job whose copy is deleted again and again meets growing pauses, and is then rejected") {
  Scene s({.workers = {{"w1"}}});
  s.submitted = s.submit_as(fakes::ray_job({}));
  const auto prune_for = [&](Duration time) {
    for (const Instant end = s.clock.now() + time; s.clock.now() < end; s.clock.advance(2s)) {
      if (fakes::is_active(s.copy())) s.remove("w1", s.copy());
    }
  };
  prune_for(45s);
  CHECK(s.runs.size() <= 4);
  prune_for(30min);
  CHECK(s.runs.size() == 8);
  CHECK(contains(s.rejection(), "8 attempts in a row have failed, the last because the"));
  CHECK(contains(s.rejection(), "was deleted on w1"));

  s.patch(kManager, s.own_workload(), R"({"spec": {"active": true}})"_json);
  s.await([&] { return s.runs.size() == 9; }, 11min);
}

TEST_CASE("a job whose pods never get ready on its worker is rejected in the end") {
  Scene s({.workers = {{"w1"}}});
  s.submitted = s.submit_as(fakes::ray_job({}));
  for (std::size_t starts = 1; starts <= 8; ++starts) {
    s.await([&] { return s.runs.size() == starts; }, 11min);
    s.clock.advance(1s);
    const kube::Condition timeout{"Evicted", true, "PodsReadyTimeout", "Exceeded the PodsReady timeout"};
    s.patch(
        "w1", s.own_workload("w1"),
        Json().set("status", kube::with_condition(s.own_workload("w1"), timeout, s.clock.wall())["status"]));
  }
  s.await([&] { return contains(s.rejection(), "8 attempts in a row have failed"); });
  CHECK(contains(s.rejection(), "PodsReady timeout"));
}

}  // namespace
}  // namespace rayferry::simulation
