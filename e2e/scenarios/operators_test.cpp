#include <algorithm>

#include "adapter/ray/resources.h"
#include "e2e/harness/steps.h"

// The contract of the operators: fakes and real ones must take a job through the same states.
namespace rayferry::scenarios {
namespace {

using fakes::kHold;
using fakes::kOutcome;

// Describes the parts of a job's state that rayferry and Kueue act on.
std::string state_in_words(const Json& job) {
  if (!job) return "gone";
  const Json& status = job["status"];
  std::vector<std::string> words;
  for (const char* field : {"jobDeploymentStatus", "jobStatus", "state"})
    words.push_back(status[field].str());
  if (status["rayClusterStatus"]["state"] == "ready") words.emplace_back("on-ready-cluster");
  for (const char* type : {"SuccessCriteriaMet", "Complete", "FailureTarget", "Failed", "Ready"}) {
    if (kube::is_true(job, type)) words.emplace_back(type);
  }
  if (kube::condition(job, "Ready")["reason"] == "ValidationFailed") words.emplace_back("ValidationFailed");
  std::erase(words, "");
  if (job["kind"] == "Job" && words.empty() && (status["startTime"] || status["conditions"]))
    words.emplace_back(kube::is_true(job, "Suspended") ? "Suspended" : "Started");
  if (kube::deleting(job)) words.emplace_back("deleting");
  return words.empty() ? "-" : join(words, " ");
}

// One job in a namespace of its own, and every state that it takes. An unexpected state throws.
class ObservedJob {
 public:
  ObservedJob(const Cluster& cluster, const fleet::Fleet& fleet, const Json& wanted)
      : here(cluster),
        fleet_(fleet),
        kind_(here.resource_of(wanted)),
        name_(kube::name(wanted)),
        watch_(here.api(), kind_,
               {.selection = {.ns = here.ns(), .fields = "metadata.name=" + name_},
                .on_change = [this](const Json&, const Json& after) { see(after); }}) {
    here.create(fakes::object(kube::kNamespaces, {"", here.ns()}));
    fleet::await("the watch", [&] { return watch_.synced(); });
    here.create(Json(wanted).erase({"metadata", "namespace"}));
  }

  // Checks that these states come next, with none between them.
  void passes(const std::vector<std::string>& states) {
    expected_.insert(expected_.end(), states.begin(), states.end());
    const auto agreed = [&] { return std::ranges::mismatch(expected_, seen_); };
    const bool decided =
        eventually([&] { return agreed().in1 == expected_.end() || agreed().in2 != seen_.end(); });
    if (!decided || agreed().in1 != expected_.end()) give_up();
  }

  // No other state has come, although the operator has since seen a newer job through its start.
  void stays() {
    const Json newer = here.create(fakes::job_of_kind(kind_, {.name = sentinel_name(), .ns = here.ns()}));
    fleet::await("a newer job to start", [&] { return fakes::pods_ready(on(here, newer)); });
    if (seen_ != expected_ || state_in_words(now()) != seen_.back()) give_up();
  }

  Json now() const { return here.get(kind_, name_); }
  void edit(const Json& merge_patch) const { here.patch(kind_, name_, merge_patch); }
  void mark(const char* key, const Json& value) const {
    edit(Json().set({"metadata", "annotations", key}, value));
  }
  void suspend(bool value) const { edit(Json().set({"spec", "suspend"}, value)); }
  void remove() const { here.remove(kind_, name_); }
  // Returns null if the job has no Ray cluster.
  Json ray_cluster() const {
    return Json::array(here.list(adapter::kRayClusters, "ray.io/originated-from-cr-name=" + name_)).item(0);
  }
  std::ptrdiff_t starts() const {
    return std::ranges::count(fleet_.runs(), kube::Key{here.ns(), name_},
                              [](const auto& run) { return kube::key(run.job); });
  }

  const Cluster here;

 private:
  void see(const Json& job) {
    const std::string state = state_in_words(job);
    if (seen_.empty() || seen_.back() != state) seen_.push_back(state);
  }

  [[noreturn]] void give_up() const {
    throw std::runtime_error("expected: " + join(expected_, ", ") + "\n     saw: " + join(seen_, ", "));
  }

