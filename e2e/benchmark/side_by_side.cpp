#include <fmt/core.h>

#include <cstdlib>

#include "adapter/ray/resources.h"
#include "base/file.h"
#include "dispatcher/model/names.h"
#include "e2e/benchmark/measure.h"
#include "e2e/benchmark/parts.h"
#include "e2e/benchmark/work.h"
#include "e2e/fakes/workload.h"
#include "e2e/harness/fleet/fleet.h"
#include "kube/client/informer.h"
#include "kueue/names.h"

namespace rayferry::benchmark {
namespace {

using adapter::kRayJobs;
using fleet::loop;
using kueue::kWorkloads;

constexpr int kSinglesPerTurn = 5;
// This is longer than the second for which Kueue gathers changes.
constexpr Duration kRest = 1200ms;
constexpr Duration kBurstPatience = 15min;
// Each is the name of a queue on the manager, and of its admission check.
constexpr const char* kMultiKueue = "multikueue";
constexpr const char* kRayferry = "rayferry";

struct Requests {
  double reads = 0;
  double writes = 0;
};

// Returns everyone's requests for Workloads and RayJobs, as the API servers have counted them.
Requests count_requests(fleet::Fleet& fleet) {
  Requests total;
  for (const auto& local : fleet.clusters()) {
    kube::Request request = kube::get_path("/metrics");
    request.unparsed = true;
    for (const std::string& line : split(local.cluster().call(request).str(), '\n')) {
      const auto has = [&](const char* text) { return line.find(text) != std::string::npos; };
      if (!line.starts_with("apiserver_request_total{") || has(R"(verb="WATCH")")) continue;
      if (!has(R"(resource="workloads")") && !has(R"(resource="rayjobs")")) continue;
      const bool read = has(R"(verb="GET")") || has(R"(verb="LIST")");
      (read ? total.reads : total.writes) += std::stod(line.substr(line.rfind(' ')));
    }
  }
  return total;
}

// Submits jobs, plays KubeRay on the workers, and notes when its watches show each step.
class Driver {
 public:
  struct Life {
    const fleet::Cluster* worker = nullptr;
    std::optional<Instant> reserved, copied, running, mirrored;
    bool started = false;  // The worker's Kueue has resumed the copy.
    bool finished = false;
    int copies = 0;
    std::vector<Handle> writes;
  };

  explicit Driver(fleet::Fleet& fleet) : manager_(fleet.find("manager")->cluster()) {
    for (const auto& local : fleet.clusters()) {
      for (const auto& resource : {kRayJobs, kWorkloads}) {
        const auto on_change = [this, &cluster = local.cluster()](const Json& before, const Json& after) {
          changed(cluster, before, after);
        };
        informers_.emplace_back(local.cluster().api(), resource,
                                kube::InformerOptions{.on_change = on_change});
      }
    }
    fleet::await("the watches", [&] { return std::ranges::all_of(informers_, &kube::Informer::synced); });
  }

  // Takes one job as far as Running, in a fleet that is at rest before each step.
  const Life& single(const std::string& queue) {
    const std::string job = submit(queue);
    const Life& life = lives_.at(job);
    fleet::await("a job to be started", [&] { return life.started; });
    let_pass(kRest);
    report(job, running_status(job, loop().wall()));
    fleet::await("a status to be mirrored", [&] { return life.mirrored.has_value(); });
    let_pass(kRest / 4);
    return life;
  }

  // Takes these and any single jobs to their end.
  void burst(const std::string& queue, int count) {
    for (const auto& [job, life] : lives_) complete(job);
    automatic_ = true;
    for (int i = 0; i < count; ++i) submit(queue);
    const auto over = [](const auto& entry) { return entry.second.finished && entry.second.copies == 0; };
    fleet::await(
        "the jobs to end", [&] { return std::ranges::all_of(lives_, over); }, kBurstPatience);
    automatic_ = false;
    lives_.clear();
  }

