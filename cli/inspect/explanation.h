#pragma once

#include "cli/support/table.h"
#include "dispatcher/model/plan.h"

// Where a job stands and what its owner can do next, in words. There is no I/O here.
namespace rayferry::cli {

// Kubernetes' roles for users grant Events under this name.
inline const kube::Resource kCoreEvents{"", "v1", "Event", "events"};

// What a batch user can read about one job on the manager.
struct JobObjects {
  const adapter::Kind* kind = nullptr;
  Json job;
  kueue::Workload workload;  // It is null if there is none, or if the user may not read it.
  bool workload_hidden = false;
  std::vector<Json> events;
  kueue::Workload next_slice;  // With this an elastic job waits for the manager's quota in order to grow.
};
// `workloads` may have those of other jobs too.
JobObjects objects_of(const adapter::Kind& kind, const Json& job, const std::vector<Json>& workloads,
                      bool workloads_hidden, std::vector<Json> events);

// The states that `jobs` and `explain` show. While a job has an attempt, they follow from its AttemptState.
enum class State {
  kLocal,    // The job is not meant for Kueue or rayferry.
  kQueued,   // It waits for quota on the manager.
  kWaiting,  // It has that quota, and waits for a check or a worker.
  kStarting,
  kRunning,
  kUnreachable,  // Its worker is out of reach, so nobody knows whether it runs.
  kStopping,
  kSucceeded,
  kFailed,
  kInactive,  // Its Workload is rejected or deactivated.
  kStuck,     // Nothing will ever run it as it is.
  kUnknown,
};
Cell cell_of(State state);

struct Explanation {
  State state = State::kUnknown;
  std::string reason;
  std::string advice;
  std::string cluster;  // This is where the job runs or has ended.
  dispatcher::WorkerReasons workers;
  std::vector<std::string> notes;
};

Explanation explanation_of(const JobObjects& objects);
// Adds what the workers show. Where a worker cannot be seen from here, the controller's word stands.
Explanation with_live_view(Explanation explanation, const dispatcher::Observed& observed);
// Returns the fields that the JSON of `explain` and `jobs` shares.
Json to_json(const JobObjects& objects, const Explanation& explanation);

// Returns the name as kubectl takes it, such as "rayjob/train".
std::string job_name(const Json& job);
// True if the job's queue leads to workers, and the job was rejected because it lacks managedBy.
bool was_rejected_as_unmanaged(const JobObjects& objects);

}  // namespace rayferry::cli
