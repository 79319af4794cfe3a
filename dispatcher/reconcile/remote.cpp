#include "dispatcher/reconcile/remote.h"

#include "dispatcher/model/copies.h"
#include "kube/meta/selector.h"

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
    const AttemptWorkload& wanted = c.attempt->workload;
    if (kube::uid(copy.object) == wanted.copy_uid) return true;
    // The job copy refers to its Workload by name, so a later offer can take the place of one that was
    // withdrawn.
    const bool replaces_it =
        job_copy && kube::annotation(copy.object, kSourceAnnotation).starts_with(wanted.uid);
    return kube::key(copy.object) == key_on(*copy.cluster, c, wanted) && (c.attempt->adopted || replaces_it);
  });
  return found == nullptr ? kueue::Workload() : found->workload();
}

// The worker's Kueue hands the quota over to a replacement before the job copy names that.
kueue::Workload find_slice(const Context& c, const Json& job_copy) {
  const Cluster& worker = *c.cluster(c.attempt->cluster);
  const kube::Key named = named_by(c, worker, job_copy);
  const auto find = [&](const std::function<bool(const kueue::Workload&)>& test) {
    const Copy* found = c.find_copy([&](const Copy& copy) {
      return copy.cluster->name == c.attempt->cluster && copy.is_workload() && test(copy.workload());
    });
    return found == nullptr ? kueue::Workload() : found->workload();
  };
  const kueue::Workload slice =
      named == key_on(worker, c, c.attempt->workload)
          ? find_workload_copy(c, job_copy)
          : find([&](const kueue::Workload& one) { return kube::key(one) == named; });
  const kueue::Workload next = find([&](const kueue::Workload& one) {
    const std::string& owner = kube::controller(one)["uid"].str();
    return one.replaces(named) && one.has_reservation() && !one.is_finished() &&
           (owner.empty() || owner == kube::uid(job_copy));
  });
  return next && !slice.has_result() ? next : slice;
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
      workload_copy(c.elastic && copy && c.attempt->has_workload() ? find_slice(c, copy)
                                                                   : find_workload_copy(c, copy)),
      displaced(copy || workload_copy ? nullptr : displaced_worker(c)),
      worker(displaced ? *displaced : *c.cluster(c.attempt->cluster)) {}

kube::Key key_on(const Cluster& worker, const Context& c, const AttemptWorkload& workload) {
  if (!workload.copy_name.empty()) return {c.ref.key.ns, workload.copy_name};
  return workload_copy_key({c.ref.key.ns, workload.name}, worker);
}

kube::Key named_by(const Context& c, const Cluster& worker, const Json& job_copy) {
  const std::string& name = kueue::prebuilt_workload(job_copy);
  return c.elastic && kube::is_object_name(name) ? kube::Key{c.ref.key.ns, name}
                                                 : key_on(worker, c, c.attempt->workload);
}

}  // namespace rayferry::dispatcher