 private:
  std::string submit(const std::string& queue) {
    std::string job = fmt::format("job-{}", ++submitted_);
    send(job, manager_, kube::create(kRayJobs, sample_job(job, queue)));
    return job;
  }

  void report(const std::string& job, const Json& status) {
    auto request = kube::merge_patch(kRayJobs, key_of(job), Json().set("status", status));
    request.subresource = "status";
    send(job, *lives_.at(job).worker, request);
  }

  void complete(const std::string& job) { report(job, complete_status({}, loop().wall())); }

  void send(const std::string& job, const fleet::Cluster& cluster, kube::Request request) {
    request.timeout = kBurstPatience;
    lives_[job].writes.push_back(cluster.api().send(std::move(request), [job](const kube::Reply& reply) {
      if (!reply.ok()) throw std::runtime_error(job + ": " + reply.error);
    }));
  }

  void changed(const fleet::Cluster& cluster, const Json& before, const Json& after) {
    const Json& object = after ? after : before;
    const bool is_job = object["kind"].str() == kRayJobs.kind;
    // A Workload is named rayjob-JOB-HASH.
    const std::string& name = kube::name(object);
    const auto found =
        lives_.find(is_job ? name : std::string(cut(name.substr(0, name.rfind('-')), "-").second));
    if (found == lives_.end()) return;
    auto& [job, life] = *found;
    const auto first = [](std::optional<Instant>& when) { return !when && (when = loop().now()); };
    if (&cluster == &manager_) {
      if (fakes::is_reserved(after)) first(life.reserved);
      if (fakes::is_finished(after)) life.finished = true;
      if (state_of(after) == "Running" && first(life.mirrored) && automatic_) complete(job);
      return;
    }
    life.copies += before ? (after ? 0 : -1) : 1;
    if (!is_job || !after) return;
    if (first(life.copied)) life.worker = &cluster;
    if (state_of(after) == "Running") first(life.running);
    if (!after["spec"]["suspend"].boolean() && !std::exchange(life.started, true) && automatic_) {
      report(job, running_status(job, loop().wall()));
    }
  }

  const fleet::Cluster& manager_;
  std::map<std::string, Life> lives_;
  int submitted_ = 0;
  bool automatic_ = false;
  std::list<kube::Informer> informers_;
};

std::vector<fleet::ClusterOptions> clusters() {
  auto all = fleet::usual_clusters();
  for (auto& cluster : all) cluster.has_operators = false;
  all.front().kueue.multikueue = true;
  return all;
}

// The manager's Kueue has MultiKueue on throughout, and one queue for each dispatcher.
class Arena {
 public:
  Arena() {
    const auto queue = [](const fleet::Cluster& cluster, const std::string& name,
                          std::vector<std::string> checks) {
      cluster.create(fakes::cluster_queue(
          {.name = name, .cpu = "1M", .memory = "1Pi", .gpu = "1M", .checks = std::move(checks)}));
      for (const std::string& ns : namespaces()) cluster.in(ns).create(fakes::local_queue({ns, name}, name));
    };
    for (const auto& local : fleet_.clusters()) {
      const fleet::Cluster& cluster = local.cluster();
      cluster.create(fakes::resource_flavor("default"));
      for (const Json& priority : priority_classes()) cluster.create(priority);
      for (const std::string& ns : namespaces()) {
        if (ns != "default") cluster.create(fakes::object(kube::kNamespaces, {"", ns}));
      }
    }
    const std::vector<std::string> workers{"w1", "w2"};
    for (const std::string& name : workers) {
      const fleet::Cluster& worker = fleet_.find(name)->cluster();
      for (const char* dispatcher : {kMultiKueue, kRayferry}) queue(worker, dispatcher, {});
      manager().create(fakes::kubeconfig_secret({fleet::kKueueNamespace, name},
                                                fleet::must(read_file(worker.kubeconfig_file()))));
      manager().create(fakes::multikueue_cluster(name, name));
    }
    manager().create(fakes::multikueue_config("fleet", workers));
    for (const auto& [name, controller] : {std::pair{kMultiKueue, kueue::kMultiKueueController},
                                           std::pair{kRayferry, dispatcher::kOurController}}) {
      manager().create(fakes::admission_check(name, std::string(controller), "fleet"));
      queue(manager(), name, {name});
    }
  }

