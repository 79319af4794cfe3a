#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "adapter/ray/resources.h"
#include "base/base64.h"
#include "cli/commands/commands.h"
#include "cli/inspect/findings.h"
#include "cli/inspect/occupancy.h"
#include "cli/inspect/survey.h"
#include "cli/support/table.h"
#include "dispatcher/model/attempt.h"
#include "kueue/names.h"
#include "kueue/workload.h"

namespace rayferry::cli {
namespace {

using namespace dispatcher;

constexpr Duration kUsualExpiryWarning = 168h;
const kube::Resource kApiServices{"apiregistration.k8s.io", "v1", "APIService", "apiservices"};
const kube::Resource kBindings{"rbac.authorization.k8s.io", "v1", "ClusterRoleBinding",
                               "clusterrolebindings"};
const kube::Resource kWebhooks{"admissionregistration.k8s.io", "v1", "MutatingWebhookConfiguration",
                               "mutatingwebhookconfigurations"};

kube::Request dry_run(const kube::Resource& resource, const std::string& ns, Json object) {
  kube::Request request = kube::create(
      resource,
      object.set({"metadata", "namespace"}, ns).set({"metadata", "generateName"}, "rayferry-doctor-"));
  request.query.emplace_back("dryRun", "All");
  return request;
}

// As `access_review`, but for that ServiceAccount.
kube::Request account_review(const kube::Key& account, const std::string& verb,
                             const kube::Resource& resource) {
  const Json spec = Json::object(
      {{"user", fmt::format("system:serviceaccount:{}:{}", account.ns, account.name)},
       {"groups", Json::strings({"system:authenticated", "system:serviceaccounts",
                                 "system:serviceaccounts:" + account.ns})},
       {"resourceAttributes", access_review(verb, resource).body["spec"]["resourceAttributes"]}});
  return kube::create(kAccessReviews, Json().set("spec", spec));
}

// The smallest that Kueue's webhook lets through.
Json trial_job(const kube::Resource& kind, const std::string& queue) {
  const Json pod =
      R"({"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]}})"_json;
  const Json ray =
      R"({"entrypoint": "true", "shutdownAfterJobFinishes": true, "rayClusterSpec": {"headGroupSpec": {"rayStartParams": {}}}})"_json;
  const Json spec = kind == adapter::kRayJobs
                        ? Json(ray).set({"rayClusterSpec", "headGroupSpec", "template"}, pod)
                        : Json().set("template", pod);
  return Json().set("spec", spec).set({"metadata", "labels", kueue::kQueueLabel}, queue);
}

// Reads what the live view lacks. It changes nothing: its only writes are reviews and dry runs.
class Examination {
 public:
  Examination(Survey& survey, const Fleet& fleet, Duration expiry_warning)
      : survey_(survey), fleet_(fleet), facts_{survey.options(), survey.now(), expiry_warning} {
    facts_.options.replace_multikueue = survey.replaces_multikueue();
  }

  std::vector<Finding> run() {
    local_queues_ = list(kueue::kLocalQueues);
    read_manager();
    read_chart_permissions();
    read_workers();
    std::vector<Finding> findings = diagnose(facts_, fleet_.manager(), fleet_.workers(), fleet_.routes());
    findings.insert(findings.end(), unchecked_.begin(), unchecked_.end());
    return findings;
  }

 private:
  void could_not(const std::string& cluster, const std::string& object, const kube::Reply& reply) {
    unchecked_.push_back({Finding::kNote, cluster, object, "it was not checked: " + reply.error,
                          "run this again, as an admin"});
  }

  std::vector<Json> list(const kube::Resource& resource, const kube::Selection& selection = {}) {
    const kube::Reply reply = survey_.session().list(resource, selection);
    if (!reply.ok()) could_not(kManagerName, resource.kind, reply);
    return reply.body["items"].items();
  }

