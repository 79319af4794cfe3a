#include "e2e/simulation/fault_injector.h"

namespace rayferry::simulation {

void FaultInjector::crash() {
  const Process* process = some_process();
  if (process == nullptr) return;
  world_.crash(*process);
  later(fault_duration(), [this] {
    if (controller_.leader_elect || world_.processes.empty()) start_process();
  });
}

void FaultInjector::stop_cleanly() {
  Process* process = some_process();
  if (process == nullptr || process->paused() || !stopping_.insert(process->name).second) return;
  const auto replace = [this, name = process->name] {
    if (const Process* stopped = process_named(name)) {
      world_.crash(*stopped);
      start_process();
    }
  };
  later(30s, replace);  // This is the kubelet's grace period.
  process->controller().stop([this, replace] { later({}, replace); });
}

// If there is an election and the pause is long, the process wakes to find another leader.
void FaultInjector::pause() {
  Process* process = some_process();
  if (process == nullptr) return;
  process->pause();
  later(fault_duration(), [this, name = process->name] {
    if (Process* paused = process_named(name)) paused->resume();
  });
}

// The second leader takes no notice of the Lease.
void FaultInjector::add_second_leader() {
  const bool elected = std::exchange(controller_.leader_elect, false);
  const std::string name = start_process().name;
  controller_.leader_elect = elected;
  later(fault_duration(), [this, name] {
    if (const Process* other = process_named(name)) world_.crash(*other);
    if (world_.processes.empty()) start_process();
  });
}

void FaultInjector::set_link_temporarily(const memory::Faults& faults) {
  const std::string cluster = some_cluster();
  const bool all_processes = !random_.one_in(3);
  const Process* one = some_process();
  for (Process& process : world_.processes) {
    if (all_processes || &process == one) process.network.set_faults(cluster, faults);
  }
  later(fault_duration(), [this, cluster] {
    for (Process& process : world_.processes) process.network.set_faults(cluster, baseline_);
  });
}

void FaultInjector::partition() {
  memory::Faults faults = baseline_;
  faults.partition = random_.one_in(2) ? memory::Partition::kRefused : memory::Partition::kSilent;
  set_link_temporarily(faults);
}

// Half of the requests on one link fail in the same way.
void FaultInjector::burst_of_errors() {
  using memory::Faults;
  Faults faults = baseline_;
  faults.*random_.among<double Faults::*>({&Faults::lost_request, &Faults::lost_reply, &Faults::late_write,
                                           &Faults::late_write, &Faults::conflict, &Faults::throttled,
                                           &Faults::error_before, &Faults::error_after, &Faults::cut_watch}) =
      0.5;
  faults.expired = 0.5;
  set_link_temporarily(faults);
}

void FaultInjector::slow_down_link() {
  memory::Faults faults = baseline_;
  faults.jitter = random_.among<Duration>({200ms, 2s, 8s});
  set_link_temporarily(faults);
}

// A slow admission webhook has this effect.
void FaultInjector::slow_down_requests() {
  memory::Faults faults = baseline_;
  faults.slow = 0.5;
  faults.max_slowness = 20s;
  set_link_temporarily(faults);
}

void FaultInjector::stall_watches() {
  memory::Faults faults = baseline_;
  (random_.one_in(2) ? faults.half_open : faults.lagging_watch) = 0.5;
  set_link_temporarily(faults);
}

void FaultInjector::restart_api_server() {
  const std::string cluster = some_cluster();
  for (Process& process : world_.processes) process.network.cut(cluster);
  world_.cluster(cluster).restart();
}

void FaultInjector::slow_down_kueue() {
  const std::string cluster = some_cluster();
  world_.kueue_links.set_faults(cluster, {.jitter = 2s});
  later(fault_duration(), [this, cluster] { world_.kueue_links.set_faults(cluster, {}); });
}

}  // namespace rayferry::simulation
