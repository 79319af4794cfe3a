#include "cli/commands/commands.h"
#include "cli/inspect/occupancy.h"
#include "cli/membership/availability.h"
#include "cli/membership/editor.h"
#include "cli/support/table.h"

namespace rayferry::cli {
namespace {

// The cordon keeps a job from arriving between the last look and the removal.
Result<> make_sure_idle(FleetView& view, const dispatcher::Fleet& fleet, const std::string& name) {
  std::vector<WorkerJob> jobs = jobs_by_worker(fleet)[name];
  if (std::ranges::none_of(jobs, &WorkerJob::placed)) {
    if (const auto changed = set_cordon(view.session(), name, true); !changed) return Error{changed.error()};
    const auto idle = [&] { return is_cordoned(fleet, name) && jobs_by_worker(fleet)[name].empty(); };
    if (view.session().wait(idle, view.timeout())) return {};
    jobs = jobs_by_worker(fleet)[name];
  }
  return Error{fmt::format(
      "{0} still has {1}{2}: {3}; run 'rayferry drain {0}' first, while the controller runs, or pass --force",
      name, counted(jobs.size(), "job"), is_cordoned(fleet, name) ? ", and is cordoned" : "",
      name_some(jobs))};
}

// The job's UID shows that a copy is this manager's, whoever else uses its origin.
std::vector<Manifest> finished_copies(const dispatcher::Fleet& fleet, const std::string& name) {
  std::vector<Manifest> copies;
  const std::vector<dispatcher::ObjectRef> refs = fleet.objects_with_copies_on(name);
  for (const dispatcher::ObjectRef& ref : std::set(refs.begin(), refs.end())) {
    const dispatcher::Observed job = fleet.observe(ref);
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
std::vector<dispatcher::ObjectRef> with_copies_on(const dispatcher::Fleet& fleet, const std::string& name) {
  std::vector<dispatcher::ObjectRef> refs = fleet.objects_with_copies_on(name);
  std::erase_if(refs, [&](const dispatcher::ObjectRef& ref) {
    return std::ranges::none_of(fleet.observe(ref).copies,
                                [&](const dispatcher::Copy& copy) { return copy.cluster->name == name; });
  });
  return refs;
}

Result<> remove_copy(Editor& editor, kube::Api& worker, const Manifest& copy) {
  const auto is_same = [&](const Json& present) { return kube::uid(present) == kube::uid(copy.object); };
  for (const std::string_view finalizer : {dispatcher::kResultFinalizer, kueue::kInUseFinalizer}) {
    if (!kube::has_finalizer(copy.object, finalizer)) continue;
    const auto freed = editor.edit(worker, copy.resource, kube::key(copy.object), [&](const Json& present) {
      return is_same(present) ? kube::without_finalizer(present, finalizer) : present;
    });
    if (!freed) return Error{freed.error()};
  }
  return editor.remove(worker, copy, is_same);
}

// The controller does not watch the copies that are kept for long, so the live view lacks them.
Result<> remove_unwatched_copies(FleetView& view, const dispatcher::Fleet& fleet, const std::string& name) {
  const kube::Selection kept{.labels = fmt::format("{}={},{}", dispatcher::kManagerLabel,
                                                   fleet.manager().identity, dispatcher::kKeptUntilLabel),
                             .metadata_only = true};
  for (const adapter::Kind& kind : view.options().kinds) {
    const dispatcher::InformerStatus* informer = fleet.worker(name).informer(kind.name());
    if (informer == nullptr || !informer->synced) continue;
    const kube::Reply copies = view.session().list(*fleet.api(name), kind.resource, kept);
    if (!copies.ok()) return Error{cannot("list the kept copies on " + name, copies)};
    for (const Json& copy : copies.body["items"].items()) {
      if (fleet.api(name) == nullptr) return Error{"the kubeconfig of " + name + " has gone meanwhile"};
      const kube::Reply reply = view.session().call(*fleet.api(name), kube::remove(kind.resource, copy));
      if (!reply.ok() && !reply.absent()) return Error{cannot("delete a kept copy on " + name, reply)};
    }
  }
  return {};
}

// Nobody will look at the worker again, so copies that are kept for their logs go now.
Result<> vacate(FleetView& view, Editor& editor, const std::string& name) {
  if (auto read = view.read_all(); !read) return read;
  const dispatcher::Fleet& fleet = view.fleet();
  if (auto done = make_sure_idle(view, fleet, name); !done) return done;
  for (const Manifest& copy : finished_copies(fleet, name)) {
    kube::Api* worker = fleet.api(name);
    if (auto done = worker != nullptr ? remove_copy(editor, *worker, copy) : Result<>(); !done) return done;
  }
  if (auto done = remove_unwatched_copies(view, fleet, name); !done) return done;
  // The controller removes the rest, such as the ConfigMaps and Secrets that those jobs needed.
  view.session().wait([&] { return with_copies_on(fleet, name).empty(); }, view.timeout());
  if (!fleet.worker(name).active()) {
    editor.say(name + " cannot be seen from here, so copies of finished jobs may stay on it.");
  } else if (const auto rest = with_copies_on(fleet, name); !rest.empty()) {
    editor.say(fmt::format("Copies that no controller has removed stay on {}, such as that of {}.", name,
                           rest.front().str()));
  }
  return {};
}

// A running controller gets a moment to stop the jobs, in case the worker can still be reached.
Result<> force_out(FleetView& view, const std::string& name) {
  if (auto done = take_out_of_service(view.session(), name); !done) return done;
  if (auto read = view.read_manager(); !read) return read;
  view.session().wait([&] { return placed_on(view.fleet(), name).empty(); }, view.timeout());
  return abandon_jobs(view, name);
}

// Kueue allows no empty config.
Result<> take_off_configs(Session& session, Editor& editor, const std::string& name) {
  const auto configs = Client{session}.list(kueue::kMultiKueueConfigs);
  if (!configs) return Error{configs.error()};
  const auto lists_it = [&](const Json& config) {
    return std::ranges::count(kueue::MultiKueueConfig(config).clusters(), name) > 0;
  };
  const auto without_it = [&](const Json& config) -> Json {
    std::vector<std::string> rest = kueue::MultiKueueConfig(config).clusters();
    std::erase(rest, name);
    if (!rest.empty()) return kueue::MultiKueueConfig(config).with_clusters(rest);
    return made_by_join(config) && kube::annotation(config, dispatcher::kClusterSelector).empty() ? Json()
                                                                                                  : config;
  };
  for (const Json& config : *configs) {
    if (!lists_it(config)) continue;
    const auto left =
        editor.edit(session.manager(), kueue::kMultiKueueConfigs, kube::key(config), without_it);
    if (!left) return Error{left.error()};
    if (*left && lists_it(*left)) {
      editor.say(fmt::format("MultiKueueConfig {} still names {}, since it cannot be empty.",
                             kube::name(config), name));
    }
  }
  return {};
}

Result<> clear_manager(Session& session, Editor& editor, const Membership& membership) {
  if (auto done = take_off_configs(session, editor, membership.name); !done) return done;
  const auto always = [](const Json&) { return true; };
  if (auto done = editor.remove(session.manager(), membership.cluster({}, {}), always); !done) return done;
  return editor.remove(session.manager(), membership.secret({}), made_by_join);
}

Result<> clear_worker(const Arguments& arguments, FleetView& view, Editor& editor,
                      const Membership& membership) {
  if (!names_worker(arguments)) {
    editor.say(
        "Its ServiceAccount stays on the worker. To remove that, run this again with --worker-context.");
    return {};
  }
  const auto worker = worker_connection(arguments).and_then(
      [&](const auto& admin) { return connect_as_admin(view, admin, "/version"); });
  if (!worker) return Error{worker.error()};
  // The token goes first, or its controller would remove it along with the account.
  auto manifests = membership.on_worker({});
  std::ranges::reverse(manifests);
  for (const Manifest& manifest : manifests) {
    if (auto done = editor.remove(**worker, manifest, made_by_join); !done) return done;
  }
  return {};
}

int leave(const Arguments& arguments, FleetView& view) {
  Session& session = view.session();
  const auto membership = membership_of(arguments, view);
  if (!membership) return wrong_usage(membership.error());
  if (names_worker(arguments)) {
    if (const auto admin = worker_connection(arguments); !admin) return problem(admin.error());
  }
  const auto entry = view.manager().get(kueue::kMultiKueueClusters, {"", membership->name});
  if (!entry) return problem(entry.error());

  Editor editor(arguments, session);
  Result<> done;
  if (*entry)
    done =
        arguments.on("--force") ? force_out(view, membership->name) : vacate(view, editor, membership->name);
  if (done) done = clear_manager(session, editor, *membership);
  if (done) done = clear_worker(arguments, view, editor, *membership);
  if (!done) return problem(done.error());
  if (*entry && arguments.on("--force"))
    editor.say("Any job on it counts as lost, and starts again elsewhere.");
  editor.say(membership->name + (*entry ? " has left." : " was not a worker."));
  return editor.finish();
}

}  // namespace

Command leave_command() {
  return {"leave", "Remove a worker, and what join made for it", "leave w3 --worker-context gpu-east",
          with_worker_flags({{"--force", "", "Abandon it first, so that its jobs start again elsewhere"}}),
          FleetView::command(leave)};
}

}  // namespace rayferry::cli
