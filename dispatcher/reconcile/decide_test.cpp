#include "dispatcher/reconcile/decide.h"

#include <doctest/doctest.h>

#include "base/yaml.h"
#include "dispatcher/model/copy_builder.h"
#include "dispatcher/model/snapshot.h"
#include "kueue/names.h"
#include "kueue/workload.h"

namespace rayferry::dispatcher {
namespace {

using kueue::CheckState;
using kueue::Workload;

// The attempt that `Case` records, whose Workload copy has the UID "offer".
const Attempt kOnW1{
    .cluster = "w1", .id = "attempt", .workload = {"wl", "w", "offer"}, .fingerprint = "known"};
const Termination kEnded{.message = "it has ended"};

Json yaml(const std::string& text) { return *parse_yaml(text); }

// "a > (b, c)": b and c follow a.
std::string outline(const std::vector<Step>& steps) {
  std::string text;
  for (const Step& step : steps) {
    text += (text.empty() ? "" : ", ") + std::string(action_name(step.action));
    if (!step.cluster.empty()) text += "@" + step.cluster;
    if (step.then.size() == 1) text += " > " + outline(step.then);
    if (step.then.size() > 1) text += " > (" + outline(step.then) + ")";
  }
  return text;
}

// A RayJob with quota on the manager, and two workers whose queues cannot be read.
struct Case : Observed {
  Case() {
    for (Cluster* one : {&home, &w1, &w2}) {
      one->health.state = Health::kActive;
      one->informers["RayJob"].synced = true;
    }
    table = Routes(settings,
                   {yaml("{metadata: {name: ours}, spec: {controllerName: rayferry.io/dispatcher, "
                         "parameters: {kind: MultiKueueConfig, name: c}}}"),
                    yaml("{metadata: {name: theirs}, spec: {controllerName: kueue.x-k8s.io/multikueue}}")},
                   {yaml("{metadata: {name: c}, spec: {clusters: [w1, w2]}}")}, {&w1, &w2}, home.quota);
    options = &settings;
    routes = &table;
    sizes = &known_sizes;
    manager = &home;
    kind = &settings.kinds.front();
    now = Instant(1h);
    wall = WallTime(1h);
    ref = {"RayJob", {"ns", "job"}};
    cluster = [this](const std::string& name) { return name == "w1" ? &w1 : &w2; };
    on_manager = [](auto&&...) { return Json(); };
    job = yaml(
        "{kind: RayJob, metadata: {namespace: ns, name: job, uid: j}, spec: {managedBy: "
        "kueue.x-k8s.io/multikueue}}");
    workload = with(yaml("{kind: Workload, metadata: {namespace: ns, name: wl, uid: w}, spec: {queueName: "
                         "q}, status: {admissionChecks: [{name: ours, state: Pending}]}}"),
                    "QuotaReserved");
  }

  Workload with(const Json& object, const char* condition) const {
    return Workload(kube::with_condition(object, {condition, true}, wall));
  }
  void set_check(CheckState state, const char* message = "") {
    workload = workload.with_check(workload.checks().at(0).with_state(state, wall).with_message(message));
  }
  void annotate(std::string_view key, const char* value) { job.set({"metadata", "annotations", key}, value); }
  std::string steps() const { return outline(decide(*this).steps); }

  void admit_on_w1() {
    workload = workload.with_nominees({"w1"});
    Json offer = make_workload_copy(Context(*this), w1).set({"metadata", "uid"}, "offer");
    copies.push_back({&w1, with(with(offer, "QuotaReserved"), "Admitted")});
  }
  void record_on_w1() {
    admit_on_w1();
    job = with_attempt(job, kOnW1);
    workload = workload.with_nominees({});
    set_check(CheckState::kReady, "The workload was admitted on \"w1\"");
  }
  void run_on_w1(const char* state) {
    record_on_w1();
    job.set({"status", "jobDeploymentStatus"}, "Running");
    copies.back().object.set({"metadata", "ownerReferences"}, yaml("[{uid: copy, controller: true}]"));
    Json copy = make_job_copy(Context(*this), w1, kOnW1).set({"metadata", "uid"}, "copy");
    copies.push_back({&w1, copy.set({"status", "jobDeploymentStatus"}, state)});
  }
  void swap_check(const char* name) {
    workload.edit({"status", "admissionChecks"}).edit_items()[0].set("name", name).set("state", "Pending");
  }
  bool says(std::string_view text) const {
    return decide(*this).status.reason.message.find(text) != std::string::npos;
  }
  void lose_w1(Duration ago) {
    copies.clear();
    w1.health.state = Health::kInactive;
    w1.lost_since = now - ago;
  }

