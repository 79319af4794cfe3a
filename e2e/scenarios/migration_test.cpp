#include "e2e/harness/steps.h"

#include "adapter/ray/resources.h"
#include "kueue/names.h"

// Jobs change hands between MultiKueue and rayferry's two modes, and none restarts.
namespace rayferry::scenarios {
namespace {

constexpr const char* kFinalizer = "rayferry.io/result";

// Some jobs that run on w1, and one that waits until w2 is given room. The waiting job has an offer on each
// worker, as it would under MultiKueue, so the scenario needs all-at-once placement.
struct Jobs {
  explicit Jobs(const Scenario& s) : s(s) {
    for (const auto& kind : {adapter::kRayJobs, adapter::kRayClusters, kube::kBatchJobs}) {
      running.push_back(s.submit({.name = lower(kind.kind)}, kind));
    }
    for (const Json& job : running) EVENTUALLY(runs_after(s, job, "w1"));
    set_cpu_quota(s, s.w1, "0");
    waiting = s.submit({.name = "waiting"});
    EVENTUALLY(offered_to_both(s, waiting));
  }

  void check_undisturbed() const {
    s.w1.patch_status(adapter::kRayJobs, "rayjob", Json().set("message", "news " + std::to_string(++news)));
    EVENTUALLY(on(s.manager, running.front())["status"]["message"] == "news " + std::to_string(news));
    s.settle();
    for (const Json& job : running) {
      CHECK(runs_after(s, job, "w1"));
      CHECK_FALSE(kube::condition(s.workload(job), "Evicted"));
    }
  }

  // Checks that the present dispatcher can place the jobs, evict them, place them again and finish them.
  void check_whole_life() const {
    set_cpu_quota(s, s.w2, "100");
    EVENTUALLY(runs_after(s, waiting, "w2") && gone_from(s, s.w1, waiting));
    for (const Json& job : running) set_active(s, job, false);
    for (const Json& job : running) {
      INFO(kube::name(job));
      // MultiKueue may nominate again at once, so only the cluster's name must go.
      EVENTUALLY(!reserved(s, job) && gone_from(s, s.w1, job) && !s.workload(job)["status"]["clusterName"]);
      set_active(s, job, true);
    }
    for (const Json& job : running) EVENTUALLY(runs_after(s, job, "w1 w2"));
    finish(s.w2, running.front());
    EVENTUALLY(succeeded(s, running.front()) && gone_from(s, s.w2, running.front()));
    CHECK_FALSE(ran_twice_at_once(s));
  }

