#pragma once

#include "kueue/usage.h"

// The size of an elastic job, which is a batch Job or one of Ray's kinds. A size counts only the pod sets
// that can change: a Job's pods, or Ray's worker groups.
namespace rayferry::adapter {

bool is_elastic(const Json& job);
// True for an elastic job whose size is that of its RayCluster on the worker. Either Ray's autoscaler changes
// that, or nothing does, because KubeRay passes no edit of a RayJob or RayService on to its cluster.
bool is_sized_on_worker(const Json& job);

kueue::Size size_in_spec(const Json& job);
// Returns the most that the job's spec lets the autoscaler make of it.
kueue::Size largest_size(const Json& job);
Json with_size_in_spec(Json job, const kueue::Size& size);
// Returns the copy with all those fields of the job that say how large it is.
Json with_size_of(Json copy, const Json& job);
Json without_size(Json job);

// Returns the size for which the manager's Kueue charges a job, or is about to.
kueue::Size charged_size(const Json& job);
// Has it charge for the size of that RayCluster on a worker. From v0.20 on, Kueue takes that from
// annotations. Earlier releases write those themselves, and go by the spec alone.
Json with_charged_size(Json job, const kueue::Size& size, const Json& ray_cluster);
// Undoes that, given the size that the spec had before.
Json with_own_size(Json job, const kueue::Size& size);

// Returns the name of the RayCluster whose size a RayJob or RayService has.
std::string sized_child_of(const Json& job);
// Returns as much of a child RayCluster as tells its size.
Json only_size_of(const Json& ray_cluster);

}  // namespace rayferry::adapter
