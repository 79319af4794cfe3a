#include <iostream>

#include "cli/commands/commands.h"
#include "cli/inspect/occupancy.h"
#include "cli/membership/availability.h"
#include "cli/support/table.h"

namespace rayferry::cli {
namespace {

std::string ask_if_sure(const std::string& worker) {
  std::cerr << "A job that still runs there will run twice. Are you sure that " << worker
            << " runs nothing any more? [y/N] ";
  std::string answer;
  std::getline(std::cin, answer);
  return lower(trim(answer));
}

int abandon(const Arguments& arguments, FleetView& view) {
  const std::string worker = arguments.value(kWorkerArgument.name);
  if (const auto read = view.read_manager(); !read) return problem(read.error());
  const dispatcher::Fleet& fleet = view.fleet();
  const std::vector<WorkerJob> jobs = placed_on(fleet, worker);
  const bool listed = std::ranges::count(fleet.workers(), worker, &dispatcher::Cluster::name) > 0;
  if (!listed && jobs.empty())
    return problem("there is no worker " + in_quotes(worker) +
                   ", and no job waits for one; see 'rayferry status'");

  std::vector<std::string> names;
  names.reserve(jobs.size());
  for (const WorkerJob& job : jobs) names.push_back(job.ref.str());
  std::ostream& out = arguments.has(kOutputFlag.name) ? std::cerr : std::cout;
  out << fmt::format("{} has {}{}\n", worker, counted(jobs.size(), "job"),
                     jobs.empty() ? "." : ", which will start again elsewhere:");
  for (const std::string& name : names) out << "  " << name << '\n';
  const std::string answer = arguments.on("--yes") ? "yes" : ask_if_sure(worker);
  if (answer != "y" && answer != "yes") return problem("nothing was changed; answer y, or pass --yes");

  const auto done = listed ? take_out_of_service(view.session(), worker) : abandon_jobs(view, worker);
  if (!done) return problem(done.error());
  print_result(arguments, Json::object({{"name", worker}, {"jobs", Json::strings(names)}}),
               worker + " abandoned" + (listed ? "; 'rayferry uncordon' takes that back\n" : "\n"));
  return kFine;
}

}  // namespace

Command abandon_command() {
  return {
      "abandon", "Say that a worker runs nothing any more, so that its jobs start elsewhere", "abandon w1",
      FleetView::flags({kWorkerArgument, {"--yes", "", "Do not ask for confirmation", "-y"}, kOutputFlag}),
      FleetView::command(abandon)};
}

}  // namespace rayferry::cli
