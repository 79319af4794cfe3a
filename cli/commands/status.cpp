#include <iostream>

#include "adapter/ray/resources.h"
#include "adapter/ray/version.h"
#include "cli/commands/commands.h"
#include "cli/inspect/fleet_view.h"
#include "cli/inspect/occupancy.h"
#include "cli/support/table.h"

namespace rayferry::cli {
namespace {

using namespace dispatcher;

std::string kuberay_version(const Cluster& worker) {
  if (worker.informer(adapter::kRayJobs.kind) == nullptr) return "";
  const auto minor = kuberay_of(worker);
  return minor ? fmt::format("1.{}{}", *minor, *minor == adapter::kNewestKubeRay ? "+" : "") : "unknown";
}

// Returns the quota of the ClusterQueues that the manager's jobs can reach.
Json quota_of(const Cluster& worker, const std::set<kube::Key>& local_queues) {
  std::set<const kueue::ClusterQueue*> queues;
  for (const kube::Key& key : local_queues) queues.insert(&worker.quota.cluster_queue_of(key));
  Json quota = Json::object();
  for (const auto& [resource, use] : quota_in_use(queues)) {
    quota.set(resource, Json::object({{"used", kube::format_quantity(use.used)},
                                      {"quota", kube::format_quantity(use.quota)}}));
  }
  return quota;
}

Json describe(const Cluster& worker, const std::vector<WorkerJob>& jobs,
              const std::set<kube::Key>& local_queues) {
  return Json::object(
      {{"name", worker.name},
       {"active", worker.active()},
       {"problem", worker.active()       ? worker.settings.error.message
                   : worker.connecting() ? "no answer in time"
                                         : worker.health.message},
       {"kubernetes", ""},
       {"kuberay", kuberay_version(worker)},
       {"tier", worker.settings.tier},
       {"cordoned", worker.settings.cordoned},
       {"outOfService", worker.settings.out_of_service},
       {"jobs", static_cast<std::int64_t>(std::ranges::count(jobs, true, &WorkerJob::placed))},
       {"quota", quota_of(worker, local_queues)}});
}

Row row_of(const Json& item) {
  std::vector<std::string> uses;
  for (const auto& [resource, use] : item["quota"].members()) {
    uses.push_back(fmt::format("{} {}/{}", resource, use["used"].str(), use["quota"].str()));
  }
  Cell state = item["active"].boolean() ? Cell("Active", Tone::kGood) : Cell("Inactive", Tone::kBad);
  if (item["cordoned"].boolean()) state = {state.text + ",Cordoned", std::max(state.tone, Tone::kWarning)};
  if (item["outOfService"].boolean()) state = {state.text + ",OutOfService", Tone::kBad};
  return {item["name"].str(),
          state,
          or_dash(item["kubernetes"].str()),
          or_dash(item["kuberay"].str()),
          item["tier"].dump(),
          item["jobs"].dump(),
          or_dash(join(uses, ", "))};
}

std::string table_of(const std::vector<Json>& items) {
  if (items.empty()) return "";
  std::vector<Row> rows{{"NAME", "STATE", "KUBERNETES", "KUBERAY", "TIER", "JOBS", "QUOTA IN USE"}};
  std::vector<Row> problems;
  for (const Json& item : items) {
    rows.push_back(row_of(item));
    if (!item["problem"].str().empty())
      problems.push_back({item["name"].str() + ": " + item["problem"].str()});
  }
  if (!problems.empty()) rows.emplace_back();
  rows.insert(rows.end(), problems.begin(), problems.end());
  return Table(wants_colour()).format(rows);
}

int status(const Arguments& arguments, FleetView& view) {
  if (const auto read = view.read_all(); !read) return problem(read.error());
  const Fleet& fleet = view.fleet();
  const auto queues = view.manager().list(kueue::kLocalQueues);
  if (!queues) return problem(queues.error());

  auto jobs = jobs_by_worker(fleet);
  std::vector<Json> items;
  for (const Cluster* worker : fleet.workers()) {
    if (kube::Api* api = fleet.api(worker->name); api != nullptr && worker->active()) {
      view.ask(*api, kube::get_path("/version"), [&items, i = items.size()](const kube::Reply& reply) {
        items[i].set("kubernetes", reply.body["gitVersion"].str());
      });
    }
    items.push_back(describe(*worker, jobs[worker->name], needed_queues(fleet.routes(), *queues, *worker)));
  }
  view.collect();
  print_result(arguments, Json().set("items", Json::array(items)), table_of(items));
  if (items.empty() && !arguments.has(kOutputFlag.name))
    std::cerr << "No workers. Add one with 'rayferry join'.\n";
  return kFine;
}

}  // namespace

Command status_command() {
  return {"status", "List the workers with their health, versions, jobs and quota", "status -o yaml",
          FleetView::flags({kOutputFlag}), FleetView::command(status)};
}

}  // namespace rayferry::cli
