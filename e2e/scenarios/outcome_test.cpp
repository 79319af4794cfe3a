#include "e2e/harness/steps.h"

#include "adapter/ray/resources.h"
#include "kueue/names.h"

// A job whose outcome is decided, or whose time is up, never runs again.
namespace rayferry::scenarios {
namespace {

std::string result(const Scenario& s, const Json& job) {
  return kube::condition(s.workload(job), "Finished")["reason"].str();
}

bool shows_outcome(const Json& job) {
  const Json& status = job["status"]["jobStatus"];
  return status == "SUCCEEDED" || status == "FAILED" || kube::is_true(job, "FailureTarget") ||
         kube::is_true(job, "SuccessCriteriaMet");
}

TEST_SUITE("local") {
  TEST_CASE("a job that is preempted between its outcome and its end keeps that outcome") {
    const Scenario s({.manager = {.cpu = "6", .preempts = true}, .workers = {"w1"}});
    std::vector<std::pair<Json, std::string>> jobs;
    for (const kube::Resource& kind : {adapter::kRayJobs, kube::kBatchJobs}) {
      for (const auto& [outcome, reason] : {std::pair{"succeed", "Succeeded"}, {"fail", "Failed"}}) {
        Json job = s.job(
            {.name = lower(kind.kind) + "-" + outcome, .annotations = Json().set(fakes::kHold, "Finishing")},
            kind);
        kind == adapter::kRayJobs ? job.set({"spec", "submissionMode"}, "K8sJobMode")
                                  : job.set({"spec", "backoffLimit"}, 0);
        job = s.manager.create(job);
        EVENTUALLY(runs_after(s, job, "w1"));
        finish(s.w1, job, outcome);
        jobs.emplace_back(job, reason);
      }
    }
    for (const auto& entry : jobs) {
      EVENTUALLY(shows_outcome(on(s.manager, entry.first)));
      REQUIRE_FALSE(fakes::ending(on(s.manager, entry.first)));
    }

    s.manager.create(fakes::priority_class(s.id, 100));
    const Json urgent = s.submit({.name = "urgent", .cpu = "6", .priority_class = s.id});
    EVENTUALLY(runs_after(s, urgent, "w1"));
    finish(s.w1, urgent);
    for (const auto& entry : jobs) {
      INFO(kube::name(entry.first));
      EVENTUALLY(result(s, entry.first) == entry.second);
      CHECK(fakes::ending(on(s.manager, entry.first)));
      CHECK(s.starts(entry.first) == "w1");
    }
  }

  TEST_CASE("a job does not start again when the worker's Kueue is the first to notice its time limit") {
    const Scenario s({.workers = {"w1"}});
    const Json job = s.manager.create(s.job().set({"metadata", "labels", fakes::kTimeLimitLabel}, "3600"));
    running(s, job);
    s.w1.patch_status(kueue::kWorkloads, kube::name(s.workload(job)),
                      Json().set("accumulatedPastExecutionTimeSeconds", 3600));

    EVENTUALLY(s.workload(job)["spec"]["active"] == false && gone_from(s, s.w1, job) && !reserved(s, job));
    CHECK(contains(s.cli({"explain", "job", "-n", s.id}).out, "maximum execution time"));
    CHECK(s.starts(job) == "w1");
  }
}

TEST_SUITE("real-kueue") {
  TEST_CASE("a failure message with control characters holds no quota on either side") {
    const Scenario s({.workers = {"w1"}});
    const Json job = s.submit();
    running(s, job);
    s.w1.patch_status(adapter::kRayJobs, "job", R"({"jobDeploymentStatus": "Failed", "jobStatus": "FAILED",
      "message": "\u001b[31mboom\u0007\u009b\u007f"})"_json);

    EVENTUALLY(result(s, job) == "Failed");
    CHECK(contains(on(s.manager, job)["status"]["message"].str(), "boom"));
    EVENTUALLY(s.w1.get(kueue::kClusterQueues, s.id)["status"]["reservingWorkloads"] == 0);
  }
}

}  // namespace
}  // namespace rayferry::scenarios
