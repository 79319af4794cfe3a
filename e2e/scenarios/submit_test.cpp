#include <filesystem>
#include <random>

#include "e2e/harness/gateway.h"

// The commands submit, wait and rerun, with the rights of rayferry-submitter.
namespace rayferry::scenarios {
namespace {

struct Submitter : WithGateway {
  explicit Submitter(scenarios::Setup setup = {}) : WithGateway(std::move(setup), "rayferry-submitter") {}

  // Writes a folder with that many MiB which do not compress.
  void write_folder(std::size_t mebibytes) const {
    std::string noise(mebibytes << 20, '\0');
    std::ranges::generate(noise, [dice = std::mt19937()]() mutable { return static_cast<char>(dice()); });
    fleet::write_file(folder + "/data/noise.bin", noise);
    fleet::write_file(folder + "/train.py", "print(1)\n");
  }

  std::vector<std::string> submission(const std::string& name, std::vector<std::string> more = {}) const {
    more.insert(more.begin(), {"submit", "--queue", kQueue, "--name", name, "--working-dir", folder,
                               "--head-cpu=1", "--head-memory=1Mi"});
    more.insert(more.end(), {"--", "python", "train.py"});
    return more;
  }

  Json submitted(const std::string& name, std::vector<std::string> more = {}) const {
    more.emplace_back("--no-wait");
    CHECK(output_of(as_user(submission(name, std::move(more)))) == "rayjob/" + name + "\n");
    return manager.get(adapter::kRayJobs, name);
  }

