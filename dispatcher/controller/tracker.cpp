#include "dispatcher/controller/tracker.h"

#include "base/text.h"

namespace rayferry::dispatcher {

bool Tracker::update(const ObjectRef& ref, const Plan& plan, const std::string& cluster_queue,
                     Instant enqueued) {
  const JobStatus& status = plan.status;
  if (const auto earlier = entries_.find(ref);
      earlier != entries_.end() && earlier->second.stranded && --stranded_[earlier->second.cluster] == 0)
    stranded_.erase(earlier->second.cluster);
  if (!status.waiting && !status.attempt && !plan.requeue.after && !plan.event) {
    entries_.erase(ref);
    return false;
  }
  Entry& entry = entries_[ref];
  if (status.waiting && entry.waits_for == nullptr) entry.waiting_since = enqueued;
  entry.waits_for = status.waiting ? status.reason.code : nullptr;
  entry.stranded = status.stranded;
  if (status.stranded) ++stranded_[status.cluster];
  entry.cluster = status.cluster;
  entry.cluster_queue = cluster_queue;
  entry.enqueued = enqueued;
  entry.timer =
      plan.requeue.after ? clock_.after(*plan.requeue.after, [this, ref] { enqueue_(ref); }) : Handle();
  const std::string hash = plan.event ? short_hash(kube::uid(plan.event->regarding) + plan.event->note) : "";
  return std::exchange(entry.event_hash, hash) != hash && plan.event;
}

void Tracker::clear() {
  entries_.clear();
  stranded_.clear();
}

std::map<std::string_view, int> Tracker::waiting() const {
  std::map<std::string_view, int> counts;
  for (const auto& [ref, entry] : entries_) {
    if (entry.waits_for != nullptr) ++counts[entry.waits_for->wait_label];
  }
  return counts;
}

}  // namespace rayferry::dispatcher
