#include "e2e/harness/stage.h"

#include <algorithm>
#include <iostream>

#include "adapter/ray/resources.h"
#include "kueue/names.h"

namespace rayferry::scenarios {
namespace {

constexpr const char* kSentinel = "sentinel-";

// Returns a valid object that no controller acts on.
Json inert(const kube::Resource& kind, const std::string& name, const std::string& ns) {
  if (kind == kueue::kWorkloads) return tiny_workload(name, "none");
  if (kind == fleet::kWidgets) return fakes::object(kind, {ns, name});
  Json job = fakes::job_of_kind(kind, {.name = name, .ns = ns});
  if (kind == adapter::kRayServices) return job.set({"spec", "rayClusterConfig", "suspend"}, true);
  return job.set({"spec", "suspend"}, true);
}

void open(Stage& stage) {
  const auto options = fleet::usual_clusters();
  const auto kubeconfigs = split(fleet::env("FLEET_KUBECONFIGS"), ',');
  auto addresses = split(fleet::env("FLEET_ADDRESSES"), ',');
  if (kubeconfigs.empty()) {
    for (const auto& local : stage.fleet.emplace(options).clusters())
      stage.clusters.emplace_back(local.cluster(), "");
    return;
  }
  if (addresses.empty()) addresses.resize(options.size());
  if (kubeconfigs.size() != options.size() || addresses.size() != options.size()) {
    throw std::runtime_error("FLEET_KUBECONFIGS and FLEET_ADDRESSES each take three values: MANAGER,W1,W2");
  }
  for (std::size_t i = 0; i < options.size(); ++i) {
    stage.clusters.emplace_back(fleet::Cluster(options[i].name, kubeconfigs[i]), addresses[i]);
  }
  stage.observed("manager").cluster().purge(kueue::kMultiKueueClusters, kTestLabel);
}

}  // namespace

std::vector<kube::Resource> recorded_kinds(const fleet::Cluster& cluster) {
  auto kinds = fleet::served_job_kinds(cluster);
  for (const auto& kind : {fleet::kWidgets, kueue::kWorkloads}) {
    if (cluster.serves(kind)) kinds.push_back(kind);
  }
  return kinds;
}

Json tiny_workload(const std::string& name, const std::string& queue) {
  Json spec = R"({"podSets": [{"name": "main", "count": 1, "template": {"spec": {"containers":
    [{"name": "main", "image": "none", "resources": {"requests": {"memory": "1"}}}]}}}]})"_json;
  return fakes::object(kueue::kWorkloads, {"", name}).set("spec", spec.set("queueName", queue));
}

std::string sentinel_name() {
  static int count = 0;
  return kSentinel + std::to_string(++count);
}

bool is_sentinel(const Json& object) { return kube::name(object).starts_with(kSentinel); }

ObservedCluster::ObservedCluster(const fleet::Cluster& cluster, const std::string& address)
    : cluster_(cluster), address_(address.empty() ? cluster.server() : address), api_(cluster.new_api()) {
  const auto record = [this](const Json& before, const Json& after) { changes_.push_back({before, after}); };
  for (const auto& kind : recorded_kinds(cluster)) {
    informers_.emplace_back(*api_, kind, kube::InformerOptions{.on_change = record});
  }
  fleet::await("the watches on " + cluster.name(),
               [&] { return std::ranges::all_of(informers_, &kube::Informer::synced); });
}

const Account& ObservedCluster::worker_account(bool with_secrets) {
  Account& account = worker_accounts_[with_secrets];
  if (account.name.empty()) account = make_worker_account(cluster_, with_secrets);
  return account;
}

const Account& ObservedCluster::manager_account(const Json& chart_values) {
  Account& account = manager_accounts_[chart_values.dump()];
  if (account.name.empty()) account = make_manager_account(cluster_, chart_values);
  return account;
}

// A watch keeps the order of changes, so once it shows a new object, it has shown all that came before.
std::vector<Change> ObservedCluster::history(const kube::Resource& kind, const std::string& ns) {
  const fleet::Cluster here = cluster_.in(ns);
  const Json sentinel = here.create(inert(kind, sentinel_name(), ns));
  fleet::await("the watch of " + kind.plural + " on " + here.name() + " to catch up", [&] {
    return std::ranges::any_of(changes_,
                               [&](const Change& c) { return kube::uid(c.after) == kube::uid(sentinel); });
  });
  here.undo();
  std::vector<Change> changes = changes_;
  std::erase_if(changes, [&](const Change& change) {
    const Json& object = change.object();
    return object["kind"].str() != kind.kind || kube::ns(object) != ns || is_sentinel(object);
  });
  return changes;
}

Stage& Stage::get() {
  // The loop is made first so that it goes last.
  fleet::loop();
  static Stage stage;
  try {
    if (stage.clusters.empty()) open(stage);
  } catch (const std::exception& error) {
    std::cerr << "The tests have no fleet: " << error.what() << '\n';
    std::_Exit(1);
  }
  return stage;
}

ObservedCluster& Stage::observed(const std::string& name) {
  const auto found = std::find_if(clusters.rbegin(), clusters.rend(), [&](const ObservedCluster& observed) {
    return observed.cluster().name() == name;
  });
  if (found == clusters.rend()) throw std::runtime_error("there is no cluster named " + name);
  return *found;
}

fleet::Fleet& Stage::local_fleet() {
  if (!fleet) throw std::runtime_error("this test needs a local fleet, so it belongs in the suite \"local\"");
  return *fleet;
}

}  // namespace rayferry::scenarios
