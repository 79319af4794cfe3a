#include "server/settings.h"

#include <doctest/doctest.h>

#include "testing/result.h"

namespace rayferry::server {
namespace {

Result<Settings> read(const std::string& file, Arguments arguments = {}) {
  arguments.given["--config"] = {"f.yaml"};
  return read_settings(arguments, [&](const std::string&) { return Result<std::string>(file); });
}

std::string kinds_of(const Result<Settings>& settings) {
  std::string names;
  for (const auto& kind : settings->options.kinds) names += kind.resource.plural + " ";
  return names;
}

TEST_CASE("with nothing said, all kinds are served, a leader is elected and no port is opened") {
  const auto settings = read("# nothing\nmax-wait:\n");
  CHECK(settings->options.kinds.size() == adapter::built_in_kinds().size());
  CHECK(settings->leader_elect);
  CHECK(settings->listen + settings->tls_listen == "");
}

TEST_CASE("each key reaches its own setting") {
  const auto s = read(R"(
replace-multikueue: true
origin: east
kueue-namespace: queues
manager-has-no-operator: true
trusted-kubeconfig-dir: /trusted
placement: incremental
incremental-step: 7
incremental-round: 1s
max-wait: 2s
worker-lost-timeout: 3s
late-write-window: 4s
keep-finished: 1h30m
gc-interval: 0
no-leader-elect: true
listen: ":1"
tls-listen: "[::1]:2"
tls-dir: /tls
log-level: warn
log-format: json
)");
  REQUIRE(error_of(s) == "");
  const dispatcher::Options& o = s->options;
  CHECK((o.replace_multikueue && o.manager_has_no_operator && !s->leader_elect));
  CHECK(std::vector{o.origin, o.kueue_namespace, o.trusted_kubeconfig_dir, s->listen, s->tls_listen,
                    s->tls_dir} ==
        std::vector<std::string>{"east", "queues", "/trusted", ":1", "[::1]:2", "/tls"});
  CHECK(std::vector{o.incremental_round, o.max_wait, o.worker_lost_timeout.value(), o.late_write_window,
                    o.keep_finished, o.gc_interval} == std::vector<Duration>{1s, 2s, 3s, 4s, 90min, 0s});
  CHECK(o.placement == dispatcher::Placement::kIncremental);
  CHECK(o.incremental_step == 7);
  CHECK(s->log_level == log::Level::kWarn);
  CHECK(s->log_format == log::Format::kJson);
}

TEST_CASE("a flag wins over the file") {
  const auto settings = read("replace-multikueue: true\nmax-wait: 1h\norigin: east\nkinds: [Job]",
                             {{{"--replace-multikueue", {"false"}},
                               {"--max-wait", {"9s", "5s"}},
                               {"--kinds", {"rayjobs.ray.io,RayJob", "raycluster"}}}});
  CHECK(!settings->options.replace_multikueue);
  CHECK(settings->options.max_wait == 5s);
  CHECK(settings->options.origin == "east");
  CHECK(kinds_of(settings) == "rayjobs rayclusters ");
}

TEST_CASE("a custom kind is served with the others, can be chosen, and replaces a built-in one of its name") {
  const std::string widget = "custom-kinds: [{api-version: example.com/v1, kind: Widget}]\n";
  CHECK(kinds_of(read(widget)).ends_with("appwrappers widgets "));
  CHECK(kinds_of(read(widget, {{{"--kinds", {"widget"}}}})) == "widgets ");
  const auto newer = read("custom-kinds: [{api-version: jobset.x-k8s.io/v1, kind: JobSet}]\nkinds: JobSet");
  CHECK(newer->options.kinds.at(0).resource.version == "v1");
}

TEST_CASE("a mistake is named with its file, key and cause") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"colour: red", "unknown key \"colour\""},
      {"workerLostTimeout: 1m", "unknown key \"workerLostTimeout\"; did you mean worker-lost-timeout?"},
      {"placement: best",
       "placement: expected one of ranked, all-at-once, incremental, external, not \"best\""},
      {"placement: [ranked]", "placement: expected a single value"},
      {"max-wait: 15", "max-wait: "},
      {"max-wait: 2000000h", "max-wait: a duration cannot"},
      {"worker-lost-timeout: 0", "worker-lost-timeout: expected at least"},
      {"incremental-step: 2.5", "incremental-step: expected a number from 1 to 20"},
      {"replace-multikueue: maybe", "replace-multikueue: expected one of true, false"},
      {"origin: a b", "origin: expected a label value"},
      {"listen: 8080", "listen: expected HOST:PORT"},
      {"kinds: [Pod]", "kinds: expected one of RayJob, "},
      {"custom-kinds: [{kind: Widget}]", "custom-kinds[0]: api-version: "},
      {"custom-kinds: [{api-version: a/v1, kind: W}, {api-version: b/v1, kind: W}]",
       "custom-kinds[1]: W is listed twice"},
      {"customKinds: []", "unknown key \"customKinds\"; did you mean custom-kinds?"},
      {"accessProviders: []", "unknown key \"accessProviders\"; did you mean access-providers?"},
      {"access-providers: [{execConfig: {}}]", "access-providers[0]: name is not set"},
      {"access-providers: [{name: a, exec: {}}]", "access-providers[0]: unknown key \"exec\""},
      {"access-providers: [{name: a, execConfig: {arg: [x]}}]", "access-providers[0]: unknown key \"arg\""},
      {"access-providers: [{name: a, execConfig: {}}]", "access-providers[0]: execConfig.apiVersion must be"},
      {"--placement=ranked", "expected lines such as"},
  };
  for (const auto& [file, start] : cases) {
    const std::string expected = "f.yaml: " + start;
    CHECK(error_of(read(file)).substr(0, expected.size()) == expected);
  }
  CHECK(error_of(read("", {{{"--log-level", {"loud"}}}})).starts_with("--log-level: expected one of debug"));
  CHECK(error_of(read("tls-listen: :443")) == "--tls-listen needs --tls-dir");
}

}  // namespace
}  // namespace rayferry::server