  const fleet::Fleet& fleet_;
  kube::Resource kind_;
  std::string name_;
  std::vector<std::string> seen_, expected_;
  kube::Informer watch_;
};

struct ContractCase {
  std::string title;
  Json job;
  std::function<void(ObservedJob&)> play;
};

constexpr const char* kRuns = "Running RUNNING on-ready-cluster";

Json held(const char* stage) { return Json().set(kHold, stage); }

Json ray_job_in(const std::string& mode, const Json& annotations = {}) {
  return fakes::ray_job({.annotations = annotations}).set({"spec", "submissionMode"}, mode);
}

ContractCase outcome_before_end(const std::string& mode, const std::string& outcome,
                                const std::string& status, const std::string& end) {
  return {"a RayJob in " + mode + " shows " + status + " before its end", ray_job_in(mode, held("Finishing")),
          [=](ObservedJob& job) {
            job.passes({"-", "Initializing", "Running", kRuns});
            job.mark(kOutcome, outcome);
            job.passes({"Running " + status + " on-ready-cluster"});
            job.stays();
            job.mark(kHold, nullptr);
            job.passes({end + " " + status + " on-ready-cluster"});
            fleet::await("its Ray cluster to go", [&] { return !job.ray_cluster(); });
          }};
}

std::vector<ContractCase> ray_job_cases() {
  return {
      outcome_before_end("K8sJobMode", "succeed", "SUCCEEDED", "Complete"),
      outcome_before_end("K8sJobMode", "fail", "FAILED", "Failed"),
      outcome_before_end("SidecarMode", "stop", "STOPPED", "Complete"),
      {"a suspension erases an outcome, and the program runs again",
       ray_job_in("K8sJobMode", held("Finishing")),
       [](ObservedJob& job) {
         job.passes({"-", "Initializing", "Running", kRuns});
         job.mark(kOutcome, "succeed");
         job.passes({"Running SUCCEEDED on-ready-cluster"});
         job.suspend(true);
         job.passes({"Suspending SUCCEEDED on-ready-cluster", "Suspended"});
         job.mark(kOutcome, nullptr);
         job.suspend(false);
         job.passes({"-", "Initializing", "Running", kRuns});
         CHECK(job.starts() == 2);
       }},
      {"a RayJob that is created suspended initializes twice",
       ray_job_in("HTTPMode").set({"spec", "suspend"}, true),
       [](ObservedJob& job) {
         job.passes({"-", "Initializing", "Suspending", "Suspended"});
         job.suspend(false);
         job.passes({"-", "Initializing", "Running", kRuns});
         job.mark(kOutcome, "succeed");
         job.passes({"Complete SUCCEEDED on-ready-cluster"});
         CHECK(job.starts() == 1);
       }},
      {"a failure is final only once backoffLimit is used up",
       ray_job_in("HTTPMode").set({"spec", "backoffLimit"}, 1),
       [](ObservedJob& job) {
         job.passes({"-", "Initializing", "Running", kRuns});
         job.edit(Json().set({"metadata", "annotations"}, held("Initializing").set(kOutcome, "fail")));
         job.passes({"Retrying FAILED on-ready-cluster", "-", "Initializing"});
         job.edit(Json().set({"metadata", "annotations"}, Json().set(kHold, nullptr).set(kOutcome, nullptr)));
         job.passes({"Running", kRuns});
         job.mark(kOutcome, "fail");
         job.passes({"Failed FAILED on-ready-cluster"});
         CHECK(job.now()["status"]["failed"] == 2);
       }},
      {"an interactive RayJob ignores suspension while it waits, and a new cluster never gets its old "
       "submission",
       ray_job_in("InteractiveMode"),
       [](ObservedJob& job) {
         job.passes({"-", "Initializing", "Waiting"});
         job.suspend(true);
         job.stays();
         job.edit(R"({"spec": {"suspend": false, "jobId": "mine"}})"_json);
         job.passes({"Running", kRuns});
         job.suspend(true);
         job.passes({"Suspending RUNNING on-ready-cluster", "Suspended"});
         job.suspend(false);
         job.passes({"-", "Initializing", "Waiting", "Running"});
         job.stays();
         CHECK(job.starts() == 1);
       }},
      {"a deleted RayJob goes, and then its Ray cluster", ray_job_in("HTTPMode"),
       [](ObservedJob& job) {
         job.passes({"-", "Initializing", "Running", kRuns});
         job.remove();
         job.passes({"Running RUNNING on-ready-cluster deleting", "gone"});
         fleet::await("its Ray cluster to go", [&] { return !job.ray_cluster(); });
       }},
      {"a RayJob whose token's Secret is missing keeps its finalizer and its Ray cluster",
       ray_job_in("HTTPMode", held("Initializing"))
           .set({"spec", "rayClusterSpec", "rayVersion"}, "2.52.0")
           .set({"spec", "rayClusterSpec", "authOptions"},
                R"({"mode": "token", "secretName": "missing"})"_json),
       [](ObservedJob& job) {
         job.passes({"-", "Initializing"});
         fleet::await("its Ray cluster", [&] { return job.ray_cluster().is_object(); });
         job.remove();
         job.passes({"Initializing deleting"});
         job.stays();
         CHECK(job.ray_cluster());
         job.here.remove(adapter::kRayClusters, kube::name(job.ray_cluster()));
         job.passes({"gone"});
       }},
      {"a finalizer keeps the Ray cluster of a RayJob that deletes itself",
       ray_job_in("HTTPMode")
           .set({"metadata", "finalizers"}, Json::strings({"example.com/stay"}))
           .set({"spec", "deletionStrategy"},
                R"({"onSuccess": {"policy": "DeleteSelf"}, "onFailure": {"policy": "DeleteSelf"}})"_json),
       [](ObservedJob& job) {
         job.passes({"-", "Initializing", "Running", kRuns});
         job.mark(kOutcome, "succeed");
         job.passes({"Complete SUCCEEDED on-ready-cluster", "Complete SUCCEEDED on-ready-cluster deleting"});
         job.stays();
         CHECK(job.ray_cluster());
         CHECK(job.now()["metadata"]["finalizers"] == Json::strings({"example.com/stay"}));
         job.edit(R"({"metadata": {"finalizers": null}})"_json);
         job.passes({"gone"});
         fleet::await("its Ray cluster to go", [&] { return !job.ray_cluster(); });
       }},
      {"an invalid RayJob says so", fakes::ray_job({.name = std::string(48, 'x')}),
       [](ObservedJob& job) {
         job.passes({"-", "ValidationFailed"});
       }},
  };
}

std::vector<ContractCase> ray_cluster_and_service_cases() {
  const auto suspend_config = [](bool value) {
    return Json().set({"spec", "rayClusterConfig", "suspend"}, value);
  };
  return {
      {"a RayCluster is suspended and resumed", fakes::ray_cluster({}),
       [](ObservedJob& job) {
         job.passes({"-", "ready"});
         job.suspend(true);
         job.passes({"suspended"});
         job.suspend(false);
         job.passes({"ready"});
       }},
      {"an invalid RayCluster gets an Event and no status",
       fakes::ray_cluster({.name = std::string(54, 'x')}),
       [](ObservedJob& job) {
         job.passes({"-"});
         fleet::await("a warning", [&] {
           return warned(job.here, job.now(), "name should be no more than 53 characters");
         });
         CHECK(event(job.here, job.now(), "InvalidRayClusterMetadata"));
         job.stays();
         CHECK_FALSE(job.now()["status"]);
       }},
      {"only spec.suspend stops a RayService", fakes::ray_service({}),
       [=](ObservedJob& job) {
         job.passes({"-", "Ready"});
         job.edit(suspend_config(true));
         job.stays();
         job.suspend(true);
         job.passes({"-"});
         fleet::await("its Ray cluster to go", [&] { return !job.ray_cluster(); });
       }},
      {"a RayService whose Ray cluster was created suspended is never resumed",
       merge_patched(fakes::ray_service({}), suspend_config(true)),
       [=](ObservedJob& job) {
         job.passes({"-"});
         fleet::await("its Ray cluster", [&] { return job.ray_cluster()["status"]["state"] == "suspended"; });
         job.edit(suspend_config(false));
         job.stays();
         CHECK(job.ray_cluster()["spec"]["suspend"] == true);
       }},
      {"an invalid RayService says so", fakes::ray_service({.name = std::string(48, 'x')}),
       [](ObservedJob& job) {
         job.passes({"-", "ValidationFailed"});
       }},
  };
}

std::vector<ContractCase> batch_job_cases() {
  return {
      {"a Job has FailureTarget while its other pods end, and no suspension takes that back",
       merge_patched(fakes::batch_job({.annotations = held("Finishing")}),
                     R"({"spec": {"parallelism": 2, "backoffLimit": 0}})"_json),
       [](ObservedJob& job) {
         job.passes({"-", "Started"});
         fleet::await("both pods", [&] { return job.now()["status"]["ready"] == 2; });
         job.mark(kOutcome, "fail");
         job.passes({"FailureTarget"});
         fleet::await("a terminating pod", [&] { return job.now()["status"]["terminating"] == 1; });
         job.suspend(true);
         job.stays();
         CHECK_FALSE(fakes::is_active(job.now()));
         CHECK_THROWS_WITH(job.here.patch_status(kube::kBatchJobs, "job", R"({"conditions": null})"_json),
                           doctest::Contains("FailureTarget"));
         job.mark(kHold, nullptr);
         job.passes({"FailureTarget Failed"});
       }},
      {"a Job has SuccessCriteriaMet before it is Complete",
       fakes::batch_job({.annotations = held("Finishing")}),
       [](ObservedJob& job) {
         job.passes({"-", "Started"});
         job.mark(kOutcome, "succeed");
         job.passes({"SuccessCriteriaMet"});
         job.mark(kHold, nullptr);
         job.passes({"SuccessCriteriaMet Complete"});
         CHECK(job.now()["status"]["succeeded"] == 1);
       }},
      {"a suspended Job is inactive while its pod still ends",
       fakes::batch_job({.annotations = Json().set(fakes::kGrace, "1h")}).set({"spec", "suspend"}, true),
       [](ObservedJob& job) {
         job.passes({"-", "Suspended"});
         job.suspend(false);
         job.passes({"Started"});
         fleet::await("its program", [&] { return job.starts() == 1 && fakes::pods_ready(job.now()); });
         job.suspend(true);
         job.passes({"Suspended"});
         job.stays();
         CHECK_FALSE(fakes::is_active(job.now()));
         CHECK(std::ranges::any_of(job.here.list(kube::kPods),
                                   [](const Json& pod) { return kube::name(pod).starts_with("job-"); }));
       }},
      {"a finished Job goes after its TTL, whoever manages it",
       fakes::batch_job({.managed_by = fakes::kMultiKueue}).set({"spec", "ttlSecondsAfterFinished"}, 0),
       [](ObservedJob& job) {
         job.passes({"-"});
         const std::string now = format_time(fleet::loop().wall());
         Json status = Json().set("startTime", now);
         for (const char* type : {"FailureTarget", "Failed"})
           status.edit("conditions")
               .push(Json::object({{"type", type}, {"status", "True"}, {"lastTransitionTime", now}}));
         job.here.patch_status(kube::kBatchJobs, "job", status);
         job.passes({"FailureTarget Failed", "FailureTarget Failed deleting", "gone"});
       }},
  };
}

// The cluster has no Kueue, so that only the test suspends a job.
void play_cases(fleet::Real real, const std::vector<std::vector<ContractCase>>& collections) {
  fleet::ClusterOptions options{.name = "contract", .has_kueue = false, .real = real};
  if (real == fleet::Real::kJobController) options.crd_folders.clear();
  fleet::Fleet own({options});
  int count = 0;
  for (const auto& cases : collections) {
    for (const ContractCase& each : cases) {
      INFO(each.title);
      ObservedJob job(own.clusters().front().cluster().in("case-" + std::to_string(++count)), own, each.job);
      CHECK_NOTHROW(each.play(job));
    }
  }
}

TEST_SUITE("local") {
  TEST_CASE("the fakes keep the operators' contract") {
    play_cases(fleet::Real::kNone, {ray_job_cases(), ray_cluster_and_service_cases(), batch_job_cases()});
  }

  TEST_CASE("the real Job controller keeps the operators' contract") {
    play_cases(fleet::Real::kJobController, {batch_job_cases()});
  }

  TEST_CASE("the real KubeRay keeps the operators' contract" *
            doctest::skip(fleet::env("KUBERAY_BIN").empty())) {
    play_cases(fleet::Real::kKubeRay, {ray_job_cases(), ray_cluster_and_service_cases()});
  }
}

}  // namespace
}  // namespace rayferry::scenarios
