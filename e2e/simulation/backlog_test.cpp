#include "e2e/simulation/fixture.h"
#include "testing/resources.h"

// These tests count decisions, to show that an event costs in proportion to the jobs that it concerns.
namespace rayferry::simulation {
namespace {

constexpr int kBacklog = 1000;

// Each worker runs one job of 2 CPUs, and all the others wait. No two have the same size.
struct Backlog : World {
  Backlog() : World({.queue = {.cpu = "10000"}, .kinds = {adapter::kRayJobs, adapter::kRayClusters}}) {
    start({.on_observed = [this](const dispatcher::Observed& observed) {
      decided.insert(observed.ref.key.name);
    }});
    manager().put(kWorkloadPriorityClasses, fakes::priority_class("high", 10));
    for (const char* name : {"running-1", "running-2"}) submit({.name = name, .cpu = "2"});
    clock.advance(5s);
    for (int i = 0; i < kBacklog; ++i) submit({.name = name_of(i), .cpu = fmt::format("{}m", 2000 - i)});
    clock.advance(30s);
    REQUIRE(executions.size() == 2);
    decided.clear();
  }
  static std::string name_of(int number) { return fmt::format("job-{:03}", number); }
  std::string reason_of(int number) const {
    return workload(job(name_of(number)))["status"]["admissionChecks"].item(0)["message"].str();
  }
  void partition(const std::string& worker, memory::Partition how) {
    processes.front().network.set_faults(worker, {.partition = how});
    processes.front().network.cut(worker);
  }

  std::set<std::string> decided;
};

TEST_CASE_FIXTURE(Backlog, "a backlog of unlike jobs is decided again only as far as an event concerns it") {
  const auto jobs_decided_after = [&](const std::function<void()>& event) {
    decided.clear();
    event();
    clock.advance(30s);
    return decided.size();
  };
  CHECK(jobs_decided_after([&] {
          manager().put(kube::kSecrets, fakes::kubeconfig_secret({"kueue-system", "unrelated"}, ""));
          for (memory::ApiServer* one : clusters()) {
            one->put(kueue::kLocalQueues, fakes::local_queue({"default", "unused"}, kQueue));
            one->put(kueue::kClusterQueues, fakes::cluster_queue({.name = "unused"}));
          }
        }) == 0);
  CHECK(jobs_decided_after([&] { submit({.name = "urgent", .cpu = "2", .priority_class = "high"}); }) == 1);
  CHECK(jobs_decided_after([&] { remove(kManager, job("running-1")); }) == 2);
  CHECK(kube::name(executions.back().job) == "urgent");
  CHECK(jobs_decided_after([&] { remove(kManager, job("running-2")); }) == 2);
  CHECK(kube::name(executions.back().job) == name_of(0));

  // Those in front are told that the worker is away, and then that it is back.
  CHECK(jobs_decided_after([&] {
          partition("w2", memory::Partition::kRefused);
          REQUIRE(clock.run_until([&] { return contains(reason_of(1), "w2: not connected"); }, 1min));
          partition("w2", memory::Partition::kNone);
        }) < kBacklog / 2);
  CHECK(reason_of(1) == "w1, w2: not enough free quota for cpu");
}

TEST_CASE_FIXTURE(Backlog, "the end of a backlog gets new room at once, and a new reason soon") {
  Json queue = cluster("w2").get(kueue::kClusterQueues, {"", kQueue});
  patch("w2", queue, Json().set("spec", fakes::cluster_queue({.cpu = "3001m"})["spec"]));
  clock.advance(2s);
  CHECK(kube::name(executions.back().job) == name_of(kBacklog - 1));

  patch(kManager, manager().get(kueue::kMultiKueueClusters, {"", "w1"}),
        Json().set({"metadata", "annotations", dispatcher::kCordoned}, "true"));
  clock.advance(25s);
  CHECK(contains(reason_of(kBacklog - 2), "w1: cordoned"));
}

TEST_CASE_FIXTURE(Fixture,
                  "after a restart, a running job is mirrored and ends while the manager is being listed") {
  run(fakes::ray_job({}));
  stop_rayferry();
  for (int i = 0; i < 5000; ++i) {
    manager().put(kueue::kWorkloads,
                  fakes::object(kueue::kWorkloads, {"default", fmt::format("before-{}", i)})
                      .set({"spec", "podSets"}, fakes::pod_sets(submitted)));
  }
  annotate("w1", fakes::kOutcome, "succeed");
  Process& process = start({.leader_elect = false});
  process.network.set_faults(kManager, {.latency = 500ms});
  await([&] { return result() == "Succeeded"; });
  CHECK_FALSE(process.controller().fleet().ready());
  await([&] { return !own_workload("w1"); });
  CHECK(starts() == "w1");
}

TEST_CASE("a small job preempts though many older ones of its priority are too large to") {
  World world({.queue = {.cpu = "1000"}, .workers = {{"w1", {.cpu = "8", .preempts = true}}}});
  world.start();
  world.manager().put(kWorkloadPriorityClasses, fakes::priority_class("high", 10));
  world.submit({.name = "low", .cpu = "2"});
  world.submit({.name = "high", .cpu = "6", .priority_class = "high"});
  world.clock.advance(5s);
  for (int i = 0; i < 30; ++i)
    world.submit(
        {.name = fmt::format("large-{}", i), .cpu = fmt::format("{}m", 4000 + i), .priority_class = "high"});
  world.clock.advance(5s);
  REQUIRE(world.executions.size() == 2);
  world.submit({.name = "small", .cpu = "1", .priority_class = "high"});
  CHECK(world.clock.run_until([&] { return kube::name(world.executions.back().job) == "small"; }, 1min));
}

TEST_CASE_FIXTURE(Backlog, "when the manager is back, only the running jobs are read ahead of its lists") {
  const dispatcher::Fleet& fleet = processes.front().controller().fleet();
  partition(kManager, memory::Partition::kRefused);
  REQUIRE(clock.run_until([&] { return !fleet.ready(); }, 1min));
  std::set<std::string> read;
  fabric.trace = [&](const std::string& line) {
    const auto name =
        cut(cut(line, "manager GET /apis/ray.io/v1/namespaces/default/rayjobs/").second, ":").first;
    if (line.starts_with("rayferry") && !name.empty()) read.emplace(name);
  };
  processes.front().network.set_faults(kManager, {.latency = 100ms});
  REQUIRE(clock.run_until([&] { return fleet.ready(); }, 1min));
  fabric.trace = nullptr;
  CHECK(read == std::set<std::string>{"running-1", "running-2"});
}

}  // namespace
}  // namespace rayferry::simulation
