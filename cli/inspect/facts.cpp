#include "cli/inspect/facts.h"

#include "adapter/ray/dashboard.h"
#include "adapter/ray/job.h"
#include "cli/support/table.h"
#include "dispatcher/model/capacity.h"
#include "dispatcher/model/record.h"
#include "dispatcher/model/snapshot.h"

namespace rayferry::cli {
namespace {

using namespace dispatcher;

const kube::Resource kWebhooks{"admissionregistration.k8s.io", "v1", "MutatingWebhookConfiguration",
                               "mutatingwebhookconfigurations"};

kube::Request dry_run(const kube::Resource& resource, const std::string& ns, Json object) {
  object.set({"metadata", "namespace"}, ns).set({"metadata", "generateName"}, "rayferry-doctor-");
  return kube::dry_run(kube::create(resource, std::move(object)));
}

// This works like `access_review`, but asks about a ServiceAccount.
kube::Request account_review(const kube::Key& account, const std::string& verb,
                             const kube::Resource& resource) {
  const Json spec = Json::object(
      {{"user", fmt::format("system:serviceaccount:{}:{}", account.ns, account.name)},
       {"groups", Json::strings({"system:authenticated", "system:serviceaccounts",
                                 "system:serviceaccounts:" + account.ns})},
       {"resourceAttributes", access_review(verb, resource).body["spec"]["resourceAttributes"]}});
  return kube::create(kube::kAccessReviews, Json().set("spec", spec));
}

class Examination {
 public:
  Examination(FleetView& view, Duration expiry_warning)
      : view_(view), facts_{view.options(), view.now(), expiry_warning} {
    facts_.options.replace_multikueue = view.replaces_multikueue();
  }

  Facts run() {
    read_manager();
    read_jobs();
    read_chart_permissions();
    read_workers();
    return facts_;
  }

 private:
  void could_not(const std::string& cluster, const std::string& object, const kube::Reply& reply) {
    facts_.findings.push_back({Finding::kNote, cluster, object, "it was not checked: " + reply.error,
                               "run this again, as an admin"});
  }

  std::vector<Json> list(const kube::Resource& resource, const kube::Selection& selection = {}) {
    const kube::Reply reply = view_.session().list(resource, selection);
    if (!reply.ok()) could_not(kManagerName, resource.kind, reply);
    return reply.body["items"].items();
  }

  void read_manager() {
    ManagerFacts& manager = facts_.manager;
    const kube::Selection beside_kueue{facts_.options.kueue_namespace};
    manager.version = view_.session().call(kube::get_path("/version")).body["gitVersion"].str();
    manager.leases = list(kube::kLeases, {.fields = fmt::format("metadata.name={}", kLeaseName)});
    manager.gates = kueue::find_feature_gates(list(kube::kConfigMaps, beside_kueue),
                                              list(kube::kDeployments, beside_kueue));
    manager.log_api =
        Json::array(list(kube::kApiServices, {.fields = "metadata.name=v1.logs.rayferry.io"})).item(0);
    for (const Json& configuration : list(kWebhooks)) {
      for (const Json& webhook : configuration["webhooks"].items())
        manager.has_webhook |= webhook["name"].str().ends_with(".rayferry.io");
    }
    if (manager.has_webhook) try_webhook();
  }

  void read_jobs() {
    ManagerFacts& manager = facts_.manager;
    for (const auto& [worker, jobs] : jobs_by_worker(fleet_)) {
      const bool unreachable = fleet_.worker(worker).health.state == Health::kInactive;
      for (const WorkerJob& job : jobs) {
        if (job.placed && (unreachable || job.unreachable_since)) manager.stranded[worker].push_back(job);
      }
    }
    std::set<std::string_view>& unused = manager.unused_features = {"secrets", "copying", "interactive"};
    if (!labelled_secrets_.empty()) unused.erase("secrets");
    for (const ObjectRef& ref : fleet_.objects()) {
      const Observed observed = fleet_.observe(ref);
      if (adapter::may_demand_token(observed.job)) unused.erase("secrets");
      if (!snapshot_parts(observed.job).empty()) unused.erase("copying");
      if (adapter::is_interactive(observed.job)) unused.erase("interactive");
      if (!attempt_of(observed.job) || !observed.workload.holds_quota()) continue;
      for (const kueue::Check& check : observed.workload.checks())
        manager.checks_we_serve.insert(check.name());
    }
    // `join --without copying` takes the right to Secrets away too.
    if (!labelled_config_maps_.empty() || !unused.contains("secrets")) unused.erase("copying");
  }

