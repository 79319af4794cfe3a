#pragma once

#include "dispatcher/model/observed.h"

// How copies are named, and how they are recognised. copy_builder.h makes them.
namespace rayferry::dispatcher {

// A copy has its original's name, except on the manager itself, where that name is taken.
kube::Key job_copy_key(const Json& job, const Cluster& cluster);
kube::Key workload_copy_key(const kube::Key& workload, const Cluster& cluster);
// The same growth of the same slice always gets the same name, so a request for it can be repeated.
kube::Key replacement_key(const kueue::Workload& slice, const kueue::Size& size);

// True if the copy says that another manager has made it.
bool is_foreign(const Json& copy, const Cluster& manager);
inline bool is_ours(const Json& copy, const Options& options, const Cluster& manager) {
  return options.has_our_origin(copy) && !is_foreign(copy, manager);
}
// MultiKueue's copies lack our annotations, but they name a Workload whose name derives from the job's UID.
bool is_copy_of(const Json& job_copy, const Json& job, const Json& workload);
// These two return the values of `kProofAnnotation` and `kSourceAnnotation`.
std::string proof_of(const Json& job, const std::string& attempt_id, const Cluster& cluster);
std::string source_of(const kueue::Workload& workload);
// True if the Workload copy still asks for what the manager's Workload asks for.
bool is_up_to_date(const kueue::Workload& copy, const kueue::Workload& workload);

// True if the copy is deleted and we have let go of it. Its pods are then being deleted, which makes it fail,
// and that failure is no result.
bool is_released(const Json& copy);
std::optional<WallTime> deleted_at(const Json& object);
std::vector<std::string> other_finalizers(const Json& copy);
// True if somebody else's finalizer has held up the copy's deletion for a long time.
bool is_stuck(const Json& copy, WallTime now);

// Returns the manager's object that a copy stands for. There is none for the child of a copy.
std::optional<ObjectRef> original_of(const Json& copy, const Options& options);
// Returns the job that a Workload belongs to, or the Workload itself if it has no job of a known kind.
ObjectRef owner_of(const Json& workload, const Options& options);
// Returns the ConfigMaps and Secrets that a job copy says it needs.
std::vector<ObjectRef> needs_of(const Json& job_copy);
// The kind is "ConfigMap" or "Secret".
const kube::Resource& propagated_resource(const std::string& kind);
bool have_same_data(const Json& a, const Json& b);

}  // namespace rayferry::dispatcher
