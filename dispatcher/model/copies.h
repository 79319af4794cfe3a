#pragma once

#include <optional>
#include <string>

#include "dispatcher/model/cluster.h"
#include "dispatcher/model/object_ref.h"
#include "dispatcher/model/options.h"

// What copies look like, and how they are known again.
namespace rayferry::dispatcher {

// The original's, except on the manager itself.
kube::Key job_copy_key(const Json& job, const Cluster& cluster);
kube::Key workload_copy_key(const kube::Key& workload, const Cluster& cluster);

// The Workload with as many pods as the manager's Kueue has charged for, where the job can run with those.
Json as_charged(const adapter::Kind& kind, const Json& job, Json workload);
Json make_workload_copy(const Json& workload, const Json& job, const Cluster& cluster,
                        const Options& options);
// `workload` is null for a job that runs on an existing RayCluster.
Json make_job_copy(const adapter::Kind& kind, const Json& job, const Json& workload,
                   const std::string& attempt_id, const Cluster& cluster, const Options& options);
// Of a ConfigMap or Secret; `present` is the earlier copy, if there is one.
Json make_travelling_copy(const Json& source, const Json& present, const Options& options);
// With the manager's label, and without any by which a deployment tool on the worker would prune it.
Json claimed(Json copy, const Cluster& manager);
// It has our origin, but another manager has made it.
bool is_foreign(const Json& copy, const Cluster& manager);
std::string proof_of(const Json& job, const std::string& attempt_id, const Cluster& cluster);
// With the marks and the finalizers of a job copy.
Json marked(const adapter::Kind& kind, Json copy, const Json& job, const std::string& attempt_id,
            const Cluster& cluster);

// When its deletion was asked for; unset if it has not been.
std::optional<WallTime> deleted_at(const Json& object);
// The finalizers that hold it, apart from ours.
std::vector<std::string> other_finalizers(const Json& copy);
// One of those has held up its deletion for a long time.
bool is_stuck(const Json& copy, WallTime now);

// The Workload copy still asks for what the manager's does.
bool is_up_to_date(const Json& copy, const Json& workload);
// MultiKueue's copies have no marks, but name a Workload whose own name derives from the job's UID.
bool is_copy_of(const Json& job_copy, const Json& job, const Json& workload);
// Null for a Workload or job that is the child of a copy, or none of ours.
std::optional<Subject> subject_of_copy(const Json& copy, const Options& options);
// The job that a Workload belongs to, or else the Workload itself.
Subject subject_of_workload(const Json& workload, const Options& options);
// The ConfigMaps and Secrets that a job copy says it needs.
std::vector<Subject> needs_of(const Json& job_copy);

}  // namespace rayferry::dispatcher
