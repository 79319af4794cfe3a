#include "dispatcher/fleet/index.h"

#include "adapter/ray/resources.h"
#include "base/text.h"
#include "dispatcher/model/copies.h"
#include "kueue/names.h"

namespace rayferry::dispatcher {

const Index::Links& Index::of(const Subject& subject) const {
  static const Links none;
  const auto found = links_.find(subject);
  return found == links_.end() ? none : found->second;
}

Subject Index::resolve(const Subject& subject) const {
  if (subject.kind != kueue::kWorkloads.kind) return subject;
  const auto owner = owners_.find(subject.key);
  return owner == owners_.end() ? subject : *owner->second;
}

void Index::prune(const Subject& subject) {
  const auto found = links_.find(subject);
  if (found != links_.end() && found->second.workloads.empty() && found->second.copies.empty())
    links_.erase(found);
}

void Index::workload_changed(const Json& before, const Json& after) {
  const kube::Key key = kube::key(after ? after : before);
  const Subject owner = subject_of_workload(after ? after : before, options_);
  const auto known = owners_.find(key);
  if (known != owners_.end() && (!after || *known->second != owner)) {
    const Subject earlier = *known->second;
    owners_.erase(known);
    std::erase(links_[earlier].workloads, key.name);
    prune(earlier);
    wake_(earlier);
    if (const Subject bare{kueue::kWorkloads.kind, key}; links_.contains(bare)) wake_(bare);
  }
  if (!after) return;
  auto& [subject, links] = *links_.try_emplace(owner).first;
  if (owners_.emplace(key, &subject).second) links.workloads.push_back(key.name);
  links.rank = rank_of(after);
  wake_(owner);
}

void Index::job_changed(const adapter::Kind& kind, const Json& before, const Json& after) {
  const Subject job{kind.name(), kube::key(after ? after : before)};
  if (const auto earlier = guests_.find({job.key.ns, kind.host_of(before)}); earlier != guests_.end()) {
    earlier->second.erase(job);
    if (earlier->second.empty()) guests_.erase(earlier);
  }
  if (const std::string host = kind.host_of(after); !host.empty()) guests_[{job.key.ns, host}].insert(job);
  if (kind.resource == adapter::kRayClusters) host_changed(after ? after : before);
  // rayferry itself removes a record only from an inactive job.
  if (kube::uid(before) != kube::uid(after) || !kube::annotation(after, kAttempt).empty() ||
      kind.is_inactive(after) || kind.is_over(after)) {
    removed_records_.erase(job);
  } else if (auto attempt = attempt_of(before)) {
    removed_records_[job] = std::move(*attempt);
  }
  wake_(job);
}

std::optional<Attempt> Index::removed_record(const Subject& job) const {
  const auto found = removed_records_.find(job);
  return found == removed_records_.end() ? std::nullopt : std::optional(found->second);
}

void Index::job_deleted(const Subject& job) {
  if (const auto found = links_.find(job); found != links_.end()) found->second.job_was_deleted = true;
}

void Index::source_changed(const Json& source) { wake_needers({source["kind"].str(), kube::key(source)}); }

void Index::wake_needers(const Subject& travelled) {
  const auto needers = needers_.find(travelled);
  if (needers == needers_.end()) return;
  for (const auto& [worker, job] : needers->second) wake_(job);
}

void Index::hold(const Subject& subject, const Target& copy, bool held) {
  if (held) return links_[subject].copies.push_back(copy);
  std::erase(links_[subject].copies, copy);
  prune(subject);
}

void Index::need(const Json& job_copy, const std::string& worker, const Subject& job, bool needed) {
  for (const Subject& travelled : needs_of(job_copy)) {
    auto& needers = needers_[travelled];
    needed ? void(needers.emplace(worker, job)) : void(needers.extract(std::pair(worker, job)));
    if (needers.empty()) needers_.erase(travelled);
    if (!needed && links_.contains(travelled)) wake_(travelled);
  }
}

void Index::copy_changed(const Cluster& worker, const Json& before, const Json& after) {
  const auto subject_of = [&](const Json& copy) -> std::optional<Subject> {
    // On the manager, anybody can put our origin on a job, and so can a manager above this one.
    if (!copy || (worker.is_manager() && kube::annotation(copy, kClusterAnnotation) != worker.name))
      return std::nullopt;
    return subject_of_copy(copy, options_);
  };
  const Json& object = after ? after : before;
  const Target target{worker.name, object["kind"].str(), kube::key(object)};
  const auto earlier = subject_of(before);
  const auto present = subject_of(after);
  if (earlier != present ||
      kube::annotation(before, kNeedsAnnotation) != kube::annotation(after, kNeedsAnnotation)) {
    if (earlier) {
      hold(*earlier, target, false);
      need(before, worker.name, *earlier, false);
      wake_(resolve(*earlier));
    }
    if (present) {
      hold(*present, target, true);
      need(after, worker.name, *present, true);
    }
  }
  if (present) wake_(resolve(*present));

  // The outcome may be gone from the cache before a decision has put it on the manager.
  const auto kind = std::ranges::find(options_.kinds, target.kind, &adapter::Kind::name);
  if (earlier && kind != options_.kinds.end() && kind->is_decided(before) && !kind->is_decided(after) &&
      !kind->is_over(after) && links_.contains(*earlier)) {
    links_[*earlier].erased = {&worker, before};
  }
}

void Index::travelled_changed(const Cluster& worker, const Json& before, const Json& after) {
  const Json& object = after ? after : before;
  const Subject subject{object["kind"].str(), kube::key(object)};
  if (!before || !after) hold(subject, {worker.name, subject.kind, subject.key}, bool(after));
  wake_(subject);
  wake_needers(subject);
}

bool Index::is_needed(const Subject& travelled, const std::string& worker) const {
  const auto needers = needers_.find(travelled);
  if (needers == needers_.end()) return false;
  const auto first = needers->second.lower_bound({worker, {}});
  return first != needers->second.end() && first->first == worker;
}

void Index::host_changed(const Json& ray_cluster) {
  const std::string original(cut(kube::annotation(ray_cluster, kJobAnnotation), "/").second);
  for (const std::string& name : {kube::name(ray_cluster), original}) {
    const auto guests = guests_.find({kube::ns(ray_cluster), name});
    if (guests == guests_.end()) continue;
    for (const Subject& job : guests->second) wake_(job);
  }
}

}  // namespace rayferry::dispatcher
