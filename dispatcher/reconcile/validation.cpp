#include "adapter/pods.h"
#include "dispatcher/reconcile/stages.h"

namespace rayferry::dispatcher {
namespace {

constexpr int kMaxFailuresInARow = 8;
// The record and a copy's annotations need at most this much, beside the names of what the job refers to.
constexpr std::int64_t kRoomForRecords = 4 << 10;
// Json::parse cuts off what lies much deeper than this, so the copy of such a job would not be whole.
constexpr int kMaxLevels = 200;

bool is_deeper_than(const Json& node, int levels) {
  const auto deeper = [levels](const Json& child) {
    return levels == 0 || is_deeper_than(child, levels - 1);
  };
  return std::ranges::any_of(node.items(), deeper) ||
         std::ranges::any_of(node.members(), deeper, &Json::Member::value);
}

Reason why_not_managed(const Context& c) {
  const std::string field = c.kind->managed_by.str();
  const Json& value = c.kind->managed_by.of(c.job);
  const bool is_pruned = c.manager->lacks_managed_by(*c.kind);
  if (c.kind->is_native() && !value) {
    return is_pruned ? reason::kKubernetesTooOld(c.kind->name(), field)
                     : reason::kManagedByDropped(field, adapter::kManagedBy, c.kind->name());
  }
  return is_pruned ? reason::kOperatorTooOld(c.kind->name(), field)
                   : reason::kNotManaged(field, adapter::kManagedBy, value.str());
}

Reason find_lack_of_room(const Context& c) {
  std::int64_t room = room_for_annotations(c.job) + std::ssize(kube::annotation(c.job, kPastAttempts));
  if (room > 8 * kRoomForRecords) return {};
  for (const auto& [kind, name] : adapter::references(c.job)) room -= std::ssize(kind) + std::ssize(name) + 2;
  return room < kRoomForRecords ? reason::kAnnotationsFull(kRoomForRecords - room) : Reason();
}

}  // namespace

bool keeps_failing(const Context& c) {
  return std::ssize(c.past) >= kMaxFailuresInARow &&
         std::all_of(c.past.end() - kMaxFailuresInARow, c.past.end(),
                     [](const PastAttempt& past) { return past.termination.is_failure(); });
}

// A refusal is a reason why the job can never be dispatched as it is.
Reason find_refusal(const Context& c) {
  if (!c.managed) return why_not_managed(c);
  if (kube::annotation(c.job, kueue::kElasticJob) == "true") {
    if (!c.kind->runs_elastic) return reason::kElastic(kueue::kElasticJob);
    if (std::ranges::any_of(c.past, [](const PastAttempt& past) { return past.termination.out_of_sync; }))
      return reason::kOutgrown();
  }
  if (keeps_failing(c))
    return reason::kTooManyFailures(kMaxFailuresInARow, c.past.back().termination.message);
  if (is_deeper_than(c.job, kMaxLevels)) return reason::kTooDeep(kMaxLevels);
  return find_lack_of_room(c);
}

// An obstacle can be removed while the job waits.
Reason find_obstacle(const Context& c) {
  if (Reason error = c.routes->queue_error(c.manager->quota.cluster_queue_of(c.queue))) return error;
  if (c.workload.has_topology_assignment()) return reason::kTopologyOnManager(kueue::kMultiKueueController);
  if (c.route->error) return c.route->error;
  if (c.settings.error) return c.settings.error;
  for (const std::string& name : c.settings.clusters) {
    if (c.route->find(name) == nullptr && std::ranges::count(c.route->missing, name) == 0)
      return reason::kUnknownWorker(kClusters, name);
  }
  const Copy* old = c.find_copy([&](const Copy& copy) {
    return !copy.is_workload() && kube::annotation(copy.object, kJobUidAnnotation) == kube::uid(c.job);
  });
  return old == nullptr ? Reason() : reason::kOldCopy(old->cluster->name);
}

}  // namespace rayferry::dispatcher
