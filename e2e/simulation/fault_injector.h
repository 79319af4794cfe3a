#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "e2e/simulation/invariant_checker.h"
#include "e2e/simulation/random.h"

namespace rayferry::simulation {

// The fault injector starts rayferry in a world and gets in its way. It breaks links and processes, and
// interferes as users and admins do. Each trial enables only a few kinds of fault, so that rare kinds meet
// each other and no kind drowns out the rest.
class FaultInjector {
 public:
  FaultInjector(World& world, InvariantChecker& checker, Random& random,
                dispatcher::ControllerOptions controller);
  FaultInjector(const FaultInjector&) = delete;
  FaultInjector& operator=(const FaultInjector&) = delete;

  // True once every fault has ended and has been undone.
  bool is_finished() const { return finished_; }

  // New faults begin only during this period.
  static constexpr Duration kInjectionPeriod = 30s;
  // This is the --worker-lost-timeout of those trials that have one.
  static constexpr Duration kLostTimeout = 40s;
  // No request takes effect later than this after its timeout.
  static constexpr Duration kMaxLateness = 5s;

 private:
  struct Fault {
    const char* name;
    void (FaultInjector::*inject)();
  };
  static const std::vector<Fault>& all_faults();

  void inject();
  void later(Duration delay, std::function<void()> action);
  void stop_faults();
  Process& start_process();
  Process* some_process();
  // Returns null if the process has gone.
  Process* process_named(const std::string& name);
  // Returns a duration that is mostly short, and sometimes longer than the worker-lost timeout.
  Duration fault_duration();
  std::string some_worker();
  std::string some_cluster();
  Json some_job();
  Json some_copy(const std::string& cluster, const kube::Resource& resource);
  // Applies a merge patch, and undoes it after a while.
  void patch_temporarily(const std::string& cluster, const Json& object, const Json& patch);
  void set_link_temporarily(const memory::Faults& faults);

  // These faults of processes, links and servers are in infrastructure_faults.cpp.
  void crash();
  void stop_cleanly();
  void pause();
  void add_second_leader();
  void partition();
  void burst_of_errors();
  void slow_down_link();
  void slow_down_requests();
  void stall_watches();
  void restart_api_server();
  void slow_down_kueue();

  // These actions of users and admins are in user_faults.cpp.
  void delete_job();
  void recreate_job();
  void resize_job();
  void scale_job();
  void strip_record();
  void change_priority();
  void deactivate_workload();
  void delete_workload();
  void edit_config_map();
  void delete_job_copy();
  void delete_workload_copy();
  void drain_queue();
  void preempt_on_worker();
  void take_name_on_worker();
  void refuse_jobs();
  void refuse_changes();
  void share_worker();
  void cordon();
  void unlist_worker();
  void delete_worker_entry();
  void break_kubeconfig();

  World& world_;
  InvariantChecker& checker_;
  Random& random_;
  dispatcher::ControllerOptions controller_;
  memory::Faults baseline_;
  std::vector<Fault> enabled_;
  std::set<std::string> stopping_;     // These processes have been asked to stop.
  std::set<std::string> unavailable_;  // The entries of these workers are cordoned or deleted.
  int triggers_left_ = 0;
  int pending_ = 0;
  bool finished_ = false;
  std::vector<Handle> handles_;
};

}  // namespace rayferry::simulation
