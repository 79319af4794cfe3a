#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/chrono.h"
#include "base/json.h"

// The attempts of a job, as they are stored in its annotations on the manager.
namespace rayferry::dispatcher {

// Whose doing it is that an attempt ends without a result.
enum class Blame {
  kManager,  // The job lost its quota, or was changed.
  kWorker,   // Its Kueue took the quota back, as for a preemption.
  kLost,     // It stayed out of reach.
  kRefused,  // It would not take the job.
  kExpired,  // The worker's Kueue found the job past its time limit.
  kBroken,   // Something else stopped or deleted a copy.
};
std::string_view blame_name(Blame blame);

struct Attempt {
  std::string cluster;
  std::string id;        // The UID of the Workload copy, if there is one.
  std::string workload;  // The name of the manager's Workload; empty for a job that has none.
  std::string workload_uid;
  bool adopted = false;  // Its copies were made by someone else, or under a record that has gone.
  // A request to create the job copy may take effect until then.
  std::optional<WallTime> in_doubt_until;

  std::string ending;  // Why it ends; empty while it stands.
  Blame blame = Blame::kManager;
  WallTime ended;
  // What keeps the attempt from going on or from being over: a worker out of reach, or a pod that lingers.
  std::string awaits;
  std::optional<WallTime> unreachable_since;
  bool abandoned = false;  // An admin has given its worker up, and that has no MultiKueueCluster to say so.

  // These are `Cluster::identity` and `Cluster::address` of the cluster that really has the copy.
  std::string cluster_identity;
  std::string cluster_address;
  // With this a job that is restored from a backup is known again. It is cleared once the job has its result.
  std::string fingerprint;
  std::string copy;   // The name of an adopted job copy on the manager, which follows from an earlier UID.
  std::string offer;  // The name of the Workload copy, if it was made for an earlier Workload.
};

// A record that is malformed, or came along from another job, counts as none.
std::optional<Attempt> attempt_of(const Json& job);
// The record that came along from another job, as when a job is restored under a new UID.
std::optional<Attempt> inherited_attempt(const Json& job);
// The last ten, oldest first.
std::vector<Attempt> past_attempts(const Json& job);

// How many more bytes of annotations the API server would store on it.
std::int64_t room_for_annotations(const Json& object);

// Neither of these makes the annotations too large, once the attempt has been recorded.
Json with_attempt(Json job, const Attempt& attempt);
// Moves the attempt among the past ones.
Json with_attempt_over(Json job, const Attempt& attempt);

}  // namespace rayferry::dispatcher
