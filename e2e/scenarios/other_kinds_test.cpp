#include "e2e/harness/steps.h"

#include "kueue/names.h"
#include "testing/resources.h"

// The job kinds that are not Ray's.
namespace rayferry::scenarios {
namespace {

Json with_condition(const std::string& type, Json status = {}) {
  Json condition =
      R"({"status": "True", "reason": "Test", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"})"_json;
  status.edit("conditions").push(condition.set("type", type));
  return status;
}

// The samples are written from each project's own API, and not from adapter/.
struct Sample {
  kube::Resource kind;
  std::vector<std::string> policy;  // managedBy and suspend are at this path.
  Json spec;
  Json running, done;  // The kind's operator would write these statuses.
  std::function<bool(const Json& status)> is_active;
  std::vector<Json> failing = {with_condition("Failed")};  // The statuses of a failure, in order.
};

Json pod(const std::string& container) {
  Json pod = fakes::batch_job({})["spec"]["template"];
  pod.edit({"spec", "containers"}).edit_items().at(0).set("name", container);
  return pod;
}

Sample kubeflow(const kube::Resource& kind, const std::string& specs, const std::string& role) {
  const Json replica = Json().set("replicas", 1).set("template", pod("main"));
  return {kind,
          {"spec", "runPolicy"},
          Json().set({specs, role}, replica),
          Json().set({"replicaStatuses", role, "active"}, 1),
          with_condition("Succeeded"),
          [=](const Json& status) { return status["replicaStatuses"][role]["active"].integer() > 0; }};
}

Sample counted(const kube::Resource& kind, Json spec, const std::string& counts, const std::string& done) {
  const Json one =
      R"([{"name": "main", "active": 1, "failed": 0, "ready": 1, "succeeded": 0, "suspended": 0}])"_json;
  return {kind,
          {"spec"},
          std::move(spec),
          Json().set(counts, one),
          with_condition(done),
          [=](const Json& status) { return status[counts].item(0)["active"].integer() > 0; }};
}

Sample app_wrapper() {
  Json component = R"({"podSets": [{"path": "template.spec.template", "replicas": 1}]})"_json;
  component.set("template", fakes::batch_job({}).erase({"metadata", "namespace"}));
  return {
      {"workload.codeflare.dev", "v1beta2", "AppWrapper", "appwrappers"},
      {"spec"},
      Json().set("components", Json::array({component})),
      with_condition("QuotaReserved", Json().set("phase", "Running")),
      Json().set("phase", "Succeeded"),
      [](const Json& status) { return kube::is_true(Json().set("status", status), "QuotaReserved"); },
      {with_condition("ResourcesDeployed", Json().set("phase", "Failed")), Json().set("phase", "Failed")}};
}

std::vector<Sample> samples() {
  const std::string group = "kubeflow.org";
  return {counted(fakes::kJobSets, fakes::job_set({})["spec"], "replicatedJobsStatus", "Completed"),
          kubeflow({group, "v1", "PyTorchJob", "pytorchjobs"}, "pytorchReplicaSpecs", "Master"),
          kubeflow({group, "v1", "TFJob", "tfjobs"}, "tfReplicaSpecs", "Chief"),
          kubeflow({group, "v1", "XGBoostJob", "xgboostjobs"}, "xgbReplicaSpecs", "Master"),
          kubeflow({group, "v1", "PaddleJob", "paddlejobs"}, "paddleReplicaSpecs", "Master"),
          kubeflow({group, "v2beta1", "MPIJob", "mpijobs"}, "mpiReplicaSpecs", "Launcher"),
          counted({"trainer.kubeflow.org", "v1alpha1", "TrainJob", "trainjobs"},
                  R"({"runtimeRef": {"apiGroup": "trainer.kubeflow.org", "kind": "ClusterTrainingRuntime",
                                     "name": "runtime"}})"_json,
                  "jobsStatus", "Complete"),
          app_wrapper()};
}

Sample jax_job() {
  return kubeflow({"kubeflow.org", "v1", "JAXJob", "jaxjobs"}, "jaxReplicaSpecs", "Worker");
}

