#pragma once

#include "cli/inspect/fleet_view.h"
#include "cli/inspect/occupancy.h"
#include "cli/support/permissions.h"
#include "kueue/feature_gates.h"

// What `doctor` reads from the clusters. It changes nothing, since its only writes are reviews and dry runs.
namespace rayferry::cli {

struct Finding {
  enum Level { kProblem, kNote };
  Level level = kProblem;
  std::string cluster;
  std::string object;
  std::string text;
  std::string fix;
};

// These are the facts that the live view does not hold.
struct ManagerFacts {
  std::string version;  // This is the version of Kubernetes, such as "v1.34.1".
  std::vector<Json> leases;
  std::optional<kueue::FeatureGates> gates;
  std::set<std::string> checks_we_serve;  // The records of unfinished jobs show which these are.
  bool has_webhook = false;
  Json webhook_trial;  // This is the job that a dry run has returned, if one was made.
  Json log_api;        // This is the APIService, if there is one.

  std::set<std::string_view> unused_features;  // No job needs the permissions of these optional features.
  // The keys are workers, which may no longer have a MultiKueueCluster.
  std::map<std::string, std::vector<WorkerJob>> stranded;
};

struct WorkerFacts {
  kueue::MultiKueueCluster entry;
  std::optional<kubeconfig::Connection> connection;  // It is set if the entry names a usable Secret.
  std::vector<Permission> denied;                    // Each permission is listed, with only its denied verbs.
  bool reviewed = false;                             // The worker has answered an access review.
  std::set<kube::Key> needed_queues;
  std::set<std::string> missing_namespaces;
  std::vector<Json> stuck_copies;
  std::optional<kueue::Release> kueue_release;
};

struct Facts {
  dispatcher::Options options;  // These are the controller's options, as the admin has given them.
  WallTime now;
  Duration expiry_warning{};
  ManagerFacts manager;
  std::map<std::string, WorkerFacts> workers;
  // These arise while reading: what could not be checked, and what the chart does not permit.
  std::vector<Finding> findings;
};

Facts gather_facts(FleetView& view, Duration expiry_warning);
// Adds the namespaces that the worker needs and lacks, by the time that `FleetView::collect` returns.
void look_for_namespaces(FleetView& view, const dispatcher::Cluster& worker, std::set<std::string>& missing);

}  // namespace rayferry::cli
