#include "adapter/startup.h"

#include <fmt/core.h>

#include <algorithm>

#include "adapter/ray/dashboard.h"
#include "adapter/ray/startup.h"
#include "base/text.h"
#include "kube/meta/object.h"
#include "kueue/names.h"

namespace rayferry::adapter {
namespace {

// A container that runs again after fewer restarts than this may well succeed.
constexpr int kRestartsOfALoop = 3;

bool is_setting_up(const Json& container) {
  const Json& reason = container["state"]["waiting"]["reason"];
  return reason == "ContainerCreating" || reason == "PodInitializing";
}

// A container that keeps crashing is waiting, running or terminated by turns, and gets the same words in
// each.
std::string container_fault(const Json& container) {
  const Json& waiting = container["state"]["waiting"];
  if (waiting["reason"] && !is_setting_up(container) && waiting["reason"] != "CrashLoopBackOff")
    return waiting["reason"].str() + ": " + waiting["message"].str();
  if (container["state"]["running"] && container["restartCount"].integer() < kRestartsOfALoop) return "";
  const Json& end = container[container["state"]["terminated"] ? "state" : "lastState"]["terminated"];
  const bool loops = container["restartCount"].integer() > 0 || waiting["reason"] == "CrashLoopBackOff";
  if (container["ready"].boolean() || !end || (end["exitCode"].integer() == 0 && !waiting)) return "";
  return fmt::format("{}container {} exited with code {} ({}){}{}", loops ? "CrashLoopBackOff: " : "",
                     container["name"].str(), end["exitCode"].integer(), end["reason"].str(),
                     end["message"] ? ": " : "", end["message"].str());
}

}  // namespace

std::string pod_selector(const Kind& kind, const Json& copy) {
  if (kind.resource == kube::kBatchJobs || awaits_submitter(copy))
    return "batch.kubernetes.io/job-name=" + kube::name(copy);
  if (!kind.pod_label.empty()) return kind.pod_label + "=" + kube::name(copy);
  const std::string cluster = own_ray_cluster(copy);
  return cluster.empty() ? std::string(kueue::kPodSetLabel) : "ray.io/cluster=" + cluster;
}

// A job's own status may forget that its pods were ready. A RayJob's submitter comes only after that.
Start start_of(const Kind& kind, const Json& copy, bool had_ready_pods) {
  if (had_ready_pods && !awaits_submitter(copy)) return Start::kStarted;
  return kind.start != nullptr ? kind.start(copy) : Start::kAskPods;
}

bool has_started(const Json& pod) {
  return std::ranges::any_of(pod["status"]["containerStatuses"].items(), [](const Json& container) {
    return container["state"]["running"] || container["state"]["terminated"] ||
           container["lastState"]["terminated"];
  });
}

bool is_being_created(const Json& pod) {
  const Json& status = pod["status"];
  return is_setting_up(
      status[status["initContainerStatuses"] ? "initContainerStatuses" : "containerStatuses"].item(0));
}

bool has_own_constraints(const Json& pod) {
  const Json& spec = pod["spec"];
  return spec["affinity"] || spec["topologySpreadConstraints"] || spec["resourceClaims"] ||
         std::ranges::any_of(spec["volumes"].items(),
                             [](const Json& volume) { return bool(volume["persistentVolumeClaim"]); });
}

std::optional<Trouble> trouble_of(const Json& pod) {
  if (kube::deleting(pod)) return std::nullopt;
  const Json& status = pod["status"];
  if (const Json& scheduled = kube::condition(pod, "PodScheduled"); scheduled["reason"] == "Unschedulable") {
    const std::string& words = scheduled["message"].str();
    const bool lacks_claim = contains(words, "persistentvolumeclaim \"") && contains(words, "\" not found");
    return Trouble{lacks_claim ? Trouble::kFault : Trouble::kUnschedulable, kube::name(pod), words};
  }
  if (status["phase"] == "Failed" && status["reason"])
    return Trouble{Trouble::kFault, kube::name(pod), status["reason"].str() + ": " + status["message"].str()};
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const Json& container : status[list].items()) {
      if (std::string fault = container_fault(container); !fault.empty())
        return Trouble{Trouble::kFault, kube::name(pod), std::move(fault)};
    }
  }
  return std::nullopt;
}

std::optional<Trouble> trouble_in_events(const Json& pod, const std::vector<Json>& events) {
  std::optional<Trouble> trouble;
  for (const Json& event : events) {
    if (event["regarding"]["uid"] != kube::uid(pod)) continue;
    const std::string& reason = event["reason"].str();
    // The kubelet turns to the images once all else is set up, so any failure before that is over.
    if (reason == "Pulling" || reason == "Pulled") return std::nullopt;
    if (reason.starts_with("Failed") && reason != "FailedScheduling")
      trouble = {Trouble::kFault, kube::name(pod), reason + ": " + event["note"].str()};
  }
  return trouble;
}

bool is_refusal_for(const Json& event, const Json& copy) {
  const Json& regarding = event["regarding"];
  const std::string& name = regarding["name"].str();
  const bool is_child = regarding["kind"] == kube::kBatchJobs.kind && copy["kind"] != kube::kBatchJobs.kind &&
                        (name == kube::name(copy) || name.starts_with(kube::name(copy) + "-")) &&
                        kube::created(event) >= kube::created(copy);
  const std::string& reason = event["reason"].str();
  return (is_child || regarding["uid"] == kube::uid(copy)) &&
         (reason.starts_with("FailedCreate") || reason.starts_with("FailedToCreate"));
}

std::optional<Trouble> refusal_of_pods(const Json& copy, const std::vector<Json>& events) {
  if (const std::string& refusal = replica_failure(copy); !refusal.empty())
    return Trouble{Trouble::kFault, "", refusal};
  const auto event = std::ranges::find_if(events, [&](const Json& one) { return is_refusal_for(one, copy); });
  if (event == events.end()) return std::nullopt;
  return Trouble{Trouble::kFault, "", (*event)["note"].str()};
}

}  // namespace rayferry::adapter
