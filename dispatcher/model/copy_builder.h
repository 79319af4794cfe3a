#pragma once

#include "dispatcher/model/context.h"

// What the objects look like that rayferry puts on a worker.
namespace rayferry::dispatcher {

kueue::Workload make_workload_copy(const Context& c, const Cluster& worker);
// Lets an elastic job have another size than this slice on the worker. Its pods beyond that size wait.
Json with_any_size_allowed(Json slice);
// Returns the slice by which the job copy grows to that size.
kueue::Workload make_replacement(const kueue::Workload& slice, const kueue::Size& size, const Json& job_copy);
// Names the Workload whose admission and eviction the worker's Kueue is to apply to the job copy.
Json with_prebuilt_workload(Json copy, const std::string& name);
Json make_job_copy(const Context& c, const Cluster& worker, const Attempt& attempt);
// The source is a ConfigMap or Secret. `present` is our earlier copy of it, if there is one.
Json make_propagated_copy(const Context& c, const Json& source, const Json& present);

// Adds the manager's label, and removes those by which a deployment tool on the worker would prune the copy.
Json claimed(const Context& c, Json copy);
// Also adds the annotations and finalizers that make an object the job copy of that attempt.
Json claimed_for_attempt(const Context& c, Json copy, const Cluster& worker, const std::string& attempt_id);

}  // namespace rayferry::dispatcher
