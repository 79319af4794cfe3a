#include "dispatcher/fleet/index.h"

#include "dispatcher/model/copies.h"
#include "dispatcher/model/record.h"

namespace rayferry::dispatcher {
namespace {

constexpr std::size_t kMaxFinishedAttempts = 1000;

}  // namespace

const Index::Links& Index::of(const ObjectRef& ref) const {
  static const Links none;
  const auto found = links_.find(ref);
  return found == links_.end() ? none : found->second;
}

ObjectRef Index::resolve(const ObjectRef& ref) const {
  if (ref.kind != kueue::kWorkloads.kind) return ref;
  const auto owner = owners_.find(ref.key);
  return owner == owners_.end() ? ref : *owner->second;
}

void Index::prune(const ObjectRef& ref) {
  const auto found = links_.find(ref);
  if (found != links_.end() && found->second.workloads.empty() && found->second.copies.empty())
    links_.erase(found);
}

void Index::workload_changed(const Json& before, const Json& after) {
  const kube::Key key = kube::key(after ? after : before);
  const ObjectRef owner = owner_of(after ? after : before, options_);
  const auto known = owners_.find(key);
  if (known != owners_.end() && (!after || *known->second != owner)) {
    const ObjectRef earlier = *known->second;
    owners_.erase(known);
    std::erase(links_[earlier].workloads, key.name);
    prune(earlier);
    enqueue_(earlier);
    if (const ObjectRef bare{kueue::kWorkloads.kind, key}; links_.contains(bare)) enqueue_(bare);
  }
  if (!after) return;
  auto& [ref, links] = *links_.try_emplace(owner).first;
  if (owners_.emplace(key, &ref).second) links.workloads.push_back(key.name);
  links.rank = rank_of(kueue::Workload(after));
  enqueue_(owner);
}

void Index::job_changed(const adapter::Kind& kind, const Json& before, const Json& after) {
  const ObjectRef job{kind.name(), kube::key(after ? after : before)};
  if (const auto earlier = jobs_by_host_.find({job.key.ns, kind.host_of(before)});
      earlier != jobs_by_host_.end()) {
    earlier->second.erase(job);
    if (earlier->second.empty()) jobs_by_host_.erase(earlier);
  }
  if (const std::string host = kind.host_of(after); !host.empty())
    jobs_by_host_[{job.key.ns, host}].insert(job);
  if (kind.resource == adapter::host_kind().resource) host_changed(after ? after : before);
  // rayferry itself removes a record only from an inactive job.
  if (kube::uid(before) != kube::uid(after) || !kube::annotation(after, kAttempt).empty() ||
      kind.is_inactive(after) || kind.is_over(after)) {
    removed_records_.erase(job);
  } else if (auto attempt = attempt_of(before)) {
    removed_records_[job] = std::move(*attempt);
  }
  enqueue_(job);
}

std::optional<Attempt> Index::removed_record(const ObjectRef& job) const {
  const auto found = removed_records_.find(job);
  return found == removed_records_.end() ? std::nullopt : std::optional(found->second);
}

void Index::job_deleted(const adapter::Kind& kind, const Json& job) {
  if (const auto found = links_.find({kind.name(), kube::key(job)}); found != links_.end())
    found->second.job_was_deleted = true;
  if (const auto attempt = kind.is_over(job) ? attempt_of(job) : std::nullopt)
    finished_attempts_.push_back(attempt->id);
  if (finished_attempts_.size() > kMaxFinishedAttempts) finished_attempts_.pop_front();
}

bool Index::is_resubmitted(const ObjectRef& ref, const Json& job) const {
  // A job's own record holds its UID, and this test spares parsing that record for every decision.
  const auto saved =
      contains(kube::annotation(job, kAttempt), kube::uid(job)) ? std::nullopt : inherited_attempt(job);
  return of(ref).job_was_deleted || (saved && std::ranges::count(finished_attempts_, saved->id) > 0);
}

void Index::source_changed(const Json& source) {
  enqueue_dependents({source["kind"].str(), kube::key(source)});
}

void Index::enqueue_dependents(const ObjectRef& propagated) {
  const auto dependents = dependents_.find(propagated);
  if (dependents == dependents_.end()) return;
  for (const auto& [worker, job] : dependents->second) enqueue_(job);
}

void Index::link(const ObjectRef& ref, const Target& copy, bool linked) {
  if (linked) return links_[ref].copies.push_back(copy);
  std::erase(links_[ref].copies, copy);
  prune(ref);
}

void Index::depend(const Json& job_copy, const std::string& worker, const ObjectRef& job, bool depends) {
  for (const ObjectRef& propagated : needs_of(job_copy)) {
    auto& dependents = dependents_[propagated];
    depends ? void(dependents.emplace(worker, job)) : void(dependents.extract(std::pair(worker, job)));
    if (dependents.empty()) dependents_.erase(propagated);
    if (!depends && links_.contains(propagated)) enqueue_(propagated);
  }
}

void Index::copy_changed(const Cluster& worker, const Json& before, const Json& after) {
  const auto original = [&](const Json& copy) -> std::optional<ObjectRef> {
    // On the manager, anybody can put our origin on a job, and so can a manager above this one.
    if (!copy || (worker.is_manager() && kube::annotation(copy, kClusterAnnotation) != worker.name))
      return std::nullopt;
    return original_of(copy, options_);
  };
  const Json& object = after ? after : before;
  const Target target{worker.name, object["kind"].str(), kube::key(object)};
  const auto earlier = original(before);
  const auto present = original(after);
  if (earlier != present ||
      kube::annotation(before, kNeedsAnnotation) != kube::annotation(after, kNeedsAnnotation)) {
    if (earlier) {
      link(*earlier, target, false);
      depend(before, worker.name, *earlier, false);
      enqueue_(resolve(*earlier));
    }
    if (present) {
      link(*present, target, true);
      depend(after, worker.name, *present, true);
    }
  }
  if (present) enqueue_(resolve(*present));
  // The RayCluster of an elastic job has inherited the name of that job.
  if (!present && after["spec"] && after["spec"] != before["spec"]) {
    const auto [kind, name] = cut(kube::annotation(after, kJobAnnotation), "/");
    if (const ObjectRef job{std::string(kind), {kube::ns(after), std::string(name)}}; links_.contains(job))
      enqueue_(job);
  }

  // The outcome may be gone from the cache before a decision has put it on the manager.
  const adapter::Kind* kind = options_.kind(target.kind);
  if (earlier && kind != nullptr && kind->is_decided(before) && !kind->is_decided(after) &&
      !kind->is_over(after) && links_.contains(*earlier)) {
    links_[*earlier].last_decided = {&worker, before};
  }
}

void Index::propagated_changed(const Cluster& worker, const Json& before, const Json& after) {
  const Json& object = after ? after : before;
  const ObjectRef ref{object["kind"].str(), kube::key(object)};
  if (!before || !after) link(ref, {worker.name, ref.kind, ref.key}, bool(after));
  enqueue_(ref);
  enqueue_dependents(ref);
}

bool Index::is_needed(const ObjectRef& propagated, const std::string& worker) const {
  const auto dependents = dependents_.find(propagated);
  if (dependents == dependents_.end()) return false;
  const auto first = dependents->second.lower_bound({worker, {}});
  return first != dependents->second.end() && first->first == worker;
}

void Index::host_changed(const Json& host) {
  const std::string original(cut(kube::annotation(host, kJobAnnotation), "/").second);
  for (const std::string& name : {kube::name(host), original}) {
    const auto jobs = jobs_by_host_.find({kube::ns(host), name});
    if (jobs == jobs_by_host_.end()) continue;
    for (const ObjectRef& job : jobs->second) enqueue_(job);
  }
}

}  // namespace rayferry::dispatcher
