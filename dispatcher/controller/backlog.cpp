#include "dispatcher/controller/backlog.h"

namespace rayferry::dispatcher {
namespace {

// After a change in the fleet, this many jobs get a new reason each second. Each may take a write and an
// Event.
constexpr std::size_t kRefreshesPerSecond = 50;

}  // namespace

void Backlog::on_clusters_changed(const Fleet& fleet, const std::set<std::string>& clusters) {
  std::vector<const Cluster*> changed = fleet.workers();
  if (clusters.contains(kManagerCluster)) {
    fleet_state_.note_change_of(fleet.manager());
  } else {
    std::erase_if(changed, [&](const Cluster* worker) { return !clusters.contains(worker->name); });
  }
  for (const Cluster* worker : changed) fleet_state_.note_change_of(*worker);
  set_fleet_state(fleet_state_.number());
  if (!timer_) refresh_gradually();
  for (const Cluster* worker : changed) on_quota_freed(*worker);
}

void Backlog::refresh_gradually() {
  timer_.reset();
  if (refresh(kRefreshesPerSecond)) timer_ = clock_.after(1s, [this] { refresh_gradually(); });
}

}  // namespace rayferry::dispatcher
