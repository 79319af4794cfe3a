#include "cli/inspect/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "adapter/ray/resources.h"
#include "base/base64.h"
#include "base/text.h"
#include "cli/inspect/kuberay.h"
#include "cli/support/table.h"
#include "dispatcher/model/copies.h"
#include "http/certificate.h"
#include "kueue/names.h"

namespace rayferry::cli {
namespace {

using namespace dispatcher;
using enum Finding::Level;

struct Worker : WorkerFacts {
  const Cluster& cluster;
};

std::optional<WallTime> token_expiry(const std::string& token) {
  std::string claims(cut(cut(token, ".").second, ".").first);
  std::ranges::replace(claims, '-', '+');
  std::ranges::replace(claims, '_', '/');
  const auto parsed = Json::parse(from_base64(claims).value_or(""));
  const std::chrono::seconds expiry(parsed ? (*parsed)["exp"].integer() : 0);
  if (expiry <= 0s || expiry >= std::chrono::floor<std::chrono::seconds>(Duration::max())) return {};
  return WallTime(expiry);
}

bool is_held(const Json& lease, WallTime now) {
  const Json& spec = lease["spec"];
  const auto renewed = parse_time(spec["renewTime"].str());
  // The extra minute is for clocks that disagree.
  return !spec["holderIdentity"].str().empty() && renewed &&
         now < *renewed + std::chrono::seconds(spec["leaseDurationSeconds"].integer()) + 1min;
}

// One cluster may have several addresses, but its objects' UIDs are its own.
bool are_one_cluster(const Worker& a, const Worker& b) {
  if (a.cluster.is_manager() && b.cluster.is_manager())
    return a.cluster.settings.manager_queue == b.cluster.settings.manager_queue;
  if (!a.cluster.identity.empty() && !b.cluster.identity.empty())
    return a.cluster.identity == b.cluster.identity;
  if (a.connection && b.connection && a.connection->server == b.connection->server &&
      a.connection->proxy == b.connection->proxy &&
      a.connection->tls_server_name == b.connection->tls_server_name) {
    return true;
  }
  const auto ours = a.cluster.quota.cluster_queues();
  const auto theirs = b.cluster.quota.cluster_queues();
  return !ours.empty() && !theirs.empty() && kube::uid(ours.front()) == kube::uid(theirs.front());
}

// What rayferry is for; a gap in any other kind may well be meant.
Finding::Level level_for(const adapter::Kind& kind) {
  return kind.resource == adapter::kRayJobs ? kProblem : kNote;
}

class Diagnosis {
 public:
  Diagnosis(const Facts& facts, const Cluster& manager, const std::vector<const Cluster*>& workers,
            const Routes& routes)
      : facts_(facts), manager_(manager), routes_(routes) {
    for (const Cluster* worker : workers) {
      const auto known = facts.workers.find(worker->name);
      if (known != facts.workers.end()) workers_.push_back({known->second, *worker});
    }
  }

  std::vector<Finding> run() && {
    check_controller();
    check_kinds();
    check_routes();
    check_extensions();
    for (const Worker& worker : workers_) {
      cluster_ = worker.cluster.name;
      check_entry(worker);
      check_credentials(worker);
      check_permissions(worker);
      if (!worker.cluster.active()) continue;
      check_kinds(worker.cluster);
      check_queues(worker);
      check_copies(worker);
    }
    for (const auto& [worker, jobs] : facts_.manager.stranded) report_stranded(worker, jobs);
    return std::move(findings_);
  }

 private:
  void add(Finding::Level level, std::string object, std::string text, std::string fix) {
    findings_.push_back({level, cluster_, std::move(object), std::move(text), std::move(fix)});
  }

  std::string rejoin() const { return fmt::format("run 'rayferry join {}' again", cluster_); }

  void report_stranded(const std::string& worker, const std::vector<Occupant>& jobs) {
    cluster_ = worker;
    const auto since = jobs.front().unreachable_since;
    add(kProblem, counted(jobs.size(), "job"),
        fmt::format("stranded, since the worker has been unreachable{}: {}",
                    since ? " since " + format_time(*since) : "", name_some(jobs)),
        fmt::format("bring it back, or if it runs nothing any more, run 'rayferry abandon {}'", worker));
  }

