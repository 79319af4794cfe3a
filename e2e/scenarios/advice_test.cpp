#include "e2e/harness/gateway.h"
#include "kueue/names.h"

// Each of these follows what `explain` says under "Next", with a submitter's rights, and sees the job run.
namespace rayferry::scenarios {
namespace {

struct Advised : WithGateway {
  explicit Advised(scenarios::Setup setup = {}) : WithGateway(std::move(setup), "rayferry-submitter") {}

  void register_webhook() const {
    Json webhook =
        R"({"name": "managed-by.rayferry.io", "admissionReviewVersions": ["v1"], "sideEffects": "None",
      "rules": [{"operations": ["CREATE"], "apiGroups": ["ray.io", "batch"], "apiVersions": ["v1"],
                 "resources": ["rayjobs", "jobs"]}]})"_json;
    webhook.edit("clientConfig")
        .set("url", "https://" + loopback(port) + "/mutate")
        .set("caBundle", to_base64(manager.ca_pem()));
    manager.create(
        fakes::object({"admissionregistration.k8s.io", "v1", "MutatingWebhookConfiguration"}, {"", id})
            .set("webhooks", Json::array({webhook})));
    EVENTUALLY(is_handed_over(*this, plain_job(*this)));
  }

  fleet::Outcome kubectl(std::vector<std::string> args, std::string input = {}) const {
    args.insert(args.begin(), {"kubectl", "-n", id});
    return fleet::run({std::move(args), {{"KUBECONFIG", kubeconfig}}, std::move(input)});
  }

  // Waits until the job is in that state, and returns what it is told to do.
  std::string next(const std::string& job, const std::string& state) const {
    Json explained;
    EVENTUALLY((explained = fleet::must(
                    Json::parse(output_of(as_user({"explain", job, "-o", "json"})))))["state"] == state);
    return explained["next"].str();
  }

  // Runs the command with which the advice ends, and returns its output.
  std::string follow(const std::string& advice, const std::vector<std::string>& more = {}) const {
    std::vector<std::string> words = split(advice.substr(advice.rfind(": rayferry ") + 1), ' ');
    std::ranges::replace(words, std::string("QUEUE"), kQueue);
    words.front() = rayferry_binary();
    words.insert(words.end(), more.begin(), more.end());
    return output_of(fleet::run({words, {{"KUBECONFIG", kubeconfig}}}));
  }

  void rerun_as_advised(const std::string& job, const std::string& state) const {
    CAPTURE(job);
    next(std::string(trim(follow(next(job, state), {"--no-wait"}))), "Running");
  }
};

TEST_SUITE("local") {
  TEST_CASE(
      "a job in a mistyped queue, in none, or in one with no workers runs once the advice is followed") {
    const Advised s;
    s.register_webhook();
    for (const kube::Resource& kind : {adapter::kRayJobs, kube::kBatchJobs}) {
      const Json typo = s.local_job({.name = "typo", .queue = "qeueu"}, kind);
      CHECK(contains(s.kubectl({"create", "-f", "-"}, typo.dump()).err, "there is no LocalQueue \"qeueu\""));
      s.rerun_as_advised(lower(kind.kind) + "/typo", "Stuck");
    }
    // The old job would start too, if somebody created its queue.
    EVENTUALLY(!s.manager.get(kube::kBatchJobs, "typo"));
    s.manager.create(s.job({.name = "no-label"}).erase({"metadata", "labels"}));
    s.rerun_as_advised("no-label", "Stuck");
    s.submit({.name = "no-workers", .queue = kLocalQueue});
    s.rerun_as_advised("no-workers", "Stuck");
    CHECK(std::ranges::count(s.runs(), "w1", &fleet::Run::cluster) == std::ssize(s.runs()));
  }

  TEST_CASE("a job that was rejected or deactivated runs once the advice is followed") {
    const Advised s;
    s.manager.create(plain_job(s, "no-field", kube::kBatchJobs));
    s.rerun_as_advised("job/no-field", "Inactive");

    const Json stopped = s.submit({.name = "stopped"});
    s.running(stopped);
    set_active(s, stopped, false);
    s.rerun_as_advised("stopped", "Inactive");
  }

  TEST_CASE("a job that suits no flavor, or names no worker, runs once the advice is followed") {
    const Advised s({.node_labels = Json().set("gpu", "a100")});
    const auto on_nodes = [&](const std::string& name, const Json& selector) {
      return s.job({.name = name}, kube::kBatchJobs)
          .set({"spec", "template", "spec", "nodeSelector"}, selector)
          .dump();
    };
    output_of(s.kubectl({"create", "-f", "-"}, on_nodes("picky", Json().set("gpu", "b200"))));
    const Json queues = fleet::must(Json::parse(s.follow(s.next("job/picky", "Stuck"), {"-o", "json"})));
    CHECK(s.as_user({"wait", "job/picky"}).status == 1);
    output_of(s.kubectl({"create", "-f", "-"},
                        on_nodes("fits", queues["items"].item(0)["flavors"].item(0)["nodeLabels"])));
    s.next("job/fits", "Running");

    s.submit({.name = "lost", .annotations = prefixed("clusters", "w9")});
    CHECK(contains(s.next("lost", "Stuck"), "annotations"));
    output_of(s.kubectl({"annotate", "--overwrite", "rayjob/lost", "rayferry.io/clusters=w1"}));
    s.next("lost", "Running");
  }

  TEST_CASE("explain offers no log that has gone, and says of no job on a host that it has quota") {
    const Advised s;
    const Json job =
        s.manager.create(s.job({.annotations = prefixed("keep-finished", "0s")}, kube::kBatchJobs)
                             .set({"spec", "backoffLimit"}, 0));
    EVENTUALLY(s.starts(job) == "w1");
    finish(s.w1, job, "fail");
    EVENTUALLY(!on(s.w1, job));
    CHECK(s.next("job/job", "Failed") == "");
    CHECK(contains(s.as_user({"explain", "job/job"}).out, "has gone with its output"));

    s.manager.create(s.job({.name = "guest"})
                         .erase({"spec", "rayClusterSpec"})
                         .set({"spec", "clusterSelector", "ray.io/cluster"}, "absent"));
    std::string explained;
    EVENTUALLY(contains(explained = s.as_user({"explain", "guest"}).out, "it has no RayCluster"));
    CHECK_FALSE(contains(explained, "quota"));
  }
}

}  // namespace
}  // namespace rayferry::scenarios
