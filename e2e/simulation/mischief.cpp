#include "e2e/simulation/mischief.h"

#include "e2e/fakes/jobs.h"
#include "kueue/names.h"

namespace rayferry::simulation {
namespace {

// One kind of write, to jobs or to Workloads, often meets one fate.
auto weak_spot(const World& world, Chance& chance) {
  using memory::Fate;
  const std::string method = chance.pick({"POST", "POST", "DELETE", "PATCH"});
  const std::string plural = chance.one_in(4) ? kueue::kWorkloads.plural : world.layout.kinds[0].plural;
  const Fate fate =
      chance.among<Fate>({Fate::kLateWrite, Fate::kLateWrite, Fate::kLostReply, Fate::kErrorAfter});
  return [=, &chance](const http::Request& request) -> std::optional<Fate> {
    const bool aimed_at = request.method == method && request.target.find(plural) != std::string::npos;
    return aimed_at && chance.one_in(2) ? std::optional(fate) : std::nullopt;
  };
}

}  // namespace

const std::vector<Mischief::Deed>& Mischief::deeds() {
  static const std::vector<Deed> all{
      {"crash", &Mischief::crash},
      {"crash", &Mischief::crash},
      {"crash", &Mischief::crash},
      {"clean stop", &Mischief::stop_cleanly},
      {"pause", &Mischief::pause},
      {"second leader", &Mischief::add_second_leader},
      {"partition", &Mischief::partition},
      {"partition", &Mischief::partition},
      {"storm of faults", &Mischief::storm},
      {"storm of faults", &Mischief::storm},
      {"slow link", &Mischief::slow_down_link},
      {"stale caches", &Mischief::stall_watches},
      {"stale caches", &Mischief::stall_watches},
      {"slow requests", &Mischief::slow_down_requests},
      {"refuse rayferry's changes", &Mischief::refuse_changes},
      {"a second manager", &Mischief::share_worker},
      {"API server restart", &Mischief::restart_api_server},
      {"slow Kueue", &Mischief::slow_down_kueue},
      {"delete a job", &Mischief::delete_job},
      {"recreate a job", &Mischief::recreate_job},
      {"resize a job", &Mischief::resize_job},
      {"replace a job's annotations", &Mischief::strip_record},
      {"refuse jobs on a worker", &Mischief::refuse_jobs},
      {"change a priority", &Mischief::change_priority},
      {"deactivate a Workload", &Mischief::deactivate_workload},
      {"delete a Workload", &Mischief::delete_workload},
      {"edit the ConfigMap", &Mischief::edit_config_map},
      {"delete a job copy", &Mischief::delete_job_copy},
      {"delete a Workload copy", &Mischief::delete_workload_copy},
      {"drain a queue", &Mischief::drain_queue},
      {"preempt on a worker", &Mischief::preempt_on_worker},
      {"take a job's name on a worker", &Mischief::take_name_on_worker},
      {"cordon", &Mischief::cordon},
      {"take a worker off the config", &Mischief::unlist_worker},
      {"delete a MultiKueueCluster", &Mischief::delete_worker_entry},
      {"break a kubeconfig", &Mischief::break_kubeconfig},
  };
  return all;
}

Mischief::Mischief(World& world, Judge& judge, Chance& chance, dispatcher::ControllerOptions controller)
    : world_(world), judge_(judge), chance_(chance), controller_(std::move(controller)) {
  usual_ = memory::all_faults(chance.among<double>({0, 0, 0.003, 0.01, 0.03}));
  usual_.max_lateness = kMaxLateness;
  usual_.retry_after = chance.among<std::chrono::seconds>({1s, 1s, 16s, 60s});
  if (chance.one_in(2)) usual_.script = weak_spot(world, chance);
  controller_.leader_elect = chance.one_in(3);
  start_process();
  if (controller_.leader_elect && chance.one_in(2)) start_process();

  for (std::size_t kinds = 2 + chance.below(4); kinds > 0; --kinds) chosen_.push_back(chance.among(deeds()));
  for (std::size_t count = chance.below(4); count > 0; --count) later(chance.up_to(kSpan), [this] { act(); });
  // The dangerous moments last milliseconds, so most deeds follow hard on a write to a job or Workload.
  deeds_left_ = static_cast<int>(1 + chance.below(6));
  const std::size_t rarity = chance.among<std::size_t>({4, 12, 30});
  for (memory::ApiServer* cluster : world.clusters()) {
    handles_.push_back(cluster->observe([this, rarity](const memory::Change& change) {
      if (change.resource != kueue::kWorkloads && fakes::job_kind(change.resource.kind) == nullptr) return;
      if (deeds_left_ == 0 || world_.clock.elapsed() > kSpan || !chance_.one_in(rarity)) return;
      --deeds_left_;
      later(chance_.up_to(chance_.one_in(2) ? 3ms : 50ms), [this] { act(); });
    }));
  }
  later(kSpan, [] {});
}

void Mischief::act() {
  const Deed deed = chance_.among(chosen_);
  world_.note(std::string("MISCHIEF: ") + deed.name);
  (this->*deed.act)();
}

void Mischief::later(Duration delay, std::function<void()> action) {
  ++pending_;
  handles_.push_back(world_.clock.after(delay, [this, action = std::move(action)] {
    action();
    if (--pending_ == 0) calm_down();
  }));
}

void Mischief::calm_down() {
  world_.note("MISCHIEF ends");
  over_ = true;
  deeds_left_ = 0;
  // A half-open watch takes minutes to time out, which only some stories can afford.
  const bool reset = !chance_.one_in(10);
  for (Process& process : world_.processes) {
    for (const memory::ApiServer* cluster : world_.clusters()) {
      process.network.set_faults(cluster->name(), {});
      if (reset) process.network.cut(cluster->name());
    }
  }
}

Process& Mischief::start_process() {
  Process& process = world_.start(controller_);
  for (const memory::ApiServer* cluster : world_.clusters())
    process.network.set_faults(cluster->name(), usual_);
  return process;
}

Process* Mischief::some_process() {
  std::vector<Process*> all;
  for (Process& process : world_.processes) all.push_back(&process);
  return chance_.among(all);
}

Process* Mischief::process_named(const std::string& name) {
  const auto found = std::ranges::find(world_.processes, name, &Process::name);
  return found == world_.processes.end() ? nullptr : &*found;
}

Duration Mischief::spell() {
  return chance_.up_to(chance_.among<Duration>({100ms, 3s, 15s, 15s, 2 * kLostTimeout}));
}

std::string Mischief::some_worker() {
  return world_.clusters()[1 + chance_.below(world_.clusters().size() - 1)]->name();
}

std::string Mischief::some_cluster() { return chance_.among(world_.clusters())->name(); }

Json Mischief::some_job() {
  std::vector<Json> jobs;
  for (const kube::Resource& kind : world_.layout.kinds) {
    for (const Json& job : world_.manager().list(kind)) {
      if (job["spec"]["managedBy"] == fakes::kMultiKueue && !fakes::ending(job)) jobs.push_back(job);
    }
  }
  return chance_.among(jobs);
}

Json Mischief::some_copy(const std::string& cluster, const kube::Resource& resource) {
  std::vector<Json> copies = world_.cluster(cluster).list(resource);
  std::erase_if(copies, [&](const Json& copy) { return !judge_.is_copy(copy); });
  return chance_.among(copies);
}

void Mischief::change_for_a_spell(const std::string& cluster, const Json& object, const Json& patch) {
  const Json undo = merge_diff(merge_patched(object, patch), object);
  if (undo.members().empty()) return;
  world_.patch(cluster, object, patch);
  later(spell(), [=, this] { world_.patch(cluster, object, undo); });
}

}  // namespace rayferry::simulation
