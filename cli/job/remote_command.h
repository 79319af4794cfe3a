#pragma once

#include "cli/job/gateway_client.h"

namespace rayferry::cli {

struct RemoteCommand {
  std::vector<std::string> words;
  std::string pod;
  std::string container;
  bool passes_input = false;
  bool has_terminal = false;  // Standard input must then be a terminal, and must be passed.
};

// Runs the command in a pod of the job, with this process's standard streams, and returns its exit status.
Result<int> run_remotely(Session& session, server::Route route, const RemoteCommand& command);

}  // namespace rayferry::cli