  const Scenario& s;
  std::vector<Json> running;
  Json waiting;
  mutable int news = 0;
};

bool taken_over(const Scenario& s, const Json& job) {
  return kube::has_finalizer(on(s.w1, job), kFinalizer) &&
         !kube::annotation(on(s.manager, job), "rayferry.io/attempt").empty();
}

// Does what MultiKueue does for a job that w1 admits.
void dispatch_by_hand(const Scenario& s, const Json& job) {
  EVENTUALLY(reserved(s, job));
  const Json workload = s.workload(job);
  const std::string& name = kube::name(workload);
  s.manager.patch_status(kueue::kWorkloads, name, R"({"nominatedClusterNames": ["w1"]})"_json);
  s.w1.create(fakes::object(kueue::kWorkloads, kube::key(workload))
                  .set("spec", workload["spec"])
                  .set({"metadata", "labels", kOrigin}, "multikueue"));
  EVENTUALLY(kube::is_true(s.workload_copy(s.w1, job), "Admitted"));
  s.w1.create(s.local_job({.name = kube::name(job), .queue = kQueue})
                  .set({"metadata", "labels", kOrigin}, "multikueue")
                  .set({"metadata", "annotations", "kueue.x-k8s.io/prebuilt-workload-name"}, name));
  EVENTUALLY(s.starts(job) == "w1");
}

void confirm_by_hand(const Scenario& s, const Json& job) {
  s.manager.patch_status(kueue::kWorkloads, kube::name(s.workload(job)),
                         R"({"nominatedClusterNames": null, "clusterName": "w1"})"_json);
  set_check(s, job, s.id, "Ready");
}

void release(const Scenario& s) {
  const auto outcome = s.cli({"release"});
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
}

// Returns the field managers that own a field of a Workload's status.
std::vector<std::string> owners(const Scenario& s, const Json& job, const std::string& field) {
  auto request = kube::get(kueue::kWorkloads, kube::key(s.workload(job)));
  request.unparsed = true;
  const Json workload = fleet::must(Json::parse(s.manager.call(request).str()));
  std::vector<std::string> names;
  for (const Json& entry : workload["metadata"]["managedFields"].items()) {
    if (entry["fieldsV1"]["f:status"]["f:" + field]) names.push_back(entry["manager"].str());
  }
  return names;
}

TEST_SUITE("local") {
  TEST_CASE("the copies that MultiKueue made are adopted, even those that it had not yet recorded") {
    Scenario s(replacing_multikueue({.w2 = {.cpu = "0"}, .start = false}));
    set_condition(s.manager, s.manager.get(kueue::kAdmissionChecks, s.id),
                  {"Active", true, "ByHand", "by hand"});
    const Json recorded = s.submit({.name = "recorded"});
    const Json unrecorded = s.submit({.name = "unrecorded"});
    const Json finished = s.submit({.name = "finished"});
    for (const Json& job : {recorded, unrecorded, finished}) dispatch_by_hand(s, job);
    for (const Json& job : {recorded, finished}) confirm_by_hand(s, job);
    finish(s.w1, finished);
    EVENTUALLY(kube::is_true(s.workload_copy(s.w1, finished), "Finished"));
    leave_room_only_on(s, s.w2);

    s.start();
    EVENTUALLY(succeeded(s, finished) && gone_from(s, s.w1, finished));
    for (const Json& job : {recorded, unrecorded}) EVENTUALLY(taken_over(s, job) && runs_after(s, job, "w1"));

    set_active(s, recorded, false);
    EVENTUALLY(!reserved(s, recorded) && gone_from(s, s.w1, recorded));
    set_active(s, recorded, true);
    EVENTUALLY(runs_after(s, recorded, "w1 w2"));
    finish(s.w1, unrecorded);
    EVENTUALLY(succeeded(s, unrecorded) && gone_from(s, s.w1, unrecorded));
    CHECK(s.starts(finished) == "w1");
    CHECK(s.starts(unrecorded) == "w1");
  }

  TEST_CASE("jobs of the default mode go on under --replace-multikueue") {
    const Scenario s(all_at_once({.w2 = {.cpu = "0"}}));
    const Jobs jobs(s);
    CHECK(kube::label(on(s.w1, jobs.running.front()), kOrigin) == "rayferry");

    s.rayferry.options.replace_multikueue = true;
    s.rayferry.restart();
    jobs.check_undisturbed();
    jobs.check_whole_life();
    CHECK(kube::label(on(s.w2, jobs.running.back()), kOrigin) == "multikueue");
  }

  TEST_CASE("release leaves running jobs as MultiKueue would have them, and rayferry can take them back") {
    const Scenario s(all_at_once({.w2 = {.cpu = "0"}}));
    const Jobs jobs(s);
    const Json foreign = s.w1.create(s.local_job({.name = "foreign"})
                                         .set({"metadata", "labels", kOrigin}, "elsewhere")
                                         .set({"metadata", "finalizers"}, Json::strings({kFinalizer})));
    s.rayferry.stop();

    release(s);
    for (const Json& job : jobs.running) {
      INFO(kube::name(job));
      const Json copy = on(s.w1, job);
      CHECK_FALSE(kube::has_finalizer(copy, kFinalizer));
      CHECK(kube::annotation(copy, "rayferry.io/attempt-id").empty());
      CHECK(kube::annotation(on(s.manager, job), "rayferry.io/attempt").empty());
      CHECK(kube::label(copy, kOrigin) == "multikueue");
      CHECK(kube::label(s.workload_copy(s.w1, job), kOrigin) == "multikueue");
      // MultiKueue compares all of the spec but the gates.
      CHECK(Json(s.workload_copy(s.w1, job)["spec"]).erase("preemptionGates") == s.workload(job)["spec"]);
      CHECK(owners(s, job, "clusterName") == std::vector<std::string>{"kueue-admission"});
    }
    CHECK(kube::label(s.workload_copy(s.w2, jobs.waiting), kOrigin) == "multikueue");
    CHECK(owners(s, jobs.waiting, "nominatedClusterNames") == std::vector<std::string>{"kueue-admission"});
    CHECK(kube::has_finalizer(on(s.w1, foreign), kFinalizer));
    CHECK(contains(s.cli({"release"}).out, "Nothing"));

    s.rayferry.options.replace_multikueue = true;
    s.rayferry.start();
    for (const Json& job : jobs.running) EVENTUALLY(taken_over(s, job));
    jobs.check_undisturbed();
    jobs.check_whole_life();
  }

  TEST_CASE("release changes nothing while a controller leads or a worker is out of reach") {
    Scenario s({.w2 = {.cpu = "0"}, .proxied = {"w2"}});
    const Json job = s.submit();
    EVENTUALLY(runs_after(s, job, "w1"));

    const auto too_early = s.cli({"release"});
    CHECK(too_early.status == 1);
    CHECK(contains(too_early.err, "Lease"));

    s.rayferry.stop();
    s.proxy(s.w2).down();
    const auto cut_off = s.cli({"release"});
    CHECK(cut_off.status == 1);
    CHECK(contains(cut_off.err, "w2"));
    CHECK(taken_over(s, job));

    s.proxy(s.w2).up();
    release(s);
    CHECK_FALSE(taken_over(s, job));
  }

  TEST_CASE("release saves the result of a copy that only our finalizer has kept") {
    const Scenario s({.w2 = {.cpu = "0"}});
    const Json job = s.submit({.annotations = Json().set(fakes::kDeleteSelf, "true")});
    EVENTUALLY(runs_after(s, job, "w1"));
    s.rayferry.stop();
    finish(s.w1, job);
    EVENTUALLY(kube::deleting(on(s.w1, job)));

    release(s);
    EVENTUALLY(succeeded(s, job) && !on(s.w1, job));
  }
}

TEST_SUITE("real-kueue") {
  TEST_CASE("rayferry takes running jobs over from MultiKueue") {
    Scenario s(like_multikueue({.w2 = {.cpu = "0"}, .start = false}));
    s.local(s.manager).restart_kueue({.multikueue = true});
    const Jobs jobs(s);

    s.local(s.manager).restart_kueue({.multikueue = false});
    s.start();
    for (const Json& job : jobs.running) EVENTUALLY(taken_over(s, job));
    jobs.check_undisturbed();
    jobs.check_whole_life();
  }

  TEST_CASE("MultiKueue takes running jobs over from rayferry") {
    const Scenario s(like_multikueue({.w2 = {.cpu = "0"}}));
    const Jobs jobs(s);

    s.rayferry.stop();
    release(s);
    s.local(s.manager).restart_kueue({.multikueue = true});
    jobs.check_undisturbed();
    jobs.check_whole_life();
  }

  TEST_CASE("MultiKueue takes running jobs over from the default mode, once their check is its own") {
    Scenario s(all_at_once({.w2 = {.cpu = "0"}, .start = false}));
    s.local(s.manager).restart_kueue({.multikueue = true});
    s.start();
    const Jobs jobs(s);

    s.rayferry.stop();
    release(s);
    // controllerName cannot be edited.
    s.manager.remove(kueue::kAdmissionChecks, s.id);
    s.manager.patch(kueue::kAdmissionChecks, s.id, R"({"metadata": {"finalizers": null}})"_json);
    s.manager.create(fakes::admission_check(s.id, fakes::kMultiKueue, s.id));
    jobs.check_undisturbed();
    jobs.check_whole_life();
  }
}

}  // namespace
}  // namespace rayferry::scenarios
