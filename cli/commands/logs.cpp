#include "cli/commands/commands.h"
#include "cli/job/log_reader.h"

namespace rayferry::cli {
namespace {

int show_logs(const Arguments& arguments) {
  const auto tail = parse_integer(arguments.has("--tail") ? arguments.value("--tail") : "-1");
  if (tail.value_or(-2) < -1) {
    return wrong_usage("--tail: " + in_quotes(arguments.value("--tail")) + " is not a number of lines");
  }
  const LogOptions options{arguments.on("--follow"), *tail < 0 ? std::nullopt : tail,
                           arguments.value("--pod"), arguments.value("--container")};
  return with_route(arguments, "log", [&](Session& session, const server::Route& route) {
    return exit_status(print_log(session, route, options));
  });
}

}  // namespace

Command logs_command() {
  return {"logs",
          "Print a job's output from its worker",
          "logs -f rayjob/train",
          {kJobFlag,
           kNamespaceFlag,
           {"--follow", "", "Go on until the job has ended", "-f"},
           {"--tail", "N", "Begin with the last N lines"},
           {"--pod", "NAME", "Read this pod of the job; head means Ray's head pod"},
           {"--container", "NAME", "Read this container of the pod", "-c"}},
          show_logs};
}

}  // namespace rayferry::cli
