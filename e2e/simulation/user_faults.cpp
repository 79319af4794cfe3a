#include "base/base64.h"
#include "e2e/fakes/jobs.h"
#include "e2e/fakes/operators.h"
#include "e2e/fakes/slices.h"
#include "e2e/simulation/fault_injector.h"
#include "e2e/simulation/generator.h"
#include "kueue/names.h"

namespace rayferry::simulation {

void FaultInjector::delete_job() {
  if (const Json job = some_job()) world_.remove(kManager, job);
}

// This is what `kubectl get -o yaml | kubectl replace --force` does, so rayferry's annotations come along.
void FaultInjector::recreate_job() {
  Json job = some_job();
  if (!job) return;
  const Json workload = world_.workload(job);
  // Kueue fails a job that still has what an earlier admission added to it.
  if (!workload && !fakes::selects_cluster(job)) return;
  world_.remove(kManager, job);
  if (workload) job = fakes::with_templates_restored(job, workload["spec"]["podSets"]);
  job.erase("status").erase({"metadata", "resourceVersion"});
  later(random_.one_in(2) ? 0s : random_.up_to(2s),
        [this, job] { world_.manager().perform(kube::create(world_.resource_of(job), job), "user"); });
}

// Kueue answers by deleting the Workload.
void FaultInjector::resize_job() {
  const Json job = some_job();
  if (!job || fakes::selects_cluster(job) || fakes::is_elastic(job)) return;
  const Json resized = fakes::edit_templates(job, [](const std::string&, std::int64_t, Json& pod) {
    Json& cpu = pod.edit({"spec", "containers"}).edit_items()[0].edit({"resources", "requests", "cpu"});
    cpu = cpu == "1" ? "2" : "1";
  });
  checker_.allow_restart(job);
  world_.patch(kManager, job, merge_diff(job, resized));
}

// A user scales the manager's job, or Ray's autoscaler scales the RayCluster of a copy. Neither is a cause to
// start again.
void FaultInjector::scale_job() {
  const Json job = some_job();
  if (!fakes::is_elastic(job)) return;
  const auto count = static_cast<std::int64_t>(random_.below(4));
  world_.trace("SCALE " + kube::name(job) + " to " + std::to_string(count));
  if (!fakes::ray_cluster_spec(job)["enableInTreeAutoscaling"]) {
    world_.scale(kManager, job, job["kind"] == kube::kBatchJobs.kind ? count + 1 : count);
    return;
  }
  for (const Execution& run : std::vector(world_.executions)) {
    if (run.stopped || kube::annotation(run.job, dispatcher::kJobUidAnnotation) != kube::uid(job)) continue;
    if (const Json cluster = world_.sized_object(run.cluster, run.job))
      world_.scale(run.cluster, cluster, count);
  }
}

// `kubectl replace` removes the record in this way. Until the job copy is seen, the record is the only trace
// of an attempt, so it is removed only from an active job.
void FaultInjector::strip_record() {
  const Json job = some_job();
  if (!job || !fakes::is_active(job)) return;
  world_.patch(kManager, job, Json().set({"metadata", "annotations", dispatcher::kAttempt}, nullptr));
}

void FaultInjector::change_priority() {
  const Json job = some_job();
  const std::string& now = kube::label(job, fakes::kPriorityClassLabel);
  if (now.empty()) return;
  world_.patch(kManager, job,
               Json().set({"metadata", "labels", fakes::kPriorityClassLabel}, now == kHigh ? kLow : kHigh));
}

void FaultInjector::deactivate_workload() {
  const Json job = some_job();
  const Json workload = job ? world_.workload(job) : Json();
  if (!workload) return;
  checker_.allow_restart(job);
  patch_temporarily(kManager, workload, R"({"spec": {"active": false}})"_json);
}

void FaultInjector::delete_workload() {
  const Json job = some_job();
  const Json workload = job ? world_.workload(job) : Json();
  if (!workload) return;
  checker_.allow_restart(job);
  world_.remove(kManager, workload);
}

void FaultInjector::edit_config_map() {
  world_.patch(kManager, code_config_map(), Json().set({"data", "main.py"}, std::to_string(random_.bits())));
}

void FaultInjector::delete_job_copy() {
  const std::string cluster = some_cluster();
  const Json copy = some_copy(cluster, random_.among(world_.layout.kinds));
  if (!copy) return;
  checker_.allow_restart(copy);
  world_.remove(cluster, copy);
}

void FaultInjector::delete_workload_copy() {
  const std::string cluster = some_cluster();
  const Json copy = some_copy(cluster, kueue::kWorkloads);
  if (!copy) return;
  checker_.allow_restart(copy);
  world_.remove(cluster, copy);
}

void FaultInjector::drain_queue() {
  const std::string cluster = some_cluster();
  patch_temporarily(cluster, world_.cluster(cluster).get(kueue::kClusterQueues, {"", kQueue}),
                    R"({"spec": {"stopPolicy": "HoldAndDrain"}})"_json);
}

void FaultInjector::preempt_on_worker() {
  const Json job =
      fakes::job_of_kind(world_.layout.kinds[0], {.name = "urgent-" + std::to_string(handles_.size()),
                                                  .queue = kQueue,
                                                  .cpu = "2",
                                                  .priority_class = kHigh});
  const std::string worker = some_worker();
  const Json stored = world_.cluster(worker).put(world_.layout.kinds[0], job, "user");
  later(fault_duration(), [=, this] { world_.remove(worker, stored); });
}

// The name is taken by a job that soon fails, and that belongs to the worker or to another manager.
void FaultInjector::take_name_on_worker() {
  const Json job = some_job();
  if (!job) return;
  const kube::Resource& kind = world_.resource_of(job);
  Json other =
      fakes::job_of_kind(kind, {.name = kube::name(job), .annotations = Json().set(fakes::kOutcome, "fail")});
  if (random_.one_in(2)) other.set({"metadata", "labels", kueue::kOriginLabel}, "another-manager");
  const std::string worker = some_worker();
  // The other job is created as soon as the copy of that name has gone.
  const auto take = [=, this] {
    const kube::Reply reply = world_.cluster(worker).perform(kube::create(kind, other), "user");
    if (reply.ok()) later(fault_duration(), [=, this] { world_.remove(worker, reply.body); });
  };
  if (!world_.cluster(worker).get(kind, kube::key(job))) return take();
  handles_.push_back(world_.cluster(worker).observe([=, this](const memory::Change& change) {
    if (!finished_ && !change.after && change.resource == kind && checker_.is_copy(change.before))
      later({}, take);
  }));
}

void FaultInjector::refuse_jobs() {
  const std::size_t policy = handles_.size();
  handles_.push_back(world_.cluster(some_worker()).admit([this](memory::Change& change) {
    const bool refused =
        !change.before && checker_.is_copy(change.after) && change.resource != kueue::kWorkloads;
    return refused ? std::optional(kube::Reply{403, Json().set("message", "denied"), "denied"})
                   : std::nullopt;
  }));
  later(fault_duration(), [this, policy] { handles_[policy] = {}; });
}

// A policy on a worker refuses every patch of one kind.
void FaultInjector::refuse_changes() {
  const std::size_t policy = handles_.size();
  const kube::Resource kind = random_.one_in(2) ? kueue::kWorkloads : world_.layout.kinds[0];
  handles_.push_back(world_.cluster(some_worker()).admit([kind](memory::Change& change) {
    const bool refused =
        change.before && change.after && change.resource == kind && change.writer.starts_with("rayferry");
    return refused ? std::optional(kube::Reply{403, Json().set("message", "denied"), "denied"})
                   : std::nullopt;
  }));
  later(fault_duration(), [this, policy] { handles_[policy] = {}; });
}

// Another manager with the default settings puts a copy on a worker, at times under the name of one of our
// jobs.
void FaultInjector::share_worker() {
  const Json ours = some_job();
  const kube::Resource& kind = ours ? world_.resource_of(ours) : world_.layout.kinds[0];
  const std::string name = ours && random_.one_in(2) ? kube::name(ours) : "theirs";
  Json theirs = fakes::job_of_kind(kind, {.name = name});
  theirs.edit({"metadata", "labels"})
      .set(kueue::kOriginLabel, world_.layout.options.origins().front())
      .set(dispatcher::kManagerLabel, kOtherManager);
  theirs.edit({"metadata", "annotations"})
      .set(dispatcher::kJobAnnotation, kind.kind + "/" + name)
      .set(dispatcher::kJobUidAnnotation, "their-job");
  const std::string worker = some_worker();
  const kube::Reply reply = world_.cluster(worker).perform(kube::create(kind, theirs), "user");
  if (reply.ok()) later(fault_duration(), [=, this] { world_.remove(worker, reply.body); });
}

void FaultInjector::cordon() {
  const std::string worker = some_worker();
  const Json entry = world_.manager().get(kueue::kMultiKueueClusters, {"", worker});
  if (!entry || !unavailable_.insert(worker).second) return;
  world_.patch(kManager, entry, Json().set({"metadata", "annotations", dispatcher::kCordoned}, "true"));
  later(fault_duration(), [=, this] {
    world_.patch(kManager, entry,
                 Json().set({"metadata", "annotations", dispatcher::kCordoned},
                            entry["metadata"]["annotations"][dispatcher::kCordoned]));
    unavailable_.erase(worker);
  });
}

void FaultInjector::unlist_worker() {
  const Json config = world_.manager().get(kueue::kMultiKueueConfigs, {"", kQueue});
  std::vector<Json> names = config["spec"]["clusters"].items();
  if (names.size() < world_.layout.workers.size()) return;
  std::erase(names, Json(some_worker()));
  patch_temporarily(kManager, config, Json().set({"spec", "clusters"}, Json::array(names)));
}

void FaultInjector::delete_worker_entry() {
  const std::string worker = some_worker();
  const Json entry = world_.manager().get(kueue::kMultiKueueClusters, {"", worker});
  if (!entry || !unavailable_.insert(worker).second) return;
  world_.remove(kManager, entry);
  later(fault_duration(), [=, this] {
    world_.manager().put(kueue::kMultiKueueClusters, Json(entry).erase("status"), "user");
    unavailable_.erase(worker);
  });
}

void FaultInjector::break_kubeconfig() {
  const Json secret =
      world_.manager().get(kube::kSecrets, {world_.layout.options.kueue_namespace, some_worker()});
  patch_temporarily(kManager, secret, Json().set({"data", "kubeconfig"}, to_base64("{")));
}

}  // namespace rayferry::simulation
