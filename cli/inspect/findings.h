#pragma once

#include "adapter/ray/resources.h"
#include "cli/inspect/facts.h"
#include "cli/support/table.h"

// These functions turn the facts into what `doctor` says. There is no I/O here.
namespace rayferry::cli {

struct Diagnosis {
  const Facts& facts;
  const dispatcher::Cluster& manager;
  std::vector<const dispatcher::Cluster*> workers;
  const dispatcher::Routes& routes;
  std::string cluster = kManagerName;  // New findings are about this cluster.
  std::vector<Finding> findings;

  void add(Finding::Level level, std::string object, std::string text, std::string fix) {
    findings.push_back({level, cluster, std::move(object), std::move(text), std::move(fix)});
  }
};

// These are in manager_findings.cpp and worker_findings.cpp.
void check_manager(Diagnosis& d);
void check_workers(Diagnosis& d);
// True if the webhook or the log API fails, and the controller has become the leader, or has registered the
// log API, after that time.
bool is_service_starting(const ManagerFacts& manager, WallTime since);

// RayJobs are what rayferry is for, while a gap in any other kind may well be intended.
inline Finding::Level level_for(const adapter::Kind& kind) {
  return kind.resource == adapter::kRayJobs ? Finding::kProblem : Finding::kNote;
}
// Returns when the token, if it is a JWT, or the client certificate expires, whichever is earlier.
std::optional<WallTime> credentials_expiry(const kubeconfig::Connection& connection);

}  // namespace rayferry::cli
