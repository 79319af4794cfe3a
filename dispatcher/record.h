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
  kWorker,   // It evicted the copy, or the copy was deleted.
  kLost,     // It stayed out of reach.
  kRefused,  // It would not take the job.
  kExpired,  // The worker's Kueue found the job past its time limit.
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
  std::string awaits;  // What is slow to go from the worker, and so keeps an ended attempt from being over.
};

// A record that is malformed, or came along from another job, counts as none.
std::optional<Attempt> attempt_of(const Json& job);
// The last ten, oldest first.
std::vector<Attempt> past_attempts(const Json& job);

Json with_attempt(Json job, const Attempt& attempt);
// Moves the attempt among the past ones.
Json with_attempt_over(Json job, const Attempt& attempt);

}  // namespace rayferry::dispatcher
