#include <filesystem>

#include "e2e/fakes/ray/runner.h"
#include "e2e/harness/gateway.h"

namespace rayferry::scenarios {
namespace {

void run_from_kubectl_apply(const WithGateway& s) {
  const auto run = [&](const std::string& name, const std::string& task, const char* state) {
    Json code = fakes::object(kube::kConfigMaps, {s.id, name});
    code.set({"metadata", "labels", "rayferry.io/copy"}, "true");
    code.set({"data", "main.py"}, fmt::format("import os, ray\n"
                                              "task = ray.remote(lambda n: {})\n"
                                              "results = ray.get([task.remote(n) for n in range(10)])\n"
                                              "print(os.environ['WHAT'], sum(results))\n",
                                              task));
    Json job = s.job({.name = name}).erase({"spec", "submissionMode"});
    job.edit("spec").set("entrypoint", "python /code/main.py").set("runtimeEnvYAML", "env_vars: {WHAT: sum}");
    Json& head = job.edit({"spec", "rayClusterSpec", "headGroupSpec", "template", "spec"});
    head.edit("volumes").push(Json().set("name", "code").set({"configMap", "name"}, name));
    head.edit("containers")
        .edit_items()
        .at(0)
        .edit("volumeMounts")
        .push(R"({"name": "code", "mountPath": "/code"})"_json);
    REQUIRE(s.manager.kubectl({"apply", "-f", "-"}, to_yaml(code) + "---\n" + to_yaml(job)).status == 0);

    const fleet::Outcome logs = s.as_user({"logs", "-f", "rayjob/" + name});
    INFO(logs.out, logs.err);
    CHECK(logs.status == 0);
    CHECK(on(s.manager, job)["status"]["jobStatus"] == state);
    return logs.out;
  };
  CHECK(contains(run("squares", "n * n", "SUCCEEDED"), "\nsum 285\n"));
  const std::string failure = run("fractions", "1 / n", "FAILED");
  CHECK(contains(failure, "Traceback (most recent call last):"));
  CHECK(contains(failure, "ZeroDivisionError: division by zero"));
}

void run_from_submit(const WithGateway& s, const std::string& folder) {
  const fleet::Outcome good =
      s.as_user({"submit", "--queue", kQueue, "--working-dir", folder, "--env", "NOTE=$(HOME) $$", "--",
                 "python", "main.py", "two  words", "it's \"$HOME\"; *", ""});
  INFO(good.out, good.err);
  CHECK(good.status == 0);
  CHECK(contains(good.out, "\n['two  words', 'it\\'s \"$HOME\"; *', ''] $(HOME) $$ 285 tool\n"));
  const fleet::Outcome bad =
      s.as_user({"submit", "--queue", kQueue, "--name=bad", "--", "python", "-c", "{}['rate']"});
  CHECK(bad.status == 1);
  CHECK(bad.err.ends_with("rayjob/bad Failed: KeyError: 'rate'\n"));
}

void run_from_rays_client(WithGateway& s, const ray::RealRunner& runner, const std::string& folder) {
  s.submit({.name = "lab"}, adapter::kRayClusters);
  forward_to_dashboard(s, runner.dashboard());
  const fleet::Process local = s.in_background({"dashboard", "raycluster/lab", "--port=0"});
  EVENTUALLY(local.output().ends_with('\n'));
  const fleet::Outcome outcome =
      fleet::run({{fleet::env("RAY_BIN"), "job", "submit", "--address", std::string(trim(local.output())),
                   "--working-dir", folder, "--", "cat", "lib/__init__.py"}});
  INFO(outcome.out, outcome.err);
  CHECK(outcome.status == 0);
  CHECK(contains(outcome.out, "def square"));
  s.proxy(s.w1).set_rule(nullptr);
}

TEST_SUITE("real-ray") {
  // This is one test, because Ray takes many seconds to start.
  TEST_CASE("Ray programs run from kubectl apply, from submit, and from Ray's own client through dashboard") {
    WithGateway s({.proxied = {"w1"}}, "rayferry-submitter");
    const ray::RealRunner runner(s.local(s.w1), fleet::env("RAY_BIN"));
    const std::string folder = fleet::scratch(s.id + "/project");
    fleet::write_file(folder + "/lib/__init__.py", "def square(n):\n    return n * n\n");
    std::filesystem::permissions(fleet::write_file(folder + "/bin/tool", "#!/bin/sh\nprintf tool\n"),
                                 std::filesystem::perms::owner_all);
    fleet::write_file(
        folder + "/main.py",
        "import lib, os, ray, subprocess, sys\n"
        "total = sum(ray.get([ray.remote(lambda n: lib.square(n)).remote(n) for n in range(10)]))\n"
        "print(sys.argv[1:], os.environ['NOTE'], total, subprocess.getoutput('bin/tool'))\n");
    run_from_kubectl_apply(s);
    run_from_submit(s, folder);
    run_from_rays_client(s, runner, folder);
  }
}

}  // namespace
}  // namespace rayferry::scenarios
