#pragma once

#include "cli/support/command.h"

// To add a command, define its function in a file of its name in this folder, and list it twice here and once
// in cli/meson.build.
namespace rayferry::cli {

Command abandon_command();
Command completion_command();
Command cordon_command();
Command dashboard_command();
Command doctor_command();
Command drain_command();
Command exec_command();
Command explain_command();
Command jobs_command();
Command join_command();
Command leave_command();
Command logs_command();
Command queues_command();
Command release_command();
Command rerun_command();
Command run_command();
Command status_command();
Command submit_command();
Command sync_queues_command();
Command uncordon_command();
Command version_command();
Command wait_command();

// The help lists them in this order, with those for batch users first.
inline std::vector<Command> all_commands() {
  return {submit_command(),     jobs_command(),   explain_command(),     logs_command(),
          dashboard_command(),  exec_command(),   wait_command(),        rerun_command(),
          queues_command(),     run_command(),    status_command(),      doctor_command(),
          join_command(),       leave_command(),  sync_queues_command(), cordon_command(),
          uncordon_command(),   drain_command(),  abandon_command(),     release_command(),
          completion_command(), version_command()};
}

}  // namespace rayferry::cli