  const std::string folder = fleet::scratch(id + "/project");
};

// Returns the names of the snapshots' ConfigMaps on that cluster.
std::vector<std::string> code_on(const Cluster& cluster) {
  const Json list =
      cluster.call(kube::get_selected(kube::kConfigMaps, {.ns = cluster.ns(), .metadata_only = true}));
  std::vector<std::string> names;
  for (const Json& each : list["items"].items()) {
    if (kube::name(each).starts_with("rayferry-code-")) names.push_back(kube::name(each));
  }
  return names;
}

bool stores_part(const http::Request& request) {
  return request.method == "POST" && contains(request.target, "/configmaps") &&
         !contains(request.target, "dryRun");
}

// Unpacks the parts that the cluster has, and returns one of the files.
std::string file_on(const Cluster& cluster, const std::string& path) {
  std::string archive;
  for (const Json& part : cluster.list(kube::kConfigMaps, "rayferry.io/snapshot"))
    archive += from_base64(part["binaryData"][kube::name(part)].str()).value();
  return output_of(fleet::run(
      {.args = {"tar", "-xzOf", fleet::write_file(fleet::scratch("code.tar.gz"), archive), path}}));
}

TEST_SUITE("local") {
  TEST_CASE(
      "a sweep stores its folder once, takes it along to another worker, and leaves none of it behind") {
    Submitter s(
        {.w1 = {.cpu = "0"}, .w2 = {.cpu = "0"}, .workers = {"w2", "w1"}, .proxied = {"manager", "w1"}});
    s.write_folder(3);
    const std::vector<Json> jobs{s.submitted("a"), s.submitted("b"), s.submitted("c")};
    const std::vector<std::string> stored = code_on(s.manager);
    CHECK(stored.size() == 1 + 4);
    std::filesystem::remove_all(s.folder);

    set_cpu_quota(s, s.w1, "8");
    for (const Json& job : jobs) s.running(job);
    CHECK(std::ranges::count_if(s.proxy(s.w1).seen(),
                                [](const auto& seen) { return stores_part(seen.request); }) == 4);
    CHECK(file_on(s.w1, "train.py") == "print(1)\n");
    // The controller reads a part's data only by its name, when it has to copy it.
    for (const Cluster* cluster : {&s.manager, &s.w1}) {
      for (const auto& [request, fault, status] : s.proxy(*cluster).seen()) {
        if (request.target.starts_with("/api/v1/configmaps") && contains(request.target, "snapshot") &&
            !contains(request.target, "%21"))
          CHECK(contains(http::header(request.headers, "Accept"), "PartialObjectMetadata"));
      }
    }

    s.manager.remove(adapter::kRayJobs, "a");
    s.manager.remove(adapter::kRayJobs, "b");
    set_cpu_quota(s, s.w2, "8");
    output_of(s.cli({"drain", "w1", "--requeue"}));
    EVENTUALLY(s.starts(jobs[2]) == "w1 w2");
    CHECK(code_on(s.manager) == stored);
    CHECK(file_on(s.w2, "data/noise.bin").size() == 3 << 20);
    s.manager.remove(adapter::kRayJobs, "c");
    EVENTUALLY(code_on(s.manager).empty() && code_on(s.w1).empty() && code_on(s.w2).empty());
  }

  TEST_CASE("a job waits while its folder is uploaded, and an interrupted submit leaves nothing") {
    Submitter s({.proxied = {"manager"}});
    s.write_folder(2);
    s.kubeconfig = s.add_user("remote", "rayferry-submitter", s.proxy(s.manager).url());
    s.proxy(s.manager).set_rule([parts = std::make_shared<int>()](const http::Request& request) {
      return stores_part(request) && ++*parts == 2 ? proxy::Fault::stall() : proxy::Fault::pass();
    });
    fleet::Process submit = s.in_background(s.submission("job"));
    Json job;
    EVENTUALLY(code_on(s.manager).size() == 2 && (job = s.manager.get(adapter::kRayJobs, "job")) &&
               reason(s, job) == "its code is being uploaded");
    CHECK(submit.stop(SIGINT) == 1);
    CHECK(s.notes() == "rayferry: interrupted; nothing was submitted\n");
    EVENTUALLY(!on(s.manager, job) && code_on(s.manager).empty());
    CHECK_FALSE(s.ever_had(s.w1, adapter::kRayJobs));
  }

  TEST_CASE("submit exits with the job's result, and rerun runs the same code under a new name") {
    const Submitter s;
    s.write_folder(0);
    fleet::Process submit = s.in_background(s.submission("job", {"--label", "sweep=lr"}));
    Json job;
    EVENTUALLY(job = s.manager.get(adapter::kRayJobs, "job"));
    s.running(job);
    check_refusal(s.as_user({"rerun", "job"}), 1, "has not finished, but is Running");
    finish(s.w1, job, "fail");
    CHECK(submit.wait() == 1);
    CHECK(contains(s.notes(), "\nrayjob/job Failed: "));

    const std::string name(trim(output_of(s.as_user({"rerun", "job", "--no-wait"}))));
    const Json again = s.manager.get(adapter::kRayJobs, std::string(cut(name, "/").second));
    CHECK(kube::label(again, "sweep") == "lr");
    s.running(again);
    s.manager.remove(adapter::kRayJobs, "job");
    EVENTUALLY(s.manager.get(kube::kConfigMaps, code_on(s.manager).front())["metadata"]["ownerReferences"]
                   .items()
                   .size() == 1);
    CHECK(file_on(s.manager, "train.py") == "print(1)\n");
    finish(s.w1, again);
    CHECK(output_of(s.as_user({"wait", name})) == name + " Succeeded\n");
  }

  TEST_CASE(
      "wait ends for jobs that fail, are rejected, cannot run or are deleted, and jobs picks them out") {
    const Submitter s;
    const auto submit = [&](fakes::JobSpec spec) {
      return s.manager.create(s.job(std::move(spec)).set({"metadata", "labels", "sweep"}, "lr"));
    };
    const Json good = submit({.name = "good"});
    const Json deleted = submit({.name = "deleted"});
    const Json stuck = s.submit({.name = "stuck", .queue = "typo"});
    const Json rejected = s.manager.create(plain_job(s, "rejected"));
    s.running(good);
    s.running(deleted);
    const Json huge = s.submit({.name = "huge", .cpu = "10000"});
    const fleet::Outcome never = s.as_user({"wait", "huge"});
    CHECK(never.status == 1);
    CHECK(contains(never.out, "> maximum capacity"));
    CHECK(contains(s.as_user({"logs", "-f", "huge"}).err, "asks for what its queue can never give"));
    s.manager.remove(adapter::kRayJobs, "huge");
    EVENTUALLY(!on(s.manager, huge));
    const fleet::Outcome late = s.as_user({"wait", "good", "--timeout=1s"});
    CHECK(late.status == 1);
    CHECK(late.out == "rayjob/good Running\n");
    check_refusal(s.as_user({"wait", "good", "job/none"}), 1, "there is no job/none");
    CHECK(output_of(s.as_user({"jobs", "-l", "sweep=lr", "-o", "name"})).size() ==
          std::strlen("rayjob/good\nrayjob/deleted\n"));

    fleet::Process waiting = s.in_background({"wait", "good", "rayjob/deleted", "stuck", "rejected"});
    EVENTUALLY(contains(waiting.output(), "rayjob/stuck Stuck: ") &&
               contains(waiting.output(), "rayjob/rejected Inactive: "));
    CHECK(output_of(s.as_user({"jobs", "--state", "stuck,Queued", "-o", "name"})) == "rayjob/stuck\n");
    CHECK(contains(output_of(s.as_user({"jobs", "-o", "wide"})), "AGE   ATTEMPTS   COMMAND"));
    s.manager.remove(adapter::kRayJobs, "deleted");
    EVENTUALLY(waiting.output().ends_with("rayjob/deleted Deleted\n"));
    finish(s.w1, good);
    CHECK(waiting.wait() == 1);
    CHECK(waiting.output().ends_with("rayjob/good Succeeded\n"));
    CHECK(output_of(s.cli({"completion", "bash", "--", "logs", "-n", s.id, "--kubeconfig=" + s.kubeconfig,
                           "rayjob/g"})) == "rayjob/good\n");
  }

  TEST_CASE("submit refuses a mistake in one line, and a dry run prints a job that the manager takes") {
    Submitter s;
    s.write_folder(0);
    const std::string file =
        fleet::write_file(s.folder + "/env.yaml", "pip: [numpy]\r\nenv_vars: {A: b}\r\n");
    const std::string yaml = output_of(s.as_user(
        s.submission("job", {"--dry-run", "-f", source_file("examples/rayjob.yaml"), "--runtime-env", file,
                             "--pip", fleet::write_file(s.folder + "/MORE.TXT", "# GPUs\rtorch>=2\r"),
                             "--worker-gpu=1", "--clusters=w1"})));
    const Json job = fleet::must(parse_yaml(yaml));
    CHECK(fleet::must(parse_yaml(job["spec"]["runtimeEnvYAML"].str()))["pip"] ==
          Json::strings({"numpy", "torch>=2"}));
    output_of(s.manager.kubectl({"create", "--dry-run=server", "--validate=strict", "-f", "-"}, yaml));

    check_refusal(s.as_user(s.submission("job", {"--queue=typo"})), 1,
                  "there is no queue typo; choose with --queue among local, queue");
    check_refusal(s.as_user(s.submission("Job")), 2, "cannot be a job's name");
    check_refusal(s.as_user(s.submission("job", {"--head-memory=lots"})), 2,
                  "--head-memory: expected a quantity");
    check_refusal(s.as_user(s.submission("job", {"-f", file})), 2, "expected a RayJob");
    check_refusal(s.as_user(s.submission("job", {R"(--runtime-env-json={"env_vars": {"A": 1}})"})), 2,
                  "put numbers in quotes");
    check_refusal(s.as_user(s.submission("job", {"--pip=-r base.txt"})), 2, "names a local file");
    check_refusal(s.cli({"submit", "-n", s.id, "--queue=queue", "--priority=typo", "--", "true"}), 1,
                  "there is no WorkloadPriorityClass typo");
    check_refusal(s.as_user({"submit", "python", "train.py"}), 2, "put -- before the command");
    s.kubeconfig = s.add_user("reader", "rayferry-user");
    check_refusal(s.as_user(s.submission("job")), 1, "cannot create the RayJob job");
    CHECK(s.manager.list(adapter::kRayJobs).empty());
    CHECK(code_on(s.manager).empty());
  }
}

}  // namespace
}  // namespace rayferry::scenarios