  void check_controller() {
    const auto& leases = facts_.manager.leases;
    if (leases.empty()) {
      add(kNote, fmt::format("Lease {}", kLeaseName),
          "there is none, so it is unknown whether a controller runs",
          "start 'rayferry run', unless it runs with --no-leader-elect");
    } else if (std::ranges::none_of(leases, [&](const Json& lease) { return is_held(lease, facts_.now); })) {
      add(kProblem, "Lease " + kube::key(leases.front()).str(), "no controller holds it",
          "start 'rayferry run'; if that runs with --no-leader-elect, delete the Lease");
    }
    for (const auto& [object, loss, value] : facts_.manager.withheld)
      add(kProblem, object, loss, fmt::format("set {}=true in the chart", value));
  }

  // Kubernetes 1.30 and 1.31 have the field in their schema, and drop it all the same.
  bool predates_managed_by() const {
    const std::string& version = facts_.manager.version;
    return version.starts_with("v1.30.") || version.starts_with("v1.31.");
  }

  void check_kinds() {
    for (const adapter::Kind& kind : facts_.options.kinds) {
      const Sight* sight = manager_.sight(kind.name());
      if (sight == nullptr && kind.resource == adapter::kRayJobs) {
        add(kNote, "CRD RayJob", "it is not installed", "install KubeRay 1.3 or later, to dispatch Ray jobs");
      } else if (kind.is_native() && (manager_.lacks_managed_by(kind) || predates_managed_by())) {
        add(kNote, kind.name(), "its managedBy needs Kubernetes 1.32 or later, so such jobs are rejected",
            "upgrade the manager");
      } else if (manager_.lacks_managed_by(kind) && !facts_.options.lacks_operator(kind)) {
        add(level_for(kind), "CRD " + kind.name(),
            fmt::format("it has no {}, so such jobs are rejected", kind.managed_by.str()),
            "upgrade it, or remove the operator and pass --manager-has-no-operator");
      }
    }
  }

  void check_routes() {
    if (routes_.all().empty()) {
      add(kProblem, "AdmissionCheck", "there is none that dispatches jobs",
          fmt::format("create one with the controllerName {}", kOurController));
    }
    std::set<std::string> used;
    for (const Json& queue : manager_.quota.cluster_queues()) {
      for (const Json& rule : queue["spec"]["admissionChecksStrategy"]["admissionChecks"].items())
        used.insert(rule["name"].str());
      if (const std::string problem = routes_.queue_problem(queue); !problem.empty()) {
        add(kProblem, "ClusterQueue " + kube::name(queue), problem, "edit its admissionChecksStrategy");
      }
    }
    for (const auto& [name, route] : routes_.all()) {
      const std::string object = "AdmissionCheck " + name;
      check_route(object, route);
      if (!used.contains(name))
        add(kNote, object, "no ClusterQueue uses it", "add it to one's admissionChecksStrategy");
      if (route.check["spec"]["controllerName"].str() == kueue::kMultiKueueController) check_rivalry(name);
    }
  }

  void check_route(const std::string& object, const Route& route) {
    if (!route.problem.empty())
      return add(kProblem, object, route.problem, "correct that, or add a first worker with 'rayferry join'");
    for (const std::string& missing : route.missing) {
      add(kProblem, "MultiKueueConfig " + kube::name(route.config),
          fmt::format("it names {}, which has no MultiKueueCluster", missing),
          fmt::format("run 'rayferry join {0}' or 'rayferry leave {0}'", missing));
    }
    const Json& active = kube::condition(route.check, "Active");
    if (!active) {
      add(kProblem, object, "no controller has taken it up, so its queues admit nothing",
          "start 'rayferry run', and check the controllerName");
    } else if (active["reason"] != "Active") {
      add(kProblem, object, "its controller says: " + active["message"].str(),
          "see the workers' findings, or else the controller's log");
    }
  }

