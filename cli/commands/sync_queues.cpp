#include <iostream>

#include "base/yaml.h"
#include "cli/commands/commands.h"
#include "cli/inspect/facts.h"
#include "cli/membership/editor.h"
#include "cli/membership/missing_queues.h"

namespace rayferry::cli {
namespace {

using dispatcher::Cluster;

class QueueSync {
 public:
  QueueSync(const Arguments& arguments, FleetView& view, std::map<std::string, std::string> contexts)
      : arguments_(arguments), view_(view), contexts_(std::move(contexts)) {}

  // A worker that fails holds up no other.
  int run(const std::vector<const Cluster*>& workers) {
    for (const Cluster* worker : workers) {
      if (worker->active()) look_for_namespaces(view_, *worker, missing_namespaces_[worker->name]);
    }
    view_.collect();
    int status = kFine;
    bool lacked_anything = false;
    for (const Cluster* worker : workers) {
      const auto done = find_missing(*worker).and_then([&](const std::vector<Manifest>& missing) -> Result<> {
        lacked_anything = lacked_anything || !missing.empty();
        if (missing.empty()) return {};
        return arguments_.on("--dry-run") ? print(*worker, missing) : create(*worker, missing);
      });
      if (!done) status = problem(worker->name + ": " + done.error());
    }
    if (status == kFine && !lacked_anything) std::cerr << "No worker lacks a namespace or a LocalQueue.\n";
    return status;
  }

 private:
  Result<std::vector<Manifest>> find_missing(const Cluster& worker) {
    if (!worker.active()) return Error{"it cannot be seen from here: " + worker.health.message};
    if (!worker.quota.has_synced()) return Error{"its queues cannot be read; run 'rayferry join' again"};
    auto missing = missing_local_queues(view_.fleet().manager(), view_.fleet().routes(), worker,
                                        arguments_.value("--cluster-queue"));
    if (!missing) return missing;
    for (const std::string& name : missing_namespaces_[worker.name]) {
      const auto original = view_.manager().get(kube::kNamespaces, {"", name});
      if (!original) return Error{original.error()};
      if (*original) missing->insert(missing->begin(), namespace_like(*original));
    }
    return missing;
  }

  static Result<> print(const Cluster& worker, const std::vector<Manifest>& missing) {
    for (const Manifest& manifest : missing)
      std::cout << "---\n# On " << worker.name << ".\n" << trim(to_yaml(manifest.object)) << '\n';
    return {};
  }

  // The controller's own credentials may create neither, so this takes the admin's.
  Result<std::unique_ptr<kube::Api>> connect(const Cluster& worker) {
    const std::string context = contexts_.contains(worker.name) ? contexts_.at(worker.name) : worker.name;
    const std::string advice = fmt::format("; pass --worker-context {}=CONTEXT, or --dry-run", worker.name);
    const auto admin = kubeconfig::load(
        kubeconfig::this_host(),
        arguments_.value(arguments_.has("--worker-kubeconfig") ? "--worker-kubeconfig" : "--kubeconfig"),
        context);
    if (!admin) return Error{admin.error() + advice};
    auto api = connect_as_admin(view_, *admin, kueue::kLocalQueues.group_path());
    if (!api) return api;
    const auto system =
        Client{view_.session(), **api, "the worker"}.get(kube::kNamespaces, {"", "kube-system"});
    if (!system) return Error{system.error()};
    const bool is_same =
        worker.identity.empty()
            ? admin->server == view_.fleet().connection(worker.name).value_or(kubeconfig::Connection{}).server
            : kube::uid(*system) == worker.identity;
    if (!is_same) return Error{"the context " + in_quotes(context) + " leads to another cluster" + advice};
    return api;
  }

  Result<> create(const Cluster& worker, const std::vector<Manifest>& missing) {
    const auto api = connect(worker);
    if (!api) return Error{api.error()};
    Editor editor(arguments_, view_.session());
    editor.worker_name = worker.name;
    for (const auto& [resource, object] : missing) {
      const auto made =
          editor.edit(**api, resource, kube::key(object),
                      [&wanted = object](const Json& present) { return present ? present : wanted; });
      if (!made) return Error{made.error()};
    }
    return {};
  }

  const Arguments& arguments_;
  FleetView& view_;
  std::map<std::string, std::string> contexts_;
  std::map<std::string, std::set<std::string>> missing_namespaces_;
};

int sync_queues(const Arguments& arguments, FleetView& view) {
  const auto contexts = pairs_flag(arguments, "--worker-context");
  if (!contexts) return wrong_usage(contexts.error());
  if (const auto read = view.read_all(); !read) return problem(read.error());
  if (!view.fleet().manager().quota.has_synced())
    return problem("cannot read the manager's queues; ask an admin");
  std::vector<const Cluster*> workers = view.fleet().workers();
  // On the manager itself, the admin chooses which ClusterQueue runs the copies.
  std::erase_if(workers, [&](const Cluster* worker) {
    return worker->is_manager() || (arguments.has("NAME") ? worker->name != arguments.value("NAME")
                                                          : worker->settings.out_of_service);
  });
  if (workers.empty() && arguments.has("NAME"))
    return problem("there is no worker " + in_quotes(arguments.value("NAME")));
  return QueueSync(arguments, view, *contexts).run(workers);
}

}  // namespace

Command sync_queues_command() {
  return {"sync-queues", "Give the workers the namespaces and LocalQueues that the manager has and they lack",
          "sync-queues --worker-context w1=gpu-east",
          FleetView::flags({{.name = "NAME", .value = "WORKER", .help = "Only this worker, rather than all"},
                            {.name = "--worker-context",
                             .value = "WORKER=CONTEXT",
                             .help = "The context with admin access to that worker, if it has another name",
                             .repeated = true},
                            {"--worker-kubeconfig", "FILE",
                             "The file with those contexts, if it is not the manager's kubeconfig"},
                            {"--cluster-queue", "NAME", "The ClusterQueue for the new LocalQueues"},
                            {"--dry-run", "", "Print the objects, and change nothing"}}),
          FleetView::command(sync_queues)};
}

}  // namespace rayferry::cli
