#include <algorithm>
#include <array>

#include "adapter/built_in.h"
#include "base/text.h"
#include "kube/meta/object.h"
#include "kueue/names.h"

namespace rayferry::adapter {
namespace {

// Each of the two fields is a list such as "0,2-3".
std::int64_t ended_indexes(const Json& status) {
  std::int64_t count = 0;
  for (const std::string& range :
       split(status["completedIndexes"].str() + "," + status["failedIndexes"].str(), ',')) {
    const auto [first, last] = cut(range, "-");
    const auto index = [](std::string_view text) {
      return std::clamp<std::int64_t>(parse_integer(text).value_or(0), 0, INT32_MAX);
    };
    count += last.empty() ? 1 : index(last) - index(first) + 1;
  }
  return count;
}

// The API server checks each change to a Job's status as if one controller had made them all.
Json fit_job_status(const Json& job, const Json& copy, WallTime now) {
  const bool suspended = job["spec"]["suspend"].boolean();
  const bool over = kube::is_true(copy, "Complete") || kube::is_true(copy, "Failed");
  Json status = copy["status"];
  if (suspended && !over && !copy["spec"]["suspend"].boolean()) {
    // With a start time, Kueue could no longer edit the template, which it must to resume the Job.
    if (kube::is_true(job, "Suspended")) return job["status"];
    const kube::Condition waiting{"Suspended", true, "Dispatched", "Waits for Kueue to resume it"};
    return FieldPath("status.conditions.*.observedGeneration")
        .replaced(kube::with_condition(job, waiting, now), nullptr)["status"];
  }
  const Json& earlier = job["status"];
  if (!suspended && earlier["startTime"]) status.set("startTime", earlier["startTime"]);
  // Kueue has taken back the quota of pods that have ended, and gets stuck if it is shown fewer.
  if (!over && (earlier["succeeded"].integer() > status["succeeded"].integer() ||
                ended_indexes(earlier) > ended_indexes(status))) {
    for (const char* indexes : {"completedIndexes", "failedIndexes"})
      earlier[indexes] ? status.set(indexes, earlier[indexes]) : status.erase(indexes);
  }
  for (const char* counter : {"failed", "succeeded"}) {
    if (earlier[counter].integer() > status[counter].integer()) status.set(counter, earlier[counter]);
  }
  return status;
}

// The Job controller names the outcome first, and the final condition only once all pods have ended.
Json conclude_job(Json job, WallTime now) {
  const bool failed = kube::is_true(job, "FailureTarget");
  if (!failed && !kube::is_true(job, "SuccessCriteriaMet")) return {};
  Json outcome = kube::condition(job, failed ? "FailureTarget" : "SuccessCriteriaMet");
  outcome.set("type", failed ? "Failed" : "Complete").set("lastTransitionTime", format_time(now));

  // The API server accepts a finished Job only with a start time, and with all its pods counted and gone.
  Json& status = job.edit("status");
  for (const char* counter : {"succeeded", "failed"}) {
    const auto uncounted = std::ssize(status["uncountedTerminatedPods"][counter].items());
    if (uncounted > 0) status.set(counter, status[counter].integer() + uncounted);
  }
  status.erase("uncountedTerminatedPods").erase("active").set("ready", 0).set("terminating", 0);
  const WallTime start = parse_time(status["startTime"].str()).value_or(now);
  status.set("startTime", format_time(start));
  if (!failed) status.set("completionTime", format_time(std::max(start, now)));
  status.edit("conditions").push(std::move(outcome));
  return job;
}

// This is Kueue's partial admission.
Json resize_job(Json job, std::int64_t pods) {
  const auto minimum = parse_integer(kube::annotation(job, kueue::kMinParallelism));
  if (!minimum) return {};
  job.set({"spec", "parallelism"}, pods);
  const std::string follow = lower(kube::annotation(job, kueue::kCompletionsEqualParallelism));
  if (follow == "true" || follow == "t" || follow == "1") job.set({"spec", "completions"}, pods);
  return *minimum < pods ? job : job.erase({"metadata", "annotations", kueue::kMinParallelism});
}

Start start_of_job(const Json& job) {
  const auto counts_pods = [&](const char* field) { return job["status"][field].integer() > 0; };
  return std::ranges::any_of(std::array{"ready", "succeeded", "failed"}, counts_pods) ? Start::kStarted
                                                                                      : Start::kAskPods;
}

}  // namespace

Kind batch_job() {
  return {
      .resource = kube::kBatchJobs,
      .inactive = {{"status.active", 0}, {"status.ready", 0}},
      .finished = conditions({"Complete", "Failed"}),
      .dropped = {"spec.ttlSecondsAfterFinished"},
      .generated = {"spec.selector", "spec.manualSelector", "spec.template.metadata.labels.controller-uid",
                    "spec.template.metadata.labels.job-name",
                    R"(spec.template.metadata.labels.batch\.kubernetes\.io/controller-uid)",
                    R"(spec.template.metadata.labels.batch\.kubernetes\.io/job-name)"},
      .can_be_elastic = true,
      .fit_status = fit_job_status,
      .conclude = conclude_job,
      .resize = resize_job,
      .start = start_of_job,
  };
}

}  // namespace rayferry::adapter
