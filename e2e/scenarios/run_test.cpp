#include <fmt/core.h>

#include <filesystem>
#include <set>

#include "e2e/harness/tools.h"
#include "kueue/names.h"

namespace rayferry::scenarios {
namespace {

void set_kueue_gates(const Scenario& s, const std::string& gates) {
  s.manager.apply(
      fakes::object(kube::kConfigMaps, {fleet::kKueueNamespace, "kueue-manager-config"})
          .set({"data", "controller_manager_config.yaml"},
               "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\nfeatureGates: " + gates));
}

// Returns the value of the series that starts with that text, or -1 if there is none.
double metric(int port, const std::string& series) {
  for (const std::string& line : split(http_get(port, "/metrics").body, '\n')) {
    if (line.starts_with(series)) return std::stod(line.substr(line.rfind(' ')));
  }
  return -1;
}

int listening_sockets(int pid) {
  const std::string process = fmt::format("/proc/{}", pid);
  std::set<std::string> open;
  for (const auto& file : std::filesystem::directory_iterator(process + "/fd")) {
    std::error_code closed;
    open.insert(std::filesystem::read_symlink(file, closed));
  }
  int count = 0;
  for (const char* table : {"/net/tcp", "/net/tcp6"}) {
    const auto text = read_file(process + table);
    for (const std::string& line : split(text ? *text : "", '\n')) {
      const auto columns = split(line, ' ');
      if (columns.at(3) == "0A" && open.contains("socket:[" + columns.at(9) + "]")) ++count;
    }
  }
  return count;
}

// A controller that serves the webhook, and an API server's calls to that.
struct Reviewed : Scenario {
  explicit Reviewed(const std::string& flag, std::vector<std::string> proxied = {})
      : Scenario({.proxied = std::move(proxied), .start = false}) {
    rayferry.options.flags = {
        "--listen", loopback(port), "--tls-listen", loopback(tls_port), "--tls-dir", local(manager).tls_dir(),
        flag};
    start();
  }

  void ask() {
    const Json request = Json::object(
        {{"uid", "1"}, {"operation", "CREATE"}, {"namespace", id}, {"object", plain_job(*this)}});
    answer.reset();
    call =
        client->send({.method = "POST", .target = "/mutate", .body = Json().set("request", request).dump()},
                     [this](http::Response got) { answer = std::move(got); });
  }

  bool hands_over() {
    fleet::loop().run_until([&] { return answer.has_value(); });
    return contains(answer.value().body, "JSONPatch");
  }

