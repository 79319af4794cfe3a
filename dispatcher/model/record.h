#pragma once

#include "dispatcher/model/attempt.h"
#include "kueue/workload.h"

// How attempts are recorded in the annotations of the manager's job.
namespace rayferry::dispatcher {

// This name is stored, and is also a label of the metrics.
std::string_view cause_name(TerminationCause cause);

// A record that is malformed, or that came along from another job, counts as none.
std::optional<Attempt> attempt_of(const Json& job);
// Returns the record that came along from another job, as happens when a job is restored under a new UID.
std::optional<Attempt> inherited_attempt(const Json& job);
// Returns at most ten, the oldest first.
std::vector<PastAttempt> past_attempts(const Json& job);

// Returns how many more bytes of annotations the API server would store on the object.
std::int64_t room_for_annotations(const Json& object);

// Once an attempt has been recorded, none of these three makes the job's annotations too large to store.
Json with_attempt(Json job, const Attempt& attempt);
Json with_past_attempt(Json job, const PastAttempt& attempt);
// Moves a terminated attempt among the past ones, which lets the next one begin.
Json with_attempt_closed(Json job, const Attempt& attempt);

// Activates a Workload again if it is rayferry that has deactivated it, as `kHeld` says.
kueue::Workload without_hold(const kueue::Workload& workload);

}  // namespace rayferry::dispatcher
