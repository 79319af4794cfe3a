#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "e2e/fakes/objects.h"

// What Kueue and the operators know about the five job kinds.
namespace rayferry::fakes {

// Returns null for any other kind.
const kube::Resource* job_kind(const std::string& kind);
// Returns the reference to the job that controls `object`, if there is one.
const Json& parent_reference(const Json& object);
Json controlled_by(Json object, const Json& owner);

bool is_suspended(const Json& job);
Json with_suspend(Json job, bool suspend);
// Returns whether Kueue takes the job to be using its quota.
bool is_active(const Json& job);
bool pods_ready(const Json& job);

struct Ending {
  bool success = false;
  std::string message;
};
std::optional<Ending> ending(const Json& job);

// Returns null unless the job is of a Ray kind and has a cluster of its own.
const Json& ray_cluster_spec(const Json& job);
bool selects_cluster(const Json& job);
// Returns how many pods a batch Job's spec runs at a time.
std::int64_t parallel_pods(const Json& job_spec);

// The templates are in the order of the pod sets. A RayJob that lacks its submitter's template gets the
// default.
using TemplateEditor =
    std::function<void(const std::string& pod_set, std::int64_t count, Json& pod_template)>;
Json edit_templates(Json job, const TemplateEditor& edit);
Json pod_sets(const Json& job);
// Compares what Kueue compares: counts, containers and, if asked, tolerations.
bool same_pod_sets(const Json& a, const Json& b, bool with_tolerations);
// Undoes what an admission did to the templates.
Json with_templates_restored(Json job, const Json& pod_sets);

const std::string& prebuilt_workload(const Json& job);
kube::Key workload_key(const Json& job);

}  // namespace rayferry::fakes