  void check_rivalry(const std::string& check) {
    if (!facts_.manager.gates || !facts_.manager.gates->multikueue) return;
    if (facts_.options.replace_multikueue || facts_.manager.checks_we_serve.contains(check)) {
      add(kProblem, "AdmissionCheck " + check,
          "both rayferry and Kueue's MultiKueue serve it, so a job may start twice",
          fmt::format("set the feature gate MultiKueue=false in {}, and restart Kueue",
                      facts_.manager.gates->source));
    } else {
      add(kNote, "AdmissionCheck " + check, "Kueue's own MultiKueue serves it",
          "to take it over, set the feature gate MultiKueue=false and pass --replace-multikueue");
    }
  }

  void check_extensions() {
    const Json& trial = facts_.manager.webhook_trial;
    if (!facts_.manager.has_webhook) {
      add(kNote, "webhook", "it is not registered, so jobs must set managedBy themselves",
          "set webhook.enabled in the chart");
    } else if (trial && trial["spec"]["managedBy"].str() != adapter::kManagedBy) {
      add(kProblem, "webhook", "it did not set managedBy in a dry run of a " + trial["kind"].str(),
          "check that the controller runs with --tls-listen, its Service, and the caBundle");
    }
    if (facts_.manager.log_api && !kube::is_true(facts_.manager.log_api, "Available")) {
      add(kProblem, "APIService " + kube::name(facts_.manager.log_api),
          "it is not available: " + kube::condition(facts_.manager.log_api, "Available")["message"].str(),
          "check that the controller runs with --tls-listen, its Service, and the caBundle");
    }
  }

  void check_entry(const Worker& worker) {
    const Cluster& cluster = worker.cluster;
    const std::string object = "MultiKueueCluster " + cluster.name;
    if (!cluster.settings.problem.empty()) add(kProblem, object, cluster.settings.problem, "correct it");
    if (cluster.settings.cordoned || cluster.settings.out_of_service)
      add(kNote, object, cluster.settings.out_of_service ? "it is out of service" : "it is cordoned",
          "run 'rayferry uncordon " + cluster.name + "'");
    if (std::ranges::none_of(routes_.all(),
                             [&](const auto& route) { return route.second.find(cluster.name) != nullptr; })) {
      add(kNote, object, "no AdmissionCheck leads to it",
          "add it to a MultiKueueConfig, or run 'rayferry leave " + cluster.name + "'");
    }
    for (const Worker* other = workers_.data(); other != &worker; ++other) {
      if (!are_one_cluster(*other, worker)) continue;
      add(kProblem, object, "it is the same cluster as " + other->cluster.name,
          "drain one of the two, and run 'rayferry leave' for it");
      break;
    }
    if (cluster.active()) return;
    if (worker.source["locationType"] == "Path" && cluster.health.reason != "ClientConnectionFailed") {
      add(kNote, object, "it was not checked, since its kubeconfig is a file: " + cluster.health.message,
          "run this where the controller runs, with its --config");
    } else if (cluster.health.state == Health::kConnecting) {
      add(kProblem, object, "it has not answered in time",
          "check the cluster and the way to it, or raise --worker-timeout");
    } else {
      add(kProblem, object, "it cannot be used: " + cluster.health.message,
          "check the cluster and its Kueue, or " + rejoin());
    }
  }

  void check_credentials(const Worker& worker) {
    const auto expiry = worker.connection ? credentials_expiry(*worker.connection) : std::nullopt;
    if (!expiry || *expiry - facts_.now > facts_.expiry_warning) return;
    add(kProblem,
        fmt::format("Secret {}/{}", facts_.options.kueue_namespace, worker.source["location"].str()),
        *expiry <= facts_.now ? "its credentials expired at " + format_time(*expiry)
                              : "its credentials expire in " + format_age(*expiry - facts_.now),
        fmt::format("renew them, or run 'rayferry join {}' for a token that lasts", cluster_));
  }

