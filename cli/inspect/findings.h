#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cli/inspect/occupancy.h"
#include "cli/membership/permissions.h"
#include "dispatcher/model/routes.h"
#include "kubeconfig/connection.h"
#include "kueue/feature_gates.h"

// From what `doctor` has read to what it says. No I/O.
namespace rayferry::cli {

struct Finding {
  enum Level { kProblem, kNote };
  Level level = kProblem;
  std::string cluster;
  std::string object;
  std::string text;
  std::string fix;
};

// An object that needs a permission which the chart's controller lacks.
struct Withheld {
  std::string object;
  std::string loss;
  std::string value;  // The chart's, that grants it.
};

// What the live view does not hold.
struct ManagerFacts {
  std::string version;  // Of Kubernetes: "v1.34.1".
  std::vector<Json> leases;
  std::optional<KueueGates> gates;
  std::set<std::string> checks_we_serve;  // As the records of unfinished jobs show.
  bool has_webhook = false;
  Json webhook_trial;  // A job in a dispatching queue, as a dry run returned it; null if there was none.
  Json log_api;        // The APIService; null if there is none.
  std::vector<Withheld> withheld;
  bool needs_secrets = false;  // A Secret is labelled to travel, or a Ray dashboard demands a token.
  // By worker, which may no longer have a MultiKueueCluster.
  std::map<std::string, std::vector<Occupant>> stranded;
};

struct WorkerFacts {
  Json source;                                       // Its MultiKueueCluster's clusterSource.kubeConfig.
  std::optional<kubeconfig::Connection> connection;  // If that is a Secret that can be used.
  std::vector<Permission> denied;                    // Each with those of its verbs that are, if any.
  bool reviewed = false;                             // The worker has answered about those.
  std::set<kube::Key> needed_queues;
  std::set<std::string> missing_namespaces;
  std::vector<Json> stuck_copies;
};

struct Facts {
  dispatcher::Options options;  // As the admin has told them.
  WallTime now;
  Duration expiry_warning{};
  ManagerFacts manager;
  std::map<std::string, WorkerFacts> workers;
};

std::vector<Finding> diagnose(const Facts& facts, const dispatcher::Cluster& manager,
                              const std::vector<const dispatcher::Cluster*>& workers,
                              const dispatcher::Routes& routes);

// Of the token if it is a JWT, or of the client certificate; whichever is first.
std::optional<WallTime> credentials_expiry(const kubeconfig::Connection& connection);

}  // namespace rayferry::cli
