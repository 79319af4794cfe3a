#include <iostream>

#include "cli/commands/commands.h"
#include "cli/inspect/fleet_view.h"
#include "cli/inspect/listing.h"
#include "cli/job/outcome.h"
#include "cli/submit/creation.h"
#include "cli/submit/fresh_job.h"
#include "kube/meta/selector.h"

namespace rayferry::cli {
namespace {

int rerun(const Arguments& arguments, FleetView& view) {
  const auto [kind_name, name] = job_argument(arguments);
  const adapter::Kind* kind = adapter::find_kind(view.options().kinds, kind_name);
  if (kind == nullptr || !kube::is_object_name(name)) return wrong_job_argument(arguments);
  Session& session = view.session();
  const std::string new_name =
      arguments.has("--name") ? arguments.value("--name") : new_job_name(name, session.loop());
  if (const auto valid = check_job_name(new_name); !valid) return wrong_usage("--name: " + valid.error());
  const std::string queue = arguments.value("--queue");
  if (arguments.has("--queue") && !kube::is_object_name(queue))
    return wrong_usage("--queue: " + in_quotes(queue) + " is not a name");

  const auto old = read_job_objects(session, *kind, name);
  if (!old) return problem(old.error());
  const ListedJob listed{*old, explanation_of(*old)};
  const State state = listed.explanation.state;
  if (state != State::kSucceeded && state != State::kFailed && !will_not_run(listed, view.now())) {
    return problem(job_name(old->job) + " has not finished, but is " + cell_of(state).text +
                   "; see 'rayferry explain'");
  }
  Json job = as_fresh_job(*kind, old->job, old->workload);
  job.edit("metadata").erase("generateName").set("name", new_name);
  if (!queue.empty()) job.set({"metadata", "labels", kueue::kQueueLabel}, queue);
  if (was_rejected_as_unmanaged(*old)) job.edit_at(kind->managed_by.steps()) = adapter::kManagedBy;
  if (const auto created = create_job(session, kind->resource, job); !created)
    return problem(created.error());
  // A job that is not over or rejected starts by itself once its cause has gone, and would then run twice.
  if (state == State::kStuck || state == State::kQueued) {
    const kube::Reply removed = session.call(kube::remove(kind->resource, old->job));
    if (!removed.ok() && !removed.absent())
      return problem(new_name + " is submitted, but " + cannot("delete " + job_name(old->job), removed));
    std::cerr << job_name(old->job) << " had not started, and is deleted so that it cannot run as well.\n";
  }
  return follow_new_job(arguments, session, {kind, new_name});
}

}  // namespace

Command rerun_command() {
  return {"rerun",
          "Run a finished job again under a new name, and follow it to its end",
          "rerun rayjob/train",
          {kJobFlag,
           kNamespaceFlag,
           {"--name", "NAME", "The new job's name; by default one is made up"},
           {"--queue", "NAME", "The new job's queue, if it is to differ from the old one's"},
           kNoWaitFlag,
           FleetView::kConfigFlag},
          FleetView::command(rerun)};
}

}  // namespace rayferry::cli
