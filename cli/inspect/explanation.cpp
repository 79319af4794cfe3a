#include "cli/inspect/explanation.h"

#include <fmt/core.h>

#include <algorithm>

#include "adapter/ray/resources.h"
#include "base/text.h"
#include "kube/meta/selector.h"
#include "kueue/names.h"
#include "kueue/workload.h"

namespace rayferry::cli {
namespace {

using enum State;
using namespace dispatcher;

constexpr int kMostLogLines = 10;

const std::string& message_of(const Json& object, std::string_view type) {
  return kube::condition(object, type)["message"].str();
}
const std::string& queue_of(const Json& job) { return kube::label(job, kueue::kQueueLabel); }

std::string kubectl(std::string_view verb, const Json& object) {
  return fmt::format("kubectl {} -n {} {}", verb, kube::ns(object), job_name(object));
}

std::string how_to_read_logs(const Json& job) {
  return fmt::format("rayferry logs -n {} {}", kube::ns(job), job_name(job));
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

// What the job's operator says.
std::string status_line(const Json& job) {
  const Json& status = job["status"];
  std::vector<std::string> parts{status["reason"].str(), status["message"].str()};
  if (parts[1].empty()) parts[1] = message_of(job, "Failed");
  if (parts[1].empty()) parts[1] = adapter::invalidity_of(job);
  std::erase(parts, "");
  // Ray puts the end of the log after the first line.
  return shorten(cut(join(parts, ": "), "\n").first, 300);
}

bool has_succeeded(const Json& job) {
  const Json& status = job["status"];
  if (status["jobDeploymentStatus"])
    return status["jobDeploymentStatus"] == "Complete" && status["jobStatus"] == "SUCCEEDED";
  return !kube::is_true(job, "Failed") && status["phase"] != "Failed";
}

Story ended(const Evidence& e) {
  if (e.kind->is_invalid(e.job)) {
    return {kFailed, status_line(e.job),
            "Its operator will not run it. Correct the spec, and submit it again."};
  }
  const std::string advice =
      e.kind->is_managed(e.job) ? "While its copy is kept: " + how_to_read_logs(e.job) : "";
  if (has_succeeded(e.job)) return {kSucceeded};
  const bool stopped = e.job["status"]["jobStatus"] == "STOPPED";
  Story story{kFailed, stopped ? "it was stopped" : status_line(e.job), advice};
  story.notes = split(cut(e.job["status"]["message"].str(), "\n").second, '\n');
  if (story.notes.size() > kMostLogLines)
    story.notes.erase(story.notes.begin(), story.notes.end() - kMostLogLines);
  return story;
}

Story under_way(const Evidence& e) {
  const Json& status = e.job["status"];
  const std::string& stage = status["jobDeploymentStatus"].str();
  if (stage == "Waiting") {
    return {kStarting,
            past_attempts(e.job).empty() ? "its Ray cluster is up, and waits for a submission"
                                         : "it has a new Ray cluster, which waits for a new submission",
            "Submit to it, and set spec.jobId."};
  }
  const bool cluster_is_down = e.kind->resource == adapter::kRayClusters && status["state"] != "ready";
  if (stage == "Initializing" || stage == "Retrying" || cluster_is_down) {
    return {kStarting, "its Ray cluster is coming up"};
  }
  if (e.kind->is_inactive(e.job)) return {kStarting, "its operator has not started it yet"};
  return {kRunning, "", e.kind->is_managed(e.job) ? how_to_read_logs(e.job) + " -f" : ""};
}

Story waits_for_worker(const std::string& message) {
  Story story{.state = kWaiting, .reason = message, .clusters = parse_cluster_reasons(message)};
  // The second is Kueue's own text.
  if (message.empty() || message.starts_with("Reset to Pending")) {
    story.reason = "the dispatcher has not answered yet";
    story.advice = "If this lasts, ask an admin to run: rayferry doctor";
  } else if (story.clusters.empty() && contains(message, "rayferry.io/")) {
    story.advice = "Check the job's rayferry.io annotations; you can edit them while it waits.";
  } else {
    story.advice =
        "It starts by itself once a worker can take it. If no reason above will pass, ask an admin.";
  }
  return story;
}

Story waits_for_checks(const Json& workload) {
  std::vector<Json> open = checks_of(workload).items();
  std::erase_if(open, [](const Json& check) { return check["state"] == "Ready"; });
  // Ours is the last to turn Ready.
  if (open.size() == 1) return waits_for_worker(open[0]["message"].str());
  std::vector<std::string> parts;
  for (const Json& check : open) {
    const std::string& message = check["message"].str();
    parts.push_back(fmt::format("check {} is {}{}", check["name"].str(), check["state"].str(),
                                message.empty() ? "" : " (" + message + ")"));
  }
  return {kWaiting, open.empty() ? "Kueue is about to admit it" : join(parts, "; "),
          "It goes to a worker once the other admission checks are Ready."};
}

Story waits_for_quota(const Evidence& e) {
  const std::string& message = message_of(e.workload, "QuotaReserved");
  if (kube::condition(e.workload, "Requeued")["status"] == "False" &&
      e.workload["status"]["requeueState"]["requeueAt"]) {
    return {kQueued,
            "it rests until " + e.workload["status"]["requeueState"]["requeueAt"].str() + ": " + message,
            "Nothing: Kueue then queues it again."};
  }
  if (message.empty()) return {kQueued, "it waits its turn in the manager's queue"};
  if (message.starts_with("LocalQueue") && contains(message, "doesn't exist")) {
    return {kStuck, message,
            fmt::format("Set the label {} to one of: kubectl get -n {} localqueues", kueue::kQueueLabel,
                        kube::ns(e.job))};
  }
  const bool never_fits =
      contains(message, "> maximum capacity") || contains(message, "unavailable in ClusterQueue");
  return {kQueued, "on the manager: " + message,
          never_fits ? "It asks for more than its queue can ever give. Ask for less, or use another queue."
                     : "It goes on by itself once the manager's queue has quota for it."};
}

Story deactivated(const Json& workload) {
  std::string why = message_of(workload, "DeactivationTarget");
  if (why.empty() && kube::condition(workload, "Evicted")["reason"].str().starts_with("Deactivated")) {
    why = message_of(workload, "Evicted");
  }
  for (const Json& check : checks_of(workload).items()) {
    if (check["state"] == "Rejected") why = check["message"].str();
  }
  return {kInactive, why.empty() ? "its Workload is deactivated" : why,
          "Remove the cause, and submit it again or run: " + kubectl("patch", workload) +
              R"( --type merge -p '{"spec":{"active":true}}')"};
}

Story without_workload(const Evidence& e) {
  const bool managed = e.kind->is_managed(e.job);
  const std::string hand_over = fmt::format("{}: {}", e.kind->managed_by.str(), adapter::kManagedBy);
  const std::string& noted = kube::annotation(e.job, kWaitsFor);
  const std::string waiting = noted.empty() ? latest_event(e.events, "reason", "Waiting") : noted;
  const std::string warning = latest_event(e.events, "type", "Warning");
  if (managed && !e.kind->host_of(e.job).empty())
    return waits_for_worker(waiting.empty() ? warning : waiting);
  if (queue_of(e.job).empty() && managed) {
    return {kStuck, "it is handed to a dispatcher, but is in no queue",
            fmt::format("Submit it again with the label {}.", kueue::kQueueLabel)};
  }
  if (queue_of(e.job).empty()) {
    return {kLocal, "it has no queue label and no managedBy, so it is left to the manager's own operator",
            fmt::format("To run it on a worker, submit it again with the label {} and {}", kueue::kQueueLabel,
                        hand_over),
            kManagerName};
  }
  if (e.workload_hidden) {
    if (!waiting.empty()) return waits_for_worker(waiting);
    return {kUnknown, "you may not read its Workload", "Ask an admin for Kueue's batch user role."};
  }
  return {kQueued, "Kueue has made no Workload for it" + (warning.empty() ? "" : ": " + warning),
          "If this lasts, ask an admin whether Kueue runs, and manages this kind and namespace."};
}

Story admitted_without_attempt(const Evidence& e) {
  if (!e.kind->is_managed(e.job)) {
    Story story = under_way(e);
    story.cluster = kManagerName;
    story.notes.push_back(fmt::format("It runs on the manager, since {} is not {}.", e.kind->managed_by.str(),
                                      adapter::kManagedBy));
    return story;
  }
  if (!cluster_name(e.workload).empty()) return under_way(e);
  return {kStuck,
          fmt::format("it is handed to a dispatcher, but the queue {} leads to no worker", queue_of(e.job)),
          fmt::format("Submit it again to a queue that does, or without {} to run it on the manager.",
                      e.kind->managed_by.str())};
}

Story story_without_cluster(const Evidence& e, const std::optional<Attempt>& attempt) {
  if (kube::deleting(e.job)) return {kStopping, "it is being deleted"};
  if (e.kind->is_over(e.job)) return ended(e);
  if (is_finished(e.workload)) {
    const Json& finished = kube::condition(e.workload, "Finished");
    return {finished["reason"] == "Succeeded" ? kSucceeded : kFailed, finished["message"].str()};
  }
  if (attempt && attempt->unreachable_since) {
    return {kUnreachable, attempt->awaits,
            fmt::format(
                "Its status may be old. To start it again elsewhere after a while, at the risk of running it "
                "twice: {} --overwrite {}=retry",
                kubectl("annotate", e.job), kOnWorkerLost)};
  }
  if (attempt && !attempt->awaits.empty()) {
    return {kStopping, attempt->ending + "; " + attempt->awaits,
            "It is queued again once that has gone. A pod on a dead node goes only if an admin deletes it "
            "there with --force."};
  }
  if (attempt && !attempt->ending.empty()) {
    return {kStopping, attempt->ending, "Nothing: it can be placed again once its copy has stopped."};
  }
  if (const std::string& held = kube::annotation(e.workload, kHeld); !held.empty()) return {kInactive, held};
  if (e.workload && is_deactivated(e.workload)) return deactivated(e.workload);
  if (is_reserved(e.workload) && is_evicted(e.workload))
    return {kStopping, message_of(e.workload, "Evicted")};
  if (attempt) return under_way(e);
  if (!e.workload) return without_workload(e);
  if (!is_reserved(e.workload)) return waits_for_quota(e);
  if (is_admitted(e.workload)) return admitted_without_attempt(e);
  return waits_for_checks(e.workload);
}

std::string copy_trouble(const adapter::Kind& kind, const Json& copy, WallTime now) {
  if (kube::deleting(copy)) {
    std::vector<std::string> holders;
    for (const Json& finalizer : copy["metadata"]["finalizers"].items()) holders.push_back(finalizer.str());
    return "is being deleted, and waits for " + join(holders, ", ");
  }
  if (kind.is_invalid(copy)) return "is invalid: " + status_line(copy);
  if (kind.is_over(copy)) return "has finished, and the manager has not heard yet";
  const std::string age = format_age(now - kube::created(copy));
  if (copy["status"].members().empty())
    return "is " + age + " old, and the worker's operator has given it no status";
  if (kind.is_suspended(copy)) return "is " + age + " old, and the worker's Kueue holds it suspended";
  return {};
}

}  // namespace

Cell cell_of(State state) {
  switch (state) {
    case kLocal:
      return "Local";
    case kQueued:
      return {"Queued", Tone::kWarning};
    case kWaiting:
      return {"Waiting", Tone::kWarning};
    case kStarting:
      return {"Starting", Tone::kGood};
    case kRunning:
      return {"Running", Tone::kGood};
    case kUnreachable:
      return {"Unreachable", Tone::kBad};
    case kStopping:
      return {"Stopping", Tone::kWarning};
    case kSucceeded:
      return "Succeeded";
    case kFailed:
      return {"Failed", Tone::kBad};
    case kInactive:
      return {"Inactive", Tone::kBad};
    case kStuck:
      return {"Stuck", Tone::kBad};
    case kUnknown:
      break;
  }
  return "Unknown";
}

Story story_of(const Evidence& evidence) {
  const auto attempt = attempt_of(evidence.job);
  Story story = story_without_cluster(evidence, attempt);
  const bool ran = story.state == kSucceeded || story.state == kFailed;
  if (attempt) story.cluster = attempt->cluster;
  if (story.cluster.empty()) story.cluster = cluster_name(evidence.workload);
  if (story.cluster.empty() && ran && !evidence.kind->is_managed(evidence.job)) story.cluster = kManagerName;
  for (const Json& check : checks_of(evidence.workload).items()) {
    // What the dispatcher says of an attempt, beyond that it has begun or ended.
    const std::string& message = check["message"].str();
    if (attempt && !ran && contains(message, attempt->cluster) && !message.starts_with("The "))
      story.notes.push_back(message);
  }
  return story;
}

Story with_live_view(Story story, const Situation& situation, const Plan& plan) {
  if (story.state == kWaiting && plan.standing.phase == Phase::kWaiting) {
    // Only the controller knows its own setbacks and network, so its reasons are never replaced.
    if (story.clusters.empty()) story.clusters = plan.standing.clusters;
    if (plan.standing.cause == "Offered")
      story.notes.emplace_back(
          "Seen from here, a worker could take it now. If this lasts, run: rayferry doctor");
  }
  if (!story.cluster.empty() && story.cluster != kManagerName) {
    const Cluster& worker = *situation.cluster(story.cluster);
    if (!worker.active())
      story.notes.push_back(story.cluster + " cannot be seen from here: " + worker.health.message);
  }
  for (const Copy& copy : situation.copies) {
    if (copy.is_workload() || situation.kind == nullptr) continue;
    const std::string trouble = copy_trouble(*situation.kind, copy.object, situation.wall);
    if (!trouble.empty())
      story.notes.push_back(fmt::format("Its copy on {} {}.", copy.cluster->name, trouble));
  }
  return story;
}

Json to_json(const Evidence& evidence, const Story& story) {
  return Json::object({{"kind", evidence.kind->name()},
                       {"namespace", kube::ns(evidence.job)},
                       {"name", kube::name(evidence.job)},
                       {"created", format_time(kube::created(evidence.job))},
                       {"queue", queue_of(evidence.job)},
                       {"cluster", story.cluster},
                       {"state", cell_of(story.state).text},
                       {"reason", story.reason}});
}

ClusterReasons parse_cluster_reasons(const std::string& message) {
  std::vector<std::pair<std::vector<std::string>, std::string>> groups;
  for (const std::string& piece : split(message, ';')) {
    const auto [head, reason] = cut(piece, ": ");
    const auto [listed, more] = cut(head, " and ");
    auto names = split(listed, ',');
    if (!reason.empty() && !names.empty() && std::ranges::all_of(names, kube::is_object_name) &&
        (more.empty() || more.ends_with(" more"))) {
      if (!more.empty()) names.emplace_back(more);
      groups.emplace_back(names, reason);
    } else if (groups.empty()) {
      return {};
    } else {
      groups.back().second += "; " + piece;
    }
  }
  ClusterReasons reasons;
  for (const auto& [names, reason] : groups) {
    for (const std::string& name : names) reasons.emplace_back(name, reason);
  }
  return reasons;
}

std::string job_name(const Json& job) { return lower(job["kind"].str()) + "/" + kube::name(job); }

Json workload_of(const Json& job, const std::vector<Json>& workloads) {
  Json newest;
  for (const Json& workload : workloads) {
    if (kube::controller(workload)["uid"] != kube::uid(job)) continue;
    if (!newest || kube::created(workload) > kube::created(newest)) newest = workload;
  }
  return newest;
}

std::string pod_trouble(const Json& pod) {
  if (kube::condition(pod, "PodScheduled")["status"] == "False") return message_of(pod, "PodScheduled");
  for (const char* containers : {"initContainerStatuses", "containerStatuses"}) {
    for (const Json& container : pod["status"][containers].items()) {
      const Json& waiting = container["state"]["waiting"];
      if (waiting["message"]) return waiting["reason"].str() + ": " + waiting["message"].str();
    }
  }
  return {};
}

}  // namespace rayferry::cli
