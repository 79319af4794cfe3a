#include "e2e/simulation/cast.h"
#include "e2e/simulation/scene.h"

// Which copies are this manager's, and that they hold what their authors sent.
namespace rayferry::simulation {
namespace {

Json using_code(Json job) {
  return standin::edit_templates(std::move(job), [](auto&&, auto&&, Json& pod) {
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
  s.run(standin::ray_job({}));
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
  s.submitted = s.submit_as(standin::ray_job({}));
  s.clock.advance(2s);
  const std::vector<Json> backup{s.original(), s.own_workload()};
  s.start();
  s.await([&] { return standin::is_active(s.original()); });
  s.clock.advance(5s);

  s.stop_rayferry();
  s.restore(backup);
  s.start();
  s.clock.advance(5min);
  CHECK(s.starts() == "w1");
  CHECK(standin::is_active(s.original()));
  CHECK(s.own_workload()["status"]["clusterName"] == "w1");
}

TEST_CASE("a job that is restored under a new UID takes up its running copy, or its result") {
  for (const bool finishes_meanwhile : {false, true}) {
    CAPTURE(finishes_meanwhile);
    Scene s;
    s.run(standin::ray_job({}));
    recreate(s, saved(s.original()));
    if (finishes_meanwhile) s.annotate("w1", standin::kOutcome, "succeed");
    s.clock.advance(1s);
    s.start();
    s.clock.advance(5min);
    CHECK((finishes_meanwhile || kube::is_true(s.own_workload(), "Admitted")));
    s.annotate("w1", standin::kOutcome, "succeed");
    s.await([&] { return s.result() == "Succeeded"; });
    CHECK(s.starts() == "w1");
  }
}

TEST_CASE("a job that is submitted again under an old name is a new run") {
  Scene s;
  s.run(standin::ray_job({}));
  const Json spec = s.submitted["spec"];
  SUBCASE("the earlier one has finished") {
    s.annotate("w1", standin::kOutcome, "succeed");
    s.await([&] { return s.result() == "Succeeded"; });
    s.clock.advance(5s);
    recreate(s, saved(s.original()).set("spec", spec));
    s.start();
  }
  SUBCASE("it has another entrypoint") {
    recreate(s, saved(s.original()).set("spec", Json(spec).set("entrypoint", "python other.py")));
    s.start();
  }
  SUBCASE("rayferry has seen the earlier one being deleted") {
    const Json again = saved(s.original()).set("spec", spec);
    s.remove(kManager, s.submitted);
    s.submitted = s.manager().put(kube::kRayJobs, again, "user");
  }
  s.await([&] { return s.runs.size() == 2; });
  CHECK(s.runs[0].stopped);
}

TEST_CASE("a worker that was only offered a job cannot claim it") {
  Scene s;
  s.set_stop_policy(kManager, "Hold");
  s.submitted = s.submit_as(standin::ray_job({}));
  s.set_stop_policy(kManager, "None");
  s.await([&] { return static_cast<bool>(s.own_workload("w1")); });
  const Json offer = s.own_workload("w1");
  s.stop_rayferry();
  Json forged = annotated(kube::kRayJobs, {{standin::kOutcome, "fail"}});
  forged.set({"metadata", "labels"}, offer["metadata"]["labels"]);
  for (const auto& [key, value] : offer["metadata"]["annotations"].members())
    forged.set({"metadata", "annotations", key}, value);
  s.cluster("w2").put(kube::kRayJobs,
                      forged.set({"metadata", "annotations", dispatcher::kClusterMark}, "w2"));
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
  s.submitted = s.submit_as(using_code(standin::ray_job({})));
  s.await([&] {
    return contains(s.check_message(), "w1, w2: it has a ConfigMap code of its own, with other data");
  });
  CHECK(s.starts() == "");

  s.cluster("w2").put(kube::kConfigMaps, own);
  s.await([&] { return s.starts() == "w2"; });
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
  s.run(using_code(standin::ray_job({})));
  s.remove(kManager, first);
  s.manager().put(kube::kConfigMaps,
                  code_config_map().set("immutable", true).set({"data", "main.py"}, "new"));
  s.submit_as(using_code(standin::ray_job({.name = "next"})));
  s.await([&] { return s.runs.size() == 2; });
  CHECK(code_on(s, "w1")["data"]["main.py"] == "new");
}

TEST_CASE("copies carry no deployment tool's claim, and a ServiceAccount's token travels as plain data") {
  Scene s;
  s.manager().put(kube::kConfigMaps,
                  code_config_map().set({"metadata", "labels", "app.kubernetes.io/instance"}, "app"));
  s.manager().put(kube::kSecrets, standin::object(kube::kSecrets, {"default", "token"})
                                      .set({"metadata", "labels", dispatcher::kCopyLabel}, "true")
                                      .set("type", "kubernetes.io/service-account-token"));
  s.run(using_code(annotated(kube::kRayJobs, {{"argocd.argoproj.io/tracking-id", "app"}, {"team", "ours"}})));
  CHECK(kube::annotation(s.copy(), "argocd.argoproj.io/tracking-id") == "");
  CHECK(kube::annotation(s.copy(), "team") == "ours");
  CHECK(kube::label(code_on(s, "w1"), "app.kubernetes.io/instance") == "");
  CHECK(s.cluster("w1").get(kube::kSecrets, {"default", "token"})["type"] == "Opaque");
}

TEST_CASE("a job whose copy is deleted again and again meets growing pauses, and is then rejected") {
  Scene s({.workers = {{"w1"}}});
  s.submitted = s.submit_as(standin::ray_job({}));
  const auto prune_for = [&](Duration time) {
    for (const Instant end = s.clock.now() + time; s.clock.now() < end; s.clock.advance(2s)) {
      if (standin::is_active(s.copy())) s.remove("w1", s.copy());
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

}  // namespace
}  // namespace rayferry::simulation