const kube::Resource kClusterRuntimes{"trainer.kubeflow.org", "v1alpha1", "ClusterTrainingRuntime",
                                      "clustertrainingruntimes"};

// Returns a folder with CRDs that accept any fields.
std::string open_crds() {
  std::string folder = fleet::scratch("open-crds");
  std::vector<kube::Resource> kinds{
      jax_job().kind,
      kClusterRuntimes,
      {"trainer.kubeflow.org", "v1alpha1", "TrainingRuntime", "trainingruntimes"}};
  for (const Sample& sample : samples()) kinds.push_back(sample.kind);
  for (const kube::Resource& kind : kinds) {
    Json version = R"({"served": true, "storage": true, "subresources": {"status": {}}, "schema":
      {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}})"_json;
    Json crd = fakes::object(kCrds, {"", kind.plural + "." + kind.group});
    crd.edit("spec")
        .set("group", kind.group)
        .set("scope", kind == kClusterRuntimes ? "Cluster" : "Namespaced")
        .set("names", Json().set("kind", kind.kind).set("plural", kind.plural))
        .set("versions", Json::array({version.set("name", kind.version)}));
    fleet::write_file(folder + "/" + kind.plural + ".yaml", crd.dump());
  }
  return folder;
}

// The test is the operator, on a manager and a worker that have the CRDs in that folder as well.
Setup with_crds(const std::string& folder) {
  auto folders = fleet::kueue_crd_folders();
  folders.push_back(folder);
  return {.workers = {"w1"},
          .own_clusters = {{.name = "manager", .crd_folders = folders, .has_operators = false},
                           {.name = "w1", .crd_folders = folders, .has_operators = false}}};
}

void report(const Scenario& s, const Json& job, const Json& status) {
  s.w1.edit_status(s.w1.resource_of(job), kube::name(job), [&](Json& copy) { copy.set("status", status); });
  EVENTUALLY(on(s.manager, job)["status"] == status);
}

// The real Kueue queues every kind. Where the fake does not, the test makes and finishes the Workloads.
bool is_queued_by_kueue(const Sample& sample) {
  return !fleet::env("KUEUE_BIN").empty() || sample.kind == fakes::kJobSets;
}

Json submit_sample(const Scenario& s, const Sample& sample, const std::string& name, bool dispatched = true) {
  Json job = fakes::object(sample.kind, {s.id, name}).set("spec", sample.spec);
  job.edit_at(sample.policy).set("suspend", true);
  if (dispatched) job.edit_at(sample.policy).set("managedBy", fakes::kMultiKueue);
  if (is_queued_by_kueue(sample)) job.set({"metadata", "labels", fakes::kQueueLabel}, kQueue);
  job = s.manager.create(job);
  if (!is_queued_by_kueue(sample)) s.manager.create(workload_for(job));
  return job;
}

