#pragma once

#include <fmt/core.h>

#include "base/base64.h"
#include "e2e/harness/tools.h"

namespace rayferry::scenarios {

// A scenario whose manager leads to the controller's gateway, and which has a user with one of the chart's
// roles in its namespace. It has one worker, unless the setup lists other workers than the usual two.
struct WithGateway : Scenario {
  explicit WithGateway(scenarios::Setup setup, const std::string& role)
      : Scenario(not_started(std::move(setup))) {
    rayferry.options.flags = serving_on(port);
    start();
    route_to(port);
    kubeconfig = add_user("user", role);
    EVENTUALLY(contains(as_user({"logs", "none"}).err, "there is no RayJob none"));
  }

  static scenarios::Setup not_started(scenarios::Setup setup) {
    if (setup.workers == scenarios::Setup().workers) setup.workers = {"w1"};
    setup.start = false;
    return setup;
  }

  std::vector<std::string> serving_on(int tls_port) const {
    return {fmt::format("--tls-listen=127.0.0.1:{}", tls_port), "--tls-dir=" + local(manager).tls_dir()};
  }

  void route_to(int tls_port) const {
    manager.apply(R"({"apiVersion": "v1", "kind": "Service",
      "metadata": {"name": "rayferry", "namespace": "kueue-system"},
      "spec": {"type": "ExternalName", "externalName": "localhost"}})"_json);
    Json api = R"({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
      "metadata": {"name": "v1.logs.rayferry.io"},
      "spec": {"group": "logs.rayferry.io", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
               "service": {"name": "rayferry", "namespace": "kueue-system"}}})"_json;
    api.edit("spec").set("caBundle", to_base64(manager.ca_pem())).set({"service", "port"}, tls_port);
    manager.apply(api);
  }

  // Returns the file of the user's kubeconfig, which leads to `server` if that is given.
  std::string add_user(const std::string& name, const std::string& role,
                       const std::string& server = {}) const {
    const kube::Resource roles{"rbac.authorization.k8s.io", "v1", "Role"};
    manager.create(fakes::object(roles, {id, name}).set("rules", rules_of_role(role)));
    Json binding = fakes::object({roles.group, "v1", "RoleBinding"}, {id, name});
    binding.set("roleRef", Json::object({{"kind", "Role"}, {"name", name}}));
    binding.edit("subjects").push(Json::object({{"kind", "ServiceAccount"}, {"name", name}}));
    manager.create(binding);
    EVENTUALLY(
        manager.kubectl({"auth", "can-i", "list", "rayjobs", "--as=system:serviceaccount:" + id + ":" + name})
            .status == 0);
    const Json config = fleet::make_kubeconfig("manager", server.empty() ? manager.server() : server,
                                               manager.ca_pem(), Json().set("token", manager.token(name)));
    return fleet::write_file(fleet::scratch(id + "/" + name + ".kubeconfig"), to_yaml(config));
  }

  // Waits until the job's copy runs and the controller knows it, and returns the copy.
  Json running(const Json& job) const {
    Json copy;
    EVENTUALLY((copy = on(w1, job))["status"]["jobStatus"] == "RUNNING" &&
               on(manager, job)["status"] == copy["status"]);
    return copy;
  }

  fleet::Command user_command(std::vector<std::string> args) const {
    args.insert(args.begin(), {rayferry_binary(), "-n", id});
    return {.args = std::move(args), .env = {{"KUBECONFIG", kubeconfig}}};
  }
  fleet::Outcome as_user(std::vector<std::string> args) const {
    return fleet::run(user_command(std::move(args)));
  }
  // The process's standard error goes to `notes`.
  fleet::Process in_background(std::vector<std::string> args) const {
    return {user_command(std::move(args)), fleet::scratch(fmt::format("{}/output-{}", id, ++started)),
            fleet::scratch(id + "/notes")};
  }
  std::string notes() const { return fleet::tail(fleet::scratch(id + "/notes"), 100); }

  const int port = fleet::reserve_port();
  std::string kubeconfig;
  mutable int started = 0;
};

inline void check_refusal(const fleet::Outcome& outcome, int status, std::string_view reason) {
  INFO(outcome.err);
  CHECK(outcome.status == status);
  CHECK(outcome.out.empty());
  CHECK(contains(outcome.err, reason));
  CHECK(std::ranges::count(outcome.err, '\n') == 1);
}

// An API server forwards to no Service on loopback, so the worker's fault proxy does that in its place.
inline void forward_to_dashboard(Scenario& s, http::StreamingClient& dashboard) {
  s.proxy(s.w1).set_rule([&dashboard](const http::Request& request) {
    return contains(request.target, "/proxy/") ? proxy::Fault::forward(dashboard) : proxy::Fault::pass();
  });
}

// Plays Ray's dashboard for the jobs on w1, with whatever `handler` does.
struct ScriptedDashboard {
  ScriptedDashboard(Scenario& s, http::Handler handler)
      : s(s),
        server(fleet::must(
            fleet::loop().serve({"127.0.0.1:0", "", [](const auto&) { return true; }}, std::move(handler)))),
        client(
            fleet::must(fleet::loop().streaming_client({.server = {"http", "127.0.0.1", server->port()}}))) {
    forward_to_dashboard(s, *client);
  }
  ~ScriptedDashboard() { s.proxy(s.w1).set_rule(nullptr); }

  Scenario& s;
  std::unique_ptr<http::Server> server;
  std::unique_ptr<http::StreamingClient> client;
};

}  // namespace rayferry::scenarios
