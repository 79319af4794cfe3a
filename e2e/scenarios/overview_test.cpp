#include "base/url.h"
#include "e2e/harness/gateway.h"
#include "kueue/names.h"

// These test what `status`, `queues`, the metrics and the Grafana dashboard show of the whole fleet.
namespace rayferry::scenarios {
namespace {

// Gives the worker's queue a second flavor with that many GPUs, whose nodes have the label gpu=h100.
void add_h100(const Scenario& s, const Cluster& worker, const std::string& gpus) {
  const std::string name = s.id + "-h100";
  worker.create(fakes::resource_flavor(name, Json().set("gpu", "h100")));
  const Json group = fakes::cluster_queue({.flavor = name, .gpu = gpus})["spec"]["resourceGroups"].item(0);
  worker.edit(kueue::kClusterQueues, s.id, [&](Json& queue) {
    queue.edit({"spec", "resourceGroups"}).edit_items()[0].edit("flavors").push(group["flavors"].item(0));
  });
}

Json json_of(const fleet::Outcome& outcome) { return fleet::must(Json::parse(output_of(outcome))); }

class Prometheus {
 public:
  Prometheus(const Scenario& s, int target)
      : process_(
            {{"prometheus", "--web.listen-address=" + loopback(port_),
              "--storage.tsdb.path=" + fleet::scratch(s.id + "/tsdb"),
              "--config.file=" +
                  fleet::write_file(fleet::scratch(s.id + "/prometheus.yaml"),
                                    fmt::format("scrape_configs: [{{job_name: rayferry, scrape_interval: "
                                                "500ms, static_configs: [{{targets: ['{}']}}]}}]",
                                                loopback(target)))}},
            fleet::scratch(s.id + "/prometheus.log")) {}

  // Fills in the dashboard's variables, as Grafana does. The result is null while Prometheus starts.
  Json query(std::string expression) {
    process_.require_running();
    for (const auto& [name, value] : std::map<std::string, std::string>{
             {"$namespace", ".+"}, {"$resource", fakes::kGpu}, {"$__rate_interval", "2m"}}) {
      for (std::size_t at = 0; (at = expression.find(name)) != std::string::npos;)
        expression.replace(at, name.size(), value);
    }
    const http::Response answer = http_get(port_, "/api/v1/query?query=" + percent_encode(expression));
    REQUIRE_MESSAGE(answer.status != 400, answer.body);
    return Json::parse(answer.body).value_or(Json())["data"]["result"];
  }
  std::string value(const std::string& expression) {
    return query(expression).item(0)["value"].item(1).str();
  }

