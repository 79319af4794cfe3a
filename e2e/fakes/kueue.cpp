#include "e2e/fakes/kueue.h"

#include "e2e/fakes/jobs.h"
#include "e2e/fakes/scheduler.h"
#include "e2e/fakes/slices.h"
#include "kueue/names.h"
#include "testing/resources.h"

namespace rayferry::fakes {
namespace {

// This task gives out a ClusterQueue's quota.
constexpr const char* kSchedule = "Schedule";

bool spec_changed(const Json& before, const Json& after) { return before["spec"] != after["spec"]; }

bool activity_changed(const Json& before, const Json& after) {
  return kube::is_true(before, "Active") != kube::is_true(after, "Active");
}

NextAction local_queue_step(const Json& queue, const View& view) {
  const Json cluster_queue = view.get(kueue::kClusterQueues.kind, {"", queue["spec"]["clusterQueue"].str()});
  kube::Condition active{"Active", true, "Ready", "Can submit new workloads to localQueue"};
  if (is_stopped(queue)) {
    active = {"Active", false, "Stopped", "LocalQueue is stopped"};
  } else if (!cluster_queue || !queue_activity(cluster_queue, view).status) {
    active = {"Active", false, cluster_queue ? "ClusterQueueIsInactive" : "ClusterQueueDoesNotExist",
              "Can't submit new workloads to clusterQueue"};
  }
  return save_status(kueue::kLocalQueues, queue, kube::with_condition(queue, active, view.now));
}

}  // namespace

struct Kueue::State {
  State(kube::Api& api, KueueOptions chosen)
      : options(std::move(chosen)),
        loop(api, [this](const Task& task, const View& view) { return reconcile(task, view); }),
        cluster_queues(loop.watch(kueue::kClusterQueues, spec_changed)),
        workloads(loop.watch(kueue::kWorkloads)) {
    loop.watch(kueue::kLocalQueues, spec_changed);
    loop.watch(kueue::kResourceFlavors, spec_changed);
    loop.watch(kueue::kAdmissionChecks, activity_changed);
    loop.watch(kWorkloadPriorityClasses, [this](const Json& before, const Json& after) {
      if (before["value"] != after["value"]) reprice(kube::name(after));
      return false;
    });
    for (const kube::Resource& kind : options.kinds) loop.watch(kind);
  }

  NextAction reconcile(const Task& task, const View& view) {
    if (task.kind == kSchedule) return schedule(task.key, view);
    const Json object = view.get(task.kind, task.key);
    if (task.kind == kueue::kWorkloads.kind) return reconcile_workload(task.key, object, view);
    if (!object) return {};
    if (task.kind == kueue::kClusterQueues.kind) return report(object, view);
    if (task.kind == kueue::kLocalQueues.kind) return local_queue_step(object, view);
    return job_kind(task.kind) != nullptr ? queued_job_step(object, options, view) : NextAction();
  }

  NextAction reconcile_workload(const kube::Key& key, const Json& workload, const View& view) {
    for (const std::string& queue : scheduler.track(key, workload, waits_in(workload, view))) {
      wake_cohort(cluster_queues.get({"", queue}));
      loop.wake_after({kueue::kClusterQueues.kind, {"", queue}}, options.status_delay);
    }
    // A job cannot have read a slice that is new.
    if (const Json& owner = parent_reference(workload); owner && is_elastic(workload))
      loop.wake({owner["kind"].str(), {key.ns, owner["name"].str()}});
    if (repriced.contains(key)) {
      const std::string& name = workload["spec"]["priorityClassRef"]["name"].str();
      const Json value = view.get(kWorkloadPriorityClasses.kind, {"", name})["value"];
      if (value && value != workload["spec"]["priority"]) {
        return save(kueue::kWorkloads, workload, Json(workload).set({"spec", "priority"}, value));
      }
      repriced.erase(key);
    }
    return workload ? workload_step(workload, scheduler.verdict(key), options, view) : NextAction();
  }

  void reprice(const std::string& priority_class) {
    for (const Json& workload : workloads.all()) {
      if (workload["spec"]["priorityClassRef"]["name"].str() != priority_class) continue;
      repriced.insert(kube::key(workload));
      loop.wake({kueue::kWorkloads.kind, kube::key(workload)});
    }
  }

  // The result includes the queue itself.
  std::vector<Json> cohort_of(const Json& cluster_queue) const {
    if (!cluster_queue) return {};
    const std::string& cohort = cluster_queue["spec"]["cohortName"].str();
    if (cohort.empty()) return {cluster_queue};
    std::vector<Json> members = cluster_queues.all();
    std::erase_if(members, [&](const Json& other) { return other["spec"]["cohortName"].str() != cohort; });
    return members;
  }

  void wake_cohort(const Json& cluster_queue) {
    for (const Json& member : cohort_of(cluster_queue)) loop.wake({kSchedule, kube::key(member)});
  }

  // Another task wakes this one, so it first runs after every Workload of the first list has been counted.
  NextAction schedule(const kube::Key& key, const View& view) {
    const Json cluster_queue = view.get(kueue::kClusterQueues.kind, key);
    if (!cluster_queue || !queue_activity(cluster_queue, view).status) return {};
    std::vector<Queue> peers;
    for (const Json& member : cohort_of(cluster_queue)) {
      if (kube::key(member) != key && queue_activity(member, view).status)
        peers.push_back(read_queue(member, view));
    }
    for (const kube::Key& workload : scheduler.schedule(read_queue(cluster_queue, view), std::move(peers))) {
      loop.wake({kueue::kWorkloads.kind, workload});
    }
    return {};
  }

  NextAction report(const Json& cluster_queue, const View& view) {
    wake_cohort(cluster_queue);
    Json next = kube::with_condition(cluster_queue, queue_activity(cluster_queue, view), view.now);
    next.set("status", scheduler.with_counts(next["status"], read_queue(cluster_queue, view)));
    return save_status(kueue::kClusterQueues, cluster_queue, next);
  }

  KueueOptions options;
  Scheduler scheduler{options.obeys_preemption_gates};
  std::set<kube::Key> repriced;  // The priority classes of these Workloads have new values.
  Loop loop;
  const kube::Informer& cluster_queues;
  const kube::Informer& workloads;
};

Kueue::Kueue(kube::Api& api, KueueOptions options)
    : state_(std::make_unique<State>(api, std::move(options))) {}
Kueue::~Kueue() = default;

}  // namespace rayferry::fakes
