#include <filesystem>
#include <set>

#include "e2e/harness/tools.h"
#include "kueue/names.h"

namespace rayferry::scenarios {
namespace {

using Names = std::set<std::string>;

std::string listed(const Names& names) { return join({names.begin(), names.end()}, " "); }

fleet::Outcome rayferry(std::vector<std::string> args) {
  args.insert(args.begin(), rayferry_binary());
  return fleet::run({args, {{"KUBECONFIG", fleet::scratch("none")}}});
}

Names files_in(const std::string& folder) {
  Names names;
  for (const auto& entry : std::filesystem::directory_iterator(source_file(folder)))
    names.insert(entry.path().filename());
  return names;
}

Names commands() {
  Names names;
  const std::string help = output_of(rayferry({"--help"}));
  for (const std::string& line : split(cut(cut(help, "Commands:").second, "Example:").first, '\n')) {
    names.emplace(cut(line, " ").first);
  }
  return names;
}

// Returns the long flags that follow one of `leads`, other than those that many commands share.
Names flags_in(std::string_view text, std::initializer_list<std::string_view> leads) {
  Names flags;
  for (std::size_t at = 0; (at = text.find("--", at + 1)) != text.npos;) {
    const std::string_view flag =
        text.substr(at, text.find_first_not_of("-abcdefghijklmnopqrstuvwxyz", at) - at);
    if (std::ranges::any_of(leads, [&](auto lead) { return text.substr(0, at).ends_with(lead); }))
      flags.emplace(flag);
  }
  for (const char* shared : {"--help", "--kubeconfig", "--context", "--namespace", "--output"})
    flags.erase(shared);
  return flags;
}

Names flags_of(const std::string& command) {
  return flags_in(output_of(rayferry({command, "--help"})), {"\n  ", ","});
}

// Returns the command's section in docs/, or an empty text if no heading names the command.
std::string reference(const std::string& command) {
  for (const std::string& file : files_in("docs")) {
    const std::string text = source_text("docs/" + file);
    const std::string_view section = cut(text, "\n## `rayferry " + command + "`").second;
    if (!section.empty()) return std::string(cut(section, "\n## ").first);
  }
  return {};
}

TEST_CASE("the reference and --help agree on every command's flags") {
  REQUIRE(commands().contains("run"));
  const Names of_run = flags_of("run");
  for (const std::string& command : commands()) {
    CAPTURE(command);
    const std::string section = reference(command);
    CHECK(section != "");
    const Names own = flags_of(command);
    Names named = flags_in(section, {"`"});
    // Any section may also speak of the controller's flags.
    std::erase_if(named, [&](const auto& flag) { return of_run.contains(flag) && !own.contains(flag); });
    CHECK(listed(named) == listed(own));
    CHECK(contains(rayferry({command, "--help"}).out, "Example:\n  rayferry " + command));
  }
}

TEST_CASE("the reference, the chart's schema and --help agree on run's settings") {
  for (const std::string& line : split(rayferry({"run", "--help"}).out, '\n')) {
    const std::string usual(cut(cut(line, "(default ").second, ")").first);
    const std::string row =
        "| `" + std::string(cut(line, " ").first) + "` | " + (usual.empty() ? "|" : "`" + usual + "`");
    if (line.starts_with("--") && flags_in("\n" + line, {"\n"}).size() == 1)
      CHECK_MESSAGE(contains(reference("run"), row), row);
  }
  Names in_chart{"--config",          "--listen",         "--tls-listen",      "--tls-dir",
                 "--no-leader-elect", "--shutdown-delay", "--register-log-api"};
  const Json schema = fleet::must(Json::parse(source_text("deploy/chart/values.schema.json")));
  for (const auto& [key, rule] : schema["properties"]["config"]["properties"].members()) {
    if (key != "custom-kinds" && key != "access-providers") in_chart.insert("--" + key);
  }
  CHECK(listed(in_chart) == listed(flags_of("run")));
}

TEST_CASE("wrong usage ends with 2, another problem with 1, and either with one line") {
  const std::string bad = fleet::write_file(fleet::scratch("bad.yaml"), "max-wait: soon");
  const std::string good = fleet::write_file(
      fleet::scratch("good.yaml"),
      std::string(cut(cut(source_text("docs/configuration.md"), "```yaml").second, "```").first));
  const std::string absent = fleet::scratch("absent");
  const std::vector<std::tuple<std::vector<std::string>, int, std::string>> cases{
      {{}, 2, "name a command"},
      {{"rnu"}, 2, "\"rnu\" is not a command"},
      {{"run", "--colour"}, 2, "--colour"},
      {{"version", "-o", "xml"}, 2, "not one of json, yaml"},
      {{"run", "--config", bad}, 2, bad + ": max-wait: "},
      {{"run", "--config", good, "--replace-multikueue=false", "--kubeconfig", absent}, 1, absent},
  };
  for (const auto& [args, status, cause] : cases) {
    const fleet::Outcome outcome = rayferry(args);
    const std::string& line = outcome.err;
    CAPTURE(line);
    CHECK(outcome.status == status);
    CHECK(contains(line, cause));
    CHECK(std::ranges::count(line, '\n') == 1);
  }
}

TEST_CASE("flags may come before the command, and a shell can complete both") {
  CHECK(output_of(rayferry({"--version"})) == output_of(rayferry({"version"})));
  CHECK(output_of(rayferry({"-o", "json", "--context=jobs", "version"})).starts_with("{"));
  const auto completed = [](std::vector<std::string> words) {
    words.insert(words.begin(), {"completion", "bash", "--"});
    return output_of(rayferry(std::move(words)));
  };
  CHECK(completed({"-n", "x", "sub"}) == "submit\n");
  CHECK(completed({"submit", "--worker-r"}) == "--worker-replicas\n");
  CHECK(completed({"jobs", "-o", "w"}) == "wide\n");
  const std::string script = output_of(rayferry({"completion", "bash"}));
  const std::string use =
      "rayferry() { \"$0\" \"$@\"; }; COMP_WORDS=(rayferry exp) COMP_CWORD=1; _rayferry; echo $COMPREPLY";
  CHECK(output_of(fleet::run({{"bash", "-c", script + use, rayferry_binary()}})) == "explain\n");
}

// Checks the file with kubectl's strict validation, and then applies it in the scenario's namespace.
std::vector<Json> apply_example(const Cluster& cluster, const std::string& file) {
  output_of(cluster.in("default").kubectl(
      {"apply", "--dry-run=server", "--validate=strict", "-f", source_file("examples/" + file)}));
  std::vector<Json> objects = fleet::must(parse_yaml_documents(source_text("examples/" + file)));
  for (Json& object : objects) object = cluster.apply(object.erase({"metadata", "namespace"}));
  return objects;
}

TEST_SUITE("local") {
  TEST_CASE("every file in examples/ can be applied, and its jobs run where they say") {
    Scenario s(with_manager_as_worker({.workers = {}, .start = false}));
    s.manager.remove(kueue::kLocalQueues, kLocalQueue);  // The examples have one of that name.
    for (const Cluster* worker : {&s.w1, &s.w2}) {
      apply_example(*worker, "worker.yaml");
      s.manager.create(fakes::kubeconfig_secret({fleet::kKueueNamespace, "rayferry-" + worker->name()},
                                                to_yaml(s.worker_kubeconfig(*worker))));
    }
    apply_example(s.manager, "manager.yaml");
    s.rayferry.start();

    Names job_files = files_in("examples");
    job_files.erase("project");
    job_files.erase("manager.yaml");
    job_files.erase("worker.yaml");
    job_files.erase("rayjob-burst.yaml");
    REQUIRE(job_files.contains("rayjob.yaml"));
    for (const std::string& file : job_files) {
      for (const Json& job : apply_example(s.manager, file)) {
        if (job["kind"] != "RayJob") continue;
        EVENTUALLY(!s.starts(job).empty());
        const std::string cluster = s.starts(job);
        CHECK((cluster == "manager") == (kube::label(job, fakes::kQueueLabel) == "local"));
        finish(s.cluster(cluster), job);
        EVENTUALLY(completed(s, job));
      }
    }

    // A ClusterQueue's status shows freed quota late, and until then the manager would seem to be full.
    EVENTUALLY(std::ranges::all_of(s.manager.list(kueue::kClusterQueues), [](const Json& queue) {
      return queue["status"]["reservingWorkloads"].integer() == 0;
    }));
    int on_manager = 0;
    for (const Json& job : apply_example(s.manager, "rayjob-burst.yaml")) {
      EVENTUALLY(on(s.manager, job)["status"]["jobStatus"] == "RUNNING");
      if (s.workload(job)["status"]["clusterName"] == "manager") ++on_manager;
    }
    CHECK(on_manager == 1);
  }

  TEST_CASE("the README's steps run a job, even if the queues are applied again after join") {
    Scenario s({.workers = {}, .start = false});
    s.manager.remove(kueue::kLocalQueues, kLocalQueue);  // The examples have one of that name.
    s.rayferry.start();
    EVENTUALLY(contains(s.rayferry.log(), "leading"));
    apply_example(s.manager, "manager.yaml");
    const Joiner w1(s, s.w1), w2(s, s.w2);
    for (const Cluster* worker : {&s.w1, &s.w2}) apply_example(*worker, "worker.yaml");
    // The scenario has a config of its own.
    for (const Joiner* worker : {&w1, &w2})
      output_of(s.cli(worker->args("join", {"--multikueue-config", "fleet"})));
    CHECK(kube::condition(s.manager.get(kueue::kAdmissionChecks, "fleet"), "Active")["reason"] == "Active");
    apply_example(s.manager, "manager.yaml");

    const Json job = apply_example(s.manager, "rayjob.yaml").at(0);
    EVENTUALLY(!s.starts(job).empty());
    finish(s.cluster(s.starts(job)), job);
    EVENTUALLY(completed(s, job) && is_clean(s.w1) && is_clean(s.w2));
    s.rayferry.stop();
  }
}

}  // namespace
}  // namespace rayferry::scenarios
