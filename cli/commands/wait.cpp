#include <iostream>

#include "cli/commands/commands.h"
#include "cli/inspect/fleet_view.h"
#include "cli/job/outcome.h"
#include "kube/meta/selector.h"

namespace rayferry::cli {
namespace {

int wait_for_jobs(const Arguments& arguments, FleetView& view) {
  std::vector<JobName> jobs;
  for (const std::string& word : arguments.values(kJobFlag.name)) {
    const auto [kind, name] = split_job(word);
    jobs.push_back({adapter::find_kind(view.options().kinds, kind), name});
    if (jobs.back().kind == nullptr || !kube::is_object_name(name)) return wrong_usage(names_no_job(word));
  }
  const auto timeout = duration_flag(arguments, "--timeout", 0s);
  if (!timeout) return wrong_usage(timeout.error());
  const Result<bool> succeeded = await_outcomes(
      view.session(), jobs, arguments.has("--timeout") ? std::optional(*timeout) : std::nullopt, std::cout);
  return !succeeded ? problem(succeeded.error()) : *succeeded ? kFine : kProblem;
}

}  // namespace

Command wait_command() {
  return {"wait",
          "Wait until jobs have ended, and fail unless all have succeeded",
          "wait rayjob/train rayjob/tune --timeout 2h",
          {kJobFlag,
           kNamespaceFlag,
           {"--timeout", "DURATION", "Give up after that long"},
           FleetView::kConfigFlag},
          FleetView::command(wait_for_jobs)};
}

}  // namespace rayferry::cli
