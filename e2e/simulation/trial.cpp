#include "e2e/simulation/trial.h"

#include <fmt/core.h>

#include "adapter/ray/resources.h"
#include "e2e/fakes/jobs.h"
#include "e2e/fakes/operators.h"
#include "e2e/fakes/workload.h"
#include "e2e/simulation/fault_injector.h"
#include "e2e/simulation/generator.h"
#include "kueue/names.h"

namespace rayferry::simulation {
namespace {

// This is longer than any watch's timeout or any backoff.
constexpr Duration kSettleTimeout = 20min;
constexpr std::uint64_t kMaxSteps = 1'000'000;

class Trial {
 public:
  Trial(Random& random, Layout layout, dispatcher::ControllerOptions controller)
      : random_(random),
        world_(std::move(layout)),
        injector_(world_, checker_, random, std::move(controller)) {}

  TrialResult run() {
    populate(world_, random_);
    if (world_.layout.options.placement == dispatcher::Placement::kExternal) nominate_from_outside();
    for (const Json& job : generate_jobs(world_.layout, random_)) {
      timers_.push_back(world_.clock.after(random_.up_to(random_.one_in(2) ? 1s : 20s), [this, job] {
        world_.manager().put(world_.resource_of(job), job, "user");
      }));
    }
    run_until([this] { return injector_.is_finished(); }, kSettleTimeout);
    let_all_pods_start();
    settle();
    // The endless jobs are deleted first, to make room for the jobs that wait behind them.
    remove_jobs(is_endless);
    settle();
    remove_jobs([](const Json&) { return true; });
    settle();
    if (random_.one_in(8)) restore_from_backup();
    if (random_.one_in(5)) check_isolation_from_bad_worker();
    result_.starts = world_.executions.size();
    return result_;
  }

 private:
  bool failed() const { return !result_.failure.empty(); }

  bool run_until(const std::function<bool()>& done, Duration limit) {
    return world_.clock.run_until(
        [&] {
          if (!failed()) result_.failure = checker_.violation();
          if (++result_.steps > kMaxSteps && !failed()) result_.failure = "the trial never settles";
          return failed() || done();
        },
        limit);
  }

  void settle() {
    const Instant deadline = world_.clock.now() + kSettleTimeout;
    // While a request is in transit, a write may yet take effect.
    while (!failed() && (world_.fabric.in_transit() > 0 || !checker_.unmet_promise().empty())) {
      run_until([] { return false; }, 997ms);
      if (world_.clock.now() > deadline && !failed()) result_.failure = checker_.unmet_promise();
    }
    if (!failed()) world_.trace("SETTLED");
  }

  // A job may start in the very moment in which it is moved for not starting, so that is a cause to start
  // again.
  void let_all_pods_start() {
    const auto lift = [this](memory::ApiServer* cluster, const Json& job) {
      if (kube::annotation(job, fakes::kNoNodesOn).empty() &&
          kube::annotation(job, fakes::kNoImageOn).empty())
        return;
      if (checker_.is_copy(job)) checker_.allow_restart(job);
      const Json lifted = Json::object({{fakes::kNoNodesOn, nullptr}, {fakes::kNoImageOn, nullptr}});
      timers_.push_back(world_.clock.after(0s, [=, this] {
        world_.patch(cluster->name(), job, Json().set({"metadata", "annotations"}, lifted));
      }));
    };
    for (memory::ApiServer* cluster : world_.clusters()) {
      for (const Json& job : cluster->list(world_.layout.kinds[0])) lift(cluster, job);
      timers_.push_back(cluster->observe([=, this](const memory::Change& change) {
        if (!change.before && change.resource == world_.layout.kinds[0]) lift(cluster, change.after);
      }));
    }
  }

  void remove_jobs(const std::function<bool(const Json&)>& which) {
    for (const kube::Resource& kind : world_.layout.kinds) {
      for (const Json& job : world_.manager().list(kind)) {
        if (!failed() && job["spec"]["managedBy"] == fakes::kMultiKueue && which(job))
          world_.remove(kManager, job);
      }
    }
  }

