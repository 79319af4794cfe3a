#include "e2e/simulation/fault_injector.h"

#include "e2e/fakes/jobs.h"
#include "kueue/names.h"

namespace rayferry::simulation {
namespace {

// Returns a script under which one kind of write, to jobs or to Workloads, often fails in one way.
auto targeted_fault(const World& world, Random& random) {
  using memory::Fate;
  const std::string method = random.pick({"POST", "POST", "DELETE", "PATCH"});
  const std::string plural = random.one_in(4) ? kueue::kWorkloads.plural : world.layout.kinds[0].plural;
  const Fate fate =
      random.among<Fate>({Fate::kLateWrite, Fate::kLateWrite, Fate::kLostReply, Fate::kErrorAfter});
  return [=, &random](const http::Request& request) -> std::optional<Fate> {
    const bool matches = request.method == method && request.target.find(plural) != std::string::npos;
    return matches && random.one_in(2) ? std::optional(fate) : std::nullopt;
  };
}

}  // namespace

// A fault that is listed more than once is chosen more often.
const std::vector<FaultInjector::Fault>& FaultInjector::all_faults() {
  static const std::vector<Fault> all{
      {"crash", &FaultInjector::crash},
      {"crash", &FaultInjector::crash},
      {"crash", &FaultInjector::crash},
      {"clean stop", &FaultInjector::stop_cleanly},
      {"pause", &FaultInjector::pause},
      {"second leader", &FaultInjector::add_second_leader},
      {"partition", &FaultInjector::partition},
      {"partition", &FaultInjector::partition},
      {"burst of errors", &FaultInjector::burst_of_errors},
      {"burst of errors", &FaultInjector::burst_of_errors},
      {"slow link", &FaultInjector::slow_down_link},
      {"stale caches", &FaultInjector::stall_watches},
      {"stale caches", &FaultInjector::stall_watches},
      {"slow requests", &FaultInjector::slow_down_requests},
      {"refuse rayferry's changes", &FaultInjector::refuse_changes},
      {"a second manager", &FaultInjector::share_worker},
      {"API server restart", &FaultInjector::restart_api_server},
      {"slow Kueue", &FaultInjector::slow_down_kueue},
      {"delete a job", &FaultInjector::delete_job},
      {"recreate a job", &FaultInjector::recreate_job},
      {"resize a job", &FaultInjector::resize_job},
      {"scale an elastic job", &FaultInjector::scale_job},
      {"scale an elastic job", &FaultInjector::scale_job},
      {"replace a job's annotations", &FaultInjector::strip_record},
      {"refuse jobs on a worker", &FaultInjector::refuse_jobs},
      {"change a priority", &FaultInjector::change_priority},
      {"deactivate a Workload", &FaultInjector::deactivate_workload},
      {"delete a Workload", &FaultInjector::delete_workload},
      {"edit the ConfigMap", &FaultInjector::edit_config_map},
      {"delete a job copy", &FaultInjector::delete_job_copy},
      {"delete a Workload copy", &FaultInjector::delete_workload_copy},
      {"drain a queue", &FaultInjector::drain_queue},
      {"preempt on a worker", &FaultInjector::preempt_on_worker},
      {"take a job's name on a worker", &FaultInjector::take_name_on_worker},
      {"cordon", &FaultInjector::cordon},
      {"take a worker off the config", &FaultInjector::unlist_worker},
      {"delete a MultiKueueCluster", &FaultInjector::delete_worker_entry},
      {"break a kubeconfig", &FaultInjector::break_kubeconfig},
  };
  return all;
}

FaultInjector::FaultInjector(World& world, InvariantChecker& checker, Random& random,
                             dispatcher::ControllerOptions controller)
    : world_(world), checker_(checker), random_(random), controller_(std::move(controller)) {
  baseline_ = memory::all_faults(random.among<double>({0, 0, 0.003, 0.01, 0.03}));
  baseline_.max_lateness = kMaxLateness;
  baseline_.retry_after = random.among<std::chrono::seconds>({1s, 1s, 16s, 60s});
  if (random.one_in(2)) baseline_.script = targeted_fault(world, random);
  controller_.leader_elect = random.one_in(3);
  start_process();
  if (controller_.leader_elect && random.one_in(2)) start_process();

  for (std::size_t kinds = 2 + random.below(4); kinds > 0; --kinds)
    enabled_.push_back(random.among(all_faults()));
  for (std::size_t count = random.below(4); count > 0; --count)
    later(random.up_to(kInjectionPeriod), [this] { inject(); });
  // Scaling is no fault, so it meets all of them.
  for (std::size_t count = random.below(8); count > 0; --count)
    later(random.up_to(kInjectionPeriod), [this] { scale_job(); });
  // The dangerous moments last milliseconds, so most faults are triggered by a write to a job or Workload.
  triggers_left_ = static_cast<int>(1 + random.below(6));
  const std::size_t rarity = random.among<std::size_t>({4, 12, 30});
  for (memory::ApiServer* cluster : world.clusters()) {
    handles_.push_back(cluster->observe([this, rarity](const memory::Change& change) {
      if (change.resource != kueue::kWorkloads && fakes::job_kind(change.resource.kind) == nullptr) return;
      if (triggers_left_ == 0 || world_.clock.elapsed() > kInjectionPeriod || !random_.one_in(rarity)) return;
      --triggers_left_;
      later(random_.up_to(random_.one_in(2) ? 3ms : 50ms), [this] { inject(); });
    }));
  }
  later(kInjectionPeriod, [] {});
}

void FaultInjector::inject() {
  const Fault fault = random_.among(enabled_);
  world_.trace(std::string("FAULT: ") + fault.name);
  (this->*fault.inject)();
}

void FaultInjector::later(Duration delay, std::function<void()> action) {
  ++pending_;
  handles_.push_back(world_.clock.after(delay, [this, action = std::move(action)] {
    action();
    if (--pending_ == 0) stop_faults();
  }));
}

void FaultInjector::stop_faults() {
  world_.trace("FAULTS END");
  finished_ = true;
  triggers_left_ = 0;
  // A half-open watch takes minutes to time out, so most trials reset the connections instead.
  const bool reset = !random_.one_in(10);
  for (Process& process : world_.processes) {
    for (const memory::ApiServer* cluster : world_.clusters()) {
      process.network.set_faults(cluster->name(), {});
      if (reset) process.network.cut(cluster->name());
    }
  }
}

Process& FaultInjector::start_process() {
  Process& process = world_.start(controller_);
  for (const memory::ApiServer* cluster : world_.clusters())
    process.network.set_faults(cluster->name(), baseline_);
  return process;
}

Process* FaultInjector::some_process() {
  std::vector<Process*> all;
  for (Process& process : world_.processes) all.push_back(&process);
  return random_.among(all);
}

Process* FaultInjector::process_named(const std::string& name) {
  const auto found = std::ranges::find(world_.processes, name, &Process::name);
  return found == world_.processes.end() ? nullptr : &*found;
}

Duration FaultInjector::fault_duration() {
  return random_.up_to(random_.among<Duration>({100ms, 3s, 15s, 15s, 2 * kLostTimeout}));
}

std::string FaultInjector::some_worker() {
  return world_.clusters()[1 + random_.below(world_.clusters().size() - 1)]->name();
}

std::string FaultInjector::some_cluster() { return random_.among(world_.clusters())->name(); }

Json FaultInjector::some_job() {
  std::vector<Json> jobs;
  for (const kube::Resource& kind : world_.layout.kinds) {
    for (const Json& job : world_.manager().list(kind)) {
      if (job["spec"]["managedBy"] == fakes::kMultiKueue && !fakes::ending(job)) jobs.push_back(job);
    }
  }
  return random_.among(jobs);
}

Json FaultInjector::some_copy(const std::string& cluster, const kube::Resource& resource) {
  std::vector<Json> copies = world_.cluster(cluster).list(resource);
  std::erase_if(copies, [&](const Json& copy) { return !checker_.is_copy(copy); });
  return random_.among(copies);
}

void FaultInjector::patch_temporarily(const std::string& cluster, const Json& object, const Json& patch) {
  const Json undo = merge_diff(merge_patched(object, patch), object);
  if (undo.members().empty()) return;
  world_.patch(cluster, object, patch);
  later(fault_duration(), [=, this] { world_.patch(cluster, object, undo); });
}

}  // namespace rayferry::simulation
