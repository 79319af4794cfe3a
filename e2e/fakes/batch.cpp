#include "e2e/fakes/jobs.h"
#include "e2e/fakes/operate.h"

namespace rayferry::fakes {
namespace {

enum class Phase { kSuspended, kStarting, kRunning, kSucceeding, kFailing, kSucceeded, kFailed };

// A batch Job's conditions have no observedGeneration.
Json flagged(Json job, const kube::Condition& condition, WallTime now) {
  if (kube::is_true(job, condition.type) == condition.status) return job;
  job = kube::with_condition(job, condition, now);
  for (Json& each : job.edit({"status", "conditions"}).edit_items()) each.erase("observedGeneration");
  return job;
}

Json job_in(Phase phase, Json job, WallTime now) {
  const std::int64_t pods = parallel_pods(job["spec"]);
  const std::int64_t completions = job["spec"]["completions"].integer(pods);
  const bool suspended = phase == Phase::kSuspended;
  job = flagged(job,
                {"Suspended", suspended, suspended ? "JobSuspended" : "JobResumed",
                 suspended ? "Job suspended" : "Job resumed"},
                now);
  Json& status = job.edit("status");
  status.erase("active").set("ready", phase == Phase::kRunning ? pods : 0).set("terminating", 0);
  if (suspended) return job;
  if (!status["startTime"]) status.set("startTime", format_time(now));
  if (phase == Phase::kSucceeding || phase == Phase::kFailing) status.set("terminating", 1);
  if (phase == Phase::kSucceeded) status.set("completionTime", format_time(now));
  if (phase == Phase::kSucceeding || phase == Phase::kSucceeded) {
    status.set("succeeded", completions);
    kube::Condition success{"SuccessCriteriaMet", true, "CompletionsReached",
                            "Reached expected number of succeeded pods"};
    job = flagged(job, success, now);
    success.type = "Complete";
    return phase == Phase::kSucceeded ? flagged(job, success, now) : job;
  }
  if (phase == Phase::kFailing || phase == Phase::kFailed) {
    status.set("failed", pods);
    kube::Condition failure{"FailureTarget", true, "BackoffLimitExceeded",
                            "Job has reached the specified backoff limit"};
    job = flagged(job, failure, now);
    failure.type = "Failed";
    return phase == Phase::kFailed ? flagged(job, failure, now) : job;
  }
  if (pods > 0) status.set("active", pods);
  return job;
}

Json job_set_in(Phase phase, Json set, WallTime now) {
  Json parts = Json::array();
  for (const Json& part : set["spec"]["replicatedJobs"].items()) {
    const auto count = [&](bool applies) { return applies ? part["replicas"].integer(1) : 0; };
    parts.push(Json::object({{"active", count(phase == Phase::kStarting || phase == Phase::kRunning)},
                             {"failed", count(phase == Phase::kFailed)},
                             {"name", part["name"]},
                             {"ready", count(phase == Phase::kRunning)},
                             {"succeeded", count(phase == Phase::kSucceeded)},
                             {"suspended", count(phase == Phase::kSuspended)}}));
  }
  set.set({"status", "replicatedJobsStatus"}, parts);
  const bool suspended = phase == Phase::kSuspended;
  set = flagged(set, {"Suspended", suspended, suspended ? "SuspendedJobs" : "ResumeJobs"}, now);
  if (phase != Phase::kSucceeded && phase != Phase::kFailed) return set;
  const kube::Condition end =
      phase == Phase::kFailed
          ? kube::Condition{"Failed", true, "FailedJobs", "jobset failed"}
          : kube::Condition{"Completed", true, "AllJobsCompleted", "jobset completed successfully"};
  return flagged(set.set({"status", "terminalState"}, end.type), end, now);
}

}  // namespace

Operation operate_batch(const Json& job, const Program& program, WallTime now) {
  const kube::Resource& kind = *job_kind(job["kind"].str());
  if (ending(job)) {
    if (!job["spec"]["ttlSecondsAfterFinished"] || kube::deleting(job)) return {};
    kube::Request deletion = kube::remove(kind, job);
    deletion.body.set("propagationPolicy", "Foreground");
    return {false,
            after_ttl(job, job["status"]["conditions"].items().back()["lastTransitionTime"], deletion, now)};
  }
  Phase phase = Phase::kRunning;
  if (program.exit && program.finishing && kind == kube::kBatchJobs) {
    phase = program.exit->outcome == Outcome::kSucceeded ? Phase::kSucceeding : Phase::kFailing;
  } else if (program.exit) {
    phase = program.exit->outcome == Outcome::kSucceeded ? Phase::kSucceeded : Phase::kFailed;
  } else if (kube::deleting(job) || (is_suspended(job) && held_at(job, "Suspending"))) {
    // While a finalizer keeps a deleted Job, its pods run on, and none is made or removed.
    return {program.started};
  } else if (is_suspended(job)) {
    phase = Phase::kSuspended;
  } else if (held_at(job, "Initializing") && !program.started) {
    phase = Phase::kStarting;
  }
  const Json next = kind == kJobSets ? job_set_in(phase, job, now) : job_in(phase, job, now);
  return {phase != Phase::kSuspended && phase != Phase::kStarting, save_status(kind, job, next)};
}

}  // namespace rayferry::fakes