  void check_permissions(const Worker& worker) {
    std::map<std::string_view, std::vector<std::string>> by_feature;
    for (Permission denied : worker.denied) {
      std::ranges::sort(denied.verbs);
      if (denied.feature == "secrets" && !facts_.manager.needs_secrets) {
        if (denied.verbs.empty() && worker.reviewed) {
          add(kNote, "permissions", "the controller may read and write every Secret, which no job needs",
              fmt::format("run 'rayferry join {} --without secrets'", cluster_));
        }
      } else if (!denied.verbs.empty())
        by_feature[denied.feature].push_back(join(denied.verbs, ",") + " " + denied.path());
    }
    const std::map<std::string_view, std::string_view> losses{
        {"", "so jobs cannot run there"},
        {"queues", "so jobs are offered without regard to room"},
        {"copying", "so no ConfigMap travels there"},
        {"secrets", "so no Secret travels there, and no dashboard's token can be read"},
        {"identity",
         "so the cluster is known only by its address, and two entries for it count as two workers"},
        {"pods", "so a job may start again while the pods of its last attempt are still ending"},
        {"events", "so an invalid RayCluster is rejected only after ten minutes, and without the cause"},
        {"interactive", "so waitForPodsReady evicts a RayJob that waits for its submission"},
        {"services", "so a RayService that Kueue resumes late never starts"},
        {"logs", "so 'rayferry logs' fails"}};
    for (const auto& [feature, denied] : by_feature) {
      add(feature.empty() || feature == "pods" ? kProblem : kNote, "permissions",
          fmt::format("the controller may not {}, {}", join(denied, "; "), losses.at(feature)),
          feature == "secrets" ? fmt::format("run 'rayferry join {} --with secrets'", cluster_) : rejoin());
    }
  }

  void check_kinds(const Cluster& worker) {
    for (const adapter::Kind& kind : facts_.options.kinds) {
      const Sight* ours = manager_.sight(kind.name());
      const Sight* theirs = worker.sight(kind.name());
      if (ours == nullptr) continue;
      if (theirs == nullptr) {
        add(level_for(kind), "CRD " + kind.name(),
            fmt::format("{} is not served, so no such job goes there", kind.resource.api_version()),
            "install its operator");
      } else if (kind.resource == adapter::kRayJobs &&
                 kuberay_minor(worker).value_or(kNewestKubeRay) < kuberay_minor(manager_)) {
        add(kNote, "CRD RayJob", "it is older than the manager's, so jobs with newer fields do not go there",
            "upgrade KubeRay");
      }
    }
  }

  void check_queues(const Worker& worker) {
    for (const std::string& ns : worker.missing_namespaces)
      add(kProblem, "Namespace " + ns, "it is missing", "create it, with the manager's LocalQueues");
    if (!worker.cluster.quota.readable()) return;
    std::set<std::string> inactive;
    for (const kube::Key& key : worker.needed_queues) {
      const Json queue = worker.cluster.quota.cluster_queue_of(key);
      const Json& active = kube::condition(queue, "Active");
      if (!queue && !worker.missing_namespaces.contains(key.ns)) {
        add(kProblem, "LocalQueue " + key.str(), "it is missing, or its ClusterQueue is",
            "create it, since a copy keeps its queue's name");
      } else if (active["status"] == "False" && inactive.insert(kube::name(queue)).second) {
        add(kProblem, "ClusterQueue " + kube::name(queue), "it is inactive: " + active["message"].str(),
            "create what it lacks, or lift its stopPolicy");
      }
    }
  }

  void check_copies(const Worker& worker) {
    for (const Json& copy : worker.stuck_copies) {
      add(kProblem, copy["kind"].str() + " " + kube::key(copy).str(),
          fmt::format("it has been stuck in deletion for {}, held by {}",
                      format_age(facts_.now - deleted_at(copy).value_or(facts_.now)),
                      join(other_finalizers(copy), ", ")),
          "repair the controller of that finalizer, or remove the finalizer");
    }
  }

  const Facts& facts_;
  const Cluster& manager_;
  const Routes& routes_;
  std::vector<Worker> workers_;
  std::string cluster_ = kManagerName;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> diagnose(const Facts& facts, const Cluster& manager,
                              const std::vector<const Cluster*>& workers, const Routes& routes) {
  return Diagnosis(facts, manager, workers, routes).run();
}

std::optional<WallTime> credentials_expiry(const kubeconfig::Connection& connection) {
  const auto token = token_expiry(connection.token.data);
  const auto certificate = http::certificate_expiry(connection.client_certificate.data);
  return token && certificate ? std::min(token, certificate) : token ? token : certificate;
}

}  // namespace rayferry::cli
