#include "e2e/simulation/generator.h"

#include "adapter/ray/resources.h"
#include "e2e/fakes/jobs.h"
#include "e2e/fakes/operators.h"
#include "e2e/fakes/slices.h"
#include "e2e/simulation/fault_injector.h"
#include "kueue/names.h"
#include "testing/resources.h"

namespace rayferry::simulation {
namespace {

using dispatcher::Placement;

dispatcher::Options generate_options(Random& random) {
  dispatcher::Options options;
  options.replace_multikueue = random.one_in(2);
  options.placement =
      random.among<Placement>({Placement::kRanked, Placement::kRanked, Placement::kRanked,
                               Placement::kAllAtOnce, Placement::kIncremental, Placement::kExternal});
  options.incremental_step = 1;
  options.incremental_round = 4s;
  if (random.one_in(3)) options.worker_lost_timeout = FaultInjector::kLostTimeout;
  options.gc_interval = 15s;
  // A create follows the write of the record, and each may take its whole timeout.
  options.late_write_window = 2 * kube::Request().timeout + FaultInjector::kMaxLateness + 1s;
  if (random.one_in(4)) options.keep_finished = random.among<Duration>({0s, 10s});
  if (random.one_in(8)) options.max_wait = 20s;
  if (random.one_in(2)) options.start_timeout = random.among<Duration>({1s, 8s});
  return options;
}

Json with_code(const Json& job) {
  return fakes::edit_templates(job, [](const std::string&, std::int64_t, Json& pod) {
    pod.set({"spec", "volumes"}, R"([{"name": "code", "configMap": {"name": "code"}},
                                     {"name": "token", "secret": {"secretName": "token"}}])"_json);
  });
}

// Only a job that still runs at the end can show whether it is charged for its size, so many are endless.
Json made_elastic(Json job, Random& random) {
  if (random.one_in(2)) job.edit({"metadata", "annotations"}).erase(fakes::kRunFor).erase(fakes::kOutcome);
  if (job["kind"] == kube::kBatchJobs.kind) return fakes::made_elastic(job, 1);
  // Kueue refuses to hand a RayCluster with an autoscaler to a dispatcher.
  return fakes::made_elastic(job, static_cast<int>(random.below(2)),
                             job["kind"] != adapter::kRayClusters.kind);
}

Json generate_job(const std::string& name, const kube::Resource& kind, const Layout& layout, Random& random) {
  fakes::JobSpec spec{.name = name,
                      .queue = kQueue,
                      .cpu = random.one_in(20) ? "4" : random.pick({"1", "1", "2"}),
                      .managed_by = fakes::kMultiKueue,
                      .priority_class = random.pick({"", kLow, kLow, kHigh})};
  Json& annotations = spec.annotations;
  if (kind != adapter::kRayClusters && kind != adapter::kRayServices) {
    annotations.set(fakes::kRunFor, random.pick({"5ms", "300ms", "3s", "10s", "25s", "60s"}));
    if (random.one_in(4)) annotations.set(fakes::kOutcome, "fail");
    if (random.one_in(3)) annotations.set(fakes::kDeleteSelf, "true");
    if (random.one_in(8)) annotations.set(dispatcher::kKeepFinished, "8s");
    if (random.one_in(2)) annotations.set(fakes::kFinishFor, random.pick({"20ms", "2s", "15s"}));
    if (random.one_in(8))
      annotations.set(random.pick({fakes::kNoNodesOn, fakes::kNoImageOn}), random.pick({"w1", "w1,w2"}));
  }
  if (random.one_in(3)) annotations.set(fakes::kGrace, random.pick({"50ms", "3s", "30s"}));
  if (kind == adapter::kRayJobs && random.one_in(8)) annotations.set(fakes::kHold, "Deleting");
  if (random.one_in(4)) annotations.set(dispatcher::kOnWorkerLost, random.pick({"wait", "retry"}));
  if (layout.options.placement != Placement::kExternal && random.one_in(6)) {
    annotations.set(dispatcher::kClusters, random.pick({"w1", "w2", "w2,w1", "nowhere"}));
  } else if (layout.options.placement != Placement::kExternal && random.one_in(6)) {
    annotations.set(dispatcher::kClusterSelector,
                    random.pick({"name=w2", "name!=w2", "name in (w1,w2)", "gpu"}));
  }
  Json job = fakes::job_of_kind(kind, spec);
  if (kind != fakes::kJobSets && random.one_in(4)) job = made_elastic(job, random);
  if (random.one_in(8))
    job.set({"metadata", "labels", fakes::kTimeLimitLabel}, random.pick({"2", "9", "20"}));
  return random.one_in(4) ? with_code(job) : job;
}

Json on_existing_cluster(const Json& host, Json job) {
  job.edit("spec").erase("rayClusterSpec").set({"clusterSelector", "ray.io/cluster"}, kube::name(host));
  job.edit({"metadata", "annotations"}).erase(dispatcher::kClusters).erase(dispatcher::kClusterSelector);
  // A job that runs on an existing RayCluster has no pods of its own.
  job.edit({"metadata", "annotations"})
      .erase(fakes::kElasticJob)
      .erase(fakes::kGrace)
      .erase(fakes::kHold)
      .erase(fakes::kNoNodesOn)
      .erase(fakes::kNoImageOn);
  return job;
}

}  // namespace

