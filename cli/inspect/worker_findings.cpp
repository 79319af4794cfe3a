#include "adapter/ray/version.h"
#include "base/base64.h"
#include "cli/inspect/findings.h"
#include "dispatcher/model/copies.h"
#include "net/tls.h"

namespace rayferry::cli {
namespace {

using namespace dispatcher;

struct Worker : WorkerFacts {
  const Cluster& cluster;
};

std::optional<WallTime> token_expiry(const std::string& token) {
  const auto claims = from_base64url(cut(cut(token, ".").second, ".").first);
  const auto parsed = Json::parse(claims.value_or(""));
  const std::chrono::seconds expiry(parsed ? (*parsed)["exp"].integer() : 0);
  if (expiry <= 0s || expiry >= std::chrono::floor<std::chrono::seconds>(Duration::max())) return {};
  return WallTime(expiry);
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
  return !ours.empty() && !theirs.empty() && ours.front()->uid == theirs.front()->uid;
}

std::string rejoin(const Diagnosis& d) { return fmt::format("run 'rayferry join {}' again", d.cluster); }

void report_stranded(Diagnosis& d, const std::string& worker, const std::vector<WorkerJob>& jobs) {
  d.cluster = worker;
  const auto since = jobs.front().unreachable_since;
  d.add(Finding::kProblem, counted(jobs.size(), "job"),
        fmt::format("stranded, since the worker has been unreachable{}: {}",
                    since ? " since " + format_time(*since) : "", name_some(jobs)),
        fmt::format("bring it back, or if it runs nothing any more, run 'rayferry abandon {}'", worker));
}

void check_entry(Diagnosis& d, const Worker& worker, const std::vector<Worker>& earlier) {
  const Cluster& cluster = worker.cluster;
  const std::string object = "MultiKueueCluster " + cluster.name;
  if (cluster.settings.error) d.add(Finding::kProblem, object, cluster.settings.error.message, "correct it");
  if (cluster.settings.cordoned || cluster.settings.out_of_service)
    d.add(Finding::kNote, object, cluster.settings.out_of_service ? "it is out of service" : "it is cordoned",
          "run 'rayferry uncordon " + cluster.name + "'");
  if (std::ranges::none_of(d.routes.all(),
                           [&](const auto& route) { return route.second.find(cluster.name) != nullptr; })) {
    d.add(Finding::kNote, object, "no AdmissionCheck leads to it",
          "add it to a MultiKueueConfig, or run 'rayferry leave " + cluster.name + "'");
  }
  const auto other =
      std::ranges::find_if(earlier, [&](const Worker& each) { return are_one_cluster(each, worker); });
  if (other != earlier.end()) {
    d.add(Finding::kProblem, object, "it is the same cluster as " + other->cluster.name,
          "drain one of the two, and run 'rayferry leave' for it");
  }
  if (cluster.active()) return;
  const bool lacks_providers = !worker.entry.profile_name().empty() && !d.facts.options.access_providers;
  if (lacks_providers ||
      (worker.entry.has_kubeconfig_file() && cluster.health.reason != "ClientConnectionFailed")) {
    d.add(Finding::kNote, object,
          fmt::format("it was not checked, since {}: {}",
                      lacks_providers ? "it has a ClusterProfile" : "its kubeconfig is a file",
                      cluster.health.message),
          "run this where the controller runs, with its --config");
  } else if (cluster.connecting()) {
    d.add(Finding::kProblem, object, "it has not answered in time",
          "check the cluster and the network path to it, or raise --worker-timeout");
  } else {
    d.add(Finding::kProblem, object, "it cannot be used: " + cluster.health.message,
          "check the cluster and its Kueue, or " + rejoin(d));
  }
}

void check_credentials(Diagnosis& d, const Worker& worker) {
  const auto expiry = worker.connection ? credentials_expiry(*worker.connection) : std::nullopt;
  if (!expiry || *expiry - d.facts.now > d.facts.expiry_warning) return;
  d.add(Finding::kProblem,
        fmt::format("Secret {}/{}", d.facts.options.kueue_namespace, worker.entry.kubeconfig_location()),
        *expiry <= d.facts.now ? "its credentials expired at " + format_time(*expiry)
                               : "its credentials expire in " + format_age(*expiry - d.facts.now),
        fmt::format("renew them, or run 'rayferry join {}' for a token that lasts", d.cluster));
}

using DeniedByFeature = std::map<std::string_view, std::vector<std::string>>;

void report_needless(Diagnosis& d, std::string_view feature, const DeniedByFeature& denied) {
  const std::map<std::string_view, std::string_view> rights{
      {"secrets", "read and write every Secret"},
      {"copying", "read and write every ConfigMap, as for the folders of 'rayferry submit'"},
      {"interactive", "change the status of every RayJob"}};
  std::string flags = fmt::format("--without {}", feature);
  // `join` grants every feature but secrets and exec again, unless it is told not to.
  for (const char* other : {"copying", "interactive", "queues", "logs", "dashboard", "pods", "events"}) {
    if (other != feature && (d.facts.manager.unused_features.contains(other) || denied.contains(other)))
      flags += fmt::format(" --without {}", other);
  }
  d.add(Finding::kNote, "permissions",
        fmt::format("the controller may {}, which no job needs at present", rights.at(feature)),
        fmt::format("run 'rayferry join {} {}'", d.cluster, flags));
}

void check_permissions(Diagnosis& d, const Worker& worker) {
  DeniedByFeature by_feature;
  const std::set<std::string_view>& unused = d.facts.manager.unused_features;
  std::set<std::string_view> needless;
  for (Permission denied : worker.denied) {
    std::ranges::sort(denied.verbs);
    if (!unused.contains(denied.feature) && !denied.verbs.empty())
      by_feature[denied.feature].push_back(join(denied.verbs, ",") + " " + denied.path());
    if (unused.contains(denied.feature) && denied.verbs.empty() && worker.reviewed)
      needless.insert(denied.feature);
  }
  for (const std::string_view feature : needless) report_needless(d, feature, by_feature);
  const std::map<std::string_view, std::string_view> losses{
      {"", "so jobs cannot run there"},
      {"queues", "so jobs are offered there even when it has no free quota"},
      {"copying", "so no job goes there that needs a ConfigMap or a folder from 'rayferry submit'"},
      {"secrets", "so no Secret is copied there, and no dashboard's token can be read"},
      {"identity",
       "so the cluster is known only by its address, and two entries for it count as two workers"},
      {"release", "so it is unknown whether its Kueue's release goes with the manager's"},
      {"pods", "so a job may start again while the pods of its last attempt are still ending"},
      {"events", "so an invalid RayCluster is rejected only after ten minutes, and without the cause"},
      {"interactive", "so waitForPodsReady evicts a RayJob that waits for its submission"},
      {"services", "so a RayService that Kueue resumes late never starts"},
      {"dashboard", "so 'rayferry dashboard' can only read"},
      {"logs", "so 'rayferry logs' and 'rayferry dashboard' fail"}};
  for (const auto& [feature, denied] : by_feature) {
    d.add(feature.empty() || feature == "pods" ? Finding::kProblem : Finding::kNote, "permissions",
          fmt::format("the controller may not {}, {}", join(denied, "; "), losses.at(feature)),
          feature == "secrets" ? fmt::format("run 'rayferry join {} --with secrets'", d.cluster) : rejoin(d));
  }
}

void check_kinds(Diagnosis& d, const Cluster& worker) {
  for (const adapter::Kind& kind : d.facts.options.kinds) {
    const InformerStatus* ours = d.manager.informer(kind.name());
    const InformerStatus* theirs = worker.informer(kind.name());
    if (ours == nullptr) continue;
    if (theirs == nullptr) {
      d.add(level_for(kind), "CRD " + kind.name(),
            fmt::format("{} is not served, so no such job goes there", kind.resource.api_version()),
            "install its operator");
    } else if (kind.resource == adapter::kRayJobs &&
               kuberay_of(worker).value_or(adapter::kNewestKubeRay) < kuberay_of(d.manager)) {
      d.add(Finding::kNote, "CRD RayJob",
            "it is older than the manager's, so jobs with newer fields do not go there", "upgrade KubeRay");
    }
  }
}

void check_release(Diagnosis& d, const Worker& worker) {
  const auto& gates = d.facts.manager.gates;
  if (!gates || !gates->release || !worker.kueue_release) return;
  const auto jobs = kueue::jobs_counted_differently(*gates->release, *worker.kueue_release);
  if (jobs.empty()) return;
  d.add(Finding::kProblem, "Kueue " + kueue::release_name(*worker.kueue_release),
        fmt::format("the manager's is {}, so Ray jobs with {} end there as OutOfSync",
                    kueue::release_name(*gates->release), join(jobs, " or ")),
        "upgrade the older of the two, and cordon this worker meanwhile if you have such jobs");
}

void check_queues(Diagnosis& d, const Worker& worker) {
  for (const std::string& ns : worker.missing_namespaces)
    d.add(Finding::kProblem, "Namespace " + ns, "it is missing", "run 'rayferry sync-queues'");
  if (!worker.cluster.quota.has_synced()) return;
  std::set<std::string> inactive;
  for (const kube::Key& key : worker.needed_queues) {
    const kueue::ClusterQueue& queue = worker.cluster.quota.cluster_queue_of(key);
    if (queue.name.empty() && !worker.missing_namespaces.contains(key.ns)) {
      const bool exists = worker.cluster.quota.has(key);
      d.add(Finding::kProblem, "LocalQueue " + key.str(),
            exists ? "its ClusterQueue is missing" : "it is missing",
            exists || worker.cluster.is_manager() ? "create it" : "run 'rayferry sync-queues'");
    } else if (queue.inactive && inactive.insert(queue.name).second) {
      d.add(Finding::kProblem, "ClusterQueue " + queue.name, "it is inactive: " + *queue.inactive,
            "create what it lacks, or lift its stopPolicy");
    }
  }
}

void check_copies(Diagnosis& d, const Worker& worker) {
  for (const Json& copy : worker.stuck_copies) {
    d.add(Finding::kProblem, copy["kind"].str() + " " + kube::key(copy).str(),
          fmt::format("it has been stuck in deletion for {}, held by {}",
                      format_age(d.facts.now - deleted_at(copy).value_or(d.facts.now)),
                      join(other_finalizers(copy), ", ")),
          "repair the controller of that finalizer, or remove the finalizer");
  }
}

}  // namespace

void check_workers(Diagnosis& d) {
  std::vector<Worker> earlier;
  for (const Cluster* cluster : d.workers) {
    if (!d.facts.workers.contains(cluster->name)) continue;
    const Worker worker{d.facts.workers.at(cluster->name), *cluster};
    d.cluster = cluster->name;
    check_entry(d, worker, earlier);
    earlier.push_back(worker);
    check_credentials(d, worker);
    check_permissions(d, worker);
    if (!cluster->active()) continue;
    check_kinds(d, *cluster);
    check_release(d, worker);
    check_queues(d, worker);
    check_copies(d, worker);
  }
  for (const auto& [worker, jobs] : d.facts.manager.stranded) report_stranded(d, worker, jobs);
}

std::optional<WallTime> credentials_expiry(const kubeconfig::Connection& connection) {
  const auto token = token_expiry(connection.token.data);
  const auto certificate = net::certificate_expiry(connection.client_certificate.data);
  return token && certificate ? std::min(token, certificate) : token ? token : certificate;
}

}  // namespace rayferry::cli
