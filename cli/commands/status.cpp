#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "adapter/ray/resources.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/inspect/kuberay.h"
#include "cli/inspect/occupancy.h"
#include "cli/inspect/survey.h"
#include "cli/support/table.h"
#include "kueue/names.h"

namespace rayferry::cli {
namespace {

using namespace dispatcher;

std::string kuberay_of(const Cluster& worker) {
  if (worker.sight(adapter::kRayJobs.kind) == nullptr) return "";
  const auto minor = kuberay_minor(worker);
  return minor ? fmt::format("1.{}{}", *minor, *minor == kNewestKubeRay ? "+" : "") : "unknown";
}

// Of the ClusterQueues that the manager's jobs can reach.
Json quota_of(const Cluster& worker, const std::set<kube::Key>& local_queues) {
  std::vector<Json> queues;
  for (const kube::Key& key : local_queues) {
    const Json queue = worker.quota.cluster_queue_of(key);
    if (std::ranges::count(queues, kube::name(queue), kube::name) == 0) queues.push_back(queue);
  }
  Json quota = Json::object();
  for (const auto& [resource, use] : quota_in_use(queues)) {
    quota.set(resource, Json::object({{"used", kube::format_quantity(use.used)},
                                      {"quota", kube::format_quantity(use.quota)}}));
  }
  return quota;
}

Json describe(const Cluster& worker, const std::vector<Occupant>& jobs,
              const std::set<kube::Key>& local_queues) {
  const bool silent = worker.health.state == Health::kConnecting;
  return Json::object({{"name", worker.name},
                       {"active", worker.active()},
                       {"problem", worker.active() ? worker.settings.problem
                                   : silent        ? "no answer in time"
                                                   : worker.health.message},
                       {"kubernetes", ""},
                       {"kuberay", kuberay_of(worker)},
                       {"tier", worker.settings.tier},
                       {"cordoned", worker.settings.cordoned},
                       {"outOfService", worker.settings.out_of_service},
                       {"jobs", static_cast<std::int64_t>(std::ranges::count(jobs, true, &Occupant::placed))},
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

void print(const std::vector<Json>& items) {
  std::vector<Row> rows{{"NAME", "STATE", "KUBERNETES", "KUBERAY", "TIER", "JOBS", "QUOTA IN USE"}};
  std::vector<Row> problems;
  for (const Json& item : items) {
    rows.push_back(row_of(item));
    if (!item["problem"].str().empty())
      problems.push_back({item["name"].str() + ": " + item["problem"].str()});
  }
  if (!problems.empty()) rows.emplace_back();
  rows.insert(rows.end(), problems.begin(), problems.end());
  std::cout << Table(wants_colour()).format(rows);
}

int status(const Arguments& arguments, Survey& survey) {
  const auto read = survey.read_all();
  if (!read) return problem(read.error());
  const Fleet& fleet = **read;
  const kube::Reply queues = survey.session().list(kueue::kLocalQueues);
  if (!queues.ok()) return problem(cannot("list LocalQueues", queues));

  auto jobs = occupants(fleet);
  std::vector<Json> items;
  for (const Cluster* worker : fleet.workers()) {
    if (kube::Api* api = fleet.api(worker->name); api != nullptr && worker->active()) {
      survey.ask(*api, kube::get_path("/version"), [&items, i = items.size()](const kube::Reply& reply) {
        items[i].set("kubernetes", reply.body["gitVersion"].str());
      });
    }
    items.push_back(describe(*worker, jobs[worker->name],
                             needed_queues(fleet.routes(), queues.body["items"].items(), *worker)));
  }
  survey.collect();
  if (print_structured(arguments, Json().set("items", Json::array(items)))) return kFine;
  if (items.empty()) {
    std::cerr << "No workers. Add one with 'rayferry join'.\n";
  } else {
    print(items);
  }
  return kFine;
}

}  // namespace

Command status_command() {
  return {"status", "List the workers with their health, versions, jobs and quota", "status -o yaml",
          Survey::flags({kOutputFlag}), Survey::command(status)};
}

}  // namespace rayferry::cli
