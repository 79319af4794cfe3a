#pragma once

#include "adapter/kind.h"
#include "base/clock.h"
#include "kueue/workload.h"

// These functions prepare a job that is to be created. There is no I/O here.
namespace rayferry::cli {

// Returns the job as its author wrote it, without what Kubernetes, Kueue, its operator and rayferry have
// added. The Workload, which has the original pod templates, may be null.
Json as_fresh_job(const adapter::Kind& kind, Json job, const kueue::Workload& workload);

// Returns a name that begins like `stem`, has a random end, and passes `check_job_name`.
std::string new_job_name(const std::string& stem, Clock& clock);
// KubeRay names Services after the job, and no other operator is stricter.
Result<> check_job_name(const std::string& name);

}  // namespace rayferry::cli
