#include "e2e/simulation/cast.h"

#include "adapter/ray/resources.h"
#include "e2e/fakes/jobs.h"
#include "e2e/fakes/operators.h"
#include "e2e/simulation/mischief.h"
#include "kueue/names.h"
#include "testing/resources.h"

namespace rayferry::simulation {
namespace {

using dispatcher::Placement;

dispatcher::Options draw_options(Chance& chance) {
  dispatcher::Options options;
  options.replace_multikueue = chance.one_in(2);
  options.placement =
      chance.among<Placement>({Placement::kRanked, Placement::kRanked, Placement::kRanked,
                               Placement::kAllAtOnce, Placement::kIncremental, Placement::kExternal});
  options.incremental_step = 1;
  options.incremental_round = 4s;
  if (chance.one_in(3)) options.worker_lost_timeout = Mischief::kLostTimeout;
  options.gc_interval = 15s;
  // A create follows the write of the record, and each may take its whole timeout.
  options.late_write_window = 2 * kube::Request().timeout + Mischief::kMaxLateness + 1s;
  if (chance.one_in(4)) options.keep_finished = chance.among<Duration>({0s, 10s});
  if (chance.one_in(8)) options.max_wait = 20s;
  return options;
}

Json with_code(const Json& job) {
  return fakes::edit_templates(job, [](const std::string&, std::int64_t, Json& pod) {
    pod.set({"spec", "volumes"}, R"([{"name": "code", "configMap": {"name": "code"}},
                                     {"name": "token", "secret": {"secretName": "token"}}])"_json);
  });
}

Json draw_job(const std::string& name, const kube::Resource& kind, const Layout& layout, Chance& chance) {
  fakes::JobSpec spec{.name = name,
                      .queue = kQueue,
                      .cpu = chance.pick({"1", "1", "2"}),
                      .managed_by = fakes::kMultiKueue,
                      .priority_class = chance.pick({"", kLow, kLow, kHigh})};
  Json& wishes = spec.annotations;
  if (kind != adapter::kRayClusters && kind != adapter::kRayServices) {
    wishes.set(fakes::kRunFor, chance.pick({"5ms", "300ms", "3s", "10s", "25s", "60s"}));
    if (chance.one_in(4)) wishes.set(fakes::kOutcome, "fail");
    if (chance.one_in(3)) wishes.set(fakes::kDeleteSelf, "true");
    if (chance.one_in(8)) wishes.set(dispatcher::kKeepFinished, "8s");
    if (chance.one_in(2)) wishes.set(fakes::kFinishFor, chance.pick({"20ms", "2s", "15s"}));
  }
  if (chance.one_in(3)) wishes.set(fakes::kGrace, chance.pick({"50ms", "3s", "30s"}));
  if (kind == adapter::kRayJobs && chance.one_in(8)) wishes.set(fakes::kHold, "Deleting");
  if (chance.one_in(4)) wishes.set(dispatcher::kOnWorkerLost, chance.pick({"wait", "retry"}));
  if (layout.options.placement != Placement::kExternal && chance.one_in(6)) {
    wishes.set(dispatcher::kClusters, chance.pick({"w1", "w2", "w2,w1", "nowhere"}));
  } else if (layout.options.placement != Placement::kExternal && chance.one_in(6)) {
    wishes.set(dispatcher::kClusterSelector, chance.pick({"name=w2", "name!=w2", "name in (w1,w2)", "gpu"}));
  }
  Json job = fakes::job_of_kind(kind, spec);
  if (chance.one_in(8))
    job.set({"metadata", "labels", fakes::kTimeLimitLabel}, chance.pick({"2", "9", "20"}));
  return chance.one_in(4) ? with_code(job) : job;
}

Json as_guest_of(const Json& host, Json job) {
  job.edit("spec").erase("rayClusterSpec").set({"clusterSelector", "ray.io/cluster"}, kube::name(host));
  job.edit({"metadata", "annotations"}).erase(dispatcher::kClusters).erase(dispatcher::kClusterSelector);
  // It has no pods of its own.
  job.edit({"metadata", "annotations"}).erase(fakes::kGrace).erase(fakes::kHold);
  return job;
}

}  // namespace

