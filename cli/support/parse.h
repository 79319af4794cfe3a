#pragma once

#include "cli/support/command.h"

namespace rayferry::cli {

// Runs the command that the arguments name, or prints the help or the error. Returns the exit status.
int parse_and_run(const std::vector<Command>& commands, int argc, const char* const* argv);

}  // namespace rayferry::cli
