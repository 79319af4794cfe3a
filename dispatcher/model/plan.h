#pragma once

#include "dispatcher/model/observed.h"
#include "dispatcher/reason/summary.h"
#include "kube/meta/object.h"

namespace rayferry::dispatcher {

enum class Action {
  kVerify,     // Reads an object, to make sure that the cache is not behind.
  kSearch,     // Lists objects that are not watched. The steps after it follow only if it finds none.
  kNominate,   // Stores the nominated workers on the Workload.
  kOffer,      // Creates a Workload copy.
  kWithdraw,   // Deletes a Workload copy that has not won.
  kPropagate,  // Creates or updates the copy of a ConfigMap or Secret.
  kRecord,     // Stores the attempt on the job.
  kAdmit,      // Sets the check to Ready.
  kStart,      // Creates the job copy.
  kMirror,     // Writes the job's status.
  kUpdate,     // Brings a copy in line with the manager.
  kResize,     // Changes the size of an elastic job, or of one of its slices, on either side.
  kPreempt,    // Opens or closes the preemption gate of an offer.
  kTerminate,  // Stores that the attempt is terminated, and why.
  kRetry,      // Sets the check to Retry.
  kHold,       // Deactivates the manager's Workload for a while, or activates it again.
  kStop,       // Deactivates the Workload copy.
  kRemove,     // Deletes a copy, or removes a finalizer from it.
  kClose,      // Clears the last traces of an attempt on the manager.
  kReject,     // Sets the check to Rejected.
  kNote,       // Writes on the job what it waits for, or where its copy is.
  kReport,     // Writes a reason or a condition.
};

// Returns the word that the log uses for the action.
inline std::string_view action_name(Action action) {
  static constexpr std::array<std::string_view, 22> kNames{
      "verify", "search", "nominate", "offer",  "withdraw", "provide", "record", "admit",
      "start",  "mirror", "update",   "resize", "preempt",  "end",     "retry",  "hold",
      "stop",   "remove", "close",    "reject", "note",     "report"};
  return kNames.at(static_cast<std::size_t>(action));
}

// What a kVerify step must find, if the steps after it are to follow.
struct Expectation {
  // If it is empty, there must be no such object. A kSearch step has its selectors here, to tell it from
  // other searches of that kind.
  std::string version;
  // If this is set, an object counts as absent unless it is a copy of ours, or belongs to the job with this
  // UID.
  std::string job_uid;
  // The cluster does not serve this kind, so any 404 means absent. Otherwise a 404 must name the object,
  // because a proxy may have sent it.
  bool unserved = false;
  // The dry run of a kPropagate step may lack the real data, so a worker's own object is compared with this
  // one. It is null for the part of a snapshot, whose name is a hash of its data.
  Json object;
};

// Returns the few objects of a list that a search is looking for.
using Pick = std::function<std::vector<Json>(const std::vector<Json>& listed)>;

// One request, and the steps that follow once it has succeeded.
struct Step {
  Action action = Action::kVerify;
  std::string cluster;  // The request goes to this cluster.
  kube::Request request;
  std::string worker;  // The log names this worker, and gives the next field as the reason.
  std::string why;
  Expectation expected;
  std::optional<kube::Event> event;  // It is recorded on success.
  std::vector<Step> then;
  Pick pick;  // Only a kSearch step has this.
  // This kPropagate step copies the part of a snapshot, whose data is read from the manager just before.
  bool fetches_data = false;

  bool is_dry_run() const { return request.has_parameter("dryRun"); }
  Target target() const { return {cluster, request.resource.kind, request.key}; }
};

// What a decision has found out about a job, for the metrics and for `explain`.
struct JobStatus {
  bool waiting = false;  // Kueue has handed the job over, and it has no attempt yet.
  std::optional<AttemptState> attempt;
  std::string cluster;    // This is the attempt's worker.
  bool stranded = false;  // That worker is out of reach, and may still run the job.
  Reason reason;
  WorkerReasons workers;
};

// How long to wait before deciding again, even if nothing changes.
struct Requeue {
  std::optional<Duration> after;

  // The shortest delay wins, and one that has passed is ignored.
  void within(Duration delay) {
    if (delay > 0s) after = std::min(after.value_or(delay), delay);
  }
};

struct Plan {
  std::vector<Step> steps;  // These are independent of each other.
  JobStatus status;
  Requeue requeue;
  std::optional<PendingEntry> pending;
  std::optional<Shortage> shortage;
  std::optional<kube::Event> event;  // It is recorded unless the previous plan had the same one.
};

}  // namespace rayferry::dispatcher
