#include "e2e/fakes/ray/kubelet.h"
#include "e2e/harness/gateway.h"

// The command dashboard, and what exec refuses. The tests on real nodes run exec, which needs a kubelet.
namespace rayferry::scenarios {
namespace {

// A `rayferry dashboard` that is ready.
struct LocalPort {
  LocalPort(const WithGateway& s, const std::string& job)
      : process(s.in_background({"dashboard", job, "--port=0"})) {
    EVENTUALLY(process.output().ends_with('\n'));
    port = static_cast<int>(parse_integer(trim(cut(process.output(), "1:").second)).value());
  }

  http::Response send(http::Request request) const {
    const auto client = fleet::must(fleet::loop().client({.server = {"http", "127.0.0.1", port}}));
    std::optional<http::Response> answer;
    const Handle call =
        client->send(std::move(request), [&](http::Response got) { answer = std::move(got); });
    fleet::loop().run_until([&] { return answer.has_value(); });
    return *answer;
  }

  fleet::Process process;
  int port = 0;
};

// Answers each request with its method, its target and the size of its body.
void echo(const http::Request& request, const std::shared_ptr<http::Responder>& responder) {
  const auto size = std::make_shared<std::size_t>();
  const auto answer = [=, to = responder.get()] {
    const int status = contains(request.target, "missing") ? 404 : 200;
    to->send(
        {status, {{"Set-Cookie", "a=b"}}, fmt::format("{} {} {}", request.method, request.target, *size)});
  };
  if (!request.body_follows) return answer();
  responder->on_abandoned([responder] {});
  responder->listen({[size](std::string_view piece) { *size += piece.size(); }, answer});
}

TEST_SUITE("local") {
  TEST_CASE("dashboard passes requests of any size to the job's own dashboard, and only for its own origin") {
    WithGateway s({.proxied = {"w1"}}, "rayferry-submitter");
    const Json status = s.running(s.submit())["status"];
    const ScriptedDashboard dashboard(s, echo);
    const LocalPort local(s, "job");
    CHECK(local.send({.target = "/api/jobs/?a=b%2Fc"}).body == "GET /api/jobs/?a=b%2Fc 0");
    CHECK(local.send({"PUT", "/api/packages/gcs/a.zip", {}, std::string(20 << 20, 'x')}).body ==
          "PUT /api/packages/gcs/a.zip 20971520");
    const http::Response missing =
        local.send({.target = "/missing", .headers = {{"Impersonate-User", "admin"}}});
    CHECK(missing.status == 404);
    CHECK(missing.body == "GET /missing 0");
    CHECK(http::header(missing.headers, "Set-Cookie") == "");

    CHECK(local.send({"POST", "/api/jobs/", {{"Origin", "http://example.com"}}}).status == 403);
    CHECK(local.send({.target = "/../../../../secrets"}).status == 400);
    const std::string own = fmt::format("/api/v1/namespaces/{}/services/{}-head-svc:dashboard/proxy/", s.id,
                                        status["rayClusterName"].str());
    for (const auto& [request, fault, code] : s.proxy(s.w1).seen()) {
      if (fault == proxy::Fault::Kind::kForward) CHECK(request.target.starts_with(own));
    }
  }

  TEST_CASE("whoever may only read a job can look at its dashboard, but runs no code in it") {
    WithGateway s({.proxied = {"w1"}}, "rayferry-user");
    s.running(s.submit());
    const ScriptedDashboard dashboard(s, echo);
    const LocalPort local(s, "job");
    CHECK(local.send({.target = "/"}).body == "GET / 0");
    for (const auto& [method, target] :
         {std::pair{"POST", "/api/jobs/"}, {"PUT", "/a"}, {"DELETE", "/a"}, {"GET", "/worker/cpu_profile"}})
      CHECK(contains(local.send({method, target}).body, "ask an admin for the role rayferry-submitter"));
    check_refusal(s.as_user({"exec", "job", "--", "true"}), 1,
                  "ask an admin for the role rayferry-submitter");
  }

  TEST_CASE(
      "dashboard and exec reach no other namespace, no shared Ray cluster, and no worker that has not "
      "agreed") {
    const WithGateway s({}, "rayferry-submitter");
    check_refusal(s.as_user({"dashboard", "job", "-n", "default"}), 1,
                  "cannot get resource \"rayjobs/proxy\"");
    check_refusal(s.as_user({"exec", "job", "-n", "default", "--", "true"}), 1,
                  "cannot get resource \"rayjobs/exec\"");
    check_refusal(s.as_user({"dashboard", "job/batch"}), 1, "a Job has no dashboard");

    const Json cluster = s.submit({.name = "lab"}, adapter::kRayClusters);
    ray::Kubelet kubelet(s.local(s.w1));
    kubelet.run(ray::pod_of(on(s.placed(cluster), cluster),
                            R"({"ray.io/cluster": "lab", "ray.io/node-type": "head"})"_json, {"ray"}));
    EVENTUALLY(contains(s.as_user({"exec", "raycluster/lab", "--", "true"}).err,
                        "run 'rayferry join w1 --with exec'"));

    Json guest = s.job({.name = "guest"})
                     .erase({"spec", "rayClusterSpec"})
                     .erase({"spec", "shutdownAfterJobFinishes"});
    s.running(s.manager.create(guest.set({"spec", "clusterSelector", "ray.io/cluster"}, "lab")));
    check_refusal(s.as_user({"dashboard", "guest"}), 1,
                  "has no Ray cluster of its own; ask for raycluster/lab");
    check_refusal(s.as_user({"exec", "guest", "--", "true"}), 1, "has no Ray cluster of its own");
  }

  TEST_CASE("exec waits for a replica that is still connecting to the worker") {
    WithGateway s({.proxied = {"w1"}}, "rayferry-submitter");
    s.placed(s.submit({.name = "lab"}, adapter::kRayClusters));
    s.rayferry.stop();
    s.proxy(s.w1).set_rule([](const http::Request&) { return proxy::Fault::delay(); });
    s.rayferry.start();
    EVENTUALLY(contains(s.as_user({"logs", "none"}).err, "there is no RayJob none"));

    fleet::Process exec = s.in_background({"exec", "raycluster/lab", "--pod=absent", "--", "true"});
    EVENTUALLY(contains(s.notes(), "rayferry is connecting to"));
    s.proxy(s.w1).set_rule({});
    s.proxy(s.w1).release_delayed();
    // Only the worker can tell which pods it has, so the request has got through.
    EVENTUALLY(contains(s.notes(), "has no pod") || contains(s.notes(), "is waiting for its pods on w1"));
    CHECK(exec.wait() == 1);
  }
}

}  // namespace
}  // namespace rayferry::scenarios
