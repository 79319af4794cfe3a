#pragma once

#include <string>

#include "e2e/fakes/kueue.h"
#include "e2e/fakes/loop.h"

// Kueue's decisions about one Workload, and about the job that it stands for.
namespace rayferry::fakes {

inline constexpr const char* kJobUidLabel = "kueue.x-k8s.io/job-uid";
inline constexpr const char* kOriginLabel = "kueue.x-k8s.io/multikueue-origin";
inline constexpr const char* kInUseFinalizer = "kueue.x-k8s.io/resource-in-use";
inline constexpr const char* kGatedMessage = "Workload requires preemption, but it's gated";

inline bool is_reserved(const Json& workload) { return kube::is_true(workload, "QuotaReserved"); }
inline bool is_admitted(const Json& workload) { return kube::is_true(workload, "Admitted"); }
inline bool is_evicted(const Json& workload) { return kube::is_true(workload, "Evicted"); }
inline bool is_finished(const Json& workload) { return kube::is_true(workload, "Finished"); }
WallTime transition_time(const Json& condition);

Json unreserved(Json workload, const std::string& reason, const std::string& message, WallTime now);
NextAction finish(const Json& workload, const std::string& reason, const std::string& message, WallTime now);
NextAction drop_finalizer(const Json& workload);

// What the scheduler has decided about a Workload.
struct Verdict {
  Json admission;
  std::string waiting;
  std::string preemption;
};

// Returns the ClusterQueue whose quota the Workload may be given now, or an empty name if there is none.
std::string waits_in(const Json& workload, const View& view);
NextAction workload_step(const Json& workload, const Verdict& verdict, const KueueOptions& options,
                         const View& view);
NextAction queued_job_step(const Json& job, const KueueOptions& options, const View& view);

}  // namespace rayferry::fakes
