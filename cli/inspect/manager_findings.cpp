#include "cli/inspect/findings.h"
#include "cli/support/leader.h"
#include "dispatcher/model/capacity.h"

namespace rayferry::cli {
namespace {

using namespace dispatcher;

// The extra minute is for clocks that disagree.
bool is_held(const Json& lease, WallTime now) {
  return lease["spec"]["renewTime"] && !leader(lease, now - 1min).empty();
}

void check_route(Diagnosis& d, const std::string& object, const Route& route) {
  if (route.error)
    return d.add(Finding::kProblem, object, route.error.message,
                 "correct that, or add a first worker with 'rayferry join'");
  for (const std::string& missing : route.missing) {
    d.add(Finding::kProblem, "MultiKueueConfig " + kube::name(route.config),
          fmt::format("it names {}, which has no MultiKueueCluster", missing),
          fmt::format("run 'rayferry join {0}' or 'rayferry leave {0}'", missing));
  }
  if (!route.check.is_served()) {
    d.add(Finding::kProblem, object, "no controller has taken it up, so its queues admit nothing",
          "start 'rayferry run', and check the controllerName");
  } else if (!route.check.can_use_all_clusters()) {
    d.add(Finding::kProblem, object, "its controller says: " + route.check.message(),
          "see the workers' findings, or else the controller's log");
  }
}

void check_multikueue_is_off(Diagnosis& d, const std::string& check) {
  if (!d.facts.manager.gates || !d.facts.manager.gates->multikueue) return;
  if (d.facts.options.replace_multikueue || d.facts.manager.checks_we_serve.contains(check)) {
    d.add(Finding::kProblem, "AdmissionCheck " + check,
          "both rayferry and Kueue's MultiKueue serve it, so a job may start twice",
          fmt::format("set {} in {}, and restart Kueue", d.facts.manager.gates->how_to_switch_off(),
                      d.facts.manager.gates->source));
  } else {
    d.add(Finding::kNote, "AdmissionCheck " + check, "Kueue's own MultiKueue serves it",
          fmt::format("to take it over, set {} and pass --replace-multikueue",
                      d.facts.manager.gates->how_to_switch_off()));
  }
}

void check_feature_gates(Diagnosis& d) {
  const auto& gates = d.facts.manager.gates;
  if (!gates) return;
  const kueue::Release newest{0, 20, 0};
  if (const std::string change = gates->release ? gates->needed_change(*gates->release) : "";
      !change.empty()) {
    d.add(Finding::kProblem, gates->source,
          "Kueue " + kueue::release_name(*gates->release) + " does not start with these feature gates",
          change);
  } else if (const std::string later = gates->needed_change(newest); !later.empty()) {
    d.add(Finding::kNote, gates->source, "Kueue v0.20 and later do not start with these feature gates",
          later + " when you upgrade to such a release");
  }
}

void check_controller(Diagnosis& d) {
  const auto& leases = d.facts.manager.leases;
  if (leases.empty()) {
    d.add(Finding::kNote, fmt::format("Lease {}", kLeaseName),
          "there is none, so it is unknown whether a controller runs",
          "start 'rayferry run', unless it runs with --no-leader-elect");
  } else if (std::ranges::none_of(leases, [&](const Json& lease) { return is_held(lease, d.facts.now); })) {
    d.add(Finding::kProblem, "Lease " + kube::key(leases.front()).str(), "no controller holds it",
          "start 'rayferry run'; if that runs with --no-leader-elect, delete the Lease");
  }
}

// Kubernetes 1.30 and 1.31 have the field in their schema, and drop it all the same.
bool predates_managed_by(const std::string& version) {
  return version.starts_with("v1.30.") || version.starts_with("v1.31.");
}

void check_manager_kinds(Diagnosis& d) {
  for (const adapter::Kind& kind : d.facts.options.kinds) {
    const InformerStatus* informer = d.manager.informer(kind.name());
    if (informer == nullptr && kind.resource == adapter::kRayJobs) {
      d.add(Finding::kNote, "CRD RayJob", "it is not installed",
            "install KubeRay 1.3 or later, to dispatch Ray jobs");
    } else if (kind.is_native() &&
               (d.manager.lacks_managed_by(kind) || predates_managed_by(d.facts.manager.version))) {
      d.add(Finding::kNote, kind.name(),
            "its managedBy needs Kubernetes 1.32 or later, so such jobs are rejected", "upgrade the manager");
    } else if (d.manager.lacks_managed_by(kind) && !d.facts.options.lacks_operator(kind)) {
      d.add(level_for(kind), "CRD " + kind.name(),
            fmt::format("it has no {}, so such jobs are rejected", kind.managed_by.str()),
            "upgrade it, or remove the operator and pass --manager-has-no-operator");
    }
  }
}

// An admin may well cap a queue below what its workers have, or share those among several queues. Only a
// quota of nothing is sure to be a mistake.
void check_quota(Diagnosis& d, const kueue::ClusterQueue& queue, const Route& route) {
  const FleetQuota total = fleet_quota(d.manager, route, queue);
  const std::string object = "ClusterQueue " + queue.name;
  const std::string fix =
      route.config.has_automated_quota()
          ? "check that the controller runs"
          : "change its nominalQuota, or set quotaManagement: Automated in the MultiKueueConfig " +
                kube::name(route.config);
  for (const auto& [key, theirs] : total.nominal) {
    const kueue::ResourceQuota& ours = queue.quotas.at(key);
    const bool is_explained = !total.unseen.empty() || ours.nominal == ours.lending_limit || theirs == 0;
    if (ours.nominal == theirs || (ours.nominal > theirs && is_explained)) continue;
    d.add(ours.nominal == 0 && queue.cohort.empty() ? Finding::kProblem : Finding::kNote, object,
          fmt::format("it has {} {}, and its workers have {}", kube::format_quantity(ours.nominal),
                      name_of_quota(key), kube::format_quantity(theirs)),
          fix);
  }
  for (const kueue::FlavorResource& key : total.left_out) {
    const bool is_covered =
        std::ranges::any_of(queue.quotas, [&](const auto& own) { return own.first.second == key.second; });
    d.add(is_covered || !kueue::is_extended(key.second) ? Finding::kNote : Finding::kProblem, object,
          fmt::format("its workers have {}, and it has no quota for that", name_of_quota(key)),
          "add it to the queue's resourceGroups");
  }
}

void check_routes(Diagnosis& d) {
  if (d.routes.all().empty()) {
    d.add(Finding::kProblem, "AdmissionCheck", "there is none that dispatches jobs",
          fmt::format("create one with the controllerName {}", kOurController));
  }
  std::set<std::string> used;
  for (const kueue::ClusterQueue* queue : d.manager.quota.cluster_queues()) {
    for (const auto& rule : queue->checks) used.insert(rule.name);
    if (const Reason error = d.routes.queue_error(*queue))
      d.add(Finding::kProblem, "ClusterQueue " + queue->name, error.message,
            "edit its admissionChecksStrategy");
    if (const Route* route = d.routes.of_cluster_queue(*queue)) check_quota(d, *queue, *route);
  }
  for (const auto& [name, route] : d.routes.all()) {
    const std::string object = "AdmissionCheck " + name;
    check_route(d, object, route);
    if (!used.contains(name))
      d.add(Finding::kNote, object, "no ClusterQueue uses it", "add it to one's admissionChecksStrategy");
    if (route.check.controller_name() == kueue::kMultiKueueController) check_multikueue_is_off(d, name);
  }
}

bool webhook_fails(const ManagerFacts& manager) {
  return manager.webhook_trial && manager.webhook_trial["spec"]["managedBy"].str() != adapter::kManagedBy;
}

bool log_api_fails(const ManagerFacts& manager) {
  return manager.log_api && !kube::is_true(manager.log_api, "Available");
}

void check_extensions(Diagnosis& d) {
  const Json& trial = d.facts.manager.webhook_trial;
  if (!d.facts.manager.has_webhook) {
    d.add(Finding::kNote, "webhook", "it is not registered, so jobs must set managedBy themselves",
          "set webhook.enabled in the chart");
  } else if (webhook_fails(d.facts.manager)) {
    d.add(Finding::kProblem, "webhook", "it did not set managedBy in a dry run of a " + trial["kind"].str(),
          "check that the controller runs with --tls-listen, its Service, and the caBundle");
  }
  if (log_api_fails(d.facts.manager)) {
    d.add(Finding::kProblem, "APIService " + kube::name(d.facts.manager.log_api),
          "it is not available: " + kube::condition(d.facts.manager.log_api, "Available")["message"].str(),
          "check that the controller runs with --tls-listen, its Service, and the caBundle");
  }
}

}  // namespace

bool is_service_starting(const ManagerFacts& manager, WallTime since) {
  const bool is_just_registered = manager.log_api && kube::created(manager.log_api) > since;
  const auto is_new = [&](const Json& lease) {
    const auto acquired = parse_time(lease["spec"]["acquireTime"].str());
    return is_held(lease, since) && (is_just_registered || acquired > since);
  };
  return (webhook_fails(manager) || log_api_fails(manager)) && std::ranges::any_of(manager.leases, is_new);
}

void check_manager(Diagnosis& d) {
  for (const auto check :
       {check_controller, check_feature_gates, check_manager_kinds, check_routes, check_extensions})
    check(d);
}

}  // namespace rayferry::cli
