#include <fmt/core.h>

#include <iostream>

#include "adapter/ray/resources.h"
#include "base/yaml.h"
#include "cli/commands/commands.h"
#include "cli/job/outcome.h"
#include "cli/submit/creation.h"
#include "cli/submit/flags.h"
#include "cli/submit/fresh_job.h"
#include "cli/support/client.h"
#include "cli/support/table.h"

namespace rayferry::cli {
namespace {

// Returns the queue that was asked for, or the obvious one. A job in a queue that does not exist would only
// wait.
Result<std::string> choose_queue(Session& session, const std::string& wanted) {
  const kube::Reply reply = session.list(kueue::kLocalQueues, {session.ns()});
  if (reply.code == 403 && !wanted.empty()) return wanted;
  if (!reply.ok()) return Error{cannot("list the queues", reply)};
  std::vector<std::string> names;
  for (const Json& queue : reply.body["items"].items()) names.push_back(kube::name(queue));
  const std::string chosen = !wanted.empty() ? wanted : names.size() == 1 ? names.front() : "default";
  if (std::ranges::count(names, chosen) > 0) return chosen;
  if (names.empty())
    return Error{"the namespace " + session.ns() + " has no LocalQueue; pass -n, or ask an admin for one"};
  return Error{fmt::format("{}choose with --queue among {}",
                           wanted.empty() ? "" : "there is no queue " + wanted + "; ", join(names, ", "))};
}

// The name of the script says most about a job, as "train" does in "python train.py".
std::string name_stem(const SubmitOptions& options) {
  if (options.metadata["generateName"]) return options.metadata["generateName"].str();
  for (const std::filesystem::path word : options.submission.command) {
    if (word.extension() == ".py" || word.extension() == ".sh") return word.stem();
  }
  return "job";
}

int submit(const Arguments& arguments) {
  auto options = read_submit_flags(arguments);
  if (!options) return wrong_usage(options.error());
  std::string archive;
  std::string summary;
  if (!options->folder.empty()) {
    const auto entries = list_folder(options->folder, options->rules);
    auto packed = entries.and_then([&](const auto& all) { return pack_folder(options->folder, all); });
    if (!packed) return problem(packed.error());
    archive = std::move(*packed);
    options->submission.code_parts = part_names(archive);
    summary =
        fmt::format("# The folder's {} would go into the ConfigMaps that this job mounts, which take {}.\n",
                    counted(entries->size(), "file"), format_mib(archive.size()));
  }
  auto job = adapter::make_ray_job(options->submission);
  if (!job) return wrong_usage(job.error());

  Arguments located = arguments;
  Json& metadata = options->metadata;
  if (!arguments.has(kNamespaceFlag.name)) located.given[kNamespaceFlag.name] = {metadata["namespace"].str()};
  const auto session = Session::open(located);
  if (!session) return problem(session.error());
  const std::string wanted = metadata["labels"][kueue::kQueueLabel].str();
  const auto queue = arguments.on("--dry-run") && !wanted.empty() ? wanted : choose_queue(**session, wanted);
  if (!queue) return problem(queue.error());
  const std::string priority = metadata["labels"][kueue::kPriorityClassLabel].str();
  if (!priority.empty() && !arguments.on("--dry-run") &&
      (*session)->call(kube::get(kueue::kPriorityClasses, {"", priority})).code == 404)
    return problem("there is no WorkloadPriorityClass " + priority);
  if (!metadata["name"]) metadata.set("name", new_job_name(name_stem(*options), (*session)->loop()));
  metadata.erase("generateName")
      .set("namespace", (*session)->ns())
      .set({"labels", kueue::kQueueLabel}, *queue);
  const adapter::Kind& kind = *adapter::find_kind(adapter::built_in_kinds(), adapter::kRayJobs.kind);
  job->set("metadata", metadata).edit_at(kind.managed_by.steps()) = adapter::kManagedBy;

  if (arguments.on("--dry-run")) {
    std::cout << summary << trim(to_yaml(kube::create(kind.resource, *job).body)) << '\n';
    return kFine;
  }
  if (const auto created = create_job(**session, kind.resource, *job, archive); !created)
    return problem(created.error());
  return follow_new_job(arguments, **session, {&kind, kube::name(*job)});
}

}  // namespace

Command submit_command() {
  return {"submit",
          "Run a command in a folder of yours as a RayJob, and follow it to its end",
          "submit --queue fleet --working-dir . -- python train.py",
          submit_flags(),
          submit,
          true};
}

}  // namespace rayferry::cli
