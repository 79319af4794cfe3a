#include "dispatcher/fleet/worker_set.h"

#include <algorithm>

namespace rayferry::dispatcher {

void WorkerSet::resync(const std::vector<Json>& entries) {
  listed_.clear();
  for (const Json& entry : entries) {
    configure(kueue::MultiKueueCluster(entry));
    listed_.push_back(&cluster(kube::name(entry)));
  }
  for (auto& [name, worker] : workers_) {
    if (std::ranges::count(listed_, &worker.cluster()) > 0) continue;
    worker.configure(worker.cluster().settings, {.failure = {Health::kInactive, Health::kEntryDeleted,
                                                             "its MultiKueueCluster was deleted"}});
  }
  find_aliases();
}

void WorkerSet::configure(const kueue::MultiKueueCluster& entry) {
  const std::string& name = kube::name(entry);
  Worker& worker = workers_.try_emplace(name, shared_, name).first->second;
  if (shared_.index.has_jobs_with_hosts()) worker.watch_hosts();
  const auto [source, status] = find_source_(entry);
  worker.configure(ClusterSettings::of(entry), access_to(entry, source, status, shared_.environment));
}

void WorkerSet::find_aliases() {
  std::map<std::string_view, std::vector<const Cluster*>> by_identity;
  for (const Cluster* worker : listed_) {
    if (!worker->identity.empty() && !worker->is_manager()) by_identity[worker->identity].push_back(worker);
  }
  for (auto& [name, worker] : workers_) {
    std::vector<const Cluster*> aliases = by_identity[worker.cluster().identity];
    worker.set_aliases(std::erase(aliases, &worker.cluster()) > 0 ? aliases : std::vector<const Cluster*>{});
  }
}

void WorkerSet::watch_hosts() {
  for (auto& [name, worker] : workers_) worker.watch_hosts();
}

Worker* WorkerSet::find(const std::string& name) {
  const auto worker = workers_.find(name);
  return worker == workers_.end() ? nullptr : &worker->second;
}

const Cluster& WorkerSet::cluster(const std::string& name) {
  if (const Worker* worker = find(name)) return worker->cluster();
  unknown_.name = name;
  unknown_.health = {Health::kInactive, Health::kEntryDeleted, "it has no MultiKueueCluster"};
  return unknown_;
}

}  // namespace rayferry::dispatcher