void try_out(const Scenario& s, const Sample& sample) {
  INFO(sample.kind.kind);
  const bool queued_by_kueue = is_queued_by_kueue(sample);
  const auto run = [&](const Json& job) {
    s.placed(job);
    if (queued_by_kueue) EVENTUALLY(!on(s.w1, job).at(sample.policy)["suspend"].boolean());
    report(s, job, sample.running);
  };
  const Json unmanaged = submit_sample(s, sample, "unmanaged", false);
  const Json cut_short = submit_sample(s, sample, "cut-short");
  const Json failing = submit_sample(s, sample, "failing");
  const Json job = submit_sample(s, sample, "job");

  run(job);
  const Json copy = on(s.w1, job);
  CHECK(copy.at(sample.policy)["managedBy"] != fakes::kMultiKueue);
  CHECK(kube::label(copy, kOrigin) == "rayferry");
  CHECK(fakes::prebuilt_workload(copy) == kube::name(s.workload(job)));
  report(s, job, sample.done);
  if (!queued_by_kueue) set_condition(s.manager, s.workload(job), {"Finished", true, "Succeeded", "by hand"});
  EVENTUALLY(succeeded(s, job) && gone_from(s, s.w1, job));

  // Kueue finishes the Workload only on the last of these statuses.
  run(failing);
  for (const Json& status : sample.failing) {
    auto request = kube::update_status(sample.kind, on(s.w1, failing), Json().set("status", status));
    request.key = kube::key(failing);
    request.body.erase("metadata");
    const kube::Reply reply = s.w1.send(request);
    REQUIRE((reply.ok() || !on(s.w1, failing)));
    if (sample.failing.size() > 1) s.settle();
  }
  EVENTUALLY(kube::is_true(on(s.manager, failing), "Failed") ||
             on(s.manager, failing)["status"]["phase"] == "Failed");
  EVENTUALLY(!kube::is_true(on(s.manager, failing), "ResourcesDeployed") && gone_from(s, s.w1, failing));
  if (queued_by_kueue) EVENTUALLY(kube::condition(s.workload(failing), "Finished")["reason"] == "Failed");

  run(cut_short);
  set_active(s, cut_short, false);
  // A copy that its Kueue does not stop is deleted at once.
  if (queued_by_kueue) {
    EVENTUALLY(s.workload_copy(s.w1, cut_short)["spec"]["active"] == false);
    CHECK(sample.is_active(on(s.manager, cut_short)["status"]));
    s.w1.remove(sample.kind, kube::name(cut_short));
  }
  EVENTUALLY(!sample.is_active(on(s.manager, cut_short)["status"]) && gone_from(s, s.w1, cut_short));
  if (queued_by_kueue) EVENTUALLY(!reserved(s, cut_short));

  CHECK(contains(rejection(s, unmanaged), "managedBy"));
  CHECK(gone_from(s, s.w1, unmanaged));
}

void try_out_all(const Scenario& s) {
  for (const Cluster* cluster : {&s.manager, &s.w1}) {
    cluster->create(fakes::object(kClusterRuntimes, {"", "runtime"})
                        .set({"spec", "template", "spec"}, fakes::job_set({})["spec"]));
  }
  for (const Sample& sample : samples()) try_out(s, sample);
}

