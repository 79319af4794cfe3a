#include "e2e/simulation/comparison.h"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "adapter/ray/resources.h"
#include "e2e/fakes/operators.h"
#include "e2e/simulation/world.h"
#include "kueue/names.h"
#include "testing/dice.h"

namespace rayferry::simulation {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr int kWorkerCpus[] = {16, 8, 32, 64, 16, 32, 8, 16, 32, 64, 16, 8, 32, 16, 64, 32, 8, 16, 32, 64};
constexpr int kCapacity = std::accumulate(std::begin(kWorkerCpus), std::end(kWorkerCpus), 0);
// These are one worker of each size.
constexpr const char* kOutOfStock = "w01,w02,w03,w04";
constexpr int kJobCpus[] = {2, 4, 4, 8, 8, 8, 16, 16, 32, 64};
constexpr int kLarge = 32;

struct Job {
  int cpus = 0;
  Duration length{};
  Duration arrival{};
  std::string own_worker;  // It is empty for a job that is dispatched.
  std::optional<Duration> start;
};

std::string worker_name(std::size_t index) { return fmt::format("w{:02}", index + 1); }

// The jobs arrive as a Poisson process, and are the same under every placement.
std::vector<Job> generate_jobs(const Experiment& experiment) {
  Dice dice(experiment.seed);
  std::vector<Job> jobs(experiment.jobs);
  Seconds work{};
  for (Job& job : jobs) {
    job.cpus = kJobCpus[dice.below(std::size(kJobCpus))];
    job.length = std::chrono::seconds(60 + dice.below(541));
    work += job.length * job.cpus;
    if (std::cmp_greater_equal(dice.below(100), experiment.own_percent)) continue;
    while (job.own_worker.empty()) {
      const std::size_t index = dice.below(std::size(kWorkerCpus));
      if (kWorkerCpus[index] >= job.cpus) job.own_worker = worker_name(index);
    }
  }
  const Seconds mean_gap = work / (kCapacity * experiment.load * experiment.jobs);
  Duration time = 10s;
  for (Job& job : jobs) {
    const double uniform = static_cast<double>(1 + dice.below(1'000'000)) / 1e6;
    job.arrival = time += std::chrono::round<std::chrono::milliseconds>(-std::log(uniform) * mean_gap);
  }
  return jobs;
}

// As Kueue advises, the manager's quota is the sum of the workers'.
Layout layout_for(const Experiment& experiment) {
  Layout layout{.seed = experiment.seed,
                .options = {.placement = experiment.placement, .start_timeout = experiment.start_timeout},
                .queue = {.cpu = std::to_string(kCapacity)},
                .kinds = {adapter::kRayJobs, adapter::kRayClusters}};
  layout.workers.clear();
  for (std::size_t i = 0; i < std::size(kWorkerCpus); ++i)
    layout.workers.push_back({worker_name(i), {.cpu = std::to_string(kWorkerCpus[i])}});
  return layout;
}

void count_write(Figures& figures, bool to_worker, const http::Request& request) {
  if (request.method == "GET") return;
  const bool places = to_worker ? request.method != "PATCH" && contains(request.target, "/workloads")
                                : contains(request.body, R"("nominatedClusterNames":[)");
  figures.placement_writes += places ? 1 : 0;
  figures.worker_writes += to_worker ? 1 : 0;
  figures.all_writes += 1;
}

void submit(World& world, std::size_t number, const Job& job, bool out_of_stock) {
  fakes::JobSpec spec{.name = fmt::format("job-{}", number),
                      .queue = kQueue,
                      .cpu = std::to_string(job.cpus),
                      .annotations = Json().set(fakes::kRunFor, format_duration(job.length))};
  if (out_of_stock) spec.annotations.set(fakes::kNoNodesOn, kOutOfStock);
  if (job.own_worker.empty()) {
    world.submit(spec);
  } else {
    world.cluster(job.own_worker).put(adapter::kRayJobs, fakes::ray_job(spec));
  }
}

// Returns the totals of the writes, and fills in the jobs' starts.
Figures run(const Experiment& experiment, std::vector<Job>& jobs) {
  Figures figures;
  std::map<std::string, int> offers;
  std::size_t stopped = 0;
  World world(layout_for(experiment));
  Process& process = world.start({.leader_elect = false});
  std::vector<Handle> observers;
  for (memory::ApiServer* cluster : world.clusters()) {
    const bool is_worker = cluster->name() != kManager;
    const auto count = [&figures, is_worker](const http::Request& request) -> std::optional<memory::Fate> {
      count_write(figures, is_worker, request);
      return std::nullopt;
    };
    const Duration latency = is_worker ? 20ms : 1ms;
    process.network.set_faults(cluster->name(), {.latency = latency, .jitter = latency, .script = count});
    observers.push_back(cluster->observe([&](const memory::Change& change) {
      if (change.resource != kueue::kWorkloads) return;
      if (!change.after)
        offers[kube::name(change.before)] -= world.layout.options.has_our_origin(change.before) ? 1 : 0;
      if (!change.before && world.layout.options.has_our_origin(change.after))
        figures.max_offers = std::max(figures.max_offers, ++offers[kube::name(change.after)]);
    }));
  }
  observers.push_back(world.on_execution.add([&](const Execution& execution) {
    Job& job = jobs.at(std::stoul(std::string(cut(kube::name(execution.job), "-").second)));
    if (execution.stopped) {
      ++stopped;
    } else if (std::exchange(job.start, world.clock.elapsed())) {
      throw std::runtime_error(kube::name(execution.job) + " has started twice");
    }
  }));

  for (std::size_t number = 0; number < jobs.size(); ++number) {
    world.clock.advance(jobs[number].arrival - world.clock.elapsed());
    submit(world, number, jobs[number], experiment.out_of_stock);
  }
  if (!world.clock.run_until([&] { return stopped == jobs.size(); }, 12h))
    throw std::runtime_error(fmt::format("{} jobs have never run", jobs.size() - stopped));
  world.clock.advance(1min);
  return figures;
}

double mean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

}  // namespace

Figures measure(const Experiment& experiment) {
  std::vector<Job> jobs = generate_jobs(experiment);
  Figures figures = run(experiment, jobs);

  const Duration end = jobs.back().arrival;
  std::vector<double> waits;
  std::vector<double> large_waits;
  Seconds used{};
  for (const Job& job : jobs) {
    used += job.cpus * std::clamp(end - job.start.value(), Duration::zero(), job.length);
    if (!job.own_worker.empty()) continue;
    waits.push_back(Seconds(job.start.value() - job.arrival).count());
    if (job.cpus >= kLarge) large_waits.push_back(waits.back());
  }
  std::ranges::sort(waits);
  figures.mean_wait = mean(waits);
  figures.p95_wait = waits.at(waits.size() * 95 / 100);
  figures.large_wait = mean(large_waits);
  figures.quota_use = used / (kCapacity * (end - jobs.front().arrival));
  for (double* total : {&figures.placement_writes, &figures.worker_writes, &figures.all_writes})
    *total /= static_cast<double>(waits.size());
  return figures;
}

}  // namespace rayferry::simulation
