#include <fmt/core.h>

#include "adapter/ray/resources.h"
#include "e2e/harness/steps.h"
#include "kueue/names.h"

// What is no longer needed goes, from the workers and from memory.
namespace rayferry::scenarios {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr bool kKeepsFreedMemory = true;
#else
constexpr bool kKeepsFreedMemory = false;
#endif

const RunOptions kFrequentGc{.flags = {"--gc-interval", "200ms"}};

void remove_with_workload(const Scenario& s, const Json& job) {
  s.manager.remove(s.manager.resource_of(job), kube::name(job));
  EVENTUALLY(!on(s.manager, job) && !s.workload(job));
}

std::int64_t heap_kib(int pid) {
  for (const auto& line : split(fleet::tail(fmt::format("/proc/{}/status", pid), 100), '\n')) {
    if (line.starts_with("RssAnon:")) return std::stoll(line.substr(line.find(':') + 1));
  }
  throw std::runtime_error("the system does not tell the controller's memory");
}

// Creates and deletes Workloads. Half of them have our check, and wait for a quota that is too small.
void come_and_go(const Scenario& s, int round, int count) {
  std::vector<kube::Request> creations;
  for (int i = 0; i < count; ++i) {
    Json workload = tiny_workload(fmt::format("w{}-{}", round, i), i % 2 == 0 ? kQueue : "none");
    workload.edit({"spec", "podSets"}).edit_items().at(0).set("count", 2);
    workload.set({"metadata", "annotations", "example.com/ballast"}, std::string(4096, 'x'));
    creations.push_back(kube::create(kueue::kWorkloads, workload.set({"metadata", "namespace"}, s.id)));
  }
  REQUIRE(std::ranges::all_of(s.manager.send_all(creations), &kube::Reply::ok));
  const Json job =
      s.submit({.name = fmt::format("job{}", round), .annotations = Json().set(fakes::kOutcome, "succeed")});
  EVENTUALLY(fakes::ending(on(s.manager, job)));
  s.manager.purge(adapter::kRayJobs);
  s.manager.purge(kueue::kWorkloads);
  s.settle();
}

TEST_SUITE("local") {
  TEST_CASE("the copies of jobs that were deleted unseen go as soon as they can") {
    Scenario s(all_at_once({.w1 = {.cpu = "1"}, .w2 = {.cpu = "0"}, .proxied = {"w1"}, .run = kFrequentGc}));
    const Json running = s.submit({.name = "running"});
    EVENTUALLY(runs_after(s, running, "w1"));
    const Json waiting = s.submit({.name = "waiting"});
    EVENTUALLY(offered_to_both(s, waiting));

    std::function<void()> recover;
    SUBCASE("while the worker was out of reach") {
      cut_off(s, s.w1);
      recover = [&] { s.proxy(s.w1).up(); };
    }
    SUBCASE("while the controller was down") {
      s.rayferry.stop();
      recover = [&] { s.rayferry.start(); };
    }
    for (const Json& job : {running, waiting}) remove_with_workload(s, job);
    CHECK(on(s.w1, running));

    recover();
    for (const Json& job : {running, waiting}) EVENTUALLY(gone_from(s, s.w1, job) && gone_from(s, s.w2, job));
    CHECK(s.starts(waiting).empty());
  }

  TEST_CASE("garbage collection removes the orphans that MultiKueue left, and none of another manager") {
    const Scenario s(replacing_multikueue({.run = kFrequentGc}));
    const auto leave = [&](const std::string& origin) {
      s.w1.create(tiny_workload("bare-" + origin, "none").set({"metadata", "labels", kOrigin}, origin));
      Json job = s.local_job({.name = origin}).erase({"metadata", "labels"}).set({"spec", "suspend"}, true);
      job.edit({"metadata", "labels"})
          .set(kOrigin, origin)
          .set("kueue.x-k8s.io/prebuilt-workload-name", "rayjob-" + origin);
      s.w1.create(workload_for(s.w1.create(job)).set({"metadata", "labels", kOrigin}, origin));
    };
    leave("elsewhere");
    leave("multikueue");

    const std::string ours = std::string(kOrigin) + "=multikueue";
    EVENTUALLY(s.w1.list(kueue::kWorkloads, ours).empty() && s.w1.list(adapter::kRayJobs, ours).empty());
    s.settle();
    CHECK(s.w1.list(kueue::kWorkloads).size() == 2);
    CHECK(s.w1.list(adapter::kRayJobs).size() == 1);
  }

  TEST_CASE("an offer that a worker admitted while it was out of reach never gets the job") {
    Scenario s(all_at_once({.w1 = {.cpu = "0"}, .w2 = {.cpu = "0"}, .proxied = {"w2"}}));
    const Json job = s.submit({.annotations = Json().set(fakes::kOutcome, "succeed")});
    EVENTUALLY(offered_to_both(s, job));

    cut_off(s, s.w2);
    for (const Cluster* worker : {&s.w2, &s.w1}) set_cpu_quota(s, *worker, "1");
    EVENTUALLY(succeeded(s, job) && gone_from(s, s.w1, job));
    EVENTUALLY(kube::is_true(s.workload_copy(s.w2, job), "Admitted"));

    s.proxy(s.w2).up();
    EVENTUALLY(gone_from(s, s.w2, job));
    CHECK_FALSE(s.ever_had(s.w2, adapter::kRayJobs));
  }

  TEST_CASE("a job that is made again under its old name does not inherit the old copy") {
    Scenario s({.w2 = {.cpu = "0"}, .proxied = {"w1"}});
    const Json old_job = s.submit();
    EVENTUALLY(runs_after(s, old_job, "w1"));
    const Json old_copy = on(s.w1, old_job);

    cut_off(s, s.w1);
    remove_with_workload(s, old_job);
    finish(s.w1, old_job, "fail");
    EVENTUALLY(fakes::ending(on(s.w1, old_job)));
    const Json job = s.submit();
    EVENTUALLY(contains(reason(s, job), "w1: not connected"));

    s.proxy(s.w1).up();
    EVENTUALLY(runs_after(s, job, "w1 w1"));
    CHECK(kube::uid(on(s.w1, job)) != kube::uid(old_copy));
    EVENTUALLY(!s.workload_copy(s.w1, old_job));
    CHECK_FALSE(first_seen(s, s.manager, adapter::kRayJobs, [&](const Json& seen) {
      return kube::uid(seen) == kube::uid(job) && seen["status"]["jobId"] == old_copy["status"]["jobId"];
    }));
  }

  TEST_CASE("the RayCluster of a RayJob or RayService copy inherits our labels, and is still left alone") {
    Scenario s({.w2 = {.cpu = "0"}, .proxied = {"w1"}, .run = kFrequentGc});
    const Json job = s.submit();
    const Json service = s.submit({.name = "service"}, adapter::kRayServices);
    EVENTUALLY(runs_after(s, job, "w1") && runs_after(s, service, "w1"));
    CHECK(s.w1.list(adapter::kRayClusters, kOrigin).size() == 2);

    s.rayferry.stop();
    const Json stray =
        s.w1.create(tiny_workload("stray", "none").set({"metadata", "labels", kOrigin}, "rayferry"));
    s.rayferry.start();
    EVENTUALLY(!on(s.w1, stray));
    finish(s.w1, job);
    remove_with_workload(s, service);
    EVENTUALLY(gone_from(s, s.w1, job) && gone_from(s, s.w1, service) &&
               s.w1.list(adapter::kRayClusters).empty());
    CHECK(std::ranges::none_of(s.proxy(s.w1).seen(), [](const proxy::Seen& seen) {
      return seen.request.method != "GET" && contains(seen.request.target, "/rayclusters");
    }));
  }

  TEST_CASE("memory returns to its level after thousands of Workloads" * doctest::skip(kKeepsFreedMemory)) {
    constexpr int kRounds = 8;
    constexpr int kPerRound = 250;
    const Scenario s({.manager = {.memory = "1"}});
    // The first two rounds bring the allocator to its high-water mark.
    for (int round = 0; round < 2; ++round) come_and_go(s, round, kPerRound);
    const std::int64_t before = heap_kib(s.rayferry.pid());
    for (int round = 2; round < kRounds; ++round) come_and_go(s, round, kPerRound);
    const auto bytes_each = [&] {
      return (heap_kib(s.rayferry.pid()) - before) * 1024 / ((kRounds - 2) * std::int64_t{kPerRound});
    };
    // The allocator hands freed memory back to the system only from time to time.
    const bool has_returned = eventually([&] { return bytes_each() < 1024; });
    CHECK_MESSAGE(has_returned, bytes_each(), " bytes stay for each Workload");
  }
}

}  // namespace
}  // namespace rayferry::scenarios
