#include "e2e/simulation/mischief.h"

namespace rayferry::simulation {

void Mischief::crash() {
  const Process* process = some_process();
  if (process == nullptr) return;
  world_.crash(*process);
  later(spell(), [this] {
    if (controller_.leader_elect || world_.processes.empty()) start_process();
  });
}

void Mischief::stop_cleanly() {
  Process* process = some_process();
  if (process == nullptr || process->paused() || !stopping_.insert(process->name).second) return;
  const auto replace = [this, name = process->name] {
    if (const Process* stopped = process_named(name)) {
      world_.crash(*stopped);
      start_process();
    }
  };
  later(30s, replace);  // The kubelet's grace period.
  process->controller().stop([this, replace] { later({}, replace); });
}

// With an election and a long pause, it wakes to find another leader.
void Mischief::pause() {
  Process* process = some_process();
  if (process == nullptr) return;
  process->pause();
  later(spell(), [this, name = process->name] {
    if (Process* paused = process_named(name)) paused->resume();
  });
}

// One that takes no notice of the Lease.
void Mischief::add_second_leader() {
  const bool elected = std::exchange(controller_.leader_elect, false);
  const std::string name = start_process().name;
  controller_.leader_elect = elected;
  later(spell(), [this, name] {
    if (const Process* rival = process_named(name)) world_.crash(*rival);
    if (world_.processes.empty()) start_process();
  });
}

void Mischief::set_link_for_a_spell(const memory::Faults& faults) {
  const std::string cluster = some_cluster();
  const bool all_processes = !chance_.one_in(3);
  const Process* one = some_process();
  for (Process& process : world_.processes) {
    if (all_processes || &process == one) process.network.set_faults(cluster, faults);
  }
  later(spell(), [this, cluster] {
    for (Process& process : world_.processes) process.network.set_faults(cluster, usual_);
  });
}

void Mischief::partition() {
  memory::Faults faults = usual_;
  faults.partition = chance_.one_in(2) ? memory::Partition::kRefused : memory::Partition::kSilent;
  set_link_for_a_spell(faults);
}

// One fault befalls every other request.
void Mischief::storm() {
  using memory::Faults;
  Faults faults = usual_;
  faults.*chance_.among<double Faults::*>({&Faults::lost_request, &Faults::lost_reply, &Faults::late_write,
                                           &Faults::late_write, &Faults::conflict, &Faults::throttled,
                                           &Faults::error_before, &Faults::error_after, &Faults::cut_watch}) =
      0.5;
  faults.expired = 0.5;
  set_link_for_a_spell(faults);
}

void Mischief::slow_down_link() {
  memory::Faults faults = usual_;
  faults.jitter = chance_.among<Duration>({200ms, 2s, 8s});
  set_link_for_a_spell(faults);
}

// A slow webhook does this.
void Mischief::slow_down_requests() {
  memory::Faults faults = usual_;
  faults.slow = 0.5;
  faults.max_slowness = 20s;
  set_link_for_a_spell(faults);
}

void Mischief::stall_watches() {
  memory::Faults faults = usual_;
  (chance_.one_in(2) ? faults.half_open : faults.lagging_watch) = 0.5;
  set_link_for_a_spell(faults);
}

void Mischief::restart_api_server() {
  const std::string cluster = some_cluster();
  for (Process& process : world_.processes) process.network.cut(cluster);
  world_.cluster(cluster).restart();
}

void Mischief::slow_down_kueue() {
  const std::string cluster = some_cluster();
  world_.kueue_links.set_faults(cluster, {.jitter = 2s});
  later(spell(), [this, cluster] { world_.kueue_links.set_faults(cluster, {}); });
}

}  // namespace rayferry::simulation
