#pragma once

#include <string_view>

// Every name that the dispatcher reads from objects or stores in them.
namespace rayferry::dispatcher {

// The controllerName of an AdmissionCheck.
inline constexpr std::string_view kOurController = "rayferry.io/dispatcher";
inline constexpr std::string_view kLeaseName = "rayferry";

// Annotations that users and admins write.
inline constexpr std::string_view kClusters = "rayferry.io/clusters";
inline constexpr std::string_view kClusterSelector = "rayferry.io/cluster-selector";
inline constexpr std::string_view kOnWorkerLost = "rayferry.io/on-worker-lost";
inline constexpr std::string_view kKeepFinished = "rayferry.io/keep-finished";
inline constexpr std::string_view kTier = "rayferry.io/tier";
inline constexpr std::string_view kCordoned = "rayferry.io/cordoned";
inline constexpr std::string_view kOutOfService = "rayferry.io/out-of-service";
inline constexpr std::string_view kManagerQueue = "rayferry.io/manager-queue";
// A label, on ConfigMaps and Secrets.
inline constexpr std::string_view kCopyLabel = "rayferry.io/copy";

// Annotations that rayferry writes on the manager's job.
inline constexpr std::string_view kAttempt = "rayferry.io/attempt";
inline constexpr std::string_view kPastAttempts = "rayferry.io/past-attempts";
// Why a job that has no Workload waits.
inline constexpr std::string_view kWaitsFor = "rayferry.io/waiting";
constexpr bool is_record(std::string_view key) {
  return key == kAttempt || key == kPastAttempts || key == kWaitsFor;
}
// A label that holds what has become of the attempt, if the job's annotations have no room for that.
inline constexpr std::string_view kAttemptStateLabel = "rayferry.io/attempt-state";

// An annotation on the manager's Workload. It says that rayferry has deactivated the Workload for now, and
// why.
inline constexpr std::string_view kHeld = "rayferry.io/held";

// A label that rayferry writes on the copy of a ConfigMap or Secret. Those that operators make for a job copy
// may inherit its origin.
inline constexpr std::string_view kTravelledLabel = "rayferry.io/travelled";

// A label on every copy: the UID of the manager's namespace kube-system.
inline constexpr std::string_view kManagerLabel = "rayferry.io/manager";
// A label on a finished copy that is kept for long, and not watched meanwhile: seconds since 1970.
inline constexpr std::string_view kKeptUntilLabel = "rayferry.io/kept-until";

// Annotations that rayferry writes on copies.
inline constexpr std::string_view kJobAnnotation = "rayferry.io/job";  // "RayJob/name"
inline constexpr std::string_view kJobUidAnnotation = "rayferry.io/job-uid";
inline constexpr std::string_view kClusterAnnotation = "rayferry.io/cluster";
inline constexpr std::string_view kAttemptIdAnnotation = "rayferry.io/attempt-id";  // Job copies.
inline constexpr std::string_view kNeedsAnnotation = "rayferry.io/needs";           // "ConfigMap/a,Secret/b"
inline constexpr std::string_view kSourceAnnotation = "rayferry.io/source";         // Workload copies.
// The job copy is slow to go, and its dependents have been deleted ahead of it.
inline constexpr std::string_view kEmptiedAnnotation = "rayferry.io/emptied";
// Only a worker that was given the job can know this value.
inline constexpr std::string_view kProofAnnotation = "rayferry.io/proof";
constexpr bool is_mark(std::string_view key) {
  return key == kJobAnnotation || key == kJobUidAnnotation || key == kClusterAnnotation ||
         key == kAttemptIdAnnotation || key == kNeedsAnnotation || key == kSourceAnnotation ||
         key == kEmptiedAnnotation || key == kProofAnnotation;
}

// Keeps a job copy until its result has reached the manager.
inline constexpr std::string_view kResultFinalizer = "rayferry.io/result";
// Makes the garbage collector delete an object's dependents without waiting for the object to go.
inline constexpr std::string_view kForegroundFinalizer = "foregroundDeletion";

}  // namespace rayferry::dispatcher
