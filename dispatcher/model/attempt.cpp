#include "dispatcher/model/attempt.h"

#include "dispatcher/model/names.h"
#include "kube/meta/object.h"

namespace rayferry::dispatcher {

AttemptState state_of(const Attempt& attempt, CopyState copy) {
  if (copy == CopyState::kFinished) return AttemptState::kFinishing;
  if (copy == CopyState::kUnknown) return AttemptState::kUnreachable;
  if (!attempt.termination)
    return copy == CopyState::kAbsent ? AttemptState::kStarting : AttemptState::kRunning;
  return copy == CopyState::kPresent ? AttemptState::kStopping : AttemptState::kCleaningUp;
}

CopyState recorded_copy_state(const Attempt& attempt, bool job_is_active) {
  if (attempt.unreachable_since) return CopyState::kUnknown;
  if (!attempt.awaits.empty()) return CopyState::kDeleted;
  return job_is_active ? CopyState::kPresent : CopyState::kAbsent;
}

bool Attempt::owns(const Json& copy) const {
  return kube::annotation(copy, kAttemptIdAnnotation) == id ||
         (has_workload() && kube::uid(copy) == workload.copy_uid);
}

Attempt Attempt::terminate(Termination why) const {
  Attempt next = *this;
  next.termination = std::move(why);
  next.awaits.clear();
  return next;
}

Attempt Attempt::resume() const {
  Attempt next = *this;
  next.termination.reset();
  return next;
}

Attempt Attempt::doubt_create(WallTime until) const {
  Attempt next = *this;
  next.in_doubt_until = until;
  return next;
}

Attempt Attempt::lose_contact(WallTime since, std::string explanation) const {
  Attempt next = *this;
  next.unreachable_since = since;
  next.awaits = std::move(explanation);
  return next;
}

Attempt Attempt::regain_contact() const {
  Attempt next = *this;
  if (unreachable_since) next.awaits.clear();
  next.unreachable_since.reset();
  return next;
}

}  // namespace rayferry::dispatcher
