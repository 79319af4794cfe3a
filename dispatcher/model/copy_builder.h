#pragma once

#include "dispatcher/model/context.h"

// What the objects look like that rayferry puts on a worker.
namespace rayferry::dispatcher {

kueue::Workload make_workload_copy(const Context& c, const Cluster& worker);
Json make_job_copy(const Context& c, const Cluster& worker, const Attempt& attempt);
// The source is a ConfigMap or Secret. `present` is our earlier copy of it, if there is one.
Json make_propagated_copy(const Context& c, const Json& source, const Json& present);

// Adds the manager's label, and removes those by which a deployment tool on the worker would prune the copy.
Json claimed(const Context& c, Json copy);
// Also adds the annotations and finalizers that make an object the job copy of that attempt.
Json claimed_for_attempt(const Context& c, Json copy, const Cluster& worker, const std::string& attempt_id);

}  // namespace rayferry::dispatcher