  void read_manager() {
    ManagerFacts& manager = facts_.manager;
    const kube::Selection beside_kueue{facts_.options.kueue_namespace};
    manager.version = survey_.session().call(kube::get_path("/version")).body["gitVersion"].str();
    manager.leases = list(kube::kLeases, {.fields = fmt::format("metadata.name={}", kLeaseName)});
    manager.gates =
        find_kueue_gates(list(kube::kConfigMaps, beside_kueue), list(kube::kDeployments, beside_kueue));
    manager.log_api =
        Json::array(list(kApiServices, {.fields = "metadata.name=v1.logs.rayferry.io"})).item(0);
    for (const Json& configuration : list(kWebhooks)) {
      for (const Json& webhook : configuration["webhooks"].items())
        manager.has_webhook |= webhook["name"].str().ends_with(".rayferry.io");
    }
    if (manager.has_webhook) try_webhook();
    manager.needs_secrets = !list(kube::kSecrets, {.labels = fmt::format("{}=true", kCopyLabel)}).empty();
    for (const auto& [worker, jobs] : occupants(fleet_)) {
      const bool unreachable = fleet_.situation({}).cluster(worker)->health.state == Health::kInactive;
      for (const Occupant& job : jobs) {
        if (job.placed && (unreachable || job.unreachable_since)) manager.stranded[worker].push_back(job);
      }
    }
    for (const Subject& subject : fleet_.subjects()) {
      const Situation situation = fleet_.situation(subject);
      manager.needs_secrets =
          manager.needs_secrets || contains(situation.job["spec"].dump(), R"("authOptions")");
      if (!attempt_of(situation.job) || !holds_quota(situation.workload)) continue;
      for (const Json& check : checks_of(situation.workload).items())
        manager.checks_we_serve.insert(check["name"].str());
    }
  }

  // The API server ignores a webhook that fails, so only its effect shows that it works.
  void try_webhook() {
    const auto queue = std::ranges::find_if(local_queues_, [&](const Json& each) {
      return fleet_.routes().of_queue(kube::key(each)) != nullptr;
    });
    for (const kube::Resource& resource : {adapter::kRayJobs, kube::kBatchJobs}) {
      const adapter::Kind* kind = adapter::find_kind(facts_.options.kinds, resource.kind);
      if (queue == local_queues_.end() || kind == nullptr) continue;
      if (fleet_.manager().sight(resource.kind) == nullptr || fleet_.manager().lacks_managed_by(*kind))
        continue;
      const kube::Reply reply = survey_.session().call(
          dry_run(resource, kube::ns(*queue), trial_job(resource, kube::name(*queue))));
      if (reply.ok()) facts_.manager.webhook_trial = reply.body;
      if (!reply.ok()) could_not(kManagerName, "webhook", reply);
      return;
    }
  }

  // Only the chart's binding tells who the controller is.
  void read_chart_permissions() {
    const Json binding = Json::array(list(kBindings, {.fields = "metadata.name=rayferry"})).item(0);
    const Json& account = binding["subjects"].find("kind", "ServiceAccount");
    if (!account) return;
    const auto denied = [&](const std::string& verb, const kube::Resource& resource) {
      const kube::Reply reply = survey_.session().call(
          account_review({account["namespace"].str(), account["name"].str()}, verb, resource));
      if (!reply.ok()) could_not(kManagerName, "permissions", reply);
      return reply.ok() && !reply.body["status"]["allowed"].boolean();
    };
    std::vector<Withheld>& withheld = facts_.manager.withheld;
    for (const auto& [resource, value] : {std::pair(kube::kConfigMaps, "rbac.copyConfigMaps"),
                                          std::pair(kube::kSecrets, "rbac.copySecrets")}) {
      if (!denied("list", resource)) continue;
      for (const Json& object : list(resource, {.labels = fmt::format("{}=true", kCopyLabel)})) {
        withheld.push_back({resource.kind + " " + kube::key(object).str(),
                            "it is labelled to travel, but the controller may not read it", value});
      }
    }
    if (!denied("create", kueue::kWorkloads)) return;
    for (const Cluster* cluster : fleet_.workers()) {
      if (!cluster->is_manager()) continue;
      withheld.push_back({"MultiKueueCluster " + cluster->name,
                          "it is the manager itself, where the controller may not create copies",
                          "rbac.managerAsWorker"});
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
      worker.needed_queues = needed_queues(fleet_.routes(), local_queues_, *cluster);
      if (cluster->is_manager()) continue;
      worker.source = named(entries, cluster->name)["spec"]["clusterSource"]["kubeConfig"];
      const Json secret = worker.source["locationType"] == "Secret"
                              ? named(secrets, worker.source["location"].str())
                              : Json();
      const auto vetted =
          kubeconfig::load_untrusted(survey_.session().environment().host,
                                     from_base64(secret["data"]["kubeconfig"].str()).value_or(""), "");
      if (vetted.connection) worker.connection = *vetted.connection;
      if (fleet_.api(cluster->name) == nullptr || cluster->health.state == Health::kConnecting) continue;
      review_permissions(*cluster, worker);
      look_for_namespaces(*cluster, worker);
    }
    survey_.collect();
  }

