#include "base/base64.h"
#include "e2e/fakes/jobs.h"
#include "e2e/fakes/operators.h"
#include "e2e/simulation/cast.h"
#include "e2e/simulation/mischief.h"
#include "kueue/names.h"

namespace rayferry::simulation {

void Mischief::delete_job() {
  if (const Json job = some_job()) world_.remove(kManager, job);
}

// As `kubectl get -o yaml | kubectl replace --force` does, so rayferry's annotations come along.
void Mischief::recreate_job() {
  Json job = some_job();
  if (!job) return;
  const Json workload = world_.workload(job);
  // Kueue fails a job that still has what an earlier admission added to it.
  if (!workload && !fakes::selects_cluster(job)) return;
  world_.remove(kManager, job);
  if (workload) job = fakes::with_templates_restored(job, workload["spec"]["podSets"]);
  job.erase("status").erase({"metadata", "resourceVersion"});
  later(chance_.one_in(2) ? 0s : chance_.up_to(2s),
        [this, job] { world_.manager().perform(kube::create(world_.resource_of(job), job), "user"); });
}

// Kueue answers by deleting the Workload.
void Mischief::resize_job() {
  const Json job = some_job();
  if (!job || fakes::selects_cluster(job)) return;
  const Json resized = fakes::edit_templates(job, [](const std::string&, std::int64_t, Json& pod) {
    Json& cpu = pod.edit({"spec", "containers"}).edit_items()[0].edit({"resources", "requests", "cpu"});
    cpu = cpu == "1" ? "2" : "1";
  });
  judge_.disturbed(job);
  world_.patch(kManager, job, merge_diff(job, resized));
}

// As `kubectl replace` does. The record is the only trace of an attempt until its copy shows, so not before.
void Mischief::strip_record() {
  const Json job = some_job();
  if (!job || !fakes::is_active(job)) return;
  world_.patch(kManager, job, Json().set({"metadata", "annotations", dispatcher::kAttempt}, nullptr));
}

void Mischief::change_priority() {
  const Json job = some_job();
  const std::string& now = kube::label(job, fakes::kPriorityClassLabel);
  if (now.empty()) return;
  world_.patch(kManager, job,
               Json().set({"metadata", "labels", fakes::kPriorityClassLabel}, now == kHigh ? kLow : kHigh));
}

void Mischief::deactivate_workload() {
  const Json job = some_job();
  const Json workload = job ? world_.workload(job) : Json();
  if (!workload) return;
  judge_.disturbed(job);
  change_for_a_spell(kManager, workload, R"({"spec": {"active": false}})"_json);
}

void Mischief::delete_workload() {
  const Json job = some_job();
  const Json workload = job ? world_.workload(job) : Json();
  if (!workload) return;
  judge_.disturbed(job);
  world_.remove(kManager, workload);
}

void Mischief::edit_config_map() {
  world_.patch(kManager, code_config_map(), Json().set({"data", "main.py"}, std::to_string(chance_.bits())));
}

void Mischief::delete_job_copy() {
  const std::string cluster = some_cluster();
  const Json copy = some_copy(cluster, chance_.among(world_.layout.kinds));
  if (!copy) return;
  judge_.disturbed(copy);
  world_.remove(cluster, copy);
}

void Mischief::delete_workload_copy() {
  const std::string cluster = some_cluster();
  const Json copy = some_copy(cluster, kueue::kWorkloads);
  if (!copy) return;
  judge_.disturbed(copy);
  world_.remove(cluster, copy);
}

void Mischief::drain_queue() {
  const std::string cluster = some_cluster();
  change_for_a_spell(cluster, world_.cluster(cluster).get(kueue::kClusterQueues, {"", kQueue}),
                     R"({"spec": {"stopPolicy": "HoldAndDrain"}})"_json);
}

void Mischief::preempt_on_worker() {
  const Json job =
      fakes::job_of_kind(world_.layout.kinds[0], {.name = "urgent-" + std::to_string(handles_.size()),
                                                  .queue = kQueue,
                                                  .cpu = "2",
                                                  .priority_class = kHigh});
  const std::string worker = some_worker();
  const Json stored = world_.cluster(worker).put(world_.layout.kinds[0], job, "user");
  later(spell(), [=, this] { world_.remove(worker, stored); });
}

// With a job of the worker's own, or of another manager, which soon fails.
void Mischief::take_name_on_worker() {
  const Json job = some_job();
  if (!job) return;
  const kube::Resource& kind = world_.resource_of(job);
  Json rival =
      fakes::job_of_kind(kind, {.name = kube::name(job), .annotations = Json().set(fakes::kOutcome, "fail")});
  if (chance_.one_in(2)) rival.set({"metadata", "labels", kueue::kOriginLabel}, "another-manager");
  const std::string worker = some_worker();
  // It gets in as soon as a copy of that name has gone.
  const auto take = [=, this] {
    const kube::Reply reply = world_.cluster(worker).perform(kube::create(kind, rival), "user");
    if (reply.ok()) later(spell(), [=, this] { world_.remove(worker, reply.body); });
  };
  if (!world_.cluster(worker).get(kind, kube::key(job))) return take();
  handles_.push_back(world_.cluster(worker).observe([=, this](const memory::Change& change) {
    if (!over_ && !change.after && change.resource == kind && judge_.is_copy(change.before)) later({}, take);
  }));
}

void Mischief::refuse_jobs() {
  const std::size_t policy = handles_.size();
  handles_.push_back(world_.cluster(some_worker()).admit([this](memory::Change& change) {
    const bool refused =
        !change.before && judge_.is_copy(change.after) && change.resource != kueue::kWorkloads;
    return refused ? std::optional(kube::Reply{403, Json().set("message", "denied"), "denied"})
                   : std::nullopt;
  }));
  later(spell(), [this, policy] { handles_[policy] = {}; });
}

// A policy on a worker refuses every patch of one kind.
void Mischief::refuse_changes() {
  const std::size_t policy = handles_.size();
  const kube::Resource kind = chance_.one_in(2) ? kueue::kWorkloads : world_.layout.kinds[0];
  handles_.push_back(world_.cluster(some_worker()).admit([kind](memory::Change& change) {
    const bool refused =
        change.before && change.after && change.resource == kind && change.writer.starts_with("rayferry");
    return refused ? std::optional(kube::Reply{403, Json().set("message", "denied"), "denied"})
                   : std::nullopt;
  }));
  later(spell(), [this, policy] { handles_[policy] = {}; });
}

// Another manager with the default settings puts a copy on a worker, at times under the name of one of our
// jobs.
void Mischief::share_worker() {
  const Json ours = some_job();
  const kube::Resource& kind = ours ? world_.resource_of(ours) : world_.layout.kinds[0];
  const std::string name = ours && chance_.one_in(2) ? kube::name(ours) : "theirs";
  Json theirs = fakes::job_of_kind(kind, {.name = name});
  theirs.edit({"metadata", "labels"})
      .set(kueue::kOriginLabel, world_.layout.options.origins().front())
      .set(dispatcher::kManagerLabel, kOtherManager);
  theirs.edit({"metadata", "annotations"})
      .set(dispatcher::kJobAnnotation, kind.kind + "/" + name)
      .set(dispatcher::kJobUidAnnotation, "their-job");
  const std::string worker = some_worker();
  const kube::Reply reply = world_.cluster(worker).perform(kube::create(kind, theirs), "user");
  if (reply.ok()) later(spell(), [=, this] { world_.remove(worker, reply.body); });
}

void Mischief::cordon() {
  const std::string worker = some_worker();
  const Json entry = world_.manager().get(kueue::kMultiKueueClusters, {"", worker});
  if (!entry || !away_.insert(worker).second) return;
  world_.patch(kManager, entry, Json().set({"metadata", "annotations", dispatcher::kCordoned}, "true"));
  later(spell(), [=, this] {
    world_.patch(kManager, entry,
                 Json().set({"metadata", "annotations", dispatcher::kCordoned},
                            entry["metadata"]["annotations"][dispatcher::kCordoned]));
    away_.erase(worker);
  });
}

void Mischief::unlist_worker() {
  const Json config = world_.manager().get(kueue::kMultiKueueConfigs, {"", kQueue});
  std::vector<Json> names = config["spec"]["clusters"].items();
  if (names.size() < world_.layout.workers.size()) return;
  std::erase(names, Json(some_worker()));
  change_for_a_spell(kManager, config, Json().set({"spec", "clusters"}, Json::array(names)));
}

void Mischief::delete_worker_entry() {
  const std::string worker = some_worker();
  const Json entry = world_.manager().get(kueue::kMultiKueueClusters, {"", worker});
  if (!entry || !away_.insert(worker).second) return;
  world_.remove(kManager, entry);
  later(spell(), [=, this] {
    world_.manager().put(kueue::kMultiKueueClusters, Json(entry).erase("status"), "user");
    away_.erase(worker);
  });
}

void Mischief::break_kubeconfig() {
  const Json secret =
      world_.manager().get(kube::kSecrets, {world_.layout.options.kueue_namespace, some_worker()});
  change_for_a_spell(kManager, secret, Json().set({"data", "kubeconfig"}, to_base64("{")));
}

}  // namespace rayferry::simulation
