#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/chrono.h"
#include "kueue/usage.h"

// An attempt is one try to run a job on one worker. It is recorded on the manager's job before anything that
// can run is created, and no other attempt begins while that record stands. That is why a job never runs
// twice.
//
//   begin --> Starting ---------> Running --------> Finishing --> the job has its result
//                |                 |   ^
//            terminate     terminate   resume
//                |                 v   |
//                |                Stopping
//                |                    |  The copy is deleted.
//                v                    v
//                +-------------> CleaningUp --> close, and the next attempt may begin
//
// The diagram leaves out these moves:
// - An attempt is Finishing, even if it was terminated, once its copy has finished, or once the outcome is
//   decided and the copy can no longer finish by itself.
// - Otherwise it is Unreachable for as long as its worker cannot be seen. It closes from there if the worker
//   is given up.
// - A copy that somebody else deletes leads straight to CleaningUp, and one that appears late leads
//   from there to Stopping.
//
// The state is never stored. `state_of` derives it from the record and from the job copy, so a restart does
// not lose it. dispatcher/reconcile/attempt.cpp acts on each state.
namespace rayferry::dispatcher {

enum class AttemptState {
  kStarting,     // The attempt is recorded, and its job copy has not been seen yet.
  kRunning,      // The job copy exists, and its status is mirrored to the manager.
  kUnreachable,  // The worker cannot be seen. The copy may still run there, so the job waits.
  kFinishing,    // The copy has an outcome, which has yet to reach the manager.
  kStopping,     // The attempt is terminated, and its copy is being suspended and deleted.
  kCleaningUp,   // The copy is deleted or absent. The attempt closes once it and its pods have gone.
};

// What is known about an attempt's job copy.
enum class CopyState { kUnknown, kAbsent, kPresent, kDeleted, kFinished };

// Why an attempt is terminated without a result.
enum class TerminationCause {
  kManager,        // The job has lost its quota on the manager, or was changed there.
  kWorker,         // The worker's Kueue has taken the quota back, as it does for a preemption.
  kLost,           // The worker stayed out of reach, and was given up.
  kRefused,        // The worker would not take the job.
  kExpired,        // The worker's Kueue has found the job past its time limit.
  kBroken,         // Something else has stopped or deleted a copy.
  kUnschedulable,  // The worker had no nodes for the job's pods, and another worker had room.
  kFault,          // The job's pods could not start, most likely through a fault of its own.
};

struct Termination {
  TerminationCause cause = TerminationCause::kManager;
  std::string message;
  WallTime time;
  bool out_of_sync = false;  // The worker's Kueue found that the job no longer matched its Workload.

  // True if the job would probably end like this on any worker.
  bool is_fault() const { return cause == TerminationCause::kFault || out_of_sync; }
  // True unless the attempt ended through scheduling, or through the loss of its worker.
  bool is_failure() const {
    return is_fault() || cause == TerminationCause::kRefused || cause == TerminationCause::kBroken;
  }
  friend bool operator==(const Termination&, const Termination&) = default;
};

// The manager's Workload with which an attempt began, and its copy on the worker.
struct AttemptWorkload {
  std::string name;
  std::string uid;
  std::string copy_uid;
  // This is set only for an adopted copy, which may have been made for an earlier Workload.
  std::string copy_name;
  friend bool operator==(const AttemptWorkload&, const AttemptWorkload&) = default;
};

struct Attempt {
  std::string cluster;       // This is the name of the worker's MultiKueueCluster.
  std::string id;            // The job copy carries this id in an annotation.
  AttemptWorkload workload;  // It has no name if the job runs on a host.
  std::optional<Termination> termination;
  // A request to create the job copy got no answer, and may take effect until this time.
  std::optional<WallTime> in_doubt_until;
  std::optional<WallTime> unreachable_since;
  std::string awaits;   // This says what holds the attempt up: a worker out of reach, or a pod that lingers.
  std::string trouble;  // This says why the job's pods cannot run just now.
  // Each of these says since when such trouble has lasted.
  std::optional<WallTime> unschedulable_since;
  std::optional<WallTime> faulty_since;
  bool started = false;  // A pod has started. It is noted only where the job's status did not tell.
  bool adopted = false;  // The copies were made by somebody else, or under a record that has gone.
  // An admin has given the worker up. This is set here because the worker's MultiKueueCluster, whose
  // annotation normally says so, has been deleted.
  bool abandoned = false;
  // These identify the cluster that has the copy, even if its MultiKueueCluster now points to another
  // cluster.
  std::string cluster_identity;
  std::string cluster_address;
  // This hash of the job's name and spec tells a job that is restored from a backup from another job that
  // merely carries its annotations.
  std::string fingerprint;
  // A copy on the manager is named after a hash of its job's UID. A restored job has a new UID, so the name
  // of its adopted copy is stored here.
  std::string copy_name;
  // An elastic job goes on under any slice of this chain on the manager.
  std::string chain;
  // If the job is sized on its worker, its spec had this size when the attempt began.
  kueue::Size own_size;

  bool has_workload() const { return !workload.name.empty(); }
  // True if the object is this attempt's job copy or its first Workload copy, by its id or UID.
  bool owns(const Json& copy) const;

  // These transitions return the record to write. `begin_attempt` and `adoption`, in dispatcher/reconcile/,
  // make a record, and `with_attempt_closed`, in record.h, removes it.
  Attempt terminate(Termination why) const;
  // This takes a termination back, for a job that a delayed request has started after all.
  Attempt resume() const;
  Attempt doubt_create(WallTime until) const;
  Attempt lose_contact(WallTime since, std::string explanation) const;
  Attempt regain_contact() const;

  friend bool operator==(const Attempt&, const Attempt&) = default;
};

AttemptState state_of(const Attempt& attempt, CopyState copy);
// Returns what the record tells about the copy of an unfinished job, for those who can see only the manager.
CopyState recorded_copy_state(const Attempt& attempt, bool job_is_active);

// What is kept of an attempt that has been closed.
struct PastAttempt {
  std::string cluster;
  std::string id;
  Termination termination;
  std::string offer_uid;  // This is the UID of its first Workload copy, which must never win again.
};

}  // namespace rayferry::dispatcher
