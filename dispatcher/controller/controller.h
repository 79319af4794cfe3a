#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "dispatcher/fleet/fleet.h"

namespace rayferry::dispatcher {

// A step that has succeeded.
struct Progress {
  Action action;
  std::string worker;
  std::string cluster_queue;  // The manager's.
  // For kStart, since this process saw the job ready to be placed; for kMirror, since it saw the change.
  Duration latency{};
  std::string_view cause;  // For kRetry: the name of the blame.
};

struct ControllerOptions {
  std::string identity;  // Unique to this process.
  bool leader_elect = true;
  std::function<void(const Progress&)> on_progress;
  // Shown what each decision about a job is based on, before anything is done about it.
  std::function<void(const Situation&)> on_situation;
  // Lets the simulation take a safeguard out of each plan, to show that it would notice.
  std::function<void(Plan&)> tamper;
};

// Feeds the decision from the fleet, and obeys it while this process leads. A standby keeps its caches warm.
class Controller {
 public:
  static Result<std::unique_ptr<Controller>> create(const Environment& environment,
                                                    ControllerOptions options);
  ~Controller();
  Controller(const Controller&) = delete;
  Controller& operator=(const Controller&) = delete;

  const Fleet& fleet() const;
  bool leading() const;
  // Nothing is left to decide, and no request is under way.
  bool idle() const;
  // How many jobs wait for a worker, by cause.
  std::map<std::string_view, int> waiting() const;
  // How many jobs are on a worker that is out of reach, by worker.
  std::map<std::string, int> stranded() const;

  // Starts nothing new, gives the requests under way a moment, and frees the Lease. Calls back once.
  void stop(std::function<void()> done);

 private:
  struct State;
  explicit Controller(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace rayferry::dispatcher
