#include <fmt/core.h>
#include <unistd.h>

#include <iostream>

#include "cli/commands/commands.h"
#include "cli/support/session.h"
#include "cli/support/terminal_text.h"
#include "kube/client/wire.h"
#include "server/logs/protocol.h"

namespace rayferry::cli {
namespace {

using namespace server;

// This is longer than the server waits for a worker, so that the server's reason comes through.
constexpr Duration kAnswerTime = 60s;
constexpr Duration kPause = 500ms;

// Copies one answer to standard output, and makes it safe first if that is a terminal.
http::Response print_answer(Session& session, const kube::Request& request) {
  const bool on_terminal = isatty(STDOUT_FILENO) == 1;
  TerminalText text;
  bool opened = false;
  std::optional<http::Response> end;
  const auto print = [&](std::string_view piece) {
    std::cout << (on_terminal ? text.feed(piece) : std::string(piece)) << std::flush;
  };
  const Handle stream = session.manager().stream(
      request, {[&] { opened = true; }, print, [&](http::Response response) { end = std::move(response); }});
  if (!session.wait([&] { return opened || end; }, kAnswerTime)) {
    return {.error = "no answer in " + format_duration(kAnswerTime)};
  }
  session.loop().run_until([&] { return end || !std::cout; });
  std::cout << text.finish() << std::flush;
  if (!end) return {.error = "standard output is closed"};
  if (opened && end->status == 0) end->error = "the output broke off: " + end->error;
  return *end;
}

// The manager's own answers do not say what to do next.
std::string with_advice(const kube::Reply& reply) {
  if (reply.code == 0) return "cannot read the logs through the manager: " + reply.error;
  if (reply.code == 403) return reply.error + "; ask an admin to let you get */log in " + kLogApi.group;
  if (reply.body["details"]["group"] == kLogApi.group || reply.code == 401) return reply.error;
  return fmt::format(
      "the manager does not serve the log API ({}); ask an admin to check the APIService {}.{}", reply.error,
      kLogApi.version, kLogApi.group);
}

int show_logs(const Arguments& arguments) {
  const auto [kind_name, name] = job_argument(arguments);
  const adapter::Kind* kind = adapter::find_kind(adapter::built_in_kinds(), kind_name);
  if (kind == nullptr || name.empty()) return wrong_job_argument(arguments);
  const auto tail = parse_integer(arguments.has("--tail") ? arguments.value("--tail") : "-1");
  if (tail.value_or(-2) < -1) {
    return wrong_usage("--tail: " + in_quotes(arguments.value("--tail")) + " is not a number of lines");
  }
  const auto session = Session::open(arguments);
  if (!session) return problem(session.error());

  const bool follow = arguments.on("--follow");
  kube::Request request{.resource = {kLogApi.group, kLogApi.version, kind->name(), kind->resource.plural},
                        .key = {(*session)->ns(), name},
                        .subresource = "log",
                        .query = {{"follow", follow ? "true" : "false"}},
                        .timeout = kMaxStreamTime};
  if (const auto wire = kube::to_http(request, ""); !wire) return wrong_usage(wire.error());
  if (*tail >= 0) request.query.emplace_back("tailLines", std::to_string(*tail));

  std::string cursor;
  std::string told;
  for (;; (*session)->sleep(kPause)) {
    const http::Response answer = print_answer(**session, request);
    if (answer.status == 200) {
      if (!follow) return kFine;
      cursor = http::header(answer.headers, kCursorHeader);
      request.query = {{"follow", "true"}, {"after", cursor}};
      continue;
    }
    const kube::Reply reply = kube::to_reply(request, answer);
    if (reply.code == kGone && !cursor.empty()) return kFine;
    if (reply.code != kTooEarly) return problem(with_advice(reply));
    if (std::exchange(told, reply.error) != reply.error) std::cerr << "Waiting: " << told << '\n';
  }
}

}  // namespace

Command logs_command() {
  return {"logs",
          "Print a job's output from its worker",
          "logs -f rayjob/train",
          {{.name = "JOB",
            .help = "rayjob/NAME, raycluster/NAME, rayservice/NAME or job/NAME",
            .required = true,
            .repeated = true},
           kNamespaceFlag,
           {"--follow", "", "Go on until the job has ended", "-f"},
           {"--tail", "N", "Begin with the last N lines"}},
          show_logs};
}

}  // namespace rayferry::cli