  // The API server ignores a webhook that fails, so only its effect shows that it works.
  void try_webhook() {
    const auto queue = std::ranges::find_if(local_queues_, [&](const Json& each) {
      return fleet_.routes().of_queue(kube::key(each)) != nullptr;
    });
    for (const kube::Resource& resource : {adapter::kRayJobs, kube::kBatchJobs}) {
      const adapter::Kind* kind = facts_.options.kind(resource.kind);
      if (queue == local_queues_.end() || kind == nullptr) continue;
      if (fleet_.manager().informer(resource.kind) == nullptr || fleet_.manager().lacks_managed_by(*kind))
        continue;
      const kube::Reply reply = view_.session().call(
          dry_run(resource, kube::ns(*queue), adapter::trial_job(resource, kube::name(*queue))));
      if (reply.ok()) facts_.manager.webhook_trial = reply.body;
      if (!reply.ok()) could_not(kManagerName, "webhook", reply);
      return;
    }
  }

  // Only the chart's binding tells who the controller is.
  void read_chart_permissions() {
    const Json binding =
        Json::array(list(kube::kClusterRoleBindings, {.fields = "metadata.name=rayferry"})).item(0);
    const Json& account = binding["subjects"].find("kind", "ServiceAccount");
    if (!account) return;
    const auto review_denies = [&](const std::string& verb, const kube::Resource& resource) {
      const kube::Reply reply = view_.session().call(
          account_review({account["namespace"].str(), account["name"].str()}, verb, resource));
      if (!reply.ok()) could_not(kManagerName, "permissions", reply);
      return reply.ok() && !reply.body["status"]["allowed"].boolean();
    };
    const auto withheld = [&](const std::string& object, const char* loss, const char* value) {
      facts_.findings.push_back(
          {Finding::kProblem, kManagerName, object, loss, fmt::format("set {}=true in the chart", value)});
    };
    for (const auto& [resource, objects, value] :
         {std::tuple(kube::kConfigMaps, labelled_config_maps_, "rbac.copyConfigMaps"),
          std::tuple(kube::kSecrets, labelled_secrets_, "rbac.copySecrets")}) {
      if (!review_denies("list", resource)) continue;
      for (const Json& object : objects)
        withheld(resource.kind + " " + kube::key(object).str(),
                 "it is labelled for copying, but the controller may not read it", value);
    }
    for (const auto& [name, route] : fleet_.routes().all()) {
      if (route.config.has_automated_quota() && review_denies("patch", kueue::kClusterQueues))
        withheld("MultiKueueConfig " + kube::name(route.config),
                 "it asks for automated quota, but the controller may not change ClusterQueues",
                 "rbac.automateQuota");
    }
    if (!review_denies("create", kueue::kWorkloads)) return;
    for (const Cluster* cluster : fleet_.workers()) {
      if (cluster->is_manager())
        withheld("MultiKueueCluster " + cluster->name,
                 "it is the manager itself, where the controller may not create copies",
                 "rbac.managerAsWorker");
    }
  }

