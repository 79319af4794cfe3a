#include "e2e/harness/scenario.h"

#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "base/yaml.h"
#include "kueue/names.h"

namespace rayferry::scenarios {
namespace {

constexpr const char* kLease = "rayferry";

Scenario* current = nullptr;

std::string unused_name() {
  return "e2e-" +
         short_hash(fmt::format("{} {}", format_micro_time(fleet::loop().wall()), fleet::loop().random()));
}

void require(const std::string& what, const std::function<bool()>& condition) {
  if (!eventually(condition)) throw std::runtime_error("waited in vain for " + what);
}

void print(const Cluster& cluster, const kube::Resource& kind) {
  for (const Json& object : cluster.list(kind)) {
    const Json& metadata = object["metadata"];
    std::cout << fmt::format("{} {}/{}\n", cluster.name(), kind.kind, kube::name(object));
    for (const char* field : {"labels", "annotations", "finalizers", "deletionTimestamp"}) {
      if (metadata[field]) std::cout << "    " << field << ": " << metadata[field] << '\n';
    }
    std::cout << "    status: " << object["status"] << '\n';
  }
}

void print_log(const std::string& file, int lines) {
  const std::string end = fleet::tail(file, lines);
  if (!end.empty()) std::cout << "--- the end of " << file << '\n' << end;
}

// A destructor must not throw, and one step that fails must not keep the next from being tried.
void attempt(const std::function<void()>& step) {
  try {
    step();
  } catch (const std::exception& error) {
    FAIL_CHECK(std::string(error.what()));
  }
}

}  // namespace

Scenario::Resources::Resources(const std::string& ns, const Setup& setup)
    : own_cluster_count(setup.own_clusters.size()) {
  const auto& own_clusters = setup.own_clusters;
  Stage& stage = Stage::get();
  if (!own_clusters.empty()) stage.local_fleet().add(own_clusters);
  for (const auto& own : own_clusters)
    stage.clusters.emplace_back(stage.fleet->find(own.name)->cluster(), "");
  for (ObservedCluster& observed : stage.clusters) {
    observed.forget();
    clusters.insert_or_assign(observed.cluster().name(), observed.cluster().in(ns));
  }
  for (const auto& name : setup.proxied) {
    // The proxy has no credentials of its own, so that the caller's token decides.
    const auto& admin = clusters.at(name).connection();
    const kubeconfig::Connection upstream{.server = admin.server,
                                          .certificate_authority = admin.certificate_authority};
    proxies.try_emplace(name, fleet::loop(), upstream, stage.local_fleet().find(name)->tls_dir());
  }
  for (const auto& [name, cluster] : clusters) {
    cluster.create(fakes::object(kube::kNamespaces, {"", ns}));
    // The previous scenario's controller was killed, and still holds its Lease.
    if (fleet::env("FLEET_HAS_CONTROLLER").empty())
      cluster.in(fleet::kKueueNamespace).remove(kube::kLeases, kLease);
  }
}

Scenario::Resources::~Resources() {
  current = nullptr;
  Stage& stage = Stage::get();
  for (Controller& controller : controllers) {
    attempt([&] { controller.require_no_crash(); });
    controller.kill();
  }
  if (stage.fleet) {
    for (auto& local : stage.fleet->clusters()) attempt([&] { local.start_api_server(); });
  }
  if (std::uncaught_exceptions() > 0 || test_has_failed()) attempt([&] { report(); });
  attempt([&] { clear_away(); });
  for (; own_cluster_count > 0; --own_cluster_count) {
    stage.clusters.pop_back();
    stage.fleet->remove_last();
  }
}

void Scenario::Resources::report() {
  for (const auto& [name, cluster] : clusters) {
    std::cout << "--- objects and events on " << name << '\n';
    for (const auto& kind : recorded_kinds(cluster)) print(cluster, kind);
    print(cluster, kube::kPods);
    for (const auto& kind : {kueue::kAdmissionChecks, kueue::kMultiKueueClusters}) {
      if (cluster.serves(kind)) print(cluster, kind);
    }
    for (const Json& event : cluster.list(kube::kEvents)) {
      std::cout << fmt::format("{} event {} {}: {}\n", name, event["regarding"]["name"].str(),
                               event["reason"].str(), event["note"].str());
    }
    if (!Stage::get().fleet) continue;
    for (const char* log : {"kueue.log", "kuberay.log", "job-controller.log"})
      print_log(Stage::get().fleet->find(name)->file(log), 5);
  }
  for (const Controller& controller : controllers) print_log(controller.log_file(), 80);
}

// A local fleet has no namespace controller, so a deleted namespace stays, but nothing can be created in it.
void Scenario::Resources::clear_away() {
  for (const auto& [name, cluster] : clusters) {
    if (Stage::get().fleet) Stage::get().fleet->find(name)->restore();
    cluster.remove(kube::kNamespaces, cluster.ns());
    for (const auto& kind : recorded_kinds(cluster)) cluster.purge(kind);
    // The next scenario's controller would remove these copies, and that scenario may count its writes.
    for (const auto& kind : {kube::kConfigMaps, kube::kSecrets})
      cluster.purge(kind, "kueue.x-k8s.io/multikueue-origin");
    // A test may have made these with kubectl, and `doctor` would find them in a later one.
    cluster.purge(kube::kConfigMaps, "rayferry.io/copy");
    cluster.undo();
  }
}

Scenario::Scenario(Setup setup)
    : id(unused_name()),
      resources_(id, setup),
      grants_secrets_(setup.grants_secrets),
      manager(cluster("manager")),
      w1(cluster("w1")),
      w2(cluster("w2")),
      rayferry(add_controller(setup.run)) {
  current = this;
  if (setup.check_controller.empty()) {
    setup.check_controller = setup.run.replace_multikueue ? fakes::kMultiKueue : kDispatcher;
  }
  manager.create(fakes::admission_check(id, setup.check_controller, id));
  setup.manager.checks.push_back(id);
  make_queues(setup);
  for (const auto& worker : setup.workers) connect(cluster(worker));
  if (!setup.workers.empty()) set_workers(setup.workers);
  if (setup.start) start();
}

void Scenario::make_queues(const Setup& setup) {
  const auto add_queue = [&](const Cluster& cluster, fakes::QueueSpec spec, const std::string& local_queue,
                             const std::string& suffix) {
    spec.name = id + suffix;
    spec.flavor = id;
    cluster.create(fakes::cluster_queue(spec));
    cluster.create(fakes::local_queue({id, local_queue}, spec.name));
  };
  std::map<std::string, fakes::QueueSpec> specs{
      {"manager", setup.manager}, {"w1", setup.w1}, {"w2", setup.w2}};
  for (const auto& [name, cluster] : resources_.clusters) {
    if (!cluster.serves(kueue::kClusterQueues)) continue;
    cluster.create(fakes::resource_flavor(id, setup.node_labels));
    add_queue(cluster, specs[name], kQueue, "");
  }
  add_queue(manager, setup.local, kLocalQueue, "-local");
}

fleet::LocalCluster& Scenario::local(const Cluster& cluster) const {
  return *Stage::get().local_fleet().find(cluster.name());
}

void Scenario::start() {
  rayferry.start();
  require("the check to be active with all its workers", [&] {
    return kube::condition(manager.get(kueue::kAdmissionChecks, id), "Active")["reason"] == "Active";
  });
}

void Scenario::crash() const {
  rayferry.kill();
  const kube::Reply reply = manager.send(free_lease());
  if (!reply.ok() && !reply.absent()) throw std::runtime_error("could not free the Lease: " + reply.error);
}

Controller& Scenario::add_controller(RunOptions options) {
  const std::string log =
      fleet::scratch(fmt::format("{}/rayferry-{}.log", id, resources_.controllers.size()));
  const auto kubeconfig_for = [this](const RunOptions& latest) {
    return manager_kubeconfig(
        manager, resources_.proxies.contains("manager") ? address_of(manager) : manager.server(), latest);
  };
  return resources_.controllers.emplace_back(std::move(options), kubeconfig_for, log);
}

void Scenario::require_no_crash() {
  for (Controller& controller : resources_.controllers) controller.require_no_crash();
  if (!Stage::get().fleet) return;
  for (auto& local : Stage::get().fleet->clusters()) local.require_operators();
}

fleet::Outcome Scenario::cli(std::vector<std::string> args) const {
  args.insert(args.begin(), rayferry_binary());
  return fleet::run({.args = std::move(args), .env = {{"KUBECONFIG", manager.kubeconfig_file()}}});
}

void Scenario::connect(const Cluster& worker) {
  set_kubeconfig(worker, worker_kubeconfig(worker));
  manager.create(fakes::multikueue_cluster(worker.name(), secret_key(worker).name)
                     .set({"metadata", "labels", kTestLabel}, id));
}

std::string Scenario::address_of(const Cluster& cluster) const {
  const auto found = resources_.proxies.find(cluster.name());
  return found == resources_.proxies.end() ? Stage::get().observed(cluster.name()).address()
                                           : found->second.url();
}

const Account& Scenario::manager_account(const Cluster& cluster, const RunOptions& options) const {
  Json values = options.chart_values ? options.chart_values : Json::object();
  if (options.replace_multikueue) values.set({"config", "replace-multikueue"}, true);
  if (grants_secrets_) values.set({"rbac", "copySecrets"}, true);
  return Stage::get().observed(cluster.name()).manager_account(values);
}

std::string Scenario::manager_kubeconfig(const Cluster& cluster, const std::string& server,
                                         const RunOptions& options) const {
  const Account& account = manager_account(cluster, options);
  const Json user = Json().set("token", account.token);
  return fleet::write_file(fleet::scratch(id + "/kubeconfig-" + short_hash(server + account.name)),
                           to_yaml(fleet::make_kubeconfig(cluster.name(), server, cluster.ca_pem(), user)));
}

const Account& Scenario::worker_account(const Cluster& worker) const {
  return Stage::get().observed(worker.name()).worker_account(grants_secrets_);
}

Json Scenario::worker_kubeconfig(const Cluster& worker) const {
  const Json user = Json().set("token", worker_account(worker).token);
  return fleet::make_kubeconfig(worker.name(), address_of(worker), worker.ca_pem(), user);
}

void Scenario::set_kubeconfig(const Cluster& worker, const Json& kubeconfig) const {
  manager.apply(fakes::kubeconfig_secret(secret_key(worker), to_yaml(kubeconfig)));
}

kube::Key Scenario::secret_key(const Cluster& worker) const {
  return {fleet::kKueueNamespace, id + "-" + worker.name()};
}

void Scenario::set_workers(const std::vector<std::string>& names) const {
  manager.apply(fakes::multikueue_config(id, names));
}

Json Scenario::job(fakes::JobSpec spec, const kube::Resource& kind) const {
  if (spec.queue.empty()) spec.queue = kQueue;
  if (spec.managed_by.empty()) spec.managed_by = fakes::kMultiKueue;
  return local_job(std::move(spec), kind);
}

Json Scenario::local_job(fakes::JobSpec spec, const kube::Resource& kind) const {
  spec.ns = id;
  if (spec.queue.empty()) spec.queue = kLocalQueue;
  return fakes::job_of_kind(kind, spec);
}

Json Scenario::submit(fakes::JobSpec spec, const kube::Resource& kind) const {
  return manager.create(job(std::move(spec), kind));
}

Json Scenario::workload(const Json& job) const {
  for (const Json& workload : manager.list(kueue::kWorkloads)) {
    if (kube::controller(workload)["uid"] != kube::uid(job)) continue;
    workload_names_[kube::uid(job)] = kube::name(workload);
    return workload;
  }
  return {};
}

Json Scenario::check(const Json& job) const {
  return workload(job)["status"]["admissionChecks"].find("name", id);
}

Json Scenario::workload_copy(const Cluster& worker, const Json& job) const {
  workload(job);
  return worker.get(kueue::kWorkloads, workload_names_[kube::uid(job)]);
}

const Cluster& Scenario::placed(const Json& job) const {
  std::string worker;
  require(kube::name(job) + " to have a copy on a worker", [&] {
    const Json status = workload(job)["status"];
    worker = status["clusterName"].str();
    return status["admissionChecks"].find("name", id)["state"] == "Ready" && !worker.empty() &&
           on(cluster(worker), job);
  });
  return cluster(worker);
}

std::vector<fleet::Run> Scenario::runs() const {
  auto runs = Stage::get().local_fleet().runs();
  std::erase_if(runs, [&](const fleet::Run& run) { return kube::ns(run.job) != id || is_sentinel(run.job); });
  return runs;
}

std::string Scenario::starts(const Json& job) const {
  std::vector<std::string> clusters;
  for (const auto& run : runs()) {
    if (kube::name(run.job) == kube::name(job) && run.job["kind"] == job["kind"])
      clusters.push_back(run.cluster);
  }
  return join(clusters, " ");
}

void Scenario::settle() const {
  const std::string name = sentinel_name();
  const Json queue = manager.get(kueue::kLocalQueues, kQueue);
  const Json owner = Json::object({{"apiVersion", queue["apiVersion"]},
                                   {"kind", queue["kind"]},
                                   {"name", kQueue},
                                   {"uid", kube::uid(queue)},
                                   {"controller", true}});
  const Cluster brief = manager.in(id);
  brief.create(tiny_workload(name, kQueue).set({"metadata", "ownerReferences"}, Json::array({owner})));
  // Kueue answers a rejection by resetting the check, and deactivating the Workload for good.
  require("the controller to reject a Workload of an unknown kind",
          [&] { return !manager.get(kueue::kWorkloads, name)["spec"]["active"].boolean(true); });
  brief.undo();
}

std::vector<Change> Scenario::history(const Cluster& cluster, const kube::Resource& kind) const {
  return Stage::get().observed(cluster.name()).history(kind, id);
}

bool Scenario::ever_had(const Cluster& cluster, const kube::Resource& kind) const {
  return !history(cluster, kind).empty();
}

kube::Request free_lease() {
  return kube::merge_patch(kube::kLeases, {fleet::kKueueNamespace, kLease},
                           R"({"spec": {"holderIdentity": ""}})"_json);
}

Json on(const Cluster& cluster, const Json& object) {
  return cluster.get(cluster.resource_of(object), kube::name(object));
}

void finish(const Cluster& cluster, const Json& job, const std::string& outcome) {
  Stage::get().local_fleet();  // Only the programs of a local fleet obey the annotation.
  cluster.patch(cluster.resource_of(job), kube::name(job),
                Json().set({"metadata", "annotations", fakes::kOutcome}, outcome));
}

Json event(const Cluster& cluster, const Json& object, std::string_view reason) {
  return Json::array(cluster.events(kube::name(object))).find("reason", reason);
}

std::string source_file(const std::string& path) { return SOURCE_DIR "/" + path; }

bool eventually(const std::function<bool()>& condition) {
  // A longer wait would let rayferry's one-minute fallbacks make up for an event that it has missed.
  return fleet::holds_within(60s, [&] {
    if (current != nullptr) current->require_no_crash();
    return condition();
  });
}

}  // namespace rayferry::scenarios
