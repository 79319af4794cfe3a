#include "adapter/ray/resources.h"
#include "base/yaml.h"
#include "e2e/harness/steps.h"
#include "kueue/names.h"

// These test the commands `explain` and `jobs`.
namespace rayferry::scenarios {
namespace {

// A user who may read the scenario's namespace on the manager, and nothing else.
class User {
 public:
  explicit User(const Scenario& s,
                const std::string& resources = "rayjobs,rayclusters,jobs,workloads,events,configmaps") {
    const std::string name = "user-" + short_hash(resources);
    Json rule = R"({"apiGroups": ["*"], "verbs": ["get", "list", "watch"]})"_json;
    Json role = R"({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role"})"_json.set(
        {"metadata", "name"}, name);
    s.manager.create(
        Json(role).set("rules", Json::array({rule.set("resources", Json::strings(split(resources, ',')))})));
    role.edit("subjects").push(Json::object({{"kind", "ServiceAccount"}, {"name", name}}));
    s.manager.create(
        role.set("kind", "RoleBinding").set("roleRef", Json::object({{"kind", "Role"}, {"name", name}})));
    Json kubeconfig = fleet::make_kubeconfig("manager", s.manager.server(), s.manager.ca_pem(),
                                             Json().set("token", s.manager.token(name)));
    kubeconfig.edit("contexts").edit_items()[0].set({"context", "namespace"}, s.id);
    file_ = fleet::write_file(fleet::scratch(s.id + "/" + name), to_yaml(kubeconfig));
    EVENTUALLY(run({"jobs"}).status == 0);
  }

  fleet::Command command(std::vector<std::string> args) const {
    args.insert(args.begin(), rayferry_binary());
    return {.args = std::move(args), .env = {{"KUBECONFIG", file_}}};
  }
  fleet::Outcome run(std::vector<std::string> args) const { return fleet::run(command(std::move(args))); }

  Json explain(const std::string& job) const {
    const fleet::Outcome outcome = run({"explain", job, "-o", "json"});
    if (outcome.status != 0) FAIL(outcome.err);
    return fleet::must(Json::parse(outcome.out));
  }

  // Waits until the job is in that state, for a reason that holds `text`.
  Json explanation(const std::string& job, const std::string& state, const std::string& text = "") const {
    Json last;
    if (!eventually([&] {
          return (last = explain(job))["state"] == state && contains(last["reason"].str(), text);
        })) {
      FAIL("never " << state << " with \"" << text << "\": " << last);
    }
    return last;
  }

 private:
  std::string file_;
};

std::string as_admin(const Scenario& s, std::vector<std::string> args) {
  args.insert(args.end(), {"-n", s.id});
  const fleet::Outcome outcome = s.cli(args);
  return outcome.out + outcome.err;
}

