#include <fmt/core.h>

#include <algorithm>

#include "adapter/ray/resources.h"
#include "dispatcher/reconcile/decision.h"
#include "kueue/workload.h"

namespace rayferry::dispatcher {
namespace {

// An operator gives most jobs a status within this time, and so spares the search for its Events.
constexpr Duration kTimeToAnswer = 3s;
constexpr Duration kTimeToValidate = 10min;

// Once the stranded RayCluster has gone, KubeRay makes another from the spec as it is now.
void replace_stranded_child(Decision& d, const Cluster& worker, const Json& copy) {
  const SearchResult children = d.found(worker, adapter::kRayClusters);
  for (const Json& child : children.objects) {
    if (kube::controller(child)["uid"].str() != kube::uid(copy) || kube::deleting(child)) continue;
    d.add(on_worker(Action::kRemove, worker, kube::remove(adapter::kRayClusters, child),
                    "its RayCluster was created suspended, and would stay so"));
  }
  d.add(search(worker, adapter::kRayClusters,
               {kube::ns(copy), "ray.io/originated-from-cr-name=" + kube::name(copy)},
               {"spec.suspend", {true}}));
}

}  // namespace

// KubeRay answers some invalid objects with an Event and no status.
bool reject_if_ignored(Decision& d, const Cluster& worker, const Json& copy) {
  if (d.kind->invalid_events.empty() || !d.check_is("Ready") || !copy || !copy["status"].members().empty())
    return false;
  const WallTime since = std::max(kube::created(copy), transition_time(d.check));
  if (const std::vector<Json> events = d.found(worker, kube::kEvents).objects; !events.empty()) {
    d.reject(fmt::format("the job is invalid, says its operator on {}: {}", worker.name,
                         said(events.front()["note"].str())));
  } else if (!d.is_ahead(since + kTimeToValidate)) {
    const std::string why =
        fmt::format("{} has given the job no status in {}: the job is invalid, or no operator runs there",
                    worker.name, format_duration(kTimeToValidate));
    const bool again = std::ranges::count(d.past, Blame::kRefused, &Attempt::blame) > 0;
    again ? d.reject(why) : d.add(ending(d, Blame::kRefused, why, true));
  } else {
    if (d.is_ahead(since + kTimeToAnswer)) return false;
    d.add(search(worker, kube::kEvents, {.ns = kube::ns(copy), .fields = "regarding.uid=" + kube::uid(copy)},
                 {"reason", d.kind->invalid_events}));
    return false;
  }
  return true;
}

void help_operator(Decision& d, const Cluster& worker, const Json& copy) {
  if (d.kind->strands_child && !d.kind->is_suspended(copy) && d.kind->is_inactive(copy))
    replace_stranded_child(d, worker, copy);
  if (d.kind->complete_status == nullptr) return;
  if (const Json complete = d.kind->complete_status(copy); complete != copy) {
    d.add(on_worker(Action::kUpdate, worker, kube::update_status(d.kind->resource, copy, complete),
                    "the worker's Kueue is told that the pods are ready"));
  }
}

}  // namespace rayferry::dispatcher
