#include <fmt/core.h>

#include "adapter/ray/resources.h"
#include "dispatcher/model/names.h"
#include "e2e/benchmark/measure.h"
#include "e2e/benchmark/memory_fleet.h"
#include "e2e/benchmark/parts.h"
#include "e2e/benchmark/work.h"
#include "e2e/fakes/jobs.h"
#include "e2e/harness/fleet/wait.h"
#include "kueue/names.h"

namespace rayferry::benchmark {
namespace {

constexpr int kWorkers = 10;
// The controller gives freed memory back every ten seconds.
constexpr Duration kQuietTime = 15s;

Json finished_job(int number, WallTime end) {
  Json job = sample_job(fmt::format("job-{:06}", number), kQueue);
  return job.set("status", Json::object({{"jobDeploymentStatus", "Complete"},
                                         {"jobStatus", "SUCCEEDED"},
                                         {"jobId", kube::name(job)},
                                         {"endTime", format_time(end)}}));
}

Json finished_workload(const Json& job) {
  Json workload = fakes::controlled_by(fakes::object(kueue::kWorkloads, fakes::workload_key(job)), job);
  workload.set({"spec", "podSets"}, fakes::pod_sets(job)).set({"spec", "queueName"}, kQueue);
  workload.edit({"status", "admissionChecks"})
      .push(Json::object({{"name", kQueue},
                          {"state", "Ready"},
                          {"message", ""},
                          {"lastTransitionTime", job["status"]["endTime"]}}));
  return kube::with_condition(workload, {"Finished", true, "Succeeded"}, fleet::loop().wall());
}

Json kept_copy(const Json& job, const std::string& manager, WallTime until) {
  Json copy = Json(job).erase({"spec", "managedBy"});
  copy.edit({"metadata", "labels"})
      .set(kueue::kOriginLabel, "rayferry")
      .set(dispatcher::kManagerLabel, manager)
      .set(dispatcher::kKeptUntilLabel, std::to_string(until.time_since_epoch() / 1s));
  copy.edit({"metadata", "annotations"})
      .set(dispatcher::kJobAnnotation, "RayJob/" + kube::name(job))
      .set(dispatcher::kJobUidAnnotation, kube::uid(job));
  return copy;
}

// Runs rayferry with its defaults until it has read all that it wants to.
Json memory_at_rest(MemoryFleet& clusters) {
  fleet::Command command = rayferry_run(clusters.kubeconfig_file());
  command.args.resize(command.args.size() - 2);
  command.args.emplace_back("--no-leader-elect");
  fleet::Process process(command, fleet::scratch("rayferry.log"));
  clusters.tally = {};
  for (int reads = -1; std::exchange(reads, clusters.tally.reads) != clusters.tally.reads;)
    let_pass(kQuietTime);
  process.require_running();
  if (clusters.tally.changes > 0) throw std::runtime_error("rayferry did not take the copies for kept ones");
  return Json::object({{"resident_mib", resident_mib(process.pid())},
                       {"peak_mib", peak_resident_mib(process.pid())},
                       {"reads", clusters.tally.reads}});
}

}  // namespace

Json with_kept_copies(int jobs) {
  MemoryFleet clusters(kWorkers, 1);
  // Kueue has nothing to do for finished jobs, and would only cache them all.
  clusters.manager().stop_kueue();
  for (MemoryCluster& worker : clusters.workers()) worker.stop_kueue();
  memory::ApiServer& manager = clusters.manager().server();
  // No job was created after this.
  const WallTime end = std::chrono::floor<std::chrono::seconds>(fleet::loop().wall() + 1h);
  announce(fmt::format("{} finished jobs", jobs));
  for (int number = 0; number < jobs; ++number)
    manager.put(kueue::kWorkloads,
                finished_workload(manager.put(adapter::kRayJobs, finished_job(number, end))));
  Json result = Json::object({{"part", "kept"}, {"jobs", jobs}, {"without", memory_at_rest(clusters)}});

  announce("and their copies");
  const std::string identity = kube::uid(manager.get(kube::kNamespaces, {"", "kube-system"}));
  auto worker = clusters.workers().begin();
  for (const Json& job : manager.list(adapter::kRayJobs)) {
    worker->server().put(adapter::kRayJobs, kept_copy(job, identity, end + 168h));
    if (++worker == clusters.workers().end()) worker = clusters.workers().begin();
  }
  return result.set("with", memory_at_rest(clusters));
}

}  // namespace rayferry::benchmark