  Options settings;
  Cluster home, w1{.name = "w1"}, w2{.name = "w2"};
  Routes table;
  JobSizes known_sizes;
};

TEST_CASE_FIXTURE(Case, "nominees are stored before any offer, and ranked makes one") {
  CHECK(steps() == "nominate > offer@w1");
  annotate(kClusters, "w2, w1");
  CHECK(steps() == "nominate > offer@w2");
  settings.placement = Placement::kAllAtOnce;
  CHECK(steps() == "nominate > (offer@w2, offer@w1)");
}

TEST_CASE_FIXTURE(Case, "the attempt is recorded before anything that can run") {
  admit_on_w1();
  CHECK(steps() == "record > (start@w1, admit)");
}

// Kueue itself adds the annotation only while its feature gate TopologyAwareScheduling is on.
TEST_CASE_FIXTURE(Case,
                  "a copy's pods name their Workload, so that they can be found after the copy has gone") {
  job.set({"spec", "rayClusterSpec", "workerGroupSpecs"},
          yaml("[{template: {spec: {containers: [{name: ray}]}}}]"));
  admit_on_w1();
  const Json copy = decide(*this).steps.at(0).then.at(0).request.body;
  const Json pod = copy["spec"]["rayClusterSpec"]["workerGroupSpecs"].item(0)["template"];
  CHECK(kube::annotation(pod, kueue::kWorkloadAnnotation) == "wl");
}

TEST_CASE_FIXTURE(Case, "a running job that does not change costs no request") {
  run_on_w1("Running");
  CHECK(steps() == "");
  CHECK_FALSE(decide(*this).requeue.after);
}

TEST_CASE_FIXTURE(Case, "an attempt's state follows from its record and its copy") {
  const auto state = [&] { return decide(*this).status.attempt; };
  CHECK_FALSE(state());
  SUBCASE("before the copy appears") {
    record_on_w1();
    CHECK(state() == AttemptState::kStarting);
  }
  SUBCASE("with a result") {
    run_on_w1("Complete");
    CHECK(state() == AttemptState::kFinishing);
  }
  SUBCASE("without one") {
    run_on_w1("Running");
    CHECK(state() == AttemptState::kRunning);
    job = with_attempt(job, kOnW1.terminate(kEnded));
    CHECK(state() == AttemptState::kStopping);
    copies.clear();
    CHECK(state() == AttemptState::kCleaningUp);
    lose_w1(1s);
    CHECK(state() == AttemptState::kUnreachable);
  }
}

TEST_CASE_FIXTURE(Case, "an attempt has an id of its own, and names its Workload copy beside that") {
  admit_on_w1();
  const auto attempt = attempt_of(merge_patched(job, decide(*this).steps.at(0).request.body));
  CHECK(attempt->id != "offer");
  CHECK(attempt->workload == kOnW1.workload);
}

TEST_CASE_FIXTURE(Case, "a record in format 1, whose id is the UID of its Workload copy, is followed") {
  admit_on_w1();
  annotate(kAttempt,
           R"({"jobUid": "j", "cluster": "w1", "id": "offer", "workload": "wl", "workloadUid": "w"})");
  CHECK(attempt_of(job)->workload == kOnW1.workload);
  CHECK(steps() == "admit, verify@w1 > verify@w1 > record > start@w1");
}

TEST_CASE_FIXTURE(Case, "a copy that has not appeared is sent again only after fresh reads, and in doubt") {
  record_on_w1();
  CHECK(steps() == "verify@w1 > verify@w1 > record > start@w1");
  const Json patch = decide(*this).steps[0].then[0].then[0].request.body;
  CHECK(attempt_of(merge_patched(job, patch))->in_doubt_until == wall + settings.late_write_window);
}

TEST_CASE_FIXTURE(Case, "the result is mirrored before the copies go, even after an eviction") {
  run_on_w1("Complete");
  workload = with(workload, "Evicted");
  CHECK(steps() == "mirror");
  job.set("status", copies.back().object["status"]);
  CHECK(steps() == "update@w1, remove@w1");
  settings.keep_finished = 0s;
  CHECK(steps() == "remove@w1, remove@w1 > remove@w1");
}

TEST_CASE_FIXTURE(Case, "a lost worker is given up when a timeout that was asked for ends") {
  run_on_w1("Running");
  lose_w1(50min);
  CHECK(steps() == "note");
  settings.worker_lost_timeout = 15min;
  lose_w1(14min);
  CHECK(steps() == "note");
  CHECK((decide(*this).requeue.after == 1min));
  lose_w1(15min);
  CHECK(steps() == "end");
  annotate(kOnWorkerLost, "wait");
  CHECK(steps() == "note");
}

TEST_CASE_FIXTURE(Case, "a wrong annotation is a reason to wait, and soon to give the quota back") {
  for (const auto& [key, value] : {std::pair{kClusters, "w3"},
                                   {kClusterSelector, "a in"},
                                   {kKeepFinished, "1 day"},
                                   {kOnWorkerLost, "Wait"},
                                   {"rayferry.io/cluster-selecter", "a=b"}}) {
    annotate(key, value);
    workload.set({"metadata", "creationTimestamp"}, format_time(wall));
    CHECK(steps() == "report");
    CHECK(says(key));
    workload.set({"metadata", "creationTimestamp"}, format_time(wall - 1min));
    CHECK(steps() == "hold");
    CHECK(says(key));
    job.erase({"metadata", "annotations"});
  }
}

TEST_CASE_FIXTURE(Case, "a record that came along from another job counts for nothing") {
  job = with_attempt(job, {"w2", "attempt", kOnW1.workload}).set({"metadata", "uid"}, "another");
  CHECK(steps() == "nominate > offer@w1");
}

TEST_CASE_FIXTURE(Case, "a job does not escape its quota by taking the Workload out of its record") {
  run_on_w1("Running");
  job = with_attempt(job, {"w1", "attempt"});
  CHECK(steps() == "end");
  job = with_attempt(job, Attempt{"w1", "attempt"}.terminate(kEnded));
  CHECK(steps().ends_with("remove@w1"));
}

TEST_CASE_FIXTURE(Case, "a job does not escape an eviction by editing the Workloads in its record") {
  run_on_w1("Running");
  workload = with(workload, "Evicted");
  Attempt edited = kOnW1;
  SUBCASE("it names another Workload") {
    edited.workload.name = "another";
    job = with_attempt(job, edited);
    REQUIRE(steps() == "verify > end");
    CHECK(decide(*this).steps[0].request.key.name == "wl");
  }
  SUBCASE("it drops its Workload before the worker's Kueue has tied that to the job copy") {
    copies.front().object.erase({"metadata", "ownerReferences"});
    job = with_attempt(job, {"w1", "attempt"});
    CHECK(steps().ends_with("end"));
  }
}

TEST_CASE_FIXTURE(Case, "a job is not called undispatched before Kueue has listed its checks") {
  workload.erase({"status", "admissionChecks"});
  CHECK_FALSE(decide(*this).event);
  workload = with(workload, "Admitted");
  CHECK(decide(*this).event->reason == "NotDispatched");
}

TEST_CASE_FIXTURE(Case, "a worker that evicts an offer is passed over, and the offer goes") {
  admit_on_w1();
  copies[0].object = with(copies[0].object, "Evicted");
  REQUIRE(steps() == "close > withdraw@w1");
  job = merge_patched(job, decide(*this).steps[0].request.body);
  CHECK(steps() == "withdraw@w1, nominate > offer@w2");
  copies.clear();
  annotate(kClusters, "w1");
  CHECK(says("w1: passed over for now, since it evicted the offer"));
}

TEST_CASE_FIXTURE(Case, "an attempt is followed to its end when its queue moves to MultiKueue") {
  run_on_w1("Complete");
  swap_check("theirs");
  CHECK(steps() == "mirror");
}

TEST_CASE_FIXTURE(Case, "an offer is withdrawn when its queue moves to MultiKueue") {
  admit_on_w1();
  swap_check("theirs");
  CHECK(steps() == "withdraw@w1");
  copies[0].object.erase({"metadata", "annotations"});
  CHECK(steps() == "");
}

TEST_CASE_FIXTURE(Case, "the default mode leaves a job that MultiKueue runs alone, and says so") {
  workload = with(workload, "Admitted").with_cluster_name("w1");
  job.set({"status", "jobDeploymentStatus"}, "Running");
  CHECK(steps() == "report");
  CHECK(says("--replace-multikueue"));
}

TEST_CASE_FIXTURE(Case, "an external dispatcher may nominate before there is quota") {
  settings.placement = Placement::kExternal;
  workload = workload.with_nominees({"w2"});
  workload.erase({"status", "conditions"});
  CHECK(steps() == "");
  workload = with(workload, "Evicted");
  CHECK(steps() == "close");
}

TEST_CASE_FIXTURE(Case, "an attempt that is in doubt does not fight an external dispatcher") {
  settings.placement = Placement::kExternal;
  workload = workload.with_nominees({"w2"});
  job = with_attempt(job, kOnW1.doubt_create(wall + 1min).terminate(kEnded));
  CHECK(steps() == "report");
}

TEST_CASE_FIXTURE(Case, "a RayJob that its operator gives no status is rejected in the end") {
  run_on_w1("Running");
  job.erase("status");
  copies.back().object.erase("status").set({"metadata", "creationTimestamp"}, format_time(wall - 1h));
  wall += 9min;
  CHECK(steps() == "search@w1");
  CHECK((decide(*this).requeue.after == 1min));
  wall += 1min;
  // The operator may merely be down, so one other attempt comes first.
  CHECK(steps() == "end");
  job.set({"metadata", "annotations", kPastAttempts},
          R"([{"jobUid": "j", "cluster": "w2", "id": "old", "ending": "x", "blame": "Refused"}])");
  CHECK(steps() == "reject");
  set_check(CheckState::kRejected);
  CHECK(steps() == "verify > end");
}

TEST_CASE_FIXTURE(Case, "a job for an existing RayCluster avoids a worker that would queue it") {
  job.set({"spec", "clusterSelector", "ray.io/cluster"}, "host");
  w1.hosts_informer.synced = w2.hosts_informer.synced = true;
  w1.hosts.insert({"ns", "host"});
  CHECK(steps() == "record > (start@w1, nominate)");
  w1.quota.update_queue({}, yaml("{kind: LocalQueue, metadata: {namespace: ns, name: default}}"));
  CHECK(steps() == "report");
  CHECK(says("LocalQueue \"default\""));
}

TEST_CASE_FIXTURE(Case, "a job for an existing RayCluster is sent again only once that is seen") {
  job.set({"spec", "clusterSelector", "ray.io/cluster"}, "host");
  job = with_attempt(job, {"w1", "attempt"});
  set_check(CheckState::kReady, "The workload was admitted on \"w1\"");
  CHECK(steps() == "");
  CHECK(says("looking for the RayCluster \"host\""));
  w1.hosts_informer.error = "forbidden";
  CHECK(steps() == "report");
  CHECK(says("forbidden"));
  w1.hosts_informer = {.synced = true};
  w1.hosts.insert({"ns", "host"});
  CHECK(steps() == "verify@w1 > record > start@w1");
}

TEST_CASE_FIXTURE(Case, "a worker is not called silent while the offer is on its way") {
  settings.placement = Placement::kAllAtOnce;
  workload = workload.with_nominees({"w1", "w2"});
  in_flight = {{"w1", "Workload", {"ns", "wl"}}, {"w2", "Workload", {"ns", "wl"}}};
  CHECK(steps() == "");
  wall += 5s;
  CHECK(says("it has not answered"));
}

TEST_CASE_FIXTURE(Case, "a small job leaves the only worker that could take a large one free") {
  const auto asking = [&](int cpus) {
    return Workload(Json(workload).set({"status", "admission"},
                                       yaml("{clusterQueue: q, podSetAssignments: [{resourceUsage: {cpu: " +
                                            std::to_string(cpus) + "}}]}")));
  };
  for (const auto& [worker, cpus] : {std::pair{&w1, "8"}, {&w2, "2"}}) {
    worker->quota.set_synced(true);
    worker->quota.update_queue(
        {}, yaml("{kind: LocalQueue, metadata: {namespace: ns, name: q}, spec: {clusterQueue: q}}"));
    worker->quota.update_queue(
        {}, yaml("{kind: ClusterQueue, metadata: {name: q}, spec: {resourceGroups: [{coveredResources: "
                 "[cpu], flavors: [{name: a, resources: [{name: cpu, nominalQuota: " +
                 std::string(cpus) + "}]}]}]}}"));
  }
  workload = asking(1);
  known_sizes.update({}, workload);
  CHECK(steps() == "nominate > offer@w1");
  known_sizes.update({}, asking(8));
  CHECK(steps() == "nominate > offer@w2");
  known_sizes.update(asking(8), {});
  CHECK(steps() == "nominate > offer@w1");
}

TEST_CASE_FIXTURE(Case, "an offer that follows no write is made only if the job is as it was seen") {
  workload = workload.with_nominees({"w1"});
  CHECK(steps() == "verify > offer@w1");
}

TEST_CASE_FIXTURE(Case, "a job copy that a second offer has started is left running") {
  run_on_w1("Running");
  copies.front().object.set({"metadata", "uid"}, "second");
  CHECK(steps() == "");
}

TEST_CASE_FIXTURE(Case, "a second offer is not removed while the cache may only lack its job copy") {
  run_on_w1("Running");
  copies.front().object.set({"metadata", "uid"}, "second");
  copies.pop_back();
  CHECK(steps() == "verify@w1 > verify@w1 > end");
}

TEST_CASE_FIXTURE(Case, "an ended attempt removes what may be a later one's only after a read of the job") {
  run_on_w1("Running");
  job = with_attempt(job, kOnW1.terminate(kEnded));
  set_check(CheckState::kRetry);
  CHECK(steps() == "remove@w1, remove@w1");
  copies.front().object.set({"metadata", "uid"}, "second");
  CHECK(steps() == "verify > remove@w1, remove@w1");
}

TEST_CASE_FIXTURE(Case, "an ended attempt evicts the Workload only after a read of the job") {
  record_on_w1();
  copies.clear();
  job = with_attempt(job, kOnW1.terminate(kEnded));
  CHECK(steps().starts_with("verify > retry"));
}

TEST_CASE_FIXTURE(Case, "a job that a late create has started on an existing RayCluster is left running") {
  job.set({"spec", "clusterSelector", "ray.io/cluster"}, "host");
  workload = {};
  copies.push_back({&w1, make_job_copy(Context(*this), w1, {"w1", "late"}).set({"metadata", "uid"}, "copy")});
  Attempt attempt{.cluster = "w1", .id = "late", .termination = kEnded, .in_doubt_until = wall + 1min};
  for (const TerminationCause cause : {TerminationCause::kManager, TerminationCause::kRefused}) {
    attempt.termination->cause = cause;
    job = with_attempt(job, attempt);
    CHECK(steps() == "record");
  }
  attempt.termination->cause = TerminationCause::kWorker;
  job = with_attempt(job, attempt);
  CHECK(steps().ends_with("remove@w1"));
}

TEST_CASE_FIXTURE(Case, "a Workload that rayferry holds is let go when its job is no longer ours") {
  workload.set({"spec", "active"}, false).set({"metadata", "annotations", kHeld}, "a pod lingers");
  SUBCASE("its queue has moved to MultiKueue") { swap_check("theirs"); }
  SUBCASE("managedBy has been removed") { job.erase("spec"); }
  CHECK(steps() == "verify > hold");
}

TEST_CASE_FIXTURE(Case, "a batch Job is never taken for managed because the manager has no operator") {
  settings.manager_has_no_operator = true;
  kind = adapter::find_kind(settings.kinds, "Job");
  const Json schemas = yaml(R"(components: {schemas: {job: {
    x-kubernetes-group-version-kind: [{group: batch, version: v1, kind: Job}],
    type: object, properties: {spec: {type: object, properties: {suspend: {type: boolean}}}}}}})");
  home.informers["Job"] = {.synced = true, .schema = kube::Schema::from_openapi(schemas, kind->resource)};
  w1.informers["Job"].synced = true;
  job.set("kind", "Job").erase("spec");
  REQUIRE(home.lacks_managed_by(*kind));
  CHECK(steps() == "reject");
  CHECK(says("Kubernetes 1.32"));
}

