#pragma once

#include "dispatcher/fleet/fleet.h"
#include "dispatcher/model/plan.h"

namespace rayferry::dispatcher {

// A step that has succeeded, as the metrics count it.
struct Progress {
  Action action;
  std::string worker;
  std::string cluster_queue;  // This is the job's ClusterQueue on the manager.
  // For kStart, this is the time since this process saw the job ready to be placed. For kMirror, it is the
  // time since it saw the change.
  Duration latency{};
  std::string_view cause;  // For kRetry, this is the name of the TerminationCause.
};

struct ControllerOptions {
  std::string identity;  // It must be unique to this process.
  bool leader_elect = true;
  std::function<void(const Progress&)> on_progress;
  // It is shown what each decision about a job is based on, before anything is done about it.
  std::function<void(const Observed&)> on_observed;
  // It is told when a cluster's health, settings or credentials may have changed, whether or not this process
  // leads.
  std::function<void(const std::string& cluster)> on_cluster;
  // With this the simulation takes a safeguard out of each plan, to show that it would notice the loss.
  std::function<void(Plan&)> tamper;
};

// The control loop. It decides about each object that the fleet says has changed, and carries out the plans,
// for as long as this process is the leader. A standby only keeps its caches warm.
class Controller {
 public:
  static Result<std::unique_ptr<Controller>> create(const Environment& environment,
                                                    ControllerOptions options);
  ~Controller();
  Controller(const Controller&) = delete;
  Controller& operator=(const Controller&) = delete;

  const Fleet& fleet() const;
  bool leading() const;
  // Counts the jobs that wait for a worker, by the label of their reason.
  std::map<std::string_view, int> waiting() const;
  // Counts the jobs that are on a worker that is out of reach, by worker.
  std::map<std::string, int> stranded() const;

  // Starts nothing new, gives the requests under way a moment to finish, frees the Lease, and then calls
  // back.
  void stop(std::function<void()> done);

 private:
  struct State;
  explicit Controller(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace rayferry::dispatcher
