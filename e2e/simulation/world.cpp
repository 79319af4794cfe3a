#include "e2e/simulation/world.h"

#include <fmt/core.h>

#include <stdexcept>

#include "base/log.h"
#include "e2e/fakes/jobs.h"
#include "e2e/fakes/kueue.h"
#include "e2e/fakes/operators.h"
#include "e2e/fakes/slices.h"
#include "kueue/names.h"

namespace rayferry::simulation {
namespace {

std::optional<kube::Reply> webhooks(memory::Change& change) {
  if (!change.after) return std::nullopt;
  auto admitted = fakes::admit(change.resource, change.before, change.after);
  if (!admitted) return kube::Reply{403, Json().set("message", admitted.error()), admitted.error()};
  change.after = std::move(*admitted);
  return std::nullopt;
}

std::vector<memory::ServedResource> served(const std::vector<kube::Resource>& kinds) {
  std::vector<memory::ServedResource> all = memory::standard_resources();
  all.push_back({fakes::kJobSets});
  std::erase_if(all, [&](const memory::ServedResource& each) {
    return fakes::job_kind(each.resource.kind) != nullptr && std::ranges::count(kinds, each.resource) == 0;
  });
  return all;
}

fakes::KueueOptions kueue_options(const Layout& layout, const std::string& cluster) {
  fakes::KueueOptions options = layout.kueue;
  options.kinds = layout.kinds;
  const auto worker = std::ranges::find(layout.workers, cluster, &Worker::name);
  options.obeys_preemption_gates = worker != layout.workers.end() && worker->obeys_preemption_gates;
  return options;
}

void add_queue(memory::Cluster& cluster, fakes::QueueSpec queue, const std::string& name) {
  queue.name = name;
  cluster.put(kueue::kResourceFlavors, fakes::resource_flavor(queue.flavor));
  cluster.put(kueue::kClusterQueues, fakes::cluster_queue(queue));
  cluster.put(kueue::kLocalQueues, fakes::local_queue({"default", name}, name));
}

std::string describe(const std::string& cluster, const memory::Change& change) {
  const Json& object = change.after ? change.after : change.before;
  const char* verb = !change.before ? "creates" : !change.after ? "deletes" : "changes";
  Json shown = change.before ? merge_diff(change.before, object) : Json().set("metadata", object["metadata"]);
  shown.erase({"metadata", "resourceVersion"}).erase({"spec", "rayClusterSpec"}).erase({"spec", "template"});
  return fmt::format("{}: {} {} {} {} (version {}) {}", cluster, change.writer, verb, change.resource.kind,
                     kube::name(object), kube::version(object), change.after ? shown.dump() : "");
}

}  // namespace

std::string kubeconfig_for(const std::string& host) {
  return fmt::format(
      "{{current-context: c, contexts: [{{name: c, context: {{cluster: c, user: u}}}}], "
      "clusters: [{{name: c, cluster: {{server: 'https://{}'}}}}], users: [{{name: u, user: {{token: "
      "t}}}}]}}",
      host);
}

struct World::FakeControllers {
  FakeControllers(World& world, memory::ApiServer& cluster)
      : admission(cluster.admit(
            [&world](memory::Change& change) { return world.restoring_ ? std::nullopt : webhooks(change); })),
        kueue_api(world.clock, world.kueue_links.client(cluster.name())),
        operator_api(world.clock, world.operator_links_.client(cluster.name())),
        kueue(kueue_api, kueue_options(world.layout, cluster.name())),
        operators(operator_api, {.kinds = world.layout.kinds,
                                 .on_start = [&](const Json& job) { started(world, cluster.name(), job); },
                                 .on_stop = [&](const Json& job) { stopped(world, job); }}) {
    if (!world.layout.trace) return;
    tracing = cluster.observe([&](const memory::Change& change) {
      if (change.resource != kube::kLeases) world.trace(describe(cluster.name(), change));
    });
  }

  static void started(World& world, const std::string& cluster, const Json& job) {
    world.trace(fmt::format("{}: {} STARTS", cluster, kube::name(job)));
    world.on_execution.notify(world.executions.emplace_back(Execution{cluster, job}));
  }

  static void stopped(World& world, const Json& job) {
    for (Execution& execution : world.executions) {
      if (kube::uid(execution.job) != kube::uid(job) || std::exchange(execution.stopped, true)) continue;
      world.trace(fmt::format("{}: {} STOPS", execution.cluster, kube::name(job)));
      return world.on_execution.notify(execution);
    }
  }

