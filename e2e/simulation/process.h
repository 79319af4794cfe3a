#pragma once

#include <memory>
#include <string>

#include "dispatcher/controller/controller.h"
#include "testing/memory/network.h"

namespace rayferry::simulation {

// A Process is one running rayferry, with network links of its own. Destroying it is like kill -9.
class Process {
 public:
  // The process writes under the name `controller.identity`. Throws std::runtime_error if it cannot start.
  Process(memory::Fabric& fabric, dispatcher::Options options, dispatcher::ControllerOptions controller);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  // These act like SIGSTOP and SIGCONT. Time passes, while the timers and replies of the process wait.
  void pause();
  void resume();
  bool paused() const;

  const std::string name;
  memory::Network network;
  memory::Subscribers<const std::string&> on_contact;  // A request to that worker has succeeded.
  dispatcher::Controller& controller() const { return *controller_; }

 private:
  class Machine;
  std::unique_ptr<Machine> machine_;
  dispatcher::Environment environment_;
  std::unique_ptr<dispatcher::Controller> controller_;
};

}  // namespace rayferry::simulation
