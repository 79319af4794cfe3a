#include "cli/inspect/explanation.h"

#include "adapter/ray/job.h"
#include "adapter/startup.h"
#include "dispatcher/model/job_settings.h"
#include "dispatcher/model/record.h"
#include "dispatcher/reason/reasons.h"
#include "dispatcher/reconcile/decide.h"

namespace rayferry::cli {
namespace {

using enum State;
using namespace dispatcher;
using adapter::Stage;

constexpr int kMaxLogLines = 10;
constexpr std::size_t kMaxReasonBytes = 300;
constexpr const char* kEditAnnotations =
    "Check the job's rayferry.io annotations; you can edit them while it waits.";

const std::string& queue_of(const Json& job) { return kube::label(job, kueue::kQueueLabel); }

std::string command_for(std::string_view command, const Json& object) {
  return fmt::format("{} -n {} {}", command, kube::ns(object), job_name(object));
}

// Users may not change a Workload, and nobody can change managedBy, so most remedies need a new job.
std::string rerun_of(const Json& job) { return command_for("rayferry rerun", job); }

std::string move_to_another_queue(const Json& job) {
  return fmt::format("Pick a queue from 'rayferry queues -n {}', and run: {} --queue QUEUE", kube::ns(job),
                     rerun_of(job));
}

std::string fit_the_queue(const Json& job) {
  return fmt::format(
      "Submit it again in a size and for nodes that its queue can reach: rayferry queues -n {}",
      kube::ns(job));
}

std::string latest_event(const std::vector<Json>& events, std::string_view field, std::string_view value) {
  std::pair<WallTime, std::string> latest;
  for (const Json& event : events) {
    if (event[field].str() != value) continue;
    for (const Json& time :
         {event["eventTime"], event["lastTimestamp"], event["series"]["lastObservedTime"]}) {
      const auto seen = parse_time(time.str());
      if (seen && *seen >= latest.first) latest = {*seen, event["message"].str()};
    }
  }
  return latest.second;
}

// Returns the first line of what the job's operator says. Any further lines are the end of the job's log.
std::string status_line(const Json& job) {
  std::vector<std::string> parts{job["status"]["reason"].str(), job["status"]["message"].str()};
  if (parts[1].empty()) parts[1] = kube::condition(job, "Failed")["message"].str();
  if (parts[1].empty()) parts[1] = adapter::invalidity_of(job);
  std::erase(parts, "");
  return shorten(cut(join(parts, ": "), "\n").first, kMaxReasonBytes);
}

Explanation explain_ended(const JobObjects& o) {
  if (o.kind->is_invalid(o.job))
    return {kFailed, status_line(o.job),
            "Its operator will not run it. Correct the spec, and submit it again."};
  const Stage stage = o.kind->stage_of(o.job);
  if (stage == Stage::kSucceeded) return {kSucceeded};
  Explanation failed{kFailed, stage == Stage::kStopped
                                  ? "it was stopped"
                                  : shorten(adapter::exception_in_status(o.job), kMaxReasonBytes)};
  if (failed.reason.empty()) failed.reason = status_line(o.job);
  failed.notes = split(cut(o.job["status"]["message"].str(), "\n").second, '\n');
  if (failed.notes.size() > kMaxLogLines)
    failed.notes.erase(failed.notes.begin(), failed.notes.end() - kMaxLogLines);
  return failed;
}

Explanation explain_trouble(const JobObjects& o, const std::string& trouble) {
  if (adapter::start_of(*o.kind, o.job, o.workload.had_ready_pods()) == adapter::Start::kStarted)
    return {kRunning, trouble};
  return {kStarting, trouble,
          "If the cause lies in the job, correct it and submit it again. Otherwise it starts once the cause "
          "has gone, or tries another worker."};
}

Explanation explain_started(const JobObjects& o) {
  if (const auto attempt = attempt_of(o.job); attempt && !attempt->trouble.empty())
    return explain_trouble(o, attempt->trouble);
  if (const auto refusal = adapter::refusal_of_pods(o.job, {}))
    return explain_trouble(o, "its pods cannot be created: " + shorten(refusal->words, kMaxReasonBytes));
  const Stage stage = o.kind->stage_of(o.job);
  if (stage == Stage::kSuspending) return {kStarting, "its operator is suspending it, so nothing of it runs"};
  if (stage == Stage::kAwaitsSubmission) {
    return {kStarting,
            past_attempts(o.job).empty() ? "its Ray cluster is up, and waits for a submission"
                                         : "it has a new Ray cluster, which waits for a new submission",
            "Submit to it, and set spec.jobId."};
  }
  if (stage == Stage::kClusterStarting) return {kStarting, "its Ray cluster is coming up"};
  if (o.kind->is_inactive(o.job)) return {kStarting, "its operator has not started it yet"};
  return {kRunning, "", o.kind->is_managed(o.job) ? command_for("rayferry logs", o.job) + " -f" : ""};
}

// The message is the dispatcher's, and is empty if that has said nothing.
Explanation explain_wait_for_worker(const Json& job, const std::string& message) {
  if (message.empty())
    return {kWaiting, "the dispatcher has not answered yet",
            "If this lasts, ask an admin to run: rayferry doctor"};
  const WorkerReasons workers = parse_summary(message);
  // A message that is not about single workers names this annotation if editing it would end the wait.
  if (workers.empty() && (JobSettings::of(job).error || contains(message, kClusters)))
    return {kWaiting, message, kEditAnnotations};
  return {.state = kWaiting,
          .reason = message,
          .advice =
              "It starts by itself once a worker can take it. If none of these reasons is temporary, ask an "
              "admin.",
          .workers = workers};
}

Explanation explain_checks(const JobObjects& o) {
  std::vector<kueue::Check> open = o.workload.checks();
  std::erase_if(open, [](const kueue::Check& check) { return check.is(kueue::CheckState::kReady); });
  // Our check is the last to turn Ready.
  if (open.size() == 1) return explain_wait_for_worker(o.job, open[0].was_reset() ? "" : open[0].message());
  std::vector<std::string> parts;
  parts.reserve(open.size());
  for (const kueue::Check& check : open)
    parts.push_back("check " + check.name() + " is " + check.state_name() +
                    (check.message().empty() ? "" : " (" + check.message() + ")"));
  return {kWaiting, open.empty() ? "Kueue is about to admit it" : join(parts, "; "),
          "It goes to a worker once the other admission checks are Ready."};
}

Explanation explain_queued(const JobObjects& o) {
  const std::string& message = o.workload.message(kueue::Condition::kQuotaReserved);
  if (o.workload.is_backing_off()) {
    return {kQueued, "Kueue holds it back until " + format_time(*o.workload.requeue_time()) + ": " + message,
            "There is nothing to do. Kueue will queue it again."};
  }
  if (message.empty()) return {kQueued, "it waits its turn in the manager's queue"};
  if (o.workload.is_in_missing_queue()) return {kStuck, message, move_to_another_queue(o.job)};
  if (o.workload.can_never_fit()) return {kStuck, "on the manager: " + message, fit_the_queue(o.job)};
  return {kQueued, "on the manager: " + message,
          "It goes on by itself once the manager's queue has quota for it."};
}

Explanation explain_held(const JobObjects& o, const std::string& why) {
  if (kube::annotation(o.workload, kStuckAnnotation).empty()) return {kInactive, why};
  if (JobSettings::of(o.job).error || contains(why, kClusters) || contains(why, kClusterSelector))
    return {kStuck, why, kEditAnnotations};
  const Json demand = Json::parse(kube::annotation(o.workload, kDemand)).value_or(Json());
  if (demand["denials"] || (!contains(why, "quota") && !contains(why, "flavor"))) {
    return {kStuck, why,
            "It runs by itself once that has been put right. 'rayferry doctor' checks the workers, and "
            "'rayferry sync-queues' creates the queues that workers lack."};
  }
  return {kStuck, why, "It runs by itself if the fleet grows. " + fit_the_queue(o.job)};
}

Explanation explain_deactivated(const JobObjects& o) {
  if (const std::string& held = kube::annotation(o.workload, kHeld); !held.empty())
    return explain_held(o, held);
  const std::string why = o.workload.deactivation_message();
  // A rerun has the same spec, so it cannot mend a mistyped image.
  if (contains(why, "could not start")) {
    return {kInactive, why,
            "If the job is wrong, correct it and submit it again. If the workers lacked something, run: " +
                rerun_of(o.job)};
  }
  return {kInactive, why.empty() ? "its Workload is deactivated" : why,
          (was_rejected_as_unmanaged(o) ? "Have it created again with that field: "
                                        : "Remove the cause, and then run: ") +
              rerun_of(o.job)};
}

Explanation explain_without_workload(const JobObjects& o) {
  const bool managed = o.kind->is_managed(o.job);
  const std::string& noted = kube::annotation(o.job, kWaitsFor);
  const std::string waiting = noted.empty() ? latest_event(o.events, "reason", "Waiting") : noted;
  const std::string warning = latest_event(o.events, "type", "Warning");
  if (managed && !o.kind->host_of(o.job).empty())
    return explain_wait_for_worker(o.job, waiting.empty() ? warning : waiting);
  if (queue_of(o.job).empty() && managed)
    return {kStuck, "it is handed to a dispatcher, but is in no queue", move_to_another_queue(o.job)};
  if (queue_of(o.job).empty()) {
    return {kLocal, "it has no queue label and no managedBy, so it is left to the manager's own operator",
            fmt::format("To run it on a worker, submit it again with the label {} and {}: {}",
                        kueue::kQueueLabel, o.kind->managed_by.str(), adapter::kManagedBy),
            kManagerName};
  }
  if (o.workload_hidden && !waiting.empty()) return explain_wait_for_worker(o.job, waiting);
  if (o.workload_hidden)
    return {kUnknown, "you may not read its Workload", "Ask an admin for Kueue's batch user role."};
  const std::string& priority = kube::label(o.job, kueue::kPriorityClassLabel);
  return {
      kQueued, "Kueue has made no Workload for it" + (warning.empty() ? "" : ": " + warning),
      fmt::format("If this lasts, ask an admin whether {}Kueue runs, and manages this kind and namespace.",
                  priority.empty() ? "" : "the WorkloadPriorityClass " + priority + " exists, and whether ")};
}

Explanation explain_admitted_without_attempt(const JobObjects& o) {
  const std::string field = o.kind->managed_by.str();
  if (o.kind->is_managed(o.job) && o.workload.cluster_name().empty()) {
    return {kStuck,
            fmt::format("it is handed to a dispatcher, but the queue {} leads to no worker", queue_of(o.job)),
            move_to_another_queue(o.job)};
  }
  Explanation started = explain_started(o);
  if (o.kind->is_managed(o.job)) return started;
  started.cluster = kManagerName;
  started.notes.push_back(
      fmt::format("It runs on the manager, since {} is not {}.", field, adapter::kManagedBy));
  return started;
}

// Returns nothing for an attempt that goes on, since the job's own status then tells more.
std::optional<Explanation> explain_attempt(const JobObjects& o, const Attempt& attempt) {
  const AttemptState state = state_of(attempt, recorded_copy_state(attempt, !o.kind->is_inactive(o.job)));
  if (state == AttemptState::kUnreachable) {
    return Explanation{kUnreachable, attempt.awaits,
                       fmt::format("Its status may be old. To start it again elsewhere after a while, at the "
                                   "risk of running it twice: {} --overwrite {}=retry",
                                   command_for("kubectl annotate", o.job), kOnWorkerLost)};
  }
  if (state != AttemptState::kStopping && state != AttemptState::kCleaningUp) return std::nullopt;
  if (attempt.awaits.empty())
    return Explanation{kStopping, attempt.termination->message,
                       "There is nothing to do. It can be placed again once its copy has stopped."};
  return Explanation{
      kStopping, attempt.termination->message + "; " + attempt.awaits,
      "It is queued again once nothing of it is left there. A pod on a dead node goes only if an admin "
      "deletes it there with --force."};
}

Explanation explain_state(const JobObjects& o, const std::optional<Attempt>& attempt) {
  const kueue::Workload& workload = o.workload;
  if (kube::deleting(o.job)) return {kStopping, "it is being deleted"};
  if (o.kind->is_over(o.job)) return explain_ended(o);
  if (workload.is_finished())
    return {workload.has_succeeded() ? kSucceeded : kFailed, workload.message(kueue::Condition::kFinished)};
  if (const auto held_up = attempt ? explain_attempt(o, *attempt) : std::nullopt) return *held_up;
  if (workload.is_deactivated() && attempt)
    return {kStopping, "its Workload is deactivated, and its copy has not been stopped yet",
            "If this lasts, ask an admin to run: rayferry doctor"};
  if (workload.is_deactivated()) return explain_deactivated(o);
  if (workload.has_reservation() && workload.is_evicted())
    return {kStopping, workload.message(kueue::Condition::kEvicted)};
  if (attempt) return explain_started(o);
  if (!workload) return explain_without_workload(o);
  if (!workload.has_reservation()) return explain_queued(o);
  return workload.is_admitted() ? explain_admitted_without_attempt(o) : explain_checks(o);
}

std::string copy_trouble(const adapter::Kind& kind, const Json& copy, WallTime now) {
  if (kube::deleting(copy))
    return "is being deleted, and waits for " + join(kueue::strings_in(copy["metadata"]["finalizers"]), ", ");
  if (kind.is_invalid(copy)) return "is invalid: " + status_line(copy);
  if (kind.is_over(copy)) return "has finished, and the manager has not heard yet";
  const std::string age = format_age(now - kube::created(copy));
  if (copy["status"].members().empty())
    return "is " + age + " old, and the worker's operator has given it no status";
  return kind.is_suspended(copy) ? "is " + age + " old, and the worker's Kueue holds it suspended" : "";
}

}  // namespace

Cell cell_of(State state) {
  static const std::map<State, Cell> cells{{kLocal, "Local"},
                                           {kQueued, {"Queued", Tone::kWarning}},
                                           {kWaiting, {"Waiting", Tone::kWarning}},
                                           {kStarting, {"Starting", Tone::kGood}},
                                           {kRunning, {"Running", Tone::kGood}},
                                           {kUnreachable, {"Unreachable", Tone::kBad}},
                                           {kStopping, {"Stopping", Tone::kWarning}},
                                           {kSucceeded, "Succeeded"},
                                           {kFailed, {"Failed", Tone::kBad}},
                                           {kInactive, {"Inactive", Tone::kBad}},
                                           {kStuck, {"Stuck", Tone::kBad}},
                                           {kUnknown, "Unknown"}};
  return cells.at(state);
}

Explanation explanation_of(const JobObjects& objects) {
  const auto attempt = attempt_of(objects.job);
  Explanation result = explain_state(objects, attempt);
  const bool has_ended = result.state == kSucceeded || result.state == kFailed;
  if (attempt) result.cluster = attempt->cluster;
  if (result.cluster.empty()) result.cluster = objects.workload.cluster_name();
  if (result.cluster.empty() && has_ended && !objects.kind->is_managed(objects.job))
    result.cluster = kManagerName;
  if (!attempt || has_ended) return result;
  if (const kueue::Workload& next = objects.next_slice; next && objects.workload.has_reservation())
    result.notes.push_back("its new pods wait for quota on the manager: " +
                           next.message(kueue::Condition::kQuotaReserved));
  // This passes on what the dispatcher says about the attempt's worker, beyond that the attempt has begun or
  // ended.
  for (const kueue::Check& check : objects.workload.checks()) {
    const bool is_routine =
        check.is(kueue::CheckState::kRetry) || check.message().ends_with(in_quotes(result.cluster));
    if (!is_routine && contains(check.message(), result.cluster)) result.notes.push_back(check.message());
  }
  return result;
}

Explanation with_live_view(Explanation result, const Observed& observed) {
  if (const JobStatus status = decide(observed).status; result.state == kWaiting && status.waiting) {
    // Only the controller knows its own failed requests and its own network, so its reasons are never
    // replaced.
    if (result.workers.empty()) result.workers = status.workers;
    const bool looks_possible = status.reason.is(reason::kOffered) || status.reason.is(reason::kAboutToStart);
    if (looks_possible && !contains(result.reason, reason::kOfferRefused(std::string()).message))
      result.notes.emplace_back(
          "Seen from here, a worker could take it now. If this lasts, run: rayferry doctor");
  }
  if (!result.cluster.empty() && result.cluster != kManagerName) {
    const Cluster& worker = *observed.cluster(result.cluster);
    if (!worker.active())
      result.notes.push_back(result.cluster + " cannot be seen from here: " + worker.health.message);
  }
  for (const Copy& copy : observed.copies) {
    if (copy.is_workload() || observed.kind == nullptr) continue;
    const std::string trouble = copy_trouble(*observed.kind, copy.object, observed.wall);
    if (!trouble.empty())
      result.notes.push_back(fmt::format("Its copy on {} {}.", copy.cluster->name, trouble));
  }
  return result;
}

Json to_json(const JobObjects& objects, const Explanation& explanation) {
  return Json::object({{"kind", objects.kind->name()},
                       {"namespace", kube::ns(objects.job)},
                       {"name", kube::name(objects.job)},
                       {"created", format_time(kube::created(objects.job))},
                       {"queue", queue_of(objects.job)},
                       {"cluster", explanation.cluster},
                       {"state", cell_of(explanation.state).text},
                       {"reason", explanation.reason}});
}

std::string job_name(const Json& job) { return lower(job["kind"].str()) + "/" + kube::name(job); }

JobObjects objects_of(const adapter::Kind& kind, const Json& job, const std::vector<Json>& workloads,
                      bool workloads_hidden, std::vector<Json> events) {
  JobObjects objects{&kind, job, {}, workloads_hidden, std::move(events)};
  for (const Json& object : workloads) {
    const kueue::Workload workload(object);
    if (kube::controller(workload)["uid"] != kube::uid(job)) continue;
    if (workload.supersedes(objects.workload)) objects.workload = workload;
    if (workload.is_replacement() && !workload.has_reservation() && !workload.is_finished())
      objects.next_slice = workload;
  }
  return objects;
}

bool was_rejected_as_unmanaged(const JobObjects& objects) {
  return !objects.kind->is_managed(objects.job) &&
         contains(objects.workload.deactivation_message(), adapter::kManagedBy);
}

}  // namespace rayferry::cli
