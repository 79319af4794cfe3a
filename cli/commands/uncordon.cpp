#include "cli/commands/commands.h"
#include "cli/commands/cordon.h"

namespace rayferry::cli {

Command uncordon_command() {
  return {"uncordon",
          "Send jobs to a worker again, after cordon, drain or abandon",
          "uncordon w1",
          {kWorkerArgument, kOutputFlag},
          [](const Arguments& arguments) { return switch_cordon(arguments, false); }};
}

}  // namespace rayferry::cli
