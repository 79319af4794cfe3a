#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dispatcher/model/observed.h"
#include "kube/client/events.h"

namespace rayferry::dispatcher {

enum class Action {
  kVerify,    // Reads an object, to make sure that the cache is not behind.
  kSearch,    // Lists objects that are not watched. The steps after it follow only if it finds none.
  kNominate,  // Stores the nominees.
  kOffer,     // Creates a Workload copy.
  kWithdraw,  // Deletes one that has not won.
  kProvide,   // Creates or updates a ConfigMap or Secret.
  kRecord,    // Stores the attempt on the job.
  kAdmit,     // Sets the check Ready.
  kStart,     // Creates the job copy.
  kMirror,    // Writes the job's status.
  kUpdate,    // Brings a copy in line with the manager.
  kEnd,       // Stores that the attempt ends, and why.
  kRetry,     // Sets the check to Retry.
  kHold,      // Deactivates the manager's Workload for a while, or ends that.
  kStop,      // Deactivates the Workload copy.
  kRemove,    // Deletes a copy, or lets it go.
  kClose,     // Clears the last traces of an attempt on the manager.
  kReject,    // Sets the check to Rejected.
  kNote,      // Writes on the job what it waits for, or where its copy is.
  kReport,    // Writes a reason or a condition.
};
std::string_view action_name(Action action);

// What a kVerify step must find, if the steps after it are to follow.
struct Expectation {
  std::string version;  // Empty: no such object.
  // If set, an object counts as none unless it carries our origin or the mark of this job.
  std::string job_uid;
  bool unserved = false;  // The cluster lacks the kind, so a bare 404 is no stray answer of a proxy.
};

// One request, and those that may follow once it has succeeded.
struct Step {
  Action action = Action::kVerify;
  std::string cluster;  // Empty for the manager.
  kube::Request request;
  std::string worker;  // The one that it concerns, for the log.
  std::string why;     // Likewise.
  Expectation expected;
  std::optional<kube::Event> event;  // Recorded on success.
  std::vector<Step> then;
  adapter::Sign sought;  // This is what a kSearch step looks for.

  Target target() const { return {cluster, request.resource.kind, request.key}; }
};

enum class Phase {
  kNone,     // No concern of ours.
  kQueued,   // It waits for the manager's Kueue.
  kWaiting,  // It waits for a worker.
  kPlaced,
  kEnding,
  kFinished,
  kRejected,
};

// Where a job stands, for people.
struct Standing {
  Phase phase = Phase::kNone;
  std::string cluster;
  std::string_view cause;  // One of a few words, for metrics: "NoRoom".
  std::string reason;
  bool stranded = false;  // Its worker is out of reach, and may still run it.
  // While it waits for a worker: each cluster, and why the job is not running there.
  std::vector<std::pair<std::string, std::string>> clusters;
};

// A place in the line of jobs that wait for room. The jobs of one lane are alike in all that matters to it.
struct Ticket {
  std::string lane;
  kube::Key queue;
  Demand demand;
  std::vector<std::string> clusters;  // The full ones that could take it.
};

struct Plan {
  std::vector<Step> steps;  // Independent of each other.
  Standing standing;
  std::optional<Duration> again;  // When to decide anew, even if nothing changes.
  std::optional<Ticket> ticket;
  std::optional<kube::Event> notice;  // Recorded unless the last plan had the same.

  void look_again(Duration delay) { again = std::min(again.value_or(delay), delay); }
};

}  // namespace rayferry::dispatcher