  // The manager is put back to a moment before a job started. No dispatcher could find the copy on a worker
  // that is out of reach, so this comes once the faults have stopped.
  void restore_from_backup() {
    const kube::Resource& kind = world_.layout.kinds[0];
    if (kind == adapter::kRayServices) return;
    const auto replace_processes = [&](const std::function<void()>& meanwhile) {
      while (!world_.processes.empty()) world_.crash(world_.processes.front());
      meanwhile();
      world_.start({.leader_elect = false});
    };
    std::vector<Json> backup;
    replace_processes([&] {
      const Json job = world_.submit(
          {.name = "restored", .annotations = Json().set(fakes::kRunFor, random_.pick({"8s", "40s"}))}, kind);
      run_until([&] { return static_cast<bool>(world_.workload(job)); }, 10s);
      run_until([] { return false; }, random_.up_to(10ms));
      backup = {world_.job("restored", kManager, kind), world_.workload(job)};
    });
    if (!run_until([&] { return fakes::is_active(world_.job("restored", kManager, kind)); }, 30s) || failed())
      return;
    run_until([] { return false; }, 2s);
    replace_processes([&] {
      world_.trace("RESTORE");
      world_.restore(backup);
      run_until([] { return false; }, random_.up_to(15s));
    });
    settle();
    remove_jobs([](const Json&) { return true; });
    settle();
  }

  // This checks promise 6. The worker has only just gone bad, so rayferry still takes it for healthy.
  void check_isolation_from_bad_worker() {
    const auto connected = [](const Process& process) {
      const auto workers = process.controller().fleet().workers();
      return std::ranges::all_of(workers, &dispatcher::Cluster::active);
    };
    // A new process has no half-open watch left from the earlier faults.
    while (!world_.processes.empty()) world_.crash(world_.processes.front());
    Process& process = world_.start({.leader_elect = false});
    run_until([&] { return process.controller().fleet().settled() && connected(process); }, kSettleTimeout);

    const std::string bad = random_.pick({"w1", "w2"});
    world_.trace("PROBE: " + bad + " goes bad");
    process.network.set_faults(bad, random_.among<memory::Faults>({{.latency = 12s},
                                                                   {.partition = memory::Partition::kSilent},
                                                                   {.partition = memory::Partition::kRefused},
                                                                   {.throttled = 1},
                                                                   {.error_before = 1}}));
    const Json job = world_.submit({.name = "probe"}, world_.layout.kinds[0]);
    const auto shown_running = [&] {
      return fakes::is_active(world_.job("probe", kManager, world_.layout.kinds[0]));
    };
    // The limit allows for one unanswered offer, or for one incremental round for each worker.
    if (!run_until(shown_running, 10s)) result_.failure = "promise 6: a job waits because " + bad + " is bad";
  }

  // Acts as an external dispatcher, which nominates one worker first and all of them a little later.
  void nominate_from_outside() {
    std::vector<std::string> all;
    all.reserve(world_.layout.workers.size());
    for (const Worker& worker : world_.layout.workers) all.push_back(worker.name);
    const auto nominate = [this](const kube::Key& key, const std::vector<std::string>& names) {
      const Json workload = world_.manager().get(kueue::kWorkloads, key);
      if (!fakes::is_reserved(workload) || kube::deleting(workload) || workload["status"]["clusterName"])
        return;
      world_.patch(kManager, workload, Json().set({"status", "nominatedClusterNames"}, Json::strings(names)));
    };
    timers_.push_back(world_.manager().observe([=, this](const memory::Change& change) {
      const Json& status = change.after["status"];
      if (change.resource != kueue::kWorkloads || checker_.is_copy(change.after)) return;
      if (!fakes::is_reserved(change.after) || status["clusterName"]) return;
      const kube::Key key = kube::key(change.after);
      const std::size_t nominees = status["nominatedClusterNames"].items().size();
      if (nominees == all.size()) return;
      const std::vector<std::string> names = nominees == 0 ? std::vector{random_.among(all)} : all;
      timers_.push_back(world_.clock.after(nominees == 0 ? 5ms : 2s, [=] { nominate(key, names); }));
    }));
  }

  Random& random_;
  World world_;
  InvariantChecker checker_{world_};
  FaultInjector injector_;
  std::vector<Handle> timers_;
  TrialResult result_;
};

}  // namespace

TrialResult run_trial(std::uint64_t seed, const Safeguard* without,
                      std::function<void(const std::string&)> trace) {
  Random random(seed);
  Layout layout = generate_layout(random);
  layout.trace = std::move(trace);
  dispatcher::ControllerOptions controller;
  if (without != nullptr) without->disable(layout.options, controller);
  return Trial(random, std::move(layout), std::move(controller)).run();
}

}  // namespace rayferry::simulation
