#include "base/file.h"
#include "cli/commands/commands.h"
#include "cli/support/session.h"
#include "server/daemon.h"

namespace rayferry::cli {
namespace {

int run(const Arguments& arguments) {
  auto settings = server::read_settings(arguments, read_file);
  if (!settings) return wrong_usage(settings.error());
  log::configure(settings->log_level, settings->log_format);
  auto session = Session::open(arguments);
  if (!session) return problem(session.error());
  return exit_status(
      server::run_daemon(*settings, (*session)->loop(), (*session)->environment(), (*session)->manager()));
}

}  // namespace

Command run_command() {
  return {"run", "Dispatch jobs until told to stop", "run --config rayferry.yaml --listen 127.0.0.1:8080",
          server::settings_flags(), run};
}

}  // namespace rayferry::cli