TEST_SUITE("local") {
  TEST_CASE("explain follows a job from the manager's queue through two attempts to its end") {
    const Scenario s({.manager = {.cpu = "4"}, .w1 = {.cpu = "4"}, .w2 = {.cpu = "2"}});
    const User user(s);
    const Json squatter = occupy(s, s.w1, "2");
    const Json job = s.submit({.name = "train", .cpu = "3"});

    const Json waiting = user.explanation("rayjob/train", "Waiting", "w1: not enough free quota");
    CHECK(contains(waiting["clusters"].find("name", "w1")["reason"].str(), "cpu"));
    CHECK(contains(waiting["clusters"].find("name", "w2")["reason"].str(), "cpu"));
    const fleet::Outcome text = user.run({"explain", "train"});
    CHECK(contains(text.out, "\nState:     Waiting\n"));
    CHECK(contains(text.out, "\nWorkers:   w1   not enough free quota"));
    CHECK(contains(text.out, "\n           w2   "));

    s.submit({.name = "second", .cpu = "2"});
    s.submit({.name = "huge", .cpu = "5"});
    CHECK(contains(user.explanation("second", "Queued", "insufficient unused quota for cpu")["next"].str(),
                   "by itself"));
    CHECK(contains(user.explanation("huge", "Stuck", "maximum capacity")["next"].str(), "rayferry queues"));
    s.manager.remove(adapter::kRayJobs, "second");

    finish(s.w1, squatter);
    running(s, job);
    CHECK(user.explanation("train", "Running")["cluster"] == "w1");
    s.w1.remove(adapter::kRayJobs, "train");
    EVENTUALLY(s.starts(job) == "w1 w1");
    const Json again = user.explanation("train", "Running");
    REQUIRE(again["pastAttempts"].items().size() == 1);
    CHECK(contains(again["pastAttempts"].item(0)["reason"].str(), "deleted on w1"));
    CHECK(contains(user.run({"explain", "rayjob", "train"}).out, "Earlier:   w1   ended "));

    finish(s.w1, job, "fail");
    CHECK(user.explanation("train", "Failed", "AppFailed")["cluster"] == "w1");
  }

  TEST_CASE("explain names what keeps a job from ever being dispatched") {
    const Scenario s;
    const User user(s);
    const auto unqueued = [](Json job) { return job.erase({"metadata", "labels"}); };
    s.manager.create(unqueued(s.local_job({.name = "plain"})));
    s.manager.create(unqueued(s.job({.name = "no-label"})));
    s.manager.create(s.local_job({.name = "at-home"}));
    s.manager.create(s.local_job({.name = "not-handed-over", .queue = kQueue}));
    s.submit({.name = "wrong-queue", .queue = kLocalQueue});
    s.submit({.name = "typo", .queue = "qeueu"});
    s.submit({.name = "picky", .annotations = prefixed("clusters", "w9")});

    CHECK(contains(user.explanation("picky", "Waiting", "w9")["next"].str(), "annotations"));
    CHECK(contains(user.explanation("plain", "Local")["next"].str(),
                   "spec.managedBy: kueue.x-k8s.io/multikueue"));
    CHECK(contains(user.explanation("no-label", "Stuck", "no queue")["next"].str(), "--queue"));
    CHECK(user.explanation("at-home", "Running")["cluster"] == "(manager)");
    user.explanation("not-handed-over", "Inactive", "expected spec.managedBy");
    user.explanation("wrong-queue", "Stuck", "leads to no worker");
    CHECK(contains(user.explanation("typo", "Stuck", "qeueu")["next"].str(), "rayferry queues"));
  }

  TEST_CASE("explain names another admission check that the job waits for") {
    const Cluster owner = Stage::get().observed("manager").cluster().in("default");
    const Json budget = owner.create(fakes::admission_check("budget", "example.com/budget"));
    owner.edit_status(kueue::kAdmissionChecks, "budget", [](Json& check) {
      check = kube::with_condition(check, {"Active", true, "Active", "ready"}, fleet::loop().wall());
    });
    const Handle removal([&] { owner.undo(); });
    const Scenario s({.manager = {.checks = {kube::name(budget)}}});
    s.submit();
    User(s).explanation("job", "Waiting", "check budget is Pending");
  }

  TEST_CASE("explain shows an admin what holds a copy back, with the controller down" *
            needs_fake_kuberay()) {
    Scenario s({.workers = {"w1"}});
    const User user(s);
    s.manager.create(fakes::object(kube::kConfigMaps, {"", "code"}));
    Json job = s.job({.annotations = Json().set(fakes::kHold, "Initializing")});
    job.set({"spec", "rayClusterSpec", "headGroupSpec", "template", "spec", "volumes"},
            R"([{"name": "code", "configMap": {"name": "code"}}])"_json);
    s.placed(job = s.manager.create(job));
    // A copy that its operator sees suspended starts over, with a Ray cluster of another name.
    Json ray_cluster;
    EVENTUALLY(!fakes::is_suspended(on(s.w1, job)) && state(s.w1, job) == "Initializing" &&
               (ray_cluster = Json::array(s.w1.list(adapter::kRayClusters)).item(0))["status"]["state"] ==
                   "ready" &&
               on(s.manager, job)["status"]["rayClusterName"] == kube::name(ray_cluster));
    CHECK(contains(user.explanation("job", "Starting", "coming up")["notes"].dump(),
                   "ConfigMap code is not labelled rayferry.io/copy=true"));
    s.rayferry.stop();

    Json pod = fakes::object(kube::kPods, {"", "head"})
                   .set({"spec", "containers"}, R"([{"name": "ray", "image": "none"}])"_json);
    s.w1.create(pod.set({"metadata", "labels", "ray.io/cluster"}, kube::name(ray_cluster)));
    s.w1.patch_status(
        kube::kPods, "head",
        R"({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no GPU\u001b[2J"}]})"_json);
    const std::string live = as_admin(s, {"explain", "job"});
    CHECK(contains(live, "ConfigMap code is missing on w1."));
    CHECK(contains(live, "Pod head on w1: no GPU"));
    CHECK_FALSE(contains(live, "\33"));
    CHECK(contains(live, "Label what is missing"));
    s.manager.patch(kube::kConfigMaps, "code", Json().set({"metadata", "labels"}, prefixed("copy", "true")));
    CHECK(contains(as_admin(s, {"explain", "job"}), "It is labelled for copying"));

    s.w1.patch(adapter::kRayJobs, "job", Json().set({"metadata", "annotations", fakes::kPaused}, "true"));
    s.w1.patch_status(adapter::kRayJobs, "job",
                      R"({"jobDeploymentStatus": "ValidationFailed", "message": "bad runtime"})"_json);
    CHECK(contains(as_admin(s, {"explain", "job"}), "Its copy on w1 is invalid: bad runtime"));
    CHECK(contains(as_admin(s, {"jobs", "--live"}), "Its copy on w1 is invalid"));

    // Nobody has written a reason for this one.
    s.submit({.name = "huge", .cpu = "100"});
    s.manager.remove(adapter::kRayJobs, "job");
    CHECK(contains(user.explanation("huge", "Waiting", "has not answered")["next"].str(), "rayferry doctor"));
    REQUIRE(s.cli({"cordon", "w1"}).status == 0);
    CHECK(contains(as_admin(s, {"explain", "huge"}), "Workers:   w1   cordoned"));
  }

  TEST_CASE("jobs lists a namespace's jobs without their children, and prints each change") {
    const Scenario s({.workers = {"w1"}});
    const User user(s);
    CHECK(user.run({"jobs"}).err == "No jobs in the namespace " + s.id + ".\n");
    const Json job = s.submit({.name = "far"});
    s.manager.create(s.local_job({.name = "near"}));
    user.explanation("far", "Running");
    user.explanation("near", "Running");

    const auto lines = split(user.run({"jobs"}).out, '\n');
    REQUIRE(lines.size() == 3);
    CHECK(lines[0].starts_with("NAME          QUEUE   CLUSTER     STATE     AGE"));
    CHECK(lines[1].starts_with("rayjob/far    queue   w1          Running   "));
    CHECK(lines[2].starts_with("rayjob/near   local   (manager)   Running   "));
    CHECK(fleet::must(parse_yaml(user.run({"jobs", "-o", "yaml"}).out))["items"].find(
              "name", "far")["cluster"] == "w1");
    CHECK(contains(s.cli({"jobs", "-A"}).out, s.id + "   rayjob/far "));
    CHECK(contains(User(s, "rayjobs").run({"jobs"}).out, "w1        Running"));

    const fleet::Process watch(user.command({"jobs", "-w"}), fleet::scratch(s.id + "/watch"));
    EVENTUALLY(contains(watch.output(), "rayjob/near"));
    finish(s.w1, job);
    EVENTUALLY(contains(watch.output(), "rayjob/far    queue   w1          Succeeded"));
    s.manager.remove(adapter::kRayJobs, "far");
    EVENTUALLY(contains(watch.output(), "Deleted"));
    CHECK(watch.output().find("rayjob/near") == watch.output().rfind("rayjob/near"));
  }
}

