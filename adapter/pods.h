#pragma once

#include <set>

#include "kueue/workload.h"

// What can be told about the pods of any kind of job, by finding the pod templates in its spec.
namespace rayferry::adapter {

// Takes back what Kueue added to the pod templates on admission. The Workload has the original templates.
Json before_admission(Json job, const kueue::PodTemplates& originals);
// True if the pods find each other by host names that hold the job's name, so that the job cannot be renamed.
// `scripts` are the ConfigMaps that the job uses.
bool names_own_hosts(const Json& job, const kueue::PodTemplates& templates, const std::vector<Json>& scripts);
// Names the Workload in each pod template, as Kueue does when it starts the job. An empty name removes the
// name.
Json with_workload_name(Json job, const std::string& name);
// The result stays the same whatever Kueue does to the spec, and differs if the author changes what it runs.
std::string fingerprint(const Json& spec);
// True if Kueue would find that the Workload of the job before an edit does not match the job after it.
bool needs_new_workload(const Json& before, const Json& after);
// Returns the name of the first slice, which Kueue puts on the pods of an elastic job when it starts that.
std::string chain_of_pods(const Json& job);
// True if the job's pods wait at the scheduling gate that only a Kueue with workload slices lifts.
bool has_gated_pods(const Json& job);
// Unlike a label, which any pod may have, this tells whether the pod is one of that job copy's own.
bool is_pod_of(const Json& pod, const Json& copy);
// True for the pod of a distributed job that runs its launcher or its first rank.
bool is_leader(const Json& pod);

struct Reference {
  std::string kind;  // It is "ConfigMap" or "Secret".
  std::string name;
  friend auto operator<=>(const Reference&, const Reference&) = default;
};
enum class Optional { kIncluded, kLeftOut };
// Returns the ConfigMaps and Secrets that the job's spec refers to.
std::set<Reference> references(const Json& job, Optional optional = Optional::kIncluded);

}  // namespace rayferry::adapter
