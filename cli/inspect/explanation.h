#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/support/table.h"
#include "dispatcher/model/attempt.h"
#include "dispatcher/model/plan.h"

// Where a job stands and what its owner can do, in words. No I/O.
namespace rayferry::cli {

// Kubernetes' roles for users grant Events under this name.
inline const kube::Resource kCoreEvents{"", "v1", "Event", "events"};

// What a batch user can read on the manager.
struct Evidence {
  const adapter::Kind* kind = nullptr;
  Json job;
  Json workload;  // Null if there is none, or it may not be read.
  bool workload_hidden = false;
  std::vector<Json> events;  // Core v1, about the job.
};

enum class State {
  kLocal,    // It is not for Kueue or rayferry.
  kQueued,   // It waits for the manager's quota.
  kWaiting,  // It has that, and waits for a check or a worker.
  kStarting,
  kRunning,
  kUnreachable,  // Its worker is, so nobody knows whether it runs.
  kStopping,
  kSucceeded,
  kFailed,
  kInactive,  // Rejected or deactivated.
  kStuck,     // Nothing will ever run it as it is.
  kUnknown,
};
Cell cell_of(State state);

using ClusterReasons = std::vector<std::pair<std::string, std::string>>;

struct Story {
  State state = State::kUnknown;
  std::string reason;
  std::string advice;
  std::string cluster;  // Where it is or ended. "(manager)" for a job that stays there.
  ClusterReasons clusters;
  std::vector<std::string> notes;
};

Story story_of(const Evidence& evidence);
// Adds what the workers show. Where one cannot be seen from here, the controller's word stands.
Story with_live_view(Story story, const dispatcher::Situation& situation, const dispatcher::Plan& plan);
// The fields that `explain` and `jobs` share.
Json to_json(const Evidence& evidence, const Story& story);

// From "w1: REASON; w2, w3: REASON". Empty for any other text.
ClusterReasons parse_cluster_reasons(const std::string& message);
// As kubectl takes it: "rayjob/train".
std::string job_name(const Json& job);
// The newest that the job controls; null if there is none.
Json workload_of(const Json& job, const std::vector<Json>& workloads);
// Why a pod cannot start; empty if it only needs time.
std::string pod_trouble(const Json& pod);

}  // namespace rayferry::cli