  Handle admission, tracing;
  kube::Api kueue_api, operator_api;
  fakes::Kueue kueue;
  fakes::Operators operators;
};

World::World(Layout chosen) : layout(std::move(chosen)), clock(layout.seed) {
  log::configure(layout.trace ? log::Level::kInfo : log::Level::kOff, log::Format::kText);
  if (layout.trace) {
    log::redirect([this](std::string_view line) { trace(fmt::format("log: {}", trim(line))); });
    fabric.trace = [this](const std::string& line) {
      if (!line.starts_with("kueue ") && !line.starts_with("operator ")) trace(line);
    };
  }
  add_cluster(kManager);
  std::vector<std::string> names;
  for (const Worker& worker : layout.workers) {
    add_worker(worker);
    names.push_back(worker.name);
  }
  const std::string controller(layout.options.replace_multikueue ? kueue::kMultiKueueController
                                                                 : dispatcher::kOurController);
  manager().put(kueue::kMultiKueueConfigs, fakes::multikueue_config(kQueue, names));
  manager().put(kueue::kAdmissionChecks, fakes::admission_check(kQueue, controller, kQueue));
  fakes::QueueSpec queue = layout.queue;
  queue.checks.push_back(kQueue);
  add_queue(manager(), queue, kQueue);
}

World::~World() {
  processes.clear();
  log::redirect(nullptr);
  log::configure(log::Level::kOff, log::Format::kText);
}

void World::add_cluster(const std::string& name) {
  clusters_.push_back(&fabric.add({.name = name, .resources = served(layout.kinds)}));
  controllers_.push_back(std::make_unique<FakeControllers>(*this, *clusters_.back()));
}

void World::add_worker(const Worker& worker) {
  Json entry =
      fakes::multikueue_cluster(worker.name, worker.name).set({"metadata", "labels", "name"}, worker.name);
  if (worker.annotations) entry.set({"metadata", "annotations"}, worker.annotations);
  manager().put(kueue::kMultiKueueClusters, entry);
  if (const std::string& local = kube::annotation(entry, dispatcher::kManagerQueue); !local.empty()) {
    return add_queue(manager(), worker.queue, local);
  }
  add_cluster(worker.name);
  add_queue(cluster(worker.name), worker.queue, kQueue);
  manager().put(kube::kSecrets, fakes::kubeconfig_secret({layout.options.kueue_namespace, worker.name},
                                                         kubeconfig_for(worker.name)));
}

Process& World::start(dispatcher::ControllerOptions options) {
  if (options.identity.empty()) options.identity = fmt::format("rayferry-{}", ++started_);
  trace(options.identity + " starts");
  Process& process = processes.emplace_back(fabric, layout.options, std::move(options));
  on_process.notify(process);
  return process;
}

void World::crash(const Process& process) {
  trace(process.name + " is gone");
  processes.remove_if([gone = &process](const Process& each) { return &each == gone; });
}

Json World::submit(fakes::JobSpec spec, const kube::Resource& kind) {
  if (spec.queue.empty()) spec.queue = kQueue;
  spec.managed_by = fakes::kMultiKueue;
  return manager().put(kind, fakes::job_of_kind(kind, spec), "user");
}

Json World::submit_as(Json job) {
  job.set({"metadata", "labels", fakes::kQueueLabel}, kQueue).set({"spec", "managedBy"}, fakes::kMultiKueue);
  return manager().put(resource_of(job), job, "user");
}

kube::Reply World::patch(const std::string& on, const Json& object, const Json& patch) {
  kube::Request request = kube::merge_patch(resource_of(object), kube::key(object), patch);
  if (patch["status"]) request.subresource = "status";
  return cluster(on).perform(request, "user");
}

void World::restore(const std::vector<Json>& objects) {
  restoring_ = true;
  for (const Json& object : objects) manager().put(resource_of(object), object, "backup");
  restoring_ = false;
}

kube::Reply World::remove(const std::string& on, const Json& object) {
  return cluster(on).perform(kube::remove(resource_of(object), object), "user");
}

memory::ApiServer& World::cluster(const std::string& name) const {
  if (memory::ApiServer* found = fabric.find(name)) return *found;
  throw std::invalid_argument("there is no cluster named " + name);
}

Json World::job(const std::string& name, const std::string& on, const kube::Resource& kind) const {
  return cluster(on).get(kind, {"default", name});
}

Json World::workload(const Json& job, const std::string& on) const {
  if (!fakes::is_elastic(job)) return cluster(on).get(kueue::kWorkloads, fakes::workload_key(job));
  const Json owner = cluster(on).get(resource_of(job), kube::key(job));
  return fakes::present_slice(fakes::live_slices(owner, cluster(on).list(kueue::kWorkloads)));
}

Json World::sized_object(const std::string& on, const Json& copy) const {
  if (copy["kind"] == kube::kBatchJobs.kind || copy["kind"] == adapter::kRayClusters.kind)
    return cluster(on).get(resource_of(copy), kube::key(copy));
  for (const Json& child : cluster(on).list(adapter::kRayClusters)) {
    if (kube::controller(child)["uid"] == kube::uid(copy)) return child;
  }
  return {};
}

kube::Reply World::scale(const std::string& on, const Json& object, std::int64_t count) {
  const Json present = cluster(on).get(resource_of(object), kube::key(object));
  return patch(on, present, merge_diff(present, fakes::with_count(present, count)));
}

const kube::Resource& World::resource_of(const Json& object) const {
  for (const auto& [resource, collection] : manager().collections()) {
    if (resource.kind == object["kind"].str()) return resource;
  }
  throw std::invalid_argument("there is no kind named " + object["kind"].dump());
}

void World::trace(std::string_view line) const {
  if (!layout.trace) return;
  layout.trace(fmt::format("{:9.3f} {}", std::chrono::duration<double>(clock.elapsed()).count(), line));
}

}  // namespace rayferry::simulation
