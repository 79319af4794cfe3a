#pragma once

#include <deque>

#include "dispatcher/fleet/fleet.h"

namespace rayferry::dispatcher {

// Finished copies that stay for long are not watched, so that they cost no memory. This finds those whose
// time is up or whose job has gone, and brings them back into the watch, where a decision deals with them.
class KeptCopies {
 public:
  KeptCopies(const Environment& environment, Fleet& fleet, std::function<void()> on_listed);

  // True once the kept copies on all workers have been listed, or that is taking too long.
  bool listed() const { return !on_listed_; }
  // Call this whenever a cluster's health may have changed. The copies on one that has come back are listed.
  void clusters_changed();
  // Call this when the requests under way to a cluster will not be answered.
  void forget(const std::string& cluster) { workers_.erase(cluster); }
  // This handles `FleetListener::on_unwatched`.
  void check(const Target& target, const Json& copy);

 private:
  struct Worker {
    std::deque<kube::Request> requests;  // These go one at a time, so that they hold up no job.
    Handle call;
    bool busy = false;
    bool missed = false;  // Something may have been missed, so all its copies must be looked at again.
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
  std::map<std::string, Worker> workers_;   // Only active workers are in here.
  std::set<std::string> unreadable_kinds_;  // The manager's jobs of these kinds cannot be read at present.
  Instant ready_since_;
  int ticks_ = 0;
  Handle timer_;
  Handle first_list_timer_;
};

// Returns the request that brings a kept copy back into the watch.
kube::Request watch_again(const kube::Resource& resource, const Json& copy);

}  // namespace rayferry::dispatcher
