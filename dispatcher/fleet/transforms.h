#pragma once

#include "dispatcher/model/options.h"

// As an informer's transform does in client-go, these cut an object down before it is cached. Of jobs and
// Workloads that are none of ours, or that have finished, only enough is kept to tell so.
namespace rayferry::dispatcher {

// Keeps the object's type and the named fields of its metadata. The informer adds its name, UID and version.
Json metadata_only(const Json& object, std::initializer_list<const char*> fields);
Json trim_workload(const Json& object);
Json trim_job(const adapter::Kind& kind, const Options& options, const Json& job);
// Of a job copy's child, only the size of an elastic job's RayCluster matters.
Json trim_copy(const Json& job);
// A profile's conditions and properties change often, and say nothing about how to reach the cluster.
Json trim_profile(const Json& profile);
Json trim_host(const Json& host);

}  // namespace rayferry::dispatcher
