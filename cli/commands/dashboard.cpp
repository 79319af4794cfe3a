#include <fmt/core.h>

#include <iostream>

#include "cli/commands/commands.h"
#include "cli/job/gateway_client.h"
#include "cli/job/local_origin.h"
#include "http/relay.h"
#include "kube/client/wire.h"

namespace rayferry::cli {
namespace {

constexpr int kDashboardPort = 8265;

http::Response plain_answer(int status, const std::string& line) {
  return {status, {{"Content-Type", "text/plain; charset=utf-8"}}, line + "\n"};
}

// Serves one job's dashboard on loopback. Each request finds the job anew, so the address outlasts a move.
class LocalDashboard {
 public:
  LocalDashboard(Session& session, server::Route route) : session_(session), route_(std::move(route)) {}

  Result<> listen(std::int64_t port) {
    const http::Listen where{.address = fmt::format("127.0.0.1:{}", port),
                             .streams = [](const auto&) { return true; }};
    return session_.loop()
        .serve(where, std::bind_front(&LocalDashboard::handle, this))
        .map([this](auto server) { server_ = std::move(server); });
  }

  int run() {
    WaitingNote waiting;
    for (int tries = 0;; session_.sleep(backoff(tries++, 250ms, 2s))) {
      const kube::Reply reply = session_.call(kube::get_path(route_.target() + "/api/version"));
      // An answer that is no Status is Ray's own, so the dashboard is up.
      if (reply.ok() || (reply.code / 100 == 4 && reply.code != 404 && reply.body["kind"] != "Status")) break;
      if (reply.code != server::kTooEarly) return problem(with_advice(reply, route_));
      waiting.say(reply.error);
    }
    bool stopped = false;
    const Handle signals = session_.loop().on_stop_signal([&] { stopped = true; });
    std::cout << "http://127.0.0.1:" << server_->port() << '\n' << std::flush;
    std::cerr << "Open that address, or pass it to 'ray job' with --address. Press Ctrl-C to stop.\n";
    session_.loop().run_until([&] { return stopped; });
    return kFine;
  }

 private:
  void handle(http::Request request, const std::shared_ptr<http::Responder>& responder) {
    if (!is_from_own_origin(request.headers, server_->port()))
      return responder->send(plain_answer(
          403, fmt::format("Only http://127.0.0.1:{} itself may use this port.", server_->port())));
    if (!server::stays_below_prefix(cut(request.target, "?").first))
      return responder->send(plain_answer(400, "That is not a path of the dashboard."));
    request.target.insert(0, route_.target());
    request.headers = http::content_headers(request.headers);
    request.timeout = server::kMaxDashboardTime;
    const auto on_failure = [this, responder](http::Response response) {
      const kube::Reply reply = kube::to_reply({}, response);
      if (response.status != 0 && reply.body["kind"] != "Status") return responder->send(std::move(response));
      // Ray's clients take 401 and 403 for a bad token and 404 for a missing package, and would hide the
      // cause.
      responder->send(plain_answer(reply.code == 403 ? 405 : 502, "rayferry: " + with_advice(reply, route_)));
    };
    Handle relayed = http::relay(session_.streams(), std::move(request), responder, {{}, on_failure});
    responder->on_abandoned([owned = std::make_shared<Handle>(std::move(relayed))] {});
  }

  Session& session_;
  server::Route route_;
  std::unique_ptr<http::Server> server_;
};

int serve_dashboard(const Arguments& arguments) {
  const auto port = arguments.has("--port") ? parse_integer(arguments.value("--port")) : kDashboardPort;
  if (port.value_or(-1) < 0 || port > 65535)
    return wrong_usage("--port: expected a number from 0 to 65535, not " +
                       in_quotes(arguments.value("--port")));
  return with_route(arguments, "proxy", [&](Session& session, const server::Route& route) {
    LocalDashboard dashboard(session, route);
    Result<> listening = dashboard.listen(*port);
    if (!listening && !arguments.has("--port")) listening = dashboard.listen(0);
    return listening ? dashboard.run() : problem(listening.error());
  });
}

}  // namespace

Command dashboard_command() {
  return {"dashboard",
          "Serve a job's Ray dashboard and Jobs API on this machine",
          "dashboard raycluster/lab",
          {kJobFlag,
           kNamespaceFlag,
           {"--port", "PORT", "The loopback port; by default 8265, or any if that is taken"}},
          serve_dashboard};
}

}  // namespace rayferry::cli