Layout generate_layout(Random& random) {
  Layout layout{.seed = random.bits(), .options = generate_options(random)};
  layout.queue = {.cpu = random.pick({"2", "3", "100", "100"}), .preempts = true};
  layout.kinds = random.among<std::vector<kube::Resource>>({{adapter::kRayJobs, adapter::kRayClusters},
                                                            {adapter::kRayJobs, adapter::kRayClusters},
                                                            {adapter::kRayJobs, adapter::kRayClusters},
                                                            {adapter::kRayServices, adapter::kRayClusters},
                                                            {kube::kBatchJobs},
                                                            {fakes::kJobSets}});
  layout.kueue.finishes_replaced_slices = !random.one_in(4);
  layout.kueue.follows_replica_sizes = random.one_in(4);
  if (random.one_in(6)) layout.workers.push_back({"w3", {}, Json().set(dispatcher::kCordoned, "true")});
  if (random.one_in(5))
    layout.workers.push_back({"here", {}, Json().set(dispatcher::kManagerQueue, "local")});
  for (Worker& worker : layout.workers) {
    worker.queue = {.cpu = random.pick({"2", "2", "3", "4"}), .preempts = random.one_in(2)};
    worker.obeys_preemption_gates = !random.one_in(3);
    if (random.one_in(3)) worker.annotations.set(dispatcher::kTier, "0");
  }
  return layout;
}

void populate(World& world, Random& random) {
  for (memory::ApiServer* cluster : world.clusters()) {
    cluster->put(kWorkloadPriorityClasses, fakes::priority_class(kLow, 1));
    cluster->put(kWorkloadPriorityClasses, fakes::priority_class(kHigh, 9));
  }
  world.manager().put(kube::kConfigMaps, code_config_map());
  if (random.one_in(2)) {
    world.manager().put(kube::kSecrets, fakes::object(kube::kSecrets, {"default", "token"})
                                            .set({"metadata", "labels", dispatcher::kCopyLabel}, "true"));
  }
  if (random.one_in(5)) {
    const Json selecting = R"({"metadata": {"annotations": {"rayferry.io/cluster-selector": "name"}},
                               "spec": {"clusters": ["w1"]}})"_json;
    world.patch(kManager, world.manager().get(kueue::kMultiKueueConfigs, {"", kQueue}), selecting);
  }
  if (random.one_in(5)) {
    Json own = code_config_map().erase({"metadata", "labels"});
    world.cluster("w1").put(kube::kConfigMaps,
                            random.one_in(2) ? own : own.set({"data", "main.py"}, "other"));
  }
  if (random.one_in(8)) {
    Json odd = fakes::job_of_kind(world.layout.kinds[0], {.name = "odd"});
    Json* level = &odd.edit({"spec", "odd"});
    for (int depth = 0; depth < 300; ++depth) level = &level->edit("deeper");
    world.manager().put(world.layout.kinds[0], odd.set({"spec", "managedBy"}, "example.com/nobody")
                                                   .set({"metadata", "annotations", fakes::kPaused}, "true"));
  }
  if (random.one_in(5)) {
    const kube::Resource& kind = world.layout.kinds[0];
    world.manager().put(kind, fakes::job_of_kind(kind, {.name = "bystander"}));
  }
}

std::vector<Json> generate_jobs(const Layout& layout, Random& random) {
  std::vector<Json> jobs;
  Json host;
  // Now and then there are more jobs than a cluster has request slots.
  const bool many = random.one_in(200);
  for (std::size_t i = 0, count = many ? 20 : 1 + random.below(3); i < count; ++i) {
    const kube::Resource& kind = i == 0 && random.one_in(2) ? layout.kinds.back() : layout.kinds.front();
    Json job = generate_job("job-" + std::to_string(i), kind, layout, random);
    if (many && !is_endless(job)) job.set({"metadata", "annotations", fakes::kRunFor}, "300ms");
    jobs.push_back(host && kind == adapter::kRayJobs && !is_endless(job) && !random.one_in(4)
                       ? on_existing_cluster(host, job)
                       : job);
    if (kind == adapter::kRayClusters) host = job;
  }
  return jobs;
}

Json code_config_map() {
  return fakes::object(kube::kConfigMaps, {"default", "code"})
      .set({"metadata", "labels", dispatcher::kCopyLabel}, "true")
      .set({"data", "main.py"}, "print(42)");
}

}  // namespace rayferry::simulation