Layout draw_layout(Chance& chance) {
  Layout layout{.seed = chance.bits(), .options = draw_options(chance)};
  layout.queue = {.cpu = chance.pick({"2", "3", "100", "100"}), .preempts = true};
  layout.kinds = chance.among<std::vector<kube::Resource>>({{adapter::kRayJobs, adapter::kRayClusters},
                                                            {adapter::kRayJobs, adapter::kRayClusters},
                                                            {adapter::kRayJobs, adapter::kRayClusters},
                                                            {adapter::kRayServices, adapter::kRayClusters},
                                                            {kube::kBatchJobs},
                                                            {fakes::kJobSets}});
  if (chance.one_in(6)) layout.workers.push_back({"w3", {}, Json().set(dispatcher::kCordoned, "true")});
  if (chance.one_in(5))
    layout.workers.push_back({"here", {}, Json().set(dispatcher::kManagerQueue, "local")});
  for (Worker& worker : layout.workers) {
    worker.queue = {.cpu = chance.pick({"2", "2", "3", "4"}), .preempts = chance.one_in(2)};
    if (chance.one_in(3)) worker.annotations.set(dispatcher::kTier, "0");
  }
  return layout;
}

void furnish(World& world, Chance& chance) {
  for (memory::ApiServer* cluster : world.clusters()) {
    cluster->put(kWorkloadPriorityClasses, fakes::priority_class(kLow, 1));
    cluster->put(kWorkloadPriorityClasses, fakes::priority_class(kHigh, 9));
  }
  world.manager().put(kube::kConfigMaps, code_config_map());
  if (chance.one_in(2)) {
    world.manager().put(kube::kSecrets, fakes::object(kube::kSecrets, {"default", "token"})
                                            .set({"metadata", "labels", dispatcher::kCopyLabel}, "true"));
  }
  if (chance.one_in(5)) {
    const Json selecting = R"({"metadata": {"annotations": {"rayferry.io/cluster-selector": "name"}},
                               "spec": {"clusters": ["w1"]}})"_json;
    world.patch(kManager, world.manager().get(kueue::kMultiKueueConfigs, {"", kQueue}), selecting);
  }
  if (chance.one_in(5)) {
    Json own = code_config_map().erase({"metadata", "labels"});
    world.cluster("w1").put(kube::kConfigMaps,
                            chance.one_in(2) ? own : own.set({"data", "main.py"}, "other"));
  }
  if (chance.one_in(8)) {
    Json odd = fakes::job_of_kind(world.layout.kinds[0], {.name = "odd"});
    Json* level = &odd.edit({"spec", "odd"});
    for (int depth = 0; depth < 300; ++depth) level = &level->edit("deeper");
    world.manager().put(world.layout.kinds[0], odd.set({"spec", "managedBy"}, "example.com/nobody")
                                                   .set({"metadata", "annotations", fakes::kPaused}, "true"));
  }
  if (chance.one_in(5)) {
    const kube::Resource& kind = world.layout.kinds[0];
    world.manager().put(kind, fakes::job_of_kind(kind, {.name = "bystander"}));
  }
}

std::vector<Json> draw_jobs(const Layout& layout, Chance& chance) {
  std::vector<Json> jobs;
  Json host;
  // Now and then there are more jobs than a cluster has request slots.
  const bool crowd = chance.one_in(200);
  for (std::size_t i = 0, count = crowd ? 20 : 1 + chance.below(3); i < count; ++i) {
    const kube::Resource& kind = i == 0 && chance.one_in(2) ? layout.kinds.back() : layout.kinds.front();
    Json job = draw_job("job-" + std::to_string(i), kind, layout, chance);
    if (crowd && !is_endless(job)) job.set({"metadata", "annotations", fakes::kRunFor}, "300ms");
    jobs.push_back(host && kind == adapter::kRayJobs && !chance.one_in(4) ? as_guest_of(host, job) : job);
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