TEST_CASE_FIXTURE(Case, "a Job runs no more pods than the manager has charged for") {
  kind = adapter::find_kind(settings.kinds, "Job");
  home.informers["Job"].synced = w1.informers["Job"].synced = true;
  job.set("kind", "Job").set({"spec", "parallelism"}, 8);
  const char* minimum = "kueue.x-k8s.io/job-min-parallelism";
  annotate(minimum, "2");
  workload.set({"spec", "podSets"}, yaml("[{name: main, count: 8, minCount: 2}]"));
  for (const int charged : {3, 2}) {
    copies.clear();
    workload = workload.with_nominees({});
    workload.set({"status", "admission", "podSetAssignments"},
                 Json::array({Json::object({{"name", "main"}, {"count", charged}})}));
    Json offer = decide(*this).steps.at(0).then.at(0).request.body;
    const Json pod_set = offer["spec"]["podSets"].item(0);
    CHECK(pod_set["count"] == charged);
    // Kueue refuses a minimum that is not below the count.
    CHECK(pod_set["minCount"] == (charged > 2 ? Json(2) : Json()));

    workload = workload.with_nominees({"w1"});
    copies.push_back({&w1, with(with(offer.set({"metadata", "uid"}, "offer"), "QuotaReserved"), "Admitted")});
    const Json copy = decide(*this).steps.at(0).then.at(0).request.body;
    CHECK(copy["spec"]["parallelism"] == charged);
    CHECK(kube::annotation(copy, minimum) == (charged > 2 ? "2" : ""));
  }
}