 private:
  const int port_ = fleet::reserve_port();
  fleet::Process process_;
};

TEST_SUITE("local") {
  TEST_CASE("an admin sees quota by flavor and the load of each queue, and a user sees sizes and a place") {
    const WithGateway s({.manager = {.gpu = "12"}, .w1 = {.gpu = "8"}}, "rayferry-user");
    add_h100(s, s.w1, "4");
    const Cluster other = s.manager.in(s.id + "-b");
    s.manager.create(fakes::object(kube::kNamespaces, {"", other.ns()}));
    s.manager.create(fakes::local_queue({other.ns(), kQueue}, s.id));
    s.manager.create(fakes::priority_class(s.id, 10));
    s.running(s.submit({.name = "runs", .gpus = 8}));
    s.submit({.name = "waits", .gpus = 8});
    s.submit({.name = "huge", .gpus = 13});
    s.manager.create(s.job({.name = "secret", .gpus = 8, .priority_class = s.id})
                         .set({"metadata", "namespace"}, other.ns()));

    std::string explained;
    EVENTUALLY(contains(explained = s.as_user({"explain", "waits"}).out, " 2 of 2 that wait\n"));
    CHECK_FALSE(contains(s.as_user({"explain", "runs"}).out, "Place:"));
    Json queues;
    EVENTUALLY((queues = json_of(s.as_user({"queues", "-o", "json"}))["items"]).item(0)["stuck"] == 1);
    REQUIRE(queues.items().size() == 1);
    CHECK(queues.item(0)["running"] == 1);
    CHECK(queues.item(0)["waiting"] == 1);
    CHECK(queues.item(0)["flavors"].find("name", s.id)["largest"][fakes::kGpu] == "8");
    const std::string text = output_of(s.as_user({"queues"}));
    CHECK(contains(text, "-h100   gpu=h100      cpu 100, memory 1Ti, nvidia.com/gpu 4   w1\n"));
    CHECK_FALSE(contains(text + explained, "secret"));
    const std::string theirs =
        "/apis/logs.rayferry.io/v1/namespaces/" + other.ns() + "/localqueues/queue/summary";
    CHECK(contains(fleet::run({{"kubectl", "get", "--raw", theirs}, {{"KUBECONFIG", s.kubeconfig}}}).err,
                   "Forbidden"));

    Json status;
    EVENTUALLY((status = json_of(s.cli({"status", "-o", "json"})))["items"].item(
                   0)["flavors"][s.id][fakes::kGpu]["used"] == "8");
    CHECK(status["items"].item(0)["quota"][fakes::kGpu]["quota"] == "12");
    CHECK(status["queues"].find("namespace", other.ns())["waiting"] == 1);
    CHECK(status["queues"].find("namespace", s.id)["stuck"] == 1);
    const std::string table = output_of(s.cli({"status"}));
    CHECK(contains(table, "nvidia.com/gpu 8/8\n"));
    CHECK(contains(table, "-h100   cpu 0/100, memory 0/1Ti, nvidia.com/gpu 0/4\n"));
    CHECK(contains(table, "RUNNING   WAITING   STUCK   LONGEST WAIT\n"));
    other.purge(adapter::kRayJobs);
    other.purge(kueue::kWorkloads);
  }

  TEST_CASE("every query of the Grafana dashboard finds data in a Prometheus that scrapes the fleet") {
    const int port = fleet::reserve_port();
    const Scenario s({.manager = {.gpu = "16"},
                      .w1 = {.gpu = "8"},
                      .workers = {"w1"},
                      .run = {.flags = {"--listen", loopback(port)}}});
    Prometheus prometheus(s, port);
    const Json job = s.submit({.gpus = 6});
    running(s, job);
    // A rate needs a counter that has grown between two scrapes.
    for (const char* starts : {"w1 w1", "w1 w1 w1"}) {
      s.w1.remove(adapter::kRayJobs, "job");
      EVENTUALLY(runs_after(s, job, starts));
      EVENTUALLY(!prometheus.value("rayferry_retries_total").empty());
    }
    s.submit({.name = "waits", .gpus = 8});
    s.submit({.name = "huge", .gpus = 17});

    const Json dashboard = fleet::must(Json::parse(source_text("deploy/chart/dashboard.json")));
    REQUIRE(dashboard["panels"].items().size() > 10);
    const std::map<std::string, std::string> expected{
        {"Running jobs", "1"},  {"Waiting jobs", "1"},      {"Stuck jobs", "1"},
        {"Stranded jobs", "0"}, {"Inactive clusters", "0"}, {"Share of $resource in use, by worker", "0.75"}};
    for (const auto& [title, value] : expected) {
      const std::string expression =
          dashboard["panels"].find("title", title)["targets"].item(0)["expr"].str();
      CHECK_MESSAGE(eventually([&, &wanted = value] { return prometheus.value(expression) == wanted; }),
                    title);
    }
    for (const Json& panel : dashboard["panels"].items()) {
      for (const Json& target : panel["targets"].items()) {
        const auto has_data = [&] {
          return std::ranges::count(std::array{"", "NaN"}, prometheus.value(target["expr"].str())) == 0;
        };
        CHECK_MESSAGE(eventually(has_data), target["expr"].str());
      }
    }
    for (const Json& variable : dashboard["templating"]["list"].items()) {
      if (variable["type"] != "query") continue;
      const auto [metric, label] =
          cut(cut(cut(variable["query"].str(), "label_values(").second, ")").first, ", ");
      CHECK(prometheus.query(std::string(metric)).item(0)["metric"][label]);
    }
  }
}

}  // namespace
}  // namespace rayferry::scenarios