  void review_permissions(const Cluster& cluster, WorkerFacts& worker) {
    std::vector<adapter::Kind> kinds = facts_.options.kinds;
    std::erase_if(kinds,
                  [&](const adapter::Kind& kind) { return fleet_.manager().sight(kind.name()) == nullptr; });
    for (const Permission& permission : worker_permissions(kinds)) {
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
        survey_.ask(*fleet_.api(cluster.name), std::move(review), note);
      }
    }
  }

  // The controller may not read namespaces, but a create names a missing one before it checks anything else.
  void look_for_namespaces(const Cluster& cluster, WorkerFacts& worker) {
    std::set<std::string> doubtful;
    for (const kube::Key& queue : worker.needed_queues) {
      if (cluster.active() && !cluster.quota.cluster_queue_of(queue)) doubtful.insert(queue.ns);
    }
    for (const std::string& ns : doubtful) {
      survey_.ask(*fleet_.api(cluster.name), dry_run(kueue::kWorkloads, ns, {}),
                  [&worker, ns](const kube::Reply& reply) {
                    if (reply.code == 404 && reply.body["details"]["kind"] == kube::kNamespaces.plural)
                      worker.missing_namespaces.insert(ns);
                  });
    }
  }

  Survey& survey_;
  const Fleet& fleet_;
  Facts facts_;
  std::vector<Json> local_queues_;
  std::vector<Finding> unchecked_;
  std::set<std::string> unreviewed_;
};

// Without these there is no live view.
std::vector<Finding> missing_crds(const kube::Reply& discovery) {
  std::vector<Finding> findings;
  for (const auto& resource :
       {kueue::kWorkloads, kueue::kAdmissionChecks, kueue::kMultiKueueConfigs, kueue::kMultiKueueClusters}) {
    if (discovery.body["resources"].find("name", resource.plural)) continue;
    findings.push_back({Finding::kProblem, kManagerName, "CRD " + resource.kind,
                        resource.api_version() + " is not served", "install or upgrade Kueue"});
  }
  return findings;
}

int report(const Arguments& arguments, std::vector<Finding> findings) {
  std::ranges::stable_sort(findings, {}, &Finding::level);
  const std::size_t problems = std::ranges::count(findings, Finding::kProblem, &Finding::level);
  Json items = Json::array();
  std::vector<Row> rows;
  for (const Finding& each : findings) {
    const Cell level =
        each.level == Finding::kProblem ? Cell("problem", Tone::kBad) : Cell("note", Tone::kWarning);
    items.push(Json::object({{"level", level.text},
                             {"cluster", each.cluster},
                             {"object", each.object},
                             {"finding", each.text},
                             {"fix", each.fix}}));
    rows.push_back({level, each.cluster, fmt::format("{}: {}. Fix: {}.", each.object, each.text, each.fix)});
  }
  rows.push_back({problems == 0 ? Cell("No problems.", Tone::kGood)
                                : Cell(counted(problems, "problem") + ".", Tone::kBad)});
  if (!print_structured(arguments, Json().set("items", items)))
    std::cout << Table(wants_colour()).format(rows);
  return problems == 0 ? kFine : kProblem;
}

int doctor(const Arguments& arguments, Survey& survey) {
  const Result<Duration> warning = arguments.has("--expiry-warning")
                                       ? parse_duration(arguments.value("--expiry-warning"))
                                       : kUsualExpiryWarning;
  if (!warning) return wrong_usage("--expiry-warning: " + warning.error());
  const kube::Reply discovery = survey.session().call(kube::get_path(kueue::kWorkloads.group_path()));
  if (!discovery.ok() && discovery.code != 404) return problem(cannot("reach the manager", discovery));
  if (const auto missing = missing_crds(discovery); !missing.empty()) return report(arguments, missing);
  const auto fleet = survey.read_all();
  return fleet ? report(arguments, Examination(survey, **fleet, *warning).run()) : problem(fleet.error());
}

}  // namespace

Command doctor_command() {
  return {"doctor", "Check the whole set-up, and say how to fix what is wrong",
          "doctor --expiry-warning 720h",
          Survey::flags(
              {{"--expiry-warning", "DURATION", "Report credentials that expire this soon (default 168h)"},
               {"--replace-multikueue", "", "The controller runs in that mode"},
               kOutputFlag}),
          Survey::command(doctor)};
}

}  // namespace rayferry::cli