TEST_SUITE("local") {
  TEST_CASE("a batch Job runs once, and its status comes back in forms that the manager accepts") {
    const Scenario s({.w2 = {.cpu = "0"}});
    const Json good =
        s.manager.create(s.job({.name = "good"}, kube::kBatchJobs).set({"spec", "completions"}, 2));
    const Json bad =
        s.manager.create(s.job({.name = "bad"}, kube::kBatchJobs).set({"spec", "backoffLimit"}, 0));
    const Json brief = s.manager.create(
        s.job({.name = "brief"}, kube::kBatchJobs).set({"spec", "ttlSecondsAfterFinished"}, 0));
    for (const Json& job : {good, bad, brief}) EVENTUALLY(runs_after(s, job, "w1"));

    const Json copy = on(s.w1, good);
    for (const char* label : {"controller-uid", "batch.kubernetes.io/controller-uid"}) {
      CHECK(copy["spec"]["template"]["metadata"]["labels"][label] == kube::uid(copy));
    }
    CHECK_FALSE(contains(copy["spec"].dump(), kube::uid(good)));
    CHECK(on(s.manager, good)["status"]["active"] == 1);
    CHECK(on(s.manager, good)["status"]["startTime"] == copy["status"]["startTime"]);
    CHECK_FALSE(on(s.w1, brief)["spec"]["ttlSecondsAfterFinished"]);

    finish(s.w1, good);
    finish(s.w1, bad, "fail");
    finish(s.w1, brief);
    EVENTUALLY(succeeded(s, good) && kube::is_true(s.workload(bad), "Finished") && !on(s.manager, brief));
    for (const Json& job : {good, bad, brief}) {
      EVENTUALLY(gone_from(s, s.w1, job));
      CHECK(s.starts(job) == "w1");
    }
    const Json complete = on(s.manager, good);
    CHECK(kube::is_true(complete, "Complete"));
    CHECK(complete["status"]["succeeded"] == 2);
    CHECK(complete["status"]["completionTime"]);
    CHECK(kube::is_true(on(s.manager, bad), "Failed"));
    CHECK(kube::condition(s.workload(bad), "Finished")["reason"] == "Failed");
    CHECK(first_seen(s, s.manager, kube::kBatchJobs, [](const Json& job) {
      return kube::name(job) == "brief" && kube::is_true(job, "Complete");
    }));
  }

  TEST_CASE("a batch Job that is still suspended on the manager shows its copy's end, but not its start") {
    const Scenario s({.w1 = {.cpu = "0"}, .w2 = {.cpu = "0"}});
    const Json job = s.submit({}, kube::kBatchJobs);
    const Json quick = s.submit({.name = "quick"}, kube::kBatchJobs);
    EVENTUALLY(contains(reason(s, job), "w1") && contains(reason(s, quick), "w1"));
    // Kueue's attempts to resume them fail for as long as this policy stands.
    s.manager.create(R"({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicy",
      "spec": {"validations": [{"expression": "object.spec.suspend == true"}], "matchConstraints": {"resourceRules": [
        {"apiGroups": ["batch"], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["jobs"]}]}}})"_json
                         .set({"metadata", "name"}, s.id));
    const Json binding = s.manager.create(
        R"({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicyBinding",
      "spec": {"validationActions": ["Deny"]}})"_json.set({"metadata", "name"}, s.id)
            .set({"spec", "policyName"}, s.id));
    const auto resume =
        kube::merge_patch(kube::kBatchJobs, kube::key(job), R"({"spec": {"suspend": false}})"_json);
    EVENTUALLY(!s.manager.send(kube::dry_run(resume)).ok());

    set_cpu_quota(s, s.w1, "2");
    EVENTUALLY(fakes::is_active(on(s.w1, job)) && fakes::is_active(on(s.w1, quick)));
    finish(s.w1, quick);
    EVENTUALLY(kube::is_true(on(s.manager, quick), "Complete"));
    EVENTUALLY(kube::is_true(on(s.manager, job), "Suspended"));
    CHECK_FALSE(on(s.manager, job)["status"]["startTime"]);
    CHECK_FALSE(fakes::is_active(on(s.manager, job)));

    s.manager.remove(s.manager.resource_of(binding), s.id);
    EVENTUALLY(runs_after(s, job, "w1") && succeeded(s, quick));
  }

  TEST_CASE("a JobSet is queued, run and finished like a RayJob") {
    const Scenario s({.w2 = {.cpu = "0"}});
    const Json job = s.submit({}, fakes::kJobSets);
    EVENTUALLY(runs_after(s, job, "w1") && gone_from(s, s.w2, job));
    finish(s.w1, job);
    EVENTUALLY(succeeded(s, job) && gone_from(s, s.w1, job));
    CHECK(on(s.manager, job)["status"]["terminalState"] == "Completed");
  }

  // These are one test, because they need the same two clusters of their own.
  TEST_CASE("a JAXJob is rejected, and each other built-in kind is copied, mirrored, stopped and refused") {
    const Scenario s(with_crds(open_crds()));
    // The worker's Kueue would refuse a JAXJob that has a prebuilt Workload.
    CHECK(contains(rejection(s, submit_sample(s, jax_job(), "job")), "JAXJob"));
    CHECK_FALSE(s.ever_had(s.w1, kueue::kWorkloads));
    try_out_all(s);
  }

  TEST_CASE("a kind from the configuration file needs no code") {
    const std::string config = fleet::write_file(fleet::scratch("widgets.yaml"), R"(
gc-interval: 200ms
custom-kinds:
- api-version: example.com/v1
  kind: Widget
  inactive: {status.active: 0}
  finished: {status.phase: [Done]}
  dropped: [spec.private]
)");
    const Scenario s(with_widgets({.w2 = {.memory = "0"}, .run = {.flags = {"--config", config}}}));
    const Json parent = s.manager.create(fakes::object(kube::kConfigMaps, {"", "parent"}));
    Json widget = fakes::object(fleet::kWidgets, {s.id, "widget"})
                      .set("spec", R"({"size": 3, "private": "x", "suspend": true})"_json);
    widget.set({"spec", "managedBy"}, fakes::kMultiKueue).set({"metadata", "labels", "team"}, "a");
    widget = s.manager.create(fakes::controlled_by(widget, parent));
    const Json workload = s.manager.create(workload_for(widget));

    CHECK(s.placed(widget).name() == "w1");
    const Json copy = on(s.w1, widget);
    CHECK(copy["spec"] == R"({"size": 3, "suspend": true})"_json);
    CHECK(kube::label(copy, "team") == "a");
    CHECK(kube::label(copy, kOrigin) == "rayferry");
    CHECK(fakes::prebuilt_workload(copy) == kube::name(workload));
    CHECK_FALSE(copy["metadata"]["ownerReferences"]);
    report(s, widget, R"({"active": 1, "note": "warming up"})"_json);
    report(s, widget, R"({"active": 2})"_json);

    s.rayferry.stop();
    s.manager.purge(kueue::kWorkloads);
    s.manager.purge(fleet::kWidgets);
    s.rayferry.start();
    EVENTUALLY(gone_from(s, s.w1, widget) && gone_from(s, s.w2, widget));
  }

  TEST_CASE("the Workloads of pods, and of what only makes pods, are rejected by name") {
    const Scenario s;
    const auto make = [&](const kube::Resource& kind, const std::string& name, const Json& spec) {
      return s.manager.create(fakes::object(kind, {s.id, name}).set("spec", spec));
    };
    Json replicated =
        R"({"selector": {"matchLabels": {"app": "a"}}, "template": {"metadata": {"labels": {"app": "a"}}}})"_json;
    replicated.set({"template", "spec", "containers"}, pod("main")["spec"]["containers"]);
    Json group = workload_for(make(kube::kPods, "member", pod("main")["spec"]));
    group.edit({"metadata", "ownerReferences"}).edit_items().at(0).erase("controller");
    const Json leader_worker_set = R"({"apiVersion": "leaderworkerset.x-k8s.io/v1", "kind": "LeaderWorkerSet",
      "metadata": {"name": "set", "uid": "0"}})"_json;

    for (const Json& wanted : {workload_for(make(kube::kPods, "single", pod("main")["spec"])), group,
                               workload_for(make({"apps", "v1", "Deployment"}, "set", replicated)),
                               workload_for(make({"apps", "v1", "StatefulSet"}, "set", replicated)),
                               workload_for(leader_worker_set)}) {
      const Json workload = s.manager.create(wanted);
      INFO(kube::name(workload));
      EVENTUALLY(on(s.manager, workload)["spec"]["active"] == false);
      CHECK(contains(past_check(s, kube::name(workload), "Rejected")["message"].str(),
                     workload["metadata"]["ownerReferences"].item(0)["kind"].str()));
    }
    CHECK_FALSE(s.ever_had(s.w1, kueue::kWorkloads));
  }
}

TEST_SUITE("real-kueue") {
  TEST_CASE("each other built-in kind works with its own CRD and Kueue's integration" *
            doctest::skip(fleet::env("OTHER_CRD_DIR").empty())) {
    try_out_all(Scenario(with_crds(fleet::env("OTHER_CRD_DIR"))));
  }

  TEST_CASE("Kueue's webhook refuses a JAXJob with a prebuilt Workload") {
    const Scenario s(with_crds(open_crds()));
    Json copy = fakes::object(jax_job().kind, {s.id, "job"}).set("spec", jax_job().spec);
    copy.edit({"metadata", "labels"})
        .set(fakes::kQueueLabel, kQueue)
        .set("kueue.x-k8s.io/prebuilt-workload-name", "offer");
    CHECK_THROWS_WITH(s.w1.create(copy), doctest::Contains("not supported"));
  }
}

}  // namespace
}  // namespace rayferry::scenarios
