#include "dispatcher/controller/read_ahead.h"

#include "adapter/elastic.h"
#include "dispatcher/model/record.h"

namespace rayferry::dispatcher {

bool ReadAhead::prepare(const ObjectRef& ref) {
  const adapter::Kind* kind = options_.kind(ref.kind);
  if (kind == nullptr || !fleet_.has_copies(ref) || fleet_.manager().informer(ref.kind) == nullptr)
    return false;
  const Json job = find(kind->resource, ref.key);
  const auto attempt = attempt_of(job);
  // An elastic job has further Workloads, whose names only the list can tell.
  if (!attempt || attempt->termination || !attempt->has_workload() || kind->is_over(job) ||
      kube::deleting(job) || adapter::is_elastic(job) || !fleet_.worker(attempt->cluster).active())
    return false;
  return kube::uid(find(kueue::kWorkloads, {ref.key.ns, attempt->workload.name})) == attempt->workload.uid;
}

Json ReadAhead::find(const kube::Resource& resource, const kube::Key& key) {
  Json cached = fleet_.get({kManagerCluster, resource.kind, key});
  if (cached || reads_.contains({resource.kind, key})) return cached;
  const kube::Request request = kube::get(resource, key);
  reads_[{resource.kind, key}] =
      fleet_.api(kManagerCluster)->send(request, [this, request](const kube::Reply& reply) {
        fleet_.assume(kManagerCluster, request, reply);
      });
  return {};
}

}  // namespace rayferry::dispatcher
