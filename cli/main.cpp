#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/support/parse.h"

int main(int argc, char** argv) {
  using namespace rayferry;
  using namespace rayferry::cli;
  // Only `run` keeps a log; the other commands say what matters in their output.
  log::configure(log::Level::kOff, log::Format::kText);
  const std::vector<Command> commands = {
      run_command(),    explain_command(), jobs_command(),    logs_command(),    status_command(),
      doctor_command(), join_command(),    leave_command(),   cordon_command(),  uncordon_command(),
      drain_command(),  abandon_command(), release_command(), version_command(),
  };
  return parse_and_run(commands, argc, argv);
}
