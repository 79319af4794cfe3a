#include "e2e/simulation/story.h"

#include <fmt/core.h>

#include "adapter/ray/resources.h"
#include "e2e/fakes/jobs.h"
#include "e2e/fakes/operators.h"
#include "e2e/fakes/workload.h"
#include "e2e/simulation/cast.h"
#include "e2e/simulation/mischief.h"
#include "kueue/names.h"

namespace rayferry::simulation {
namespace {

// Longer than any watch's timeout or any backoff.
constexpr Duration kPatience = 20min;
constexpr std::uint64_t kMaxSteps = 1'000'000;

class Story {
 public:
  Story(Chance& chance, Layout layout, dispatcher::ControllerOptions controller)
      : chance_(chance),
        world_(std::move(layout)),
        mischief_(world_, judge_, chance, std::move(controller)) {}

  Outcome play() {
    furnish(world_, chance_);
    if (world_.layout.options.placement == dispatcher::Placement::kExternal) nominate_from_outside();
    for (const Json& job : draw_jobs(world_.layout, chance_)) {
      timers_.push_back(world_.clock.after(chance_.up_to(chance_.one_in(2) ? 1s : 20s), [this, job] {
        world_.manager().put(world_.resource_of(job), job, "user");
      }));
    }
    run_until([this] { return mischief_.over(); }, kPatience);
    settle();
    // What never ends makes room for what waits behind it, and then that goes too.
    remove_jobs(is_endless);
    settle();
    remove_jobs([](const Json&) { return true; });
    settle();
    if (chance_.one_in(8)) restore_from_backup();
    if (chance_.one_in(5)) probe_past_a_bad_worker();
    outcome_.starts = world_.runs.size();
    return outcome_;
  }

 private:
  bool failed() const { return !outcome_.failure.empty(); }

  bool run_until(const std::function<bool()>& done, Duration limit) {
    return world_.clock.run_until(
        [&] {
          if (!failed()) outcome_.failure = judge_.breach();
          if (++outcome_.steps > kMaxSteps && !failed()) outcome_.failure = "it never comes to rest";
          return failed() || done();
        },
        limit);
  }

  void settle() {
    const Instant deadline = world_.clock.now() + kPatience;
    // While a request is in transit, a write may yet take effect.
    while (!failed() && (world_.fabric.in_transit() > 0 || !judge_.owed().empty())) {
      run_until([] { return false; }, 997ms);
      if (world_.clock.now() > deadline && !failed()) outcome_.failure = judge_.owed();
    }
    if (!failed()) world_.note("SETTLED");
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
          {.name = "restored", .annotations = Json().set(fakes::kRunFor, chance_.pick({"8s", "40s"}))}, kind);
      run_until([&] { return static_cast<bool>(world_.workload(job)); }, 10s);
      run_until([] { return false; }, chance_.up_to(10ms));
      backup = {world_.job("restored", kManager, kind), world_.workload(job)};
    });
    if (!run_until([&] { return fakes::is_active(world_.job("restored", kManager, kind)); }, 30s)) return;
    run_until([] { return false; }, 2s);
    replace_processes([&] {
      world_.note("RESTORE");
      world_.restore(backup);
      run_until([] { return false; }, chance_.up_to(15s));
    });
    settle();
    remove_jobs([](const Json&) { return true; });
    settle();
  }

  // Promise 6. The worker has only just gone bad, so rayferry still takes it for healthy.
  void probe_past_a_bad_worker() {
    const auto connected = [](const Process& process) {
      const auto workers = process.controller().fleet().workers();
      return std::ranges::all_of(workers, &dispatcher::Cluster::active);
    };
    // An earlier half-open watch, to any cluster, is no part of this question.
    while (!world_.processes.empty()) world_.crash(world_.processes.front());
    Process& process = world_.start({.leader_elect = false});
    run_until([&] { return process.controller().fleet().settled() && connected(process); }, kPatience);

    const std::string bad = chance_.pick({"w1", "w2"});
    world_.note("PROBE: " + bad + " goes bad");
    process.network.set_faults(bad, chance_.among<memory::Faults>({{.latency = 12s},
                                                                   {.partition = memory::Partition::kSilent},
                                                                   {.partition = memory::Partition::kRefused},
                                                                   {.throttled = 1},
                                                                   {.error_before = 1}}));
    const Json job = world_.submit({.name = "probe"}, world_.layout.kinds[0]);
    const auto shown_running = [&] {
      return fakes::is_active(world_.job("probe", kManager, world_.layout.kinds[0]));
    };
    // One silent offer, or a round for each worker.
    if (!run_until(shown_running, 10s))
      outcome_.failure = "promise 6: a job waits because " + bad + " is bad";
  }

  // As an external dispatcher: one worker first, and all of them a little later.
  void nominate_from_outside() {
    std::vector<std::string> all;
    all.reserve(world_.layout.workers.size());
    for (const Worker& worker : world_.layout.workers) all.push_back(worker.name);
    const auto nominate = [this](const kube::Key& key, const std::vector<std::string>& names) {
      const Json workload = world_.manager().get(kueue::kWorkloads, key);
      if (!fakes::is_reserved(workload) || workload["status"]["clusterName"]) return;
      world_.patch(kManager, workload, Json().set({"status", "nominatedClusterNames"}, Json::strings(names)));
    };
    timers_.push_back(world_.manager().observe([=, this](const memory::Change& change) {
      const Json& status = change.after["status"];
      if (change.resource != kueue::kWorkloads || judge_.is_copy(change.after)) return;
      if (!fakes::is_reserved(change.after) || status["clusterName"]) return;
      const kube::Key key = kube::key(change.after);
      const std::size_t nominees = status["nominatedClusterNames"].items().size();
      if (nominees == all.size()) return;
      const std::vector<std::string> names = nominees == 0 ? std::vector{chance_.among(all)} : all;
      timers_.push_back(world_.clock.after(nominees == 0 ? 5ms : 2s, [=] { nominate(key, names); }));
    }));
  }

  Chance& chance_;
  World world_;
  Judge judge_{world_};
  Mischief mischief_;
  std::vector<Handle> timers_;
  Outcome outcome_;
};

}  // namespace

Outcome simulate(std::uint64_t seed, const Safeguard* without,
                 std::function<void(const std::string&)> trace) {
  Chance chance(seed);
  Layout layout = draw_layout(chance);
  layout.trace = std::move(trace);
  dispatcher::ControllerOptions controller;
  if (without != nullptr) without->take_out(layout.options, controller);
  return Story(chance, std::move(layout), std::move(controller)).play();
}

}  // namespace rayferry::simulation
