#include "cli/commands/commands.h"
#include "cli/membership/availability.h"

namespace rayferry::cli {

Command uncordon_command() {
  const auto uncordon = [](const Arguments& arguments) { return switch_cordon(arguments, false); };
  const std::vector<Flag> flags{kWorkerArgument, kOutputFlag};
  return {"uncordon", "Send jobs to a worker again, after cordon, drain or abandon", "uncordon w1", flags,
          uncordon};
}

}  // namespace rayferry::cli