  void use_kueue(const std::string& program) {
    setenv("KUEUE_BIN", program.c_str(), 1);
    manager_.restart_kueue(clusters().front().kueue);
  }

  Json turn(const std::string& contender, int count) {
    announce(fmt::format("{}: {} single jobs, and {} at once", contender, kSinglesPerTurn, count));
    const std::string queue = contender == kRayferry ? kRayferry : kMultiKueue;
    std::optional<fleet::Process> rayferry;
    if (queue == kRayferry)
      rayferry.emplace(rayferry_run(manager().kubeconfig_file()), fleet::scratch("rayferry.log"));
    // One job is run first, to be sure that the dispatcher is connected.
    driver_.burst(queue, 1);
    let_pass(kRest);

    Json result = Json().set("contender", contender).set("jobs", count);
    for (int i = 0; i < kSinglesPerTurn; ++i) {
      const Driver::Life& life = driver_.single(queue);
      result.edit("dispatch_ms").push(ms(life.copied.value() - life.reserved.value()));
      result.edit("mirror_ms").push(ms(life.mirrored.value() - life.running.value()));
    }
    driver_.burst(queue, 0);
    let_pass(kRest);

    const Requests before = count_requests(fleet_);
    const int kueue = child_with(manager_.file("kueue.json"));
    const Duration kueue_before = cpu_time(kueue);
    const Duration rayferry_before = rayferry ? cpu_time(rayferry->pid()) : 0s;
    const Instant start = loop().now();
    driver_.burst(queue, count);
    result.set("per_second", count / seconds(loop().now() - start));
    let_pass(kRest);
    result.set("kueue_cpu_ms", ms(cpu_time(kueue) - kueue_before) / count);
    if (rayferry) {
      result.set("rayferry_cpu_ms", ms(cpu_time(rayferry->pid()) - rayferry_before) / count);
      result.set("rayferry_mib", peak_resident_mib(rayferry->pid()));
      rayferry->stop();
    }
    const Requests after = count_requests(fleet_);
    result.set("reads", (after.reads - before.reads) / count)
        .set("writes", (after.writes - before.writes) / count);
    for (const std::string& ns : namespaces()) {
      for (const auto& resource : {kRayJobs, kWorkloads}) manager().in(ns).purge(resource);
    }
    announce(result.dump());
    return result;
  }

 private:
  const fleet::Cluster& manager() const { return manager_.cluster(); }

  fleet::Fleet fleet_{clusters()};
  fleet::LocalCluster& manager_ = *fleet_.find("manager");
  Driver driver_{fleet_};
};

}  // namespace

Json side_by_side(int rounds, int burst) {
  const std::string stock = fleet::env("KUEUE_BIN");
  const std::string unlimited = fleet::env("KUEUE_UNLIMITED_BIN");
  if (stock.empty() || unlimited.empty()) {
    throw std::runtime_error("side-by-side needs both KUEUE_BIN and KUEUE_UNLIMITED_BIN");
  }
  announce("starting three clusters");
  Arena arena;
  Json turns;
  // The rate limit of stock MultiKueue sets its pace, which a longer run would only confirm.
  turns.push(arena.turn("multikueue", std::max(burst / 4, 1)));
  arena.use_kueue(unlimited);
  for (int round = 0; round < rounds; ++round) {
    for (const char* contender : {"multikueue-unlimited", kRayferry})
      turns.push(arena.turn(contender, burst));
  }
  return Json::object({{"part", "side-by-side"}, {"turns", turns}});
}

}  // namespace rayferry::benchmark
