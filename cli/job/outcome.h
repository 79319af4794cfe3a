#pragma once

#include <iosfwd>

#include "cli/inspect/listing.h"
#include "cli/support/session.h"

namespace rayferry::cli {

struct JobName {
  const adapter::Kind* kind = nullptr;
  std::string name;
  std::string str() const { return lower(kind->name()) + "/" + name; }
};

// True for a job that has not finished, and will not start unless somebody acts.
bool will_not_run(const ListedJob& job, WallTime now);

// Waits until each job has ended, has been deleted, or will not run as it is, and writes a line about each to
// `out`. Returns whether all of them have succeeded. Without a timeout, it waits for ever.
Result<bool> await_outcomes(Session& session, const std::vector<JobName>& jobs,
                            std::optional<Duration> timeout, std::ostream& out);

// This ends `submit` and `rerun`. With --no-wait it prints the new job's name. Otherwise it prints the job's
// output, and returns the exit status for its outcome.
inline const Flag kNoWaitFlag{"--no-wait", "", "Print the job's name, and return at once"};
int follow_new_job(const Arguments& arguments, Session& session, const JobName& job);

}  // namespace rayferry::cli
