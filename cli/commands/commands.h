#pragma once

#include "cli/support/command.h"

// Each is defined in the file of its name.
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
