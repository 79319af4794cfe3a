#include "adapter/elastic.h"
#include "adapter/pods.h"
#include "dispatcher/reconcile/stages.h"

namespace rayferry::dispatcher {
namespace {

constexpr int kMaxFailuresInARow = 8;
constexpr int kMaxFaults = 3;
constexpr std::size_t kMaxCauseBytes = 500;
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

Reason find_limit_to_elasticity(const Context& c) {
  if (!adapter::is_elastic(c.job) || !c.host.empty()) return {};
  if (!c.elastic) return reason::kNeverElastic(c.kind->name(), kueue::kElasticJob);
  if (!c.workload.is_elastic()) return reason::kNoSlices("the manager");
  const bool is_unseen =
      adapter::is_sized_on_worker(c.job) && c.options->kind(adapter::host_kind().name()) == nullptr;
  return is_unseen ? reason::kSizeUnseen(c.kind->name()) : Reason();
}

Reason find_lack_of_room(const Context& c) {
  std::int64_t room = room_for_annotations(c.job) + std::ssize(kube::annotation(c.job, kPastAttempts));
  if (room > 8 * kRoomForRecords) return {};
  for (const auto& [kind, name] : adapter::references(c.job)) room -= std::ssize(kind) + std::ssize(name) + 2;
  return room < kRoomForRecords ? reason::kAnnotationsFull(kRoomForRecords - room) : Reason();
}

}  // namespace

// A move for lack of nodes ends a row of failures, but does not make up for the faults before it.
Reason find_repeated_failure(const Context& c) {
  int in_a_row = 0;
  int faults = 0;
  bool has_moved = false;
  std::vector<std::string> causes;
  for (auto past = c.past.rbegin(); past != c.past.rend(); ++past) {
    const Termination& end = past->termination;
    if (end.cause == TerminationCause::kUnschedulable) {
      has_moved = true;
      continue;
    }
    if (!end.is_failure()) break;
    in_a_row += has_moved ? 0 : 1;
    faults += end.is_fault() ? 1 : 0;
    // The job's author can edit the record.
    const std::string cause = printable(shorten(end.message, kMaxCauseBytes));
    if (std::ranges::count(causes, cause) == 0) causes.push_back(cause);
  }
  if (faults >= kMaxFaults) return reason::kTooManyFaults(faults, join(causes, "; before that, "));
  if (in_a_row >= kMaxFailuresInARow)
    return reason::kTooManyFailures(in_a_row, join(causes, "; before that, "));
  return {};
}

// A name that stands for no worker does no harm beside one that does, since workers come and go.
Reason find_bad_annotation(const Context& c) {
  if (c.settings.error) return c.settings.error;
  const std::vector<std::string>& names = c.settings.clusters;
  if (names.empty() ||
      std::ranges::any_of(names, [&](const std::string& name) { return c.route->lists(name); }))
    return {};
  return reason::kUnknownWorker(kClusters, names.front());
}

// A refusal is a reason why the job can never be dispatched as it is.
Reason find_refusal(const Context& c) {
  if (!c.managed) return why_not_managed(c);
  if (Reason limit = find_limit_to_elasticity(c)) return limit;
  if (Reason failure = find_repeated_failure(c)) return failure;
  if (is_deeper_than(c.job, kMaxLevels)) return reason::kTooDeep(kMaxLevels);
  return find_lack_of_room(c);
}

// An obstacle can be removed while the job waits.
Reason find_obstacle(const Context& c) {
  if (Reason error = c.routes->queue_error(c.manager->quota.cluster_queue_of(c.queue))) return error;
  if (c.workload.has_topology_assignment()) return reason::kTopologyOnManager(kueue::kMultiKueueController);
  if (c.route->error) return c.route->error;
  if (Reason error = find_bad_annotation(c)) return error;
  const Copy* old = c.find_copy([&](const Copy& copy) {
    return !copy.is_workload() && kube::annotation(copy.object, kJobUidAnnotation) == kube::uid(c.job);
  });
  return old == nullptr ? Reason() : reason::kOldCopy(old->cluster->name);
}

}  // namespace rayferry::dispatcher
