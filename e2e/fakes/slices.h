#pragma once

#include "e2e/fakes/kueue.h"
#include "e2e/fakes/loop.h"

// An elastic job has a chain of Workloads, called slices. It shrinks in place, and grows by a further slice.
namespace rayferry::fakes {

inline constexpr const char* kElasticJob = "kueue.x-k8s.io/elastic-job";
inline constexpr const char* kSliceName = "kueue.x-k8s.io/workload-slice-name";
inline constexpr const char* kReplacementFor = "kueue.x-k8s.io/workload-slice-replacement-for";
inline constexpr const char* kReplicaSizes = "kueue.x-k8s.io/raycluster-podset-replica-sizes";
inline constexpr const char* kClusterGeneration = "kueue.x-k8s.io/raycluster-generation";

inline bool is_elastic(const Json& object) { return kube::annotation(object, kElasticJob) == "true"; }
// The key has no name unless the Workload replaces another.
kube::Key predecessor(const Json& workload);

// Returns the job with that many pods of one CPU. For Ray's kinds, they are a worker group beside the head.
Json made_elastic(Json job, int count, bool autoscales = false);
Json with_count(Json job, std::int64_t count);
// Returns how many such pods a job or a Workload asks for.
std::int64_t count_of(const Json& object);

// Returns those of the Workloads that the job controls and that are not finished, with the oldest first.
std::vector<Json> live_slices(const Json& job, std::vector<Json> workloads);
// Returns the slice that a job runs or waits under, of those that `live_slices` has returned.
Json present_slice(const std::vector<Json>& slices);

// What Kueue makes of a job and its slices: either a write, or the slice that matches the job, or neither if
// a new slice is needed.
struct Slicing {
  NextAction step;
  Json slice;
};
Slicing match_slices(const Json& job, const std::vector<Json>& slices, const KueueOptions& options,
                     WallTime now);
// Makes a new Workload of the job its next slice.
Json as_next_slice(Json workload, const Json& job, const std::vector<Json>& slices,
                   const KueueOptions& options);
// True if the pod sets are equal, but for counts that have fallen.
bool is_scale_down(const Json& before, const Json& after);

}  // namespace rayferry::fakes
