#pragma once

#include <string_view>

// These are the names that the dispatcher reads from objects or stores in them. Released versions have stored
// these, so they never change. docs/architecture.md says what each holds.
namespace rayferry::dispatcher {

// This is the controllerName of our AdmissionChecks.
inline constexpr std::string_view kOurController = "rayferry.io/dispatcher";
inline constexpr std::string_view kLeaseName = "rayferry";

// Users write these annotations on jobs, and this label on ConfigMaps and Secrets.
inline constexpr std::string_view kClusters = "rayferry.io/clusters";
inline constexpr std::string_view kClusterSelector = "rayferry.io/cluster-selector";
inline constexpr std::string_view kOnWorkerLost = "rayferry.io/on-worker-lost";
inline constexpr std::string_view kKeepFinished = "rayferry.io/keep-finished";
inline constexpr std::string_view kCopyLabel = "rayferry.io/copy";

// `rayferry submit` puts this label on the ConfigMaps that hold the parts of a snapshot.
inline constexpr std::string_view kSnapshotLabel = "rayferry.io/snapshot";

// Admins write these annotations on MultiKueueClusters.
inline constexpr std::string_view kTier = "rayferry.io/tier";
inline constexpr std::string_view kCordoned = "rayferry.io/cordoned";
inline constexpr std::string_view kOutOfService = "rayferry.io/out-of-service";
inline constexpr std::string_view kManagerQueue = "rayferry.io/manager-queue";

// rayferry writes these annotations on the manager's job.
inline constexpr std::string_view kAttempt = "rayferry.io/attempt";
inline constexpr std::string_view kPastAttempts = "rayferry.io/past-attempts";
// This one says why a job that has no Workload waits.
inline constexpr std::string_view kWaitsFor = "rayferry.io/waiting";
constexpr bool is_job_annotation(std::string_view key) {
  return key == kAttempt || key == kPastAttempts || key == kWaitsFor;
}
// This label holds what has become of the attempt, if the job's annotations have no room left for that.
inline constexpr std::string_view kAttemptStateLabel = "rayferry.io/attempt-state";

// This annotation on the manager's Workload says that rayferry has deactivated it for now, and why.
inline constexpr std::string_view kHeld = "rayferry.io/held";
// These two go with it if no worker could take the job. The first is "true", and the second says what the job
// asks for, which Kueue shows only while the Workload has quota.
inline constexpr std::string_view kStuckAnnotation = "rayferry.io/stuck";
inline constexpr std::string_view kDemand = "rayferry.io/demand";

// Every copy has this label, which holds the manager's identity.
inline constexpr std::string_view kManagerLabel = "rayferry.io/manager";
// Our copy of a ConfigMap or Secret has this label. The origin label would not do, since the ConfigMaps that
// an operator makes for a job copy may inherit that.
inline constexpr std::string_view kPropagatedLabel = "rayferry.io/travelled";
// A finished copy that is kept for long, and not watched meanwhile, has this label. It holds seconds since
// 1970.
inline constexpr std::string_view kKeptUntilLabel = "rayferry.io/kept-until";

// rayferry writes these annotations on copies.
inline constexpr std::string_view kJobAnnotation = "rayferry.io/job";  // It holds "RayJob/name".
inline constexpr std::string_view kJobUidAnnotation = "rayferry.io/job-uid";
inline constexpr std::string_view kClusterAnnotation = "rayferry.io/cluster";
inline constexpr std::string_view kAttemptIdAnnotation = "rayferry.io/attempt-id";
inline constexpr std::string_view kNeedsAnnotation = "rayferry.io/needs";  // It holds "ConfigMap/a,Secret/b".
inline constexpr std::string_view kSourceAnnotation = "rayferry.io/source";
// This one says that the job copy is slow to go, and that its dependents have been deleted ahead of it.
inline constexpr std::string_view kEmptiedAnnotation = "rayferry.io/emptied";
// Only a worker that was given the job can know this one's value.
inline constexpr std::string_view kProofAnnotation = "rayferry.io/proof";
constexpr bool is_copy_annotation(std::string_view key) {
  return key == kJobAnnotation || key == kJobUidAnnotation || key == kClusterAnnotation ||
         key == kAttemptIdAnnotation || key == kNeedsAnnotation || key == kSourceAnnotation ||
         key == kEmptiedAnnotation || key == kProofAnnotation;
}

// This finalizer keeps a job copy until its result has reached the manager.
inline constexpr std::string_view kResultFinalizer = "rayferry.io/result";
// With this one, the garbage collector deletes an object's dependents without waiting for the object to go.
inline constexpr std::string_view kForegroundFinalizer = "foregroundDeletion";

}  // namespace rayferry::dispatcher
