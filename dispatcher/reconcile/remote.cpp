#include "dispatcher/reconcile/remote.h"

#include "dispatcher/model/copies.h"

namespace rayferry::dispatcher {
namespace {

Json find_job_copy(const Context& c) {
  const Copy* found = c.find_copy([&](const Copy& copy) {
    return copy.cluster->name == c.attempt->cluster && c.is_job_copy(copy) &&
           (c.attempt->adopted || c.attempt->owns(copy.object));
  });
  return found == nullptr ? Json() : found->object;
}

kueue::Workload find_workload_copy(const Context& c, const Json& job_copy) {
  const Copy* found = c.find_copy([&](const Copy& copy) {
    if (!copy.is_workload() || copy.cluster->name != c.attempt->cluster) return false;
    if (!c.attempt->has_workload())
      return job_copy && kube::controller(copy.object)["uid"] == kube::uid(job_copy);
    const AttemptWorkload& wanted = c.attempt->workload();
    if (kube::uid(copy.object) == wanted.copy_uid) return true;
    // The job copy refers to its Workload by name, so a later offer can take the place of one that was
    // withdrawn.
    const bool replaces_it =
        job_copy && kube::annotation(copy.object, kSourceAnnotation).starts_with(wanted.uid);
    return kube::key(copy.object) == key_on(*copy.cluster, c, wanted) && (c.attempt->adopted || replaces_it);
  });
  return found == nullptr ? kueue::Workload() : found->workload();
}

// Without this, the absence of the copies on the other cluster would look as if they had been deleted.
std::unique_ptr<const Cluster> displaced_worker(const Context& c) {
  const Attempt& attempt = *c.attempt;
  const Cluster& entry = *c.cluster(attempt.cluster);
  const bool is_elsewhere = attempt.cluster_identity.empty() || entry.identity.empty()
                                ? !attempt.cluster_address.empty() && attempt.cluster_address != entry.address
                                : attempt.cluster_identity != entry.identity;
  if (!entry.active() || !is_elsewhere) return nullptr;
  return std::make_unique<Cluster>(
      Cluster{.name = entry.name,
              .settings = entry.settings,
              .health = {Health::kInactive, "AnotherCluster", "its kubeconfig now leads to another cluster"},
              .lost_since = c.now - (c.wall - attempt.unreachable_since.value_or(c.wall))});
}

}  // namespace

Remote::Remote(const Context& c)
    : copy(find_job_copy(c)),
      workload_copy(find_workload_copy(c, copy)),
      displaced(copy || workload_copy ? nullptr : displaced_worker(c)),
      worker(displaced ? *displaced : *c.cluster(c.attempt->cluster)) {}

kube::Key key_on(const Cluster& worker, const Context& c, const AttemptWorkload& workload) {
  if (!workload.copy_name.empty()) return {c.ref.key.ns, workload.copy_name};
  return workload_copy_key({c.ref.key.ns, workload.name}, worker);
}

}  // namespace rayferry::dispatcher
