#include "e2e/simulation/fixture.h"

// A job that no worker could take holds up no other, and runs once one could.
namespace rayferry::simulation {
namespace {

using dispatcher::Placement;

Layout two_workers_of_8(Placement placement = Placement::kRanked) {
  return {.options = {.placement = placement},
          .queue = {.gpu = "16", .preempts = true},
          .workers = {{"w1", {.gpu = "8"}}, {"w2", {.gpu = "8"}}}};
}

void await_stuck(Fixture& f) {
  f.await([&] { return !f.stuck_for().empty() && !f.holds_quota(); }, 1min);
}

void set_gpus(Fixture& f, const std::string& worker, const std::string& gpus) {
  f.patch(worker, f.cluster(worker).get(kueue::kClusterQueues, {"", kQueue}),
          Json().set("spec", fakes::cluster_queue({.name = kQueue, .gpu = gpus})["spec"]));
}

// Counts how often the job's Workload is given quota from now on.
Handle count_reservations(Fixture& f, int& count) {
  return f.manager().observe([&](const memory::Change& change) {
    if (kube::uid(change.after) == kube::uid(f.own_workload()) &&
        kube::is_true(change.after, "QuotaReserved") && !kube::is_true(change.before, "QuotaReserved"))
      ++count;
  });
}

TEST_CASE("a job is never said to be offered to a worker that keeps refusing it") {
  Fixture f({.workers = {{"w1"}}});
  const Handle policy =
      f.refuse_on("w1", [](const auto& change) { return change.resource == kueue::kWorkloads; });
  f.submitted = f.submit();
  const auto says_so = [&] { return contains(f.check_message() + f.stuck_for(), "it refused the offer"); };
  f.await(says_so);
  CHECK_FALSE(f.clock.run_until(std::not_fn(says_so), 5min));
}

TEST_CASE(
    "a job is stuck while every worker refuses its offer or its objects, and reserves nothing meanwhile") {
  for (const Placement placement : {Placement::kRanked, Placement::kAllAtOnce, Placement::kIncremental}) {
    for (const kube::Resource& refused : {kueue::kWorkloads, kube::kConfigMaps, kube::kSecrets}) {
      CAPTURE(placement);
      CAPTURE(refused.kind);
      Fixture f({.options = {.placement = placement}});
      const auto is_refused = [&](const memory::Change& change) {
        // The record of a stuck job names the other workers.
        CHECK(kube::annotation(change.after, dispatcher::kDemand) == "");
        return change.resource == refused;
      };
      const Handle on_w1 = f.refuse_on("w1", is_refused);
      Handle on_w2 = f.refuse_on("w2", is_refused);
      for (const kube::Resource& resource : {kube::kConfigMaps, kube::kSecrets})
        f.manager().put(resource, to_copy(resource));
      f.submitted = f.submit_as(using_code(fakes::ray_job({})));
      await_stuck(f);
      CHECK(contains(f.stuck_for(), refused == kueue::kWorkloads ? "refused the offer" : "did not take the"));
      int reservations = 0;
      const Handle counting = count_reservations(f, reservations);
      f.clock.advance(10min);
      f.stop_rayferry();
      f.start();
      f.clock.advance(10min);
      CHECK(reservations == 0);

      on_w2 = {};
      f.await([&] { return f.starts() == "w2"; }, 3min);
    }
  }
}

TEST_CASE("a job is not stuck because of two refusals, however many errors came before them") {
  Fixture f({.workers = {{"w1"}}});
  int tries = 0;
  const Handle policy = f.cluster("w1").admit([&](memory::Change& change) -> std::optional<kube::Reply> {
    if (change.before || change.resource != kueue::kWorkloads || ++tries > 10) return std::nullopt;
    return kube::Reply{tries > 8 ? 403 : 503, Json().set("message", "not now"), "not now"};
  });
  f.submitted = f.submit();
  CHECK_FALSE(f.clock.run_until([&] { return !f.stuck_for().empty(); }, 5min));
  CHECK(f.starts() == "w1");
}

TEST_CASE("a worker that stops refusing a stuck job, but has no queue for it, does not get it queued") {
  Fixture f({.options = {.placement = Placement::kAllAtOnce}, .workers = {{"w1"}}});
  f.remove("w1", f.cluster("w1").get(kueue::kLocalQueues, {"default", kQueue}));
  Handle policy = f.refuse_on("w1", [](const auto& change) { return change.resource == kueue::kWorkloads; });
  f.submitted = f.submit();
  await_stuck(f);
  int reservations = 0;
  const Handle counting = count_reservations(f, reservations);
  policy = {};
  f.clock.advance(10min);
  CHECK(reservations == 0);
}

TEST_CASE("a job that is stuck because of its ConfigMap runs once that has been changed on the manager") {
  Fixture f({.workers = {{"here", {}, Json().set(dispatcher::kManagerQueue, "local")}}});
  f.manager().put(kube::kConfigMaps, to_copy(kube::kConfigMaps, "ping job-head-0"));
  f.submitted = f.submit_as(using_code(fakes::ray_job({})));
  await_stuck(f);
  f.clock.advance(10min);
  f.manager().put(kube::kConfigMaps, to_copy(kube::kConfigMaps));
  f.await([&] { return f.executions.size() == 1; }, 3min);
}

TEST_CASE("a job waits for a full worker for as long as it takes, although another refuses its ConfigMap") {
  Fixture f;
  const Handle policy =
      f.refuse_on("w1", [](const auto& change) { return change.resource == kube::kConfigMaps; });
  f.submit({.name = "first",
            .cpu = "2",
            .annotations = Json().set(dispatcher::kClusters, "w2").set(fakes::kRunFor, "2h")});
  f.await([&] { return f.starts() == "w2"; });
  f.manager().put(kube::kConfigMaps, to_copy(kube::kConfigMaps));
  f.submitted = f.submit_as(using_code(fakes::ray_job({})));
  CHECK_FALSE(f.clock.run_until([&] { return !f.stuck_for().empty(); }, 1h));
  f.await([&] { return f.starts() == "w2 w2"; }, 2h);
}

TEST_CASE("with partial admission, a job is stuck only while its minimum is too large for every worker") {
  Fixture f(two_workers_of_8());
  f.submitted = f.submit_as(partial_job({.gpus = 1}, 12, 10));
  await_stuck(f);
  CHECK(contains(f.stuck_for(), "it asks for 10 nvidia.com/gpu, and at most 8 would fit"));
  set_gpus(f, "w2", "10");
  f.await([&] { return f.stuck_for().empty(); }, 5s);
  CHECK_FALSE(f.clock.run_until([&] { return !f.stuck_for().empty(); }, 5min));
}

TEST_CASE("a job too large for every worker gives its quota back, and runs once a worker has grown") {
  for (const Placement placement : {Placement::kRanked, Placement::kAllAtOnce, Placement::kIncremental}) {
    CAPTURE(placement);
    Fixture f(two_workers_of_8(placement));
    f.submitted = f.submit({.gpus = 12});
    f.clock.advance(1s);
    f.submit({.name = "small", .gpus = 8, .annotations = Json().set(fakes::kRunFor, "1m")});
    f.await([&] { return f.executions.size() == 1; }, 1min);
    CHECK(contains(f.stuck_for(), "it asks for 12 nvidia.com/gpu, and at most 8 would fit"));
    f.clock.advance(2min);
    CHECK(f.processes.front().controller().waiting() == std::map<std::string_view, int>{{"Stuck", 1}});
    CHECK(!f.own_workload("w1"));

    set_gpus(f, "w2", "10");
    f.await([&] { return contains(f.stuck_for(), "at most 10 would fit"); }, 5s);
    set_gpus(f, "w2", "12");
    f.await([&] { return f.executions.size() == 2; }, 5s);
    CHECK(f.executions.back().cluster == "w2");
    CHECK(f.own_workload()["metadata"]["annotations"].members().empty());
  }
}

TEST_CASE("a stuck job reserves nothing while workers come and go, or rayferry restarts") {
  Fixture f(two_workers_of_8());
  f.submitted = f.submit({.gpus = 12});
  await_stuck(f);
  int reservations = 0;
  const Handle counting = count_reservations(f, reservations);
  f.cut_off("w1");
  f.clock.advance(5min);
  f.reconnect("w1");
  f.clock.advance(5min);
  f.stop_rayferry();
  f.start();
  f.clock.advance(1h);
  CHECK(reservations == 0);
  CHECK(contains(f.stuck_for(), "at most 8 would fit"));
}

TEST_CASE("a batch of jobs that are too large gives the quota back as soon as one does") {
  Fixture f(two_workers_of_8());
  for (int i = 0; i < 20; ++i) f.submit({.name = "large-" + std::to_string(i), .gpus = 12});
  f.clock.advance(2s);
  f.submit({.name = "small", .gpus = 8});
  f.await([&] { return f.executions.size() == 1; }, 1min);
}

TEST_CASE("a worker that is only away, cordoned or stopped does not make a job stuck") {
  Layout layout = two_workers_of_8();
  layout.workers[1].queue.gpu = "16";
  Fixture f(layout);
  f.clock.advance(5s);
  SUBCASE("away") { f.cut_off("w2"); }
  SUBCASE("cordoned") { f.annotate_entry("w2", dispatcher::kCordoned, "true"); }
  SUBCASE("stopped") { f.set_stop_policy("w2", "Hold"); }
  f.clock.advance(1min);
  f.submitted = f.submit({.gpus = 12});
  f.clock.advance(10min);
  CHECK(f.executions.empty());
  CHECK(f.holds_quota());

  f.annotate_entry("w2", dispatcher::kOutOfService, "true");
  await_stuck(f);
  CHECK(contains(f.stuck_for(), "w2: out of service"));
}

TEST_CASE("a job that its annotations keep from every worker is stuck until they are corrected") {
  for (const auto& [key, value] : {std::pair{dispatcher::kClusters, "nowhere"},
                                   {dispatcher::kClusterSelector, "gpu=h100"},
                                   {dispatcher::kOnWorkerLost, "typo"}}) {
    Fixture f;
    f.submitted = f.submit({.annotations = Json().set(key, value)});
    await_stuck(f);
    CHECK(contains(f.stuck_for(), key));
    f.annotate(kManager, key, nullptr);
    f.await([&] { return f.executions.size() == 1; }, 5s);
  }
}

TEST_CASE("a stuck job runs once it asks for less") {
  Fixture f(two_workers_of_8());
  f.submitted = f.submit({.gpus = 12});
  await_stuck(f);
  f.patch(kManager, f.submitted,
          Json().set({"spec", "rayClusterSpec"}, fakes::ray_job({.gpus = 8})["spec"]["rayClusterSpec"]));
  f.await([&] { return f.executions.size() == 1; }, 5s);
}

TEST_CASE("a job is stuck once the workers have refused what could not be predicted") {
  Fixture f;
  Json job = fakes::ray_job({});
  SUBCASE("a RayJob") {}
  SUBCASE("a Job with partial admission") { job = partial_job({}, 2, 1); }
  job = fakes::edit_templates(job, [](const std::string&, std::int64_t, Json& pod) {
    pod.edit({"spec", "containers"})
        .edit_items()[0]
        .set({"resources", "requests", "ephemeral-storage"}, "1Gi");
  });
  Json queue = f.manager().get(kueue::kClusterQueues, {"", kQueue});
  queue.edit({"spec", "resourceGroups"}).push(R"({"coveredResources": ["ephemeral-storage"], "flavors":
      [{"name": "disk", "resources": [{"name": "ephemeral-storage", "nominalQuota": "1Ti"}]}]})"_json);
  f.manager().put(kueue::kResourceFlavors, fakes::resource_flavor("disk"));
  f.patch(kManager, queue, Json().set("spec", queue["spec"]));
  f.submitted = f.submit_as(job);
  await_stuck(f);
  CHECK(contains(f.stuck_for(), "it asks for 1Gi ephemeral-storage, and at most 0 would fit"));
  int reservations = 0;
  const Handle counting = count_reservations(f, reservations);
  f.clock.advance(10min);
  CHECK(reservations == 0);
}

TEST_CASE("a job whose affinity matches no worker's flavor is stuck, until a flavor has changed") {
  Fixture f;
  const auto label_flavor = [&](const std::string& worker, const char* gpu) {
    f.cluster(worker).put(kueue::kResourceFlavors, fakes::resource_flavor("default", Json().set("gpu", gpu)));
  };
  for (const char* worker : {"w1", "w2"}) label_flavor(worker, "a100");
  f.submitted = f.submit_as(fakes::edit_templates(fakes::ray_job({}), [](const std::string&, std::int64_t,
                                                                         Json& pod) {
    pod.set(
        {"spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"},
        R"({"nodeSelectorTerms": [{"matchExpressions": [{"key": "gpu", "operator": "In", "values": ["h100"]}]}]})"_json);
  }));
  await_stuck(f);
  CHECK(contains(f.stuck_for(), "doesn't match node affinity"));
  label_flavor("w2", "h100");
  f.await([&] { return f.starts() == "w2"; }, 10s);
}

TEST_CASE("--max-wait rejects a stuck job too") {
  Layout layout = two_workers_of_8();
  layout.options.max_wait = 5min;
  Fixture f(layout);
  f.submitted = f.submit({.gpus = 12});
  await_stuck(f);
  f.clock.advance(5min);
  CHECK(kube::annotation(f.own_workload(), dispatcher::kHeld) == "");
  CHECK(contains(kueue::Workload(f.own_workload()).deactivation_message(), "within the limit of 5m"));
  set_gpus(f, "w2", "12");
  f.clock.advance(1min);
  CHECK(f.executions.empty());
}

TEST_CASE("a job that names two workers goes to the second once the first has left the fleet") {
  Fixture f;
  f.patch(kManager, f.manager().get(kueue::kMultiKueueConfigs, {"", kQueue}),
          R"({"spec": {"clusters": ["w2"]}})"_json);
  f.remove(kManager, f.manager().get(kueue::kMultiKueueClusters, {"", "w1"}));
  f.run(annotated(adapter::kRayJobs, {{std::string(dispatcher::kClusters), "w1,w2"}}));
  CHECK(f.starts() == "w2");
}

}  // namespace
}  // namespace rayferry::simulation
