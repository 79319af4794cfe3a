#pragma once

#include <functional>
#include <string>
#include <vector>

#include "e2e/simulation/chance.h"
#include "e2e/simulation/judge.h"

namespace rayferry::simulation {

// Runs rayferry in a world, and gets in its way: with faults of links and processes, and as users and
// admins. Each story has only a few kinds of mischief, so that rare ones meet and none drowns the rest.
class Mischief {
 public:
  Mischief(World& world, Judge& judge, Chance& chance, dispatcher::ControllerOptions controller);
  Mischief(const Mischief&) = delete;
  Mischief& operator=(const Mischief&) = delete;

  // The links are sound again, and all that people have broken is mended.
  bool over() const { return over_; }

  // New mischief begins for this long.
  static constexpr Duration kSpan = 30s;
  // This is the --worker-lost-timeout of those stories that have one.
  static constexpr Duration kLostTimeout = 40s;
  // No request takes effect later than this after its timeout.
  static constexpr Duration kMaxLateness = 5s;

 private:
  struct Deed {
    const char* name;
    void (Mischief::*act)();
  };
  static const std::vector<Deed>& deeds();

  void act();
  void later(Duration delay, std::function<void()> action);
  void calm_down();
  Process& start_process();
  Process* some_process();
  // Null once it is gone.
  Process* process_named(const std::string& name);
  // Mostly short, and sometimes longer than the worker-lost timeout.
  Duration spell();
  std::string some_worker();
  std::string some_cluster();
  Json some_job();
  Json some_copy(const std::string& cluster, const kube::Resource& resource);
  // Applies a merge patch, and after a spell its opposite.
  void change_for_a_spell(const std::string& cluster, const Json& object, const Json& patch);
  void set_link_for_a_spell(const memory::Faults& faults);

  // mischief_of_machines.cpp
  void crash();
  void stop_cleanly();
  void pause();
  void add_second_leader();
  void partition();
  void storm();
  void slow_down_link();
  void slow_down_requests();
  void stall_watches();
  void restart_api_server();
  void slow_down_kueue();

  // mischief_of_people.cpp
  void delete_job();
  void recreate_job();
  void resize_job();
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
  Judge& judge_;
  Chance& chance_;
  dispatcher::ControllerOptions controller_;
  memory::Faults usual_;
  std::vector<Deed> chosen_;
  std::set<std::string> stopping_;  // Processes.
  std::set<std::string> away_;      // Workers whose entry is cordoned or deleted.
  int deeds_left_ = 0;
  int pending_ = 0;
  bool over_ = false;
  std::vector<Handle> handles_;
};

}  // namespace rayferry::simulation
