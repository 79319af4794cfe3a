#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/support/parse.h"

int main(int argc, char** argv) {
  using namespace rayferry;
  using namespace rayferry::cli;
  // Only `run` keeps a log; the other commands say what matters in their output.
  log::configure(log::Level::kOff, log::Format::kText);
  return parse_and_run(all_commands(), argc, argv);
}