TEST_CASE("a user who lacks a right or names no job gets an error of one line") {
  const Scenario s({.start = false});
  const User user(s);
  const std::tuple<std::vector<std::string>, int, const char*> cases[] = {
      {{"explain", "rayjob/none"}, 1, "there is no RayJob none in the namespace"},
      {{"explain", "job", "-n", "default"}, 1, "ask an admin"},
      {{"explain", "pod/job"}, 2, "write KIND/NAME"},
      {{"explain", "rayjob/"}, 2, "write KIND/NAME"},
      {{"explain", "job", "--worker-timeout", "soon"}, 2, "--worker-timeout"},
      {{"jobs", "-A"}, 1, "ask an admin"},
      {{"jobs", "--live"}, 1, "ask an admin"},
      {{"status"}, 1, "ask an admin"},
      {{"doctor"}, 1, "ask an admin"},
      {{"drain", "w1"}, 1, "ask an admin"},
  };
  for (const auto& [args, status, text] : cases) {
    const fleet::Outcome outcome = user.run(args);
    INFO(outcome.err);
    CHECK(outcome.status == status);
    CHECK(contains(outcome.err, text));
    CHECK(split(outcome.err, '\n').size() == 1);
    CHECK(outcome.out.empty());
  }
}

}  // namespace
}  // namespace rayferry::scenarios
