#pragma once

#include "cli/support/command.h"

// To add a command, define its function in a file of its name in this folder, and list it here, in
// cli/main.cpp and in cli/meson.build.
namespace rayferry::cli {

Command abandon_command();
Command cordon_command();
Command doctor_command();
Command drain_command();
Command explain_command();
Command jobs_command();
Command join_command();
Command leave_command();
Command logs_command();
Command release_command();
Command run_command();
Command status_command();
Command uncordon_command();
Command version_command();

}  // namespace rayferry::cli
