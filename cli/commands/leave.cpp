#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "cli/commands/abandon.h"
#include "cli/commands/commands.h"
#include "cli/commands/cordon.h"
#include "cli/inspect/occupancy.h"
#include "cli/membership/editor.h"
#include "cli/support/table.h"
#include "kueue/names.h"

namespace rayferry::cli {
namespace {

using Failure = std::optional<Error>;

// The cordon keeps a job from arriving between the last look and the removal.
Failure make_sure_idle(Survey& survey, const dispatcher::Fleet& fleet, const std::string& name) {
  const auto cordoned = [&] {
    return std::ranges::any_of(
        fleet.workers(), [&](const auto* each) { return each->name == name && each->settings.cordoned; });
  };
  std::vector<Occupant> jobs = occupants(fleet)[name];
  if (std::ranges::none_of(jobs, &Occupant::placed)) {
    if (const auto changed = set_cordon(survey.session(), name, true); !changed)
      return Error{changed.error()};
    const auto idle = [&] { return cordoned() && (jobs = occupants(fleet)[name]).empty(); };
    if (survey.session().wait(idle, survey.patience())) return {};
  }
  return Error{fmt::format(
      "{0} still has {1}{2}: {3}; run 'rayferry drain {0}' first, while the controller runs, or pass --force",
      name, counted(jobs.size(), "job"), cordoned() ? ", and is cordoned" : "", name_some(jobs))};
}

// With their resources. The job's UID shows that a copy is this manager's, whoever else uses its origin.
std::vector<Manifest> finished_copies(const dispatcher::Fleet& fleet, const std::string& name) {
  std::vector<Manifest> copies;
  const std::vector<dispatcher::Subject> subjects = fleet.subjects_on(name);
  for (const dispatcher::Subject& subject : std::set(subjects.begin(), subjects.end())) {
    const dispatcher::Situation job = fleet.situation(subject);
    if (job.kind == nullptr || !job.job || !job.kind->is_over(job.job)) continue;
    for (const dispatcher::Copy& copy : job.copies) {
      if (copy.cluster->name == name &&
          kube::annotation(copy.object, dispatcher::kJobUidAnnotation) == kube::uid(job.job))
        copies.push_back({copy.is_workload() ? kueue::kWorkloads : job.kind->resource, copy.object});
    }
  }
  return copies;
}

// Another manager's copies do not count.
std::vector<dispatcher::Subject> with_copies_on(const dispatcher::Fleet& fleet, const std::string& name) {
  std::vector<dispatcher::Subject> subjects = fleet.subjects_on(name);
  std::erase_if(subjects, [&](const dispatcher::Subject& subject) {
    return std::ranges::none_of(fleet.situation(subject).copies,
                                [&](const dispatcher::Copy& copy) { return copy.cluster->name == name; });
  });
  return subjects;
}

Failure remove_copy(Editor& editor, kube::Api& worker, const Manifest& copy) {
  const auto edit = [&](const Editor::Change& change) {
    return editor.edit(worker, copy.resource, kube::key(copy.object), [&](const Json& present) {
      return kube::uid(present) == kube::uid(copy.object) ? change(present) : present;
    });
  };
  for (const std::string_view finalizer : {dispatcher::kResultFinalizer, kueue::kInUseFinalizer}) {
    if (!kube::has_finalizer(copy.object, finalizer)) continue;
    const auto freed = edit([&](const Json& present) { return kube::without_finalizer(present, finalizer); });
    if (!freed) return Error{freed.error()};
  }
  const auto left = edit([](const Json&) { return Json(); });
  return left ? Failure() : Error{left.error()};
}

// The controller does not watch those that are kept for long, so the live view lacks them.
Failure remove_unwatched_copies(Survey& survey, const dispatcher::Fleet& fleet, const std::string& name) {
  const kube::Selection kept{.labels = fmt::format("{}={},{}", dispatcher::kManagerLabel,
                                                   fleet.manager().identity, dispatcher::kKeptUntilLabel),
                             .metadata_only = true};
  for (const adapter::Kind& kind : survey.options().kinds) {
    const dispatcher::Cluster& worker = *fleet.situation({}).cluster(name);
    const dispatcher::Sight* sight = worker.sight(kind.name());
    if (sight == nullptr || !sight->known) continue;
    const kube::Reply copies = survey.session().list(*fleet.api(name), kind.resource, kept);
    if (!copies.ok()) return Error{cannot("list the kept copies on " + name, copies)};
    for (const Json& copy : copies.body["items"].items()) {
      if (fleet.api(name) == nullptr) return Error{"the kubeconfig of " + name + " has gone meanwhile"};
      const kube::Reply reply = survey.session().call(*fleet.api(name), kube::remove(kind.resource, copy));
      if (!reply.ok() && !reply.absent()) return Error{cannot("delete a kept copy on " + name, reply)};
    }
  }
  return {};
}

// Nobody will look at the worker again, so copies that are kept for their logs go now.
Failure vacate(Survey& survey, Editor& editor, const std::string& name) {
  const auto read = survey.read_all();
  if (!read) return Error{read.error()};
  const dispatcher::Fleet& fleet = **read;
  if (auto failure = make_sure_idle(survey, fleet, name)) return failure;
  for (const Manifest& copy : finished_copies(fleet, name)) {
    kube::Api* worker = fleet.api(name);
    if (auto failure = worker != nullptr ? remove_copy(editor, *worker, copy) : Failure()) return failure;
  }
  if (auto failure = remove_unwatched_copies(survey, fleet, name)) return failure;
  // The controller removes the rest, such as what has travelled with those jobs.
  survey.session().wait([&] { return with_copies_on(fleet, name).empty(); }, survey.patience());
  if (std::ranges::none_of(fleet.workers(),
                           [&](const auto* each) { return each->name == name && each->active(); })) {
    editor.say(name + " cannot be seen from here, so copies of finished jobs may stay on it.");
  } else if (const auto rest = with_copies_on(fleet, name); !rest.empty()) {
    editor.say(fmt::format("Copies that no controller has removed stay on {}, such as that of {}.", name,
                           rest.front().str()));
  }
  return {};
}

// A running controller gets a moment to stop the jobs, in case the worker can still be reached.
Failure force_out(Survey& survey, const std::string& name) {
  if (auto failure = take_out_of_service(survey.session(), name)) return failure;
  const auto fleet = survey.read_manager();
  if (!fleet) return Error{fleet.error()};
  survey.session().wait([&] { return placed_on(**fleet, name).empty(); }, survey.patience());
  return abandon_jobs(survey.session(), **fleet, name);
}

Failure remove_if_ours(Editor& editor, kube::Api& cluster, const Manifest& manifest) {
  const auto left = editor.edit(cluster, manifest.resource, kube::key(manifest.object),
                                [](const Json& present) { return made_by_join(present) ? Json() : present; });
  return left ? Failure() : Error{left.error()};
}

// Kueue allows no empty config.
Failure take_off_configs(Session& session, Editor& editor, const std::string& name) {
  const kube::Reply configs = session.list(kueue::kMultiKueueConfigs);
  if (!configs.ok()) return Error{cannot("list MultiKueueConfigs", configs)};
  const auto lists_it = [&](const Json& config) { return without_worker(config, name) != config; };
  for (const Json& config : configs.body["items"].items()) {
    if (!lists_it(config)) continue;
    const auto left = editor.edit(
        session.manager(), kueue::kMultiKueueConfigs, kube::key(config), [&](const Json& present) {
          Json rest = without_worker(present, name);
          if (!rest["spec"]["clusters"].items().empty()) return rest;
          return made_by_join(present) && kube::annotation(present, dispatcher::kClusterSelector).empty()
                     ? Json()
                     : present;
        });
    if (!left) return Error{left.error()};
    if (*left && lists_it(*left)) {
      editor.say(fmt::format("MultiKueueConfig {} still names {}, since it cannot be empty.",
                             kube::name(config), name));
    }
  }
  return {};
}

Failure clear_manager(Session& session, Editor& editor, const Membership& membership) {
  if (auto failure = take_off_configs(session, editor, membership.name)) return failure;
  const auto entry = editor.edit(session.manager(), kueue::kMultiKueueClusters, {"", membership.name},
                                 [](const Json&) { return Json(); });
  if (!entry) return Error{entry.error()};
  return remove_if_ours(editor, session.manager(), membership.secret({}));
}

Failure clear_worker(const Arguments& arguments, Survey& survey, Editor& editor,
                     const Membership& membership) {
  if (!names_worker(arguments)) {
    editor.say(
        "Its ServiceAccount stays on the worker. To remove that, run this again with --worker-context.");
    return {};
  }
  const auto admin = worker_connection(arguments);
  auto worker = admin ? survey.session().connect(*admin) : Error{admin.error()};
  if (!worker) return Error{worker.error()};
  kube::Request probe = kube::get_path("/version");
  probe.timeout = survey.patience();
  if (const auto reply = survey.session().call(**worker, probe); !reply.ok())
    return Error{cannot("reach the worker", reply)};
  // The token goes first, or its controller would remove it along with the account.
  auto manifests = membership.on_worker({});
  std::ranges::reverse(manifests);
  for (const Manifest& manifest : manifests) {
    if (auto failure = remove_if_ours(editor, **worker, manifest)) return failure;
  }
  return {};
}

int leave(const Arguments& arguments, Survey& survey) {
  Session& session = survey.session();
  const auto membership = membership_of(arguments, survey);
  if (!membership) return wrong_usage(membership.error());
  if (names_worker(arguments)) {
    if (const auto admin = worker_connection(arguments); !admin) return problem(admin.error());
  }
  const kube::Reply entry = session.call(kube::get(kueue::kMultiKueueClusters, {"", membership->name}));
  if (!entry.ok() && !entry.absent()) return problem(cannot("read the MultiKueueCluster", entry));

  Editor editor(arguments, session);
  Failure failure;
  if (entry.ok())
    failure = arguments.on("--force") ? force_out(survey, membership->name)
                                      : vacate(survey, editor, membership->name);
  if (!failure) failure = clear_manager(session, editor, *membership);
  if (!failure) failure = clear_worker(arguments, survey, editor, *membership);
  if (failure) return problem(failure->value());
  if (entry.ok() && arguments.on("--force"))
    editor.say("Any job on it counts as lost, and starts again elsewhere.");
  editor.say(membership->name + (entry.ok() ? " has left." : " was not a worker."));
  return editor.finish();
}

}  // namespace

Command leave_command() {
  return {"leave", "Remove a worker, and what join made for it", "leave w3 --worker-context gpu-east",
          with_worker_flags({{"--force", "", "Abandon it first, so that its jobs start again elsewhere"}}),
          Survey::command(leave)};
}

}  // namespace rayferry::cli
