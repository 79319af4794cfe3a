#pragma once

#include "cli/command.h"

// Each is defined in the file of its name.
namespace rayferry::cli {

Command release_command();
Command logs_command();
Command run_command();
Command version_command();

}  // namespace rayferry::cli
