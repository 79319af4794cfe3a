#include "e2e/harness/steps.h"

#include "adapter/ray/resources.h"
#include "kueue/names.h"

// The ways in which an attempt ends without a result, and what follows.
namespace rayferry::scenarios {
namespace {

std::vector<Json> submit_one_of_each(const Scenario& s, const std::vector<kube::Resource>& kinds) {
  std::vector<Json> jobs;
  jobs.reserve(kinds.size());
  for (const auto& kind : kinds) jobs.push_back(s.submit({.name = lower(kind.kind)}, kind));
  for (const Json& job : jobs) EVENTUALLY(runs_after(s, job, "w1"));
  return jobs;
}

std::string urgent_class(const Scenario& s, const Cluster& cluster) {
  return kube::name(cluster.create(fakes::priority_class(s.id, 100)));
}

bool told_to_stop(const Scenario& s, const Json& job) {
  const std::string name = kube::name(s.workload(job));
  return first_seen(s, s.w1, kueue::kWorkloads,
                    [&](const Json& copy) {
                      return kube::name(copy) == name && kube::is_true(copy, "DeactivationTarget") &&
                             kube::condition(copy, "DeactivationTarget")["reason"] ==
                                 "EvictedOnManagerCluster";
                    })
      .is_object();
}

TEST_SUITE("local") {
  TEST_CASE(
      "a job that can be suspended, and is preempted on the manager, keeps its quota until it has stopped") {
    const Scenario s(
        all_at_once({.manager = {.cpu = "4", .preempts = true}, .w2 = {.cpu = "0"}, .run = kNoPeriodicGc}));
    const auto victims =
        submit_one_of_each(s, {adapter::kRayJobs, adapter::kRayClusters, kube::kBatchJobs, fakes::kJobSets});
    for (const Json& job : victims) annotate(s.w1, job, fakes::kHold, "Suspending");

    const Json urgent =
        s.submit({.name = "urgent", .cpu = "4", .priority_class = urgent_class(s, s.manager)});
    for (const Json& job : victims) {
      INFO(kube::name(job));
      EVENTUALLY(fakes::is_suspended(on(s.manager, job)) && fakes::is_suspended(on(s.w1, job)));
      CHECK(told_to_stop(s, job));
    }
    EVENTUALLY(on(s.manager, victims.front())["status"]["jobDeploymentStatus"] == "Suspending");
    for (const Json& job : victims) CHECK(reserved(s, job));
    CHECK(s.starts(urgent).empty());

    for (const Json& job : victims) annotate(s.w1, job, fakes::kHold, nullptr);
    EVENTUALLY(runs_after(s, urgent, "w1"));
    for (const Json& job : victims) {
      INFO(kube::name(job));
      EVENTUALLY(gone_from(s, s.w1, job) && gone_from(s, s.w2, job) && names_no_worker(s, job));
      CHECK_FALSE(fakes::is_active(on(s.manager, job)));
    }

    leave_room_only_on(s, s.w2);
    finish(s.w1, urgent);
    for (const Json& job : victims) EVENTUALLY(runs_after(s, job, "w1 w2"));
    CHECK_FALSE(ran_twice_at_once(s));
  }

  TEST_CASE("a RayService that is preempted on the manager is deleted on its worker, and runs again later") {
    const Scenario s(
        all_at_once({.manager = {.cpu = "1", .preempts = true}, .w2 = {.cpu = "0"}, .run = kNoPeriodicGc}));
    const Json service = submit_one_of_each(s, {adapter::kRayServices}).front();

    const Json urgent = s.submit({.name = "urgent", .priority_class = urgent_class(s, s.manager)});
    EVENTUALLY(runs_after(s, urgent, "w1"));
    EVENTUALLY(gone_from(s, s.w1, service) && gone_from(s, s.w2, service) && names_no_worker(s, service));
    CHECK_FALSE(fakes::is_active(on(s.manager, service)));

    leave_room_only_on(s, s.w2);
    finish(s.w1, urgent);
    EVENTUALLY(runs_after(s, service, "w1 w2"));
    CHECK_FALSE(ran_twice_at_once(s));
  }

  TEST_CASE("a job that preempts another on the manager may run on a different worker") {
    const Scenario s({.manager = {.cpu = "1", .gpu = "1", .preempts = true}, .w2 = {.cpu = "0", .gpu = "1"}});
    const Json victim = s.submit();
    EVENTUALLY(runs_after(s, victim, "w1"));
    set_cpu_quota(s, s.w2, "1");

    const Json urgent = s.submit({.name = "urgent", .gpus = 1, .priority_class = urgent_class(s, s.manager)});
    EVENTUALLY(runs_after(s, urgent, "w2"));
    EVENTUALLY(gone_from(s, s.w1, victim) && gone_from(s, s.w2, victim));
    CHECK(s.starts(victim) == "w1");
  }

  TEST_CASE("a job that its worker preempts is offered to every worker afresh") {
    const Scenario s(
        all_at_once({.w1 = {.cpu = "1", .preempts = true}, .w2 = {.cpu = "0"}, .run = kNoPeriodicGc}));
    const Json job = s.submit();
    EVENTUALLY(runs_after(s, job, "w1"));
    const Json first_offer = s.workload_copy(s.w1, job);

    s.w1.create(s.local_job({.name = "own", .queue = kQueue, .priority_class = urgent_class(s, s.w1)}));
    EVENTUALLY(offered_to_both(s, job) && kube::uid(s.workload_copy(s.w1, job)) != kube::uid(first_offer));
    CHECK(contains(past_check(s, kube::name(first_offer), "Retry")["message"].str(), "w1"));
    EVENTUALLY(warned(s.manager, first_offer, "w1"));
    CHECK(on(s.manager, job)["status"]["jobDeploymentStatus"] == "Suspended");
    CHECK_FALSE(on(s.w1, job));

    set_cpu_quota(s, s.w2, "1");
    EVENTUALLY(runs_after(s, job, "w1 w2"));
    CHECK(s.workload(job)["status"]["clusterName"] == "w2");
    CHECK_FALSE(ran_twice_at_once(s));
  }

  TEST_CASE("a running job whose copy is damaged on the worker is tried again, and not taken for finished") {
    const Scenario s({.w2 = {.cpu = "0"}, .run = kNoPeriodicGc});
    const std::map<std::string, std::function<void(const Json&)>> mishaps{
        {"out-of-sync",
         [&](const Json& job) {
           s.w1.edit(adapter::kRayJobs, kube::name(job), [](Json& copy) {
             Json& pod = copy.edit({"spec", "rayClusterSpec", "headGroupSpec", "template", "spec"});
             pod.edit("containers").edit_items().at(0).set({"resources", "requests", "cpu"}, "2");
           });
         }},
        {"failed-to-start",
         [&](const Json& job) {
           set_condition(s.w1, s.workload_copy(s.w1, job), {"Finished", true, "FailedToStart", "by hand"});
         }},
        {"workload-deleted",
         [&](const Json& job) { s.w1.remove(kueue::kWorkloads, kube::name(s.workload(job))); }},
        {"job-deleted", [&](const Json& job) { s.w1.remove(adapter::kRayJobs, kube::name(job)); }}};
    std::vector<Json> jobs;
    jobs.reserve(mishaps.size());
    for (const auto& [name, mishap] : mishaps) jobs.push_back(s.submit({.name = name}));
    for (const Json& job : jobs) EVENTUALLY(runs_after(s, job, "w1"));
    leave_room_only_on(s, s.w2);

    for (const Json& job : jobs) mishaps.at(kube::name(job))(job);
    for (const Json& job : jobs) {
      INFO(kube::name(job));
      EVENTUALLY(runs_after(s, job, "w1 w2") && gone_from(s, s.w1, job));
      CHECK(contains(past_check(s, kube::name(s.workload(job)), "Retry")["message"].str(), "w1"));
      EVENTUALLY(warned(s.manager, s.workload(job), "w1"));
    }
    CHECK_FALSE(first_seen(s, s.manager, kueue::kWorkloads,
                           [](const Json& workload) { return kube::is_true(workload, "Finished"); }));
    CHECK_FALSE(ran_twice_at_once(s));
  }

  TEST_CASE("an evicted job counts as active for as long as its copy does, and no longer") {
    const Scenario s({.w2 = {.cpu = "0"}, .run = kNoPeriodicGc});
    const auto jobs = submit_one_of_each(s, {adapter::kRayJobs, kube::kBatchJobs});
    for (const Json& job : jobs) {
      annotate(s.w1, job, fakes::kPaused, "true");
      set_active(s, job, false);
      EVENTUALLY(fakes::is_suspended(on(s.w1, job)));
    }
    s.settle();

    for (const Json& job : jobs) {
      INFO(kube::name(job));
      CHECK(fakes::is_active(on(s.manager, job)));
      CHECK(reserved(s, job));
      s.w1.remove(s.w1.resource_of(job), kube::name(job));
      EVENTUALLY(!reserved(s, job) && gone_from(s, s.w1, job));
      CHECK_FALSE(fakes::is_active(on(s.manager, job)));
    }
    CHECK(on(s.manager, jobs.front())["status"]["jobDeploymentStatus"] == "Suspended");
  }

  TEST_CASE("the jobs of a lost worker move on, and its copies are removed with their results ignored") {
    Scenario s({.w2 = {.cpu = "0"}, .proxied = {"w1"}, .run = {.flags = {"--worker-lost-timeout", "3s"}}});
    const auto jobs = submit_one_of_each(s, {adapter::kRayJobs, adapter::kRayClusters, kube::kBatchJobs});
    const Json parked = s.submit({.name = "parked"});
    EVENTUALLY(runs_after(s, parked, "w1"));
    leave_room_only_on(s, s.w2);

    s.proxy(s.w1).down();
    set_active(s, parked, false);
    for (const Json& job : jobs) EVENTUALLY(runs_after(s, job, "w1 w2"));
    EVENTUALLY(!reserved(s, parked));
    s.manager.patch_status(kueue::kWorkloads, kube::name(s.workload(parked)),
                           R"({"admissionChecks": null})"_json);
    finish(s.w1, jobs.front(), "fail");
    EVENTUALLY(fakes::ending(on(s.w1, jobs.front())));

    s.proxy(s.w1).up();
    EVENTUALLY(gone_from(s, s.w1, parked));
    for (const Json& job : jobs) EVENTUALLY(gone_from(s, s.w1, job));
    s.settle();
    CHECK(on(s.manager, parked)["status"]["jobDeploymentStatus"] == "Suspended");
    for (const Json& job : jobs) CHECK(runs_after(s, job, "w1 w2"));
    CHECK_FALSE(first_seen(s, s.manager, adapter::kRayJobs,
                           [](const Json& job) { return fakes::ending(job).has_value(); }));
  }

  TEST_CASE("offers are withdrawn when the reservation goes or somebody rejects the check") {
    const Scenario s(all_at_once({.w1 = {.cpu = "0"}, .w2 = {.cpu = "0"}, .run = kNoPeriodicGc}));
    const Json deactivated = s.submit({.name = "deactivated"});
    const Json rejected = s.submit({.name = "rejected"});
    EVENTUALLY(offered_to_both(s, deactivated) && offered_to_both(s, rejected));

    set_active(s, deactivated, false);
    set_check(s, rejected, s.id, "Rejected");
    for (const Json& job : {deactivated, rejected}) {
      EVENTUALLY(gone_from(s, s.w1, job) && gone_from(s, s.w2, job) && names_no_worker(s, job));
    }
  }

  TEST_CASE("a job stops when another admission check asks for a retry, and waits for that check") {
    const Scenario s({.manager = {.checks = {"e2e-other"}}, .w2 = {.cpu = "0"}});
    const Json other = s.manager.create(fakes::admission_check("e2e-other", "example.com/other"));
    set_condition(s.manager, other, {"Active", true, "Active", "by hand"});
    const Json job = s.submit();
    const auto waits_for_other = [&] {
      const Json workload = s.workload(job);
      return kube::is_true(workload, "QuotaReserved") && !kube::is_true(workload, "Evicted") &&
             workload["status"]["admissionChecks"].find("name", kube::name(other))["state"] == "Pending";
    };
    EVENTUALLY(waits_for_other());
    set_check(s, job, kube::name(other), "Ready");
    EVENTUALLY(runs_after(s, job, "w1"));

    set_check(s, job, kube::name(other), "Retry");
    EVENTUALLY(waits_for_other() && gone_from(s, s.w1, job));
    s.settle();
    CHECK(gone_from(s, s.w1, job));
    set_check(s, job, kube::name(other), "Ready");
    EVENTUALLY(runs_after(s, job, "w1 w1"));
  }

  TEST_CASE("a copy whose pods never come up is requeued by waitForPodsReady") {
    const Scenario s({.w2 = {.cpu = "0"}, .start = false});
    std::string side;
    SUBCASE("on the manager") { side = "manager"; }
    SUBCASE("on the worker") { side = "w1"; }
    // The healthy second attempt must come up within this time too, even on a busy machine.
    s.local(s.cluster(side)).restart_kueue({.pods_ready_timeout = 8s});
    s.rayferry.start();
    const Json job = s.submit({.annotations = Json().set(fakes::kHold, "Initializing")});
    EVENTUALLY(on(s.w1, job));

    // The next copy will be healthy, and can only go to w2.
    set_cpu_quota(s, s.w1, "0");
    annotate(s.manager, job, fakes::kHold, nullptr);
    annotate(s.manager, job, fakes::kOutcome, "succeed");
    set_cpu_quota(s, s.w2, "1");
    EVENTUALLY(succeeded(s, job) && gone_from(s, s.w1, job));
    CHECK(s.starts(job) == "w2");
    CHECK(first_seen(s, s.cluster(side), kueue::kWorkloads, [](const Json& workload) {
      return kube::condition(workload, "Evicted")["reason"] == "PodsReadyTimeout";
    }));
  }
}

}  // namespace
}  // namespace rayferry::scenarios
