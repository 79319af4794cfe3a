#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "e2e/fakes/loop.h"
#include "e2e/fakes/operators.h"

namespace rayferry::fleet {

// The programs in one cluster's scripted pods. Each does what its job's annotations say.
class Programs {
 public:
  struct Program {
    Json job;  // This is the job as it was at the start.
    Instant since;
    std::string first_pod;
    std::set<std::string> pods;  // These are the UIDs of the pods that it lives in.
    std::optional<fakes::Exit> exit;
    Instant exited;
  };

  explicit Programs(fakes::OperatorOptions options) : options_(std::move(options)) {}

  // Returns the program of the job's present attempt, or null if it has not started.
  const Program* find(const Json& job) const;
  // Starts the program in that pod, or lets the pod join it.
  void run(const Json& job, const Json& pod);
  // Ends the program if its time has come, or returns how long it still has.
  std::optional<Duration> play(const Json& job);
  void stop(const Json& job);
  // A program that loses its last pod is stopped.
  void leave(const Json& pod);
  // This makes the next pod of a job that has been suspended start from scratch.
  void forget(const Json& job);

 private:
  void end(Program& program, fakes::Exit exit) const;

  fakes::OperatorOptions options_;
  std::map<std::string, Program> programs_;
};

}  // namespace rayferry::fleet