TEST_CASE_FIXTURE(Case, "control characters in a message do not reach the manager") {
  run_on_w1("Failed");
  const std::string message = "\x1b[31mboom\a\xc2\x9b\x7f\n\tline 2 \xc3\xa9";
  const std::string clean = "\\x1b[31mboom\\x07\\xc2\\x9b\\x7f\n\tline 2 \xc3\xa9";
  copies.back().object.set({"status", "message"}, message);
  CHECK(decide(*this).steps.at(0).request.body["status"]["message"] == clean);

  // An earlier release may have mirrored them.
  copies.clear();
  job.set("status", Json::object({{"jobDeploymentStatus", "Failed"}, {"message", message}}));
  CHECK(decide(*this).steps.at(0).request.body["status"]["message"] == clean);
}

TEST_CASE(
    "a job waits for the parts of its snapshot while they keep coming, and is rejected once they do not") {
  Case c;
  const std::string snapshot = snapshot_name("archive");
  for (const int number : {0, 1})
    c.job.edit({"spec", "volumes"}).push(Json().set({"configMap", "name"}, part_name(snapshot, number)));
  c.on_manager = [&](const std::string&, const std::string& name) {
    return name.ends_with("-00") ? Json().set({"metadata", "creationTimestamp"}, format_time(WallTime(1h)))
                                 : Json();
  };
  c.wall += 2min;
  CHECK(decide(c).status.reason.message == "its code is being uploaded");
  CHECK(decide(c).requeue.after);
  c.wall += 1s;
  CHECK(c.steps() == "reject");
  CHECK(contains(decide(c).status.reason.message, snapshot + "-01"));
  c.home.informers[kSnapshotsWatch].forbidden = true;
  CHECK(contains(decide(c).status.reason.message, "rbac.copyConfigMaps"));
}

}  // namespace
}  // namespace rayferry::dispatcher