  void read_workers() {
    const std::vector<Json> entries = list(kueue::kMultiKueueClusters);
    const std::vector<Json> secrets = list(kube::kSecrets, {facts_.options.kueue_namespace});
    const auto named = [](const std::vector<Json>& objects, const std::string& name) {
      const auto found = std::ranges::find(objects, name, kube::name);
      return found == objects.end() ? Json() : *found;
    };
    for (const Copy& copy : fleet_.stuck_copies())
      facts_.workers[copy.cluster->name].stuck_copies.push_back(copy.object);
    for (const Cluster* cluster : fleet_.workers()) {
      WorkerFacts& worker = facts_.workers[cluster->name];
      worker.needed_queues = needed_queues(fleet_.manager(), fleet_.routes(), *cluster);
      if (cluster->is_manager()) continue;
      worker.entry = kueue::MultiKueueCluster(named(entries, cluster->name));
      const Json secret =
          worker.entry.has_kubeconfig_secret() ? named(secrets, worker.entry.kubeconfig_location()) : Json();
      const auto vetted =
          kubeconfig::load_untrusted(view_.session().environment().host, kueue::kubeconfig_in(secret), "");
      if (vetted.connection) worker.connection = *vetted.connection;
      if (fleet_.api(cluster->name) == nullptr || cluster->connecting()) continue;
      review_permissions(*cluster, worker);
      view_.ask(
          *fleet_.api(cluster->name),
          kube::get(kube::kDeployments,
                    {facts_.options.kueue_namespace, std::string(kueue::kDeploymentName)}),
          [&worker](const kube::Reply& reply) { worker.kueue_release = kueue::release_of(reply.body); });
      look_for_namespaces(view_, *cluster, worker.missing_namespaces);
    }
    view_.collect();
  }

  void review_permissions(const Cluster& cluster, WorkerFacts& worker) {
    std::vector<adapter::Kind> kinds = facts_.options.kinds;
    std::erase_if(
        kinds, [&](const adapter::Kind& kind) { return fleet_.manager().informer(kind.name()) == nullptr; });
    for (const Permission& permission : worker_permissions(kinds)) {
      // No job shows whether its users want exec, so it is neither missing nor needless.
      if (permission.feature == "exec") continue;
      const std::size_t index = worker.denied.size();
      worker.denied.push_back({permission.feature, permission.resource, permission.subresource});
      for (const std::string& verb : permission.verbs) {
        const auto note = [this, &worker, index, verb, name = cluster.name,
                           active = cluster.active()](const kube::Reply& reply) {
          worker.reviewed = worker.reviewed || reply.ok();
          if (reply.ok() && !reply.body["status"]["allowed"].boolean())
            worker.denied[index].verbs.push_back(verb);
          if (!reply.ok() && active && unreviewed_.insert(name).second) could_not(name, "permissions", reply);
        };
        kube::Request review = access_review(verb, permission.resource, permission.subresource);
        if (!permission.name.empty())
          review.body.set({"spec", "resourceAttributes", "name"}, permission.name);
        view_.ask(*fleet_.api(cluster.name), std::move(review), note);
      }
    }
  }

  FleetView& view_;
  const Fleet& fleet_ = view_.fleet();
  Facts facts_;
  std::vector<Json> local_queues_ = list(kueue::kLocalQueues);
  kube::Selection labelled_{.labels = fmt::format("{}=true", kCopyLabel)};
  std::vector<Json> labelled_config_maps_ = list(kube::kConfigMaps, labelled_);
  std::vector<Json> labelled_secrets_ = list(kube::kSecrets, labelled_);
  std::set<std::string> unreviewed_;
};

}  // namespace

// The controller may not read namespaces, but a create names a missing one before it checks anything else.
void look_for_namespaces(FleetView& view, const Cluster& worker, std::set<std::string>& missing) {
  const Fleet& fleet = view.fleet();
  std::set<std::string> doubtful;
  for (const kube::Key& queue : needed_queues(fleet.manager(), fleet.routes(), worker)) {
    if (worker.active() && !worker.quota.has(queue)) doubtful.insert(queue.ns);
  }
  for (const std::string& ns : doubtful) {
    view.ask(*fleet.api(worker.name), dry_run(kueue::kWorkloads, ns, {}),
             [&missing, ns](const kube::Reply& reply) {
               if (reply.code == 404 && reply.body["details"]["kind"] == kube::kNamespaces.plural)
                 missing.insert(ns);
             });
  }
}

Facts gather_facts(FleetView& view, Duration expiry_warning) {
  return Examination(view, expiry_warning).run();
}

}  // namespace rayferry::cli