  const int port = fleet::reserve_port();
  const int tls_port = fleet::reserve_port();
  const std::unique_ptr<http::Client> client = fleet::must(fleet::loop().client(
      {.server = {"https", "127.0.0.1", tls_port}, .certificate_authority = {manager.ca_pem()}}));
  std::optional<http::Response> answer;
  Handle call;
};

TEST_SUITE("local") {
  TEST_CASE("the webhook holds a review while the manager's objects are unknown, and then answers it") {
    Reviewed s("--worker-lost-timeout=4s", {"manager"});
    s.ask();
    CHECK(s.hands_over());
    s.proxy(s.manager).down();
    EVENTUALLY(http_get(s.port, "/readyz").status == 503);
    s.ask();
    // This answer comes from the same thread, after the review has arrived.
    CHECK(http_get(s.port, "/readyz").status == 503);
    s.proxy(s.manager).up();
    CHECK(s.hands_over());
  }

  TEST_CASE("during its shutdown delay the controller answers reviews, and asks callers to hang up") {
    Reviewed s("--shutdown-delay=1h");
    s.ask();
    CHECK(s.hands_over());
    CHECK(http::header(s.answer.value().headers, "Connection") == "");
    s.rayferry.signal(SIGTERM);
    EVENTUALLY(http_get(s.port, "/readyz").body == "stopping\n");
    for (const char* connection : {"old", "new"}) {
      s.ask();
      CHECK_MESSAGE(s.hands_over(), connection);
      CHECK(http::header(s.answer.value().headers, "Connection") == "close");
    }
  }

  TEST_CASE("run opens a port only when told, logs JSON when told, and ends with 0 on SIGTERM") {
    Scenario s;
    CHECK(listening_sockets(s.rayferry.pid()) == 0);
    CHECK(s.rayferry.stop() == 0);

    const int port = fleet::reserve_port();
    const std::string file = fleet::write_file(fleet::scratch(s.id + "/config.yaml"),
                                               "log-format: json\nlisten: " + loopback(port));
    Controller& told = s.add_controller({.flags = {"--config", file}});
    told.start();
    EVENTUALLY(http_get(port, "/readyz").status == 200);
    CHECK(listening_sockets(told.pid()) == 1);
    const fleet::Outcome rival = s.cli({"run", "--config", file});
    CHECK(rival.status == 1);
    CHECK(contains(rival.err, "cannot listen on " + loopback(port)));
    CHECK(told.stop() == 0);
    for (const std::string& line : split(told.log(), '\n'))
      CHECK(fleet::must(Json::parse(line))["msg"].is_string());
  }

  TEST_CASE("replace mode does not start beside MultiKueue, and warns where it cannot tell") {
    Scenario s(replacing_multikueue());
    CHECK(contains(s.rayferry.log(), "found no ConfigMap of Kueue's"));
    s.rayferry.stop();

    set_kueue_gates(s, "{}");
    s.rayferry.start();
    CHECK(s.rayferry.wait() == 1);
    CHECK(contains(s.rayferry.log(), "set the feature gate MultiKueue=false"));
    CHECK(contains(s.rayferry.log(), "in ConfigMap kueue-system/kueue-manager-config"));

    set_kueue_gates(s, "{MultiKueue: false, MultiKueueOrchestratedPreemption: true}");
    s.rayferry.start();
    s.placed(s.submit());
  }

  TEST_CASE("without its manager the controller is alive but not ready, and still checks Kueue afterwards") {
    const int port = fleet::reserve_port();
    Scenario s(
        replacing_multikueue({.proxied = {"manager"},
                              .run = {.flags = {"--listen", loopback(port), "--worker-lost-timeout=4s"}}}));
    EVENTUALLY(http_get(port, "/readyz").status == 200);
    s.proxy(s.manager).down();
    EVENTUALLY(http_get(port, "/readyz").status == 503);
    CHECK(http_get(port, "/healthz").status == 200);
    CHECK(metric(port, "rayferry_cluster_active{cluster=\"(manager)\"}") == 0);
    s.rayferry.kill();

    set_kueue_gates(s, "{}");
    s.rayferry.start();
    EVENTUALLY(contains(s.rayferry.log(), "cannot read Kueue's configuration"));
    CHECK(http_get(port, "/readyz").status == 503);
    s.proxy(s.manager).up();
    CHECK(s.rayferry.wait() == 1);
  }

  TEST_CASE("metrics count each copy, admission and retry, pass promtool, and go with their cluster") {
    const int port = fleet::reserve_port();
    const Scenario s(all_at_once(
        {.w1 = {.cpu = "1"}, .w2 = {.cpu = "0"}, .run = {.flags = {"--listen", loopback(port)}}}));
    const auto counted = [&](const char* what, const char* worker) {
      return metric(port, fmt::format(R"(multikueue_workloads_{}_total{{cluster="{}",cluster_queue="{}")",
                                      what, worker, s.id));
    };
    const Json job = s.submit();
    running(s, job);
    EVENTUALLY(counted("admitted", "w1") == 1);
    CHECK(counted("dispatched", "w1") == 1);
    // The job does not wait for w2 to answer its offer.
    EVENTUALLY(counted("dispatched", "w2") == 1);

    s.w1.remove(kueue::kWorkloads, kube::name(s.workload(job)));
    EVENTUALLY(counted("admitted", "w1") == 2 &&
               metric(port, "rayferry_dispatch_duration_seconds_count") == 2);
    CHECK(counted("dispatched", "w1") == 2);
    CHECK(counted("admitted", "w2") == -1);
    CHECK(metric(port, "rayferry_retries_total{cause=") == 1);
    CHECK(metric(port, "rayferry_mirror_duration_seconds_count") >= 1);
    CHECK(metric(port, R"(rayferry_api_requests_total{cluster="w1",code="201",method="POST"})") == 4);
    CHECK(metric(port, "rayferry_leader") == 1);
    s.submit({.name = "waits"});
    EVENTUALLY(metric(port, "rayferry_waiting_jobs{reason=") == 1);

    const std::string scrape = http_get(port, "/metrics").body;
    output_of(fleet::run({.args = {"promtool", "check", "metrics"}, .input = scrape}));
    std::set<std::string> served;
    std::set<std::string> documented;
    for (const std::string& line : split(scrape, '\n')) {
      if (line.starts_with("# TYPE ")) served.insert(split(line, ' ').at(2));
    }
    for (const std::string& line : split(source_text("docs/monitoring.md"), '\n')) {
      if (line.starts_with("| `rayferry_") || line.starts_with("| `multikueue_"))
        documented.insert(split(line, '`').at(1));
    }
    CHECK(join({served.begin(), served.end()}, " ") == join({documented.begin(), documented.end()}, " "));

    s.manager.remove(kueue::kMultiKueueClusters, "w2");
    EVENTUALLY(!contains(http_get(port, "/metrics").body, "cluster=\"w2\""));
    CHECK(counted("admitted", "w1") == 2);
  }

  TEST_CASE("each alert fires when it should, and only then") {
    CHECK(contains(
        output_of(fleet::run({{"promtool", "test", "rules", source_file("deploy/alerts_test.yaml")}})),
        "SUCCESS"));
  }
}

}  // namespace
}  // namespace rayferry::scenarios
