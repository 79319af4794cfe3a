#pragma once

#include "cli/inspect/fleet_view.h"

// These functions tell the controller whether a worker takes new jobs, and whether it still runs its old
// ones.
namespace rayferry::cli {

inline const Flag kWorkerArgument{.name = "NAME",
                                  .value = "WORKER",
                                  .help = "The name of the worker's MultiKueueCluster",
                                  .required = true};

inline bool is_cordoned(const dispatcher::Fleet& fleet, const std::string& name) {
  const dispatcher::Cluster& worker = fleet.worker(name);
  return worker.settings.cordoned && worker.health.reason != dispatcher::Health::kEntryDeleted;
}
// Returns whether that has changed anything.
Result<bool> set_cordon(Session& session, const std::string& worker, bool cordoned);
// This is the whole of the commands `cordon` and `uncordon`.
int switch_cordon(const Arguments& arguments, bool cordoned);
// Sets rayferry.io/out-of-service on the worker's MultiKueueCluster.
Result<> take_out_of_service(Session& session, const std::string& worker);
// Says the same in the record of each job that is placed there, for a worker that has no MultiKueueCluster.
Result<> abandon_jobs(FleetView& view, const std::string& worker);

}  // namespace rayferry::cli
