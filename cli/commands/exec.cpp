#include <unistd.h>

#include <iostream>

#include "cli/commands/commands.h"
#include "cli/job/remote_command.h"

namespace rayferry::cli {
namespace {

int exec(const Arguments& arguments) {
  RemoteCommand command{arguments.values(kCommandWords), arguments.value("--pod"),
                        arguments.value("--container"), arguments.on("--stdin"),
                        arguments.on("--stdin") && arguments.on("--tty")};
  if (command.words.empty())
    return wrong_usage("put the command after --, as in: exec rayjob/train -- ray status");
  if (command.has_terminal && isatty(STDIN_FILENO) != 1) {
    std::cerr << "The command gets no terminal, because standard input is not one.\n";
    command.has_terminal = false;
  }
  return with_route(arguments, "exec", [&](Session& session, const server::Route& route) {
    const Result<int> status = run_remotely(session, route, command);
    return status ? *status : problem(status.error());
  });
}

}  // namespace

Command exec_command() {
  return {"exec",
          "Run a command in a job's head pod",
          "exec rayjob/train -it -- bash",
          {kJobFlag,
           kNamespaceFlag,
           {"--stdin", "", "Pass standard input to the command", "-i"},
           {"--tty", "", "Give the command a terminal; needs --stdin", "-t"},
           {"--pod", "NAME", "Use this pod of the job"},
           {"--container", "NAME", "Use this container of the pod", "-c"}},
          exec,
          true};
}

}  // namespace rayferry::cli
