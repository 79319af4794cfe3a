#pragma once

#include <compare>
#include <set>
#include <string>
#include <vector>

#include "base/json.h"

// What can be told about the pods of any kind of job, by finding the templates in its spec.
namespace rayferry::adapter {

// Takes back what Kueue added to the pod templates on admission, using the Workload's pod sets.
Json before_admission(Json job, const Json& pod_sets);

// Whether its pods find each other by host names that hold the job's name, so that it cannot be renamed.
// `scripts` are the ConfigMaps that it uses.
bool names_own_hosts(const Json& job, const Json& pod_sets, const std::vector<Json>& scripts);

// Without the name of an earlier Workload in its templates, for which Kueue would refuse to start it.
Json without_workload_name(Json job);

// Stays the same whatever Kueue does to the job's spec, and differs if its author changes what it runs.
std::string fingerprint(const Json& spec);

struct Reference {
  std::string kind;  // "ConfigMap" or "Secret".
  std::string name;
  friend auto operator<=>(const Reference&, const Reference&) = default;
};

enum class Optional { kIncluded, kLeftOut };
std::set<Reference> references(const Json& job, Optional optional = Optional::kIncluded);

}  // namespace rayferry::adapter
