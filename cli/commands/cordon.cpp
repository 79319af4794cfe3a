#include "cli/membership/availability.h"

#include "cli/commands/commands.h"

namespace rayferry::cli {

Command cordon_command() {
  const auto cordon = [](const Arguments& arguments) { return switch_cordon(arguments, true); };
  return {"cordon", "Send no new jobs to a worker", "cordon w1", {kWorkerArgument, kOutputFlag}, cordon};
}

}  // namespace rayferry::cli
