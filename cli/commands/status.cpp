#include <iostream>

#include "adapter/ray/resources.h"
#include "adapter/ray/version.h"
#include "cli/commands/commands.h"
#include "cli/inspect/fleet_view.h"
#include "cli/inspect/occupancy.h"
#include "cli/inspect/overview.h"
#include "dispatcher/model/capacity.h"
#include "server/queue_summary.h"

namespace rayferry::cli {
namespace {

using namespace dispatcher;

std::string kuberay_version(const Cluster& worker) {
  if (worker.informer(adapter::kRayJobs.kind) == nullptr) return "";
  const auto minor = kuberay_of(worker);
  return minor ? fmt::format("1.{}{}", *minor, *minor == adapter::kNewestKubeRay ? "+" : "") : "unknown";
}

Json use_as_json(const Use& use) {
  return Json::object(
      {{"used", kube::format_quantity(use.used)}, {"quota", kube::format_quantity(use.quota)}});
}

Json describe(const Cluster& worker, const std::vector<WorkerJob>& jobs,
              const std::set<kube::Key>& local_queues) {
  Json flavors = Json::object();
  Json quota = Json::object();
  std::map<std::string, Use> totals;
  for (const auto& [key, use] : quota_in_use(worker, local_queues)) {
    flavors.set({key.first, key.second}, use_as_json(use));
    Use& total = totals[key.second];
    total = {total.used + use.used, total.quota + use.quota};
    quota.set(key.second, use_as_json(total));
  }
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
       {"quota", quota},
       {"flavors", flavors}});
}

Row flavor_cells(const Json::Member& flavor) {
  std::vector<std::string> uses;
  for (const auto& [resource, use] : flavor.value.members())
    uses.push_back(fmt::format("{} {}/{}", resource, use["used"].str(), use["quota"].str()));
  return {flavor.key, join(uses, ", ")};
}

// Each flavor after the first has a row of its own.
std::vector<Row> rows_of_worker(const Json& item) {
  Cell state = item["active"].boolean() ? Cell("Active", Tone::kGood) : Cell("Inactive", Tone::kBad);
  if (item["cordoned"].boolean()) state = {state.text + ",Cordoned", std::max(state.tone, Tone::kWarning)};
  if (item["outOfService"].boolean()) state = {state.text + ",OutOfService", Tone::kBad};
  Row lead{item["name"].str(),
           state,
           or_dash(item["kubernetes"].str()),
           or_dash(item["kuberay"].str()),
           item["tier"].dump(),
           item["jobs"].dump()};
  std::vector<Row> rows;
  for (const Json::Member& flavor : item["flavors"].members()) rows.push_back(flavor_cells(flavor));
  if (rows.empty()) rows.push_back({"-", "-"});
  for (Row& row : rows) {
    row.insert(row.begin(), lead.begin(), lead.end());
    std::ranges::fill(lead, Cell(""));
  }
  return rows;
}

std::string table_of_queues(const Json& queues) {
  std::vector<Row> rows{with_load_columns({"NAMESPACE", "QUEUE"})};
  for (const Json& queue : queues.items())
    rows.push_back(with_load({queue["namespace"].str(), queue["name"].str()}, queue));
  return queues.items().empty() ? "" : "\n" + Table(wants_colour()).format(rows);
}

std::string table_of_workers(const std::vector<Json>& items) {
  if (items.empty()) return "";
  std::vector<Row> rows{{"NAME", "STATE", "KUBERNETES", "KUBERAY", "TIER", "JOBS", "FLAVOR", "QUOTA IN USE"}};
  std::vector<Row> problems;
  for (const Json& item : items) {
    std::ranges::move(rows_of_worker(item), std::back_inserter(rows));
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
  if (!fleet.manager().quota.has_synced()) return problem("cannot read the manager's queues; ask an admin");

  auto jobs = jobs_by_worker(fleet);
  std::vector<Json> items;
  for (const Cluster* worker : fleet.workers()) {
    if (kube::Api* api = fleet.api(worker->name); api != nullptr && worker->active()) {
      view.ask(*api, kube::get_path("/version"), [&items, i = items.size()](const kube::Reply& reply) {
        items[i].set("kubernetes", reply.body["gitVersion"].str());
      });
    }
    items.push_back(
        describe(*worker, jobs[worker->name], needed_queues(fleet.manager(), fleet.routes(), *worker)));
  }
  view.collect();
  Json queues = Json::array();
  for (const auto& [key, load] : fleet.census().by_queue(fleet.manager(), fleet.routes(), view.now()))
    queues.push(server::to_json(load).set("namespace", key.ns).set("name", key.name));
  print_result(arguments, Json::object({{"items", Json::array(items)}, {"queues", queues}}),
               table_of_workers(items) + table_of_queues(queues));
  if (items.empty() && !arguments.has(kOutputFlag.name))
    std::cerr << "No workers. Add one with 'rayferry join'.\n";
  return kFine;
}

}  // namespace

Command status_command() {
  return {"status", "List the workers with their health and quota, and the queues with their jobs",
          "status -o yaml", FleetView::flags({kOutputFlag}), FleetView::command(status)};
}

}  // namespace rayferry::cli
