#pragma once

#include <deque>
#include <functional>
#include <map>

#include "dispatcher/fleet/fleet.h"

namespace rayferry::dispatcher {

// Finished copies that stay for long are not watched, so that they cost no memory. This finds those whose
// time is up or whose job has gone, and brings them back into the watch, where a decision deals with them.
class KeptCopies {
 public:
  KeptCopies(const Environment& environment, Fleet& fleet, std::function<void()> on_listed);

  // Whether the workers have been looked through since the start, or are taking too long.
  bool listed() const { return !on_listed_; }
  // To be called whenever a cluster's health may have changed. One that has come back is looked through.
  void clusters_changed();
  // Its requests under way will not be answered.
  void forget(const std::string& cluster) { workers_.erase(cluster); }
  // See FleetListener::on_unwatched.
  void check(const Target& target, const Json& copy);

 private:
  struct Worker {
    std::deque<kube::Request> requests;  // These go one at a time, so that they hold up no job.
    Handle call;
    bool busy = false;
    bool missed = false;  // A request has failed, so all its copies must be looked at again.
  };

  void tick();
  bool has_seen_all() const;
  void end_first_list();
  void list(const Cluster& cluster, const std::string& labels);
  void send_next(const std::string& name);
  void look_at(Worker& worker, const kube::Resource& resource, const Json& listed);
  bool is_wanted(const Json& copy) const;

  const Environment& environment_;
  Fleet& fleet_;
  std::function<void()> on_listed_;
  std::map<std::string, Worker> workers_;  // Only those that are active.
  int ticks_ = 0;
  Handle timer_;
  Handle first_list_timer_;
};

// Brings one back into the watch.
kube::Request recall(const kube::Resource& resource, const Json& copy);

}  // namespace rayferry::dispatcher
