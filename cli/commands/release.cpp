#include <iostream>

#include "adapter/elastic.h"
#include "cli/commands/commands.h"
#include "cli/inspect/fleet_view.h"
#include "cli/support/leader.h"
#include "dispatcher/fleet/access.h"
#include "dispatcher/model/record.h"
#include "server/settings.h"

namespace rayferry::cli {
namespace {

using namespace dispatcher;

Json without_attempt(Json job) { return job.erase({"metadata", "annotations", kAttempt}); }

// MultiKueue touches no copy whose origin is not its own.
Json as_multikueue_copy(Json copy) {
  if (kube::label(copy, kueue::kOriginLabel) == "rayferry")
    copy.set({"metadata", "labels", kueue::kOriginLabel}, "multikueue");
  return kube::without_finalizer(copy.erase({"metadata", "annotations", kAttemptIdAnnotation}),
                                 kResultFinalizer);
}

void warn(const std::string& message) { std::cerr << "warning: " << printable(message) << '\n'; }

// One cluster, and the objects on it that may have to change.
struct ClusterObjects {
  std::unique_ptr<kube::Api> api;
  Client client;
  bool is_manager = false;
  std::vector<Json> workloads;
  std::vector<std::pair<const adapter::Kind*, Json>> jobs;
};

class Release {
 public:
  explicit Release(FleetView& view) : view_(view) {}

  // This reads everything before it writes, so a worker that is out of reach leaves everything as it was.
  Result<> run() {
    const kube::Key key{view_.options().kueue_namespace, std::string(kLeaseName)};
    const auto lease = view_.manager().get(kube::kLeases, key);
    if (!lease) return Error{lease.error()};
    if (const std::string holder = leader(*lease, view_.now()); !holder.empty())
      return Error{
          fmt::format("the controller {} holds the Lease {}: stop it first", in_quotes(holder), key.str())};
    const auto entries = view_.manager().list(kueue::kMultiKueueClusters);
    if (!entries) return Error{entries.error()};
    std::vector<ClusterObjects> workers;
    for (const Json& entry : *entries) {
      auto worker = read_worker(kueue::MultiKueueCluster(entry));
      if (!worker)
        return Error{worker.error() + "; to go on without that worker, delete its MultiKueueCluster"};
      workers.push_back(std::move(*worker));
    }
    const auto manager = read("the manager", session_.environment().manager, "");
    if (!manager) return Error{manager.error()};

    for (const ClusterObjects& worker : workers) {
      if (auto done = release_copies(worker, *manager); !done) return done;
    }
    return release_originals(*manager);
  }

  int changes() const { return changes_; }

 private:
  // Returns the Secret or ClusterProfile that the entry names, if it names one.
  Result<Json> read_source(const kueue::MultiKueueCluster& entry) {
    const std::string& ns = view_.options().kueue_namespace;
    if (entry.has_kubeconfig_secret())
      return view_.manager().get(kube::kSecrets, {ns, entry.kubeconfig_location()});
    if (entry.profile_name().empty()) return Json();
    for (const kube::Resource& version : kueue::kClusterProfiles) {
      const kube::Reply reply = session_.call(kube::get(version, {ns, entry.profile_name()}));
      if (reply.ok()) return reply.body;
      if (reply.code != 404) return Error{cannot("read the ClusterProfile " + entry.profile_name(), reply)};
    }
    return Json();
  }

  Result<ClusterObjects> read_worker(const kueue::MultiKueueCluster& entry) {
    const bool is_manager = !ClusterSettings::of(entry).manager_queue.empty();
    const auto source = is_manager ? Json() : read_source(entry);
    if (!source) return Error{source.error()};
    const Access access = access_to(entry, *source, {}, session_.environment());
    if (!access.connection) return Error{"cannot use " + kube::name(entry) + ": " + access.failure.message};
    auto worker = read(kube::name(entry), *access.connection,
                       fmt::format("{} in ({})", kueue::kOriginLabel, join(view_.options().origins(), ",")));
    if (worker) worker->is_manager = is_manager;
    return worker;
  }

  Result<ClusterObjects> read(const std::string& name, const kubeconfig::Connection& connection,
                              const std::string& labels) {
    auto api = session_.connect(connection, {.keep_managed_fields = true});
    if (!api) return Error{"cannot use " + name + ": " + api.error()};
    const Client client{session_, **api, name};
    const auto workloads = client.list(kueue::kWorkloads, {.labels = labels});
    if (!workloads) return Error{workloads.error()};
    ClusterObjects cluster{.api = std::move(*api), .client = client, .workloads = *workloads};
    for (const adapter::Kind& kind : view_.options().kinds) {
      const kube::Reply found = session_.list(client.api, kind.resource, {.labels = labels});
      if (found.code == 403) {
        // RBAC is asked first, so a kind that does not exist is forbidden too.
        const kube::Reply group = session_.call(client.api, kube::get_path(kind.resource.group_path()));
        if (group.body["resources"].find("name", kind.resource.plural))
          warn(fmt::format("may not list {} on {}, so they stay as they are", kind.resource.plural, name));
      } else if (!found.ok() && found.code != 404) {
        return Error{cannot("list " + kind.resource.plural + " on " + name, found)};
      }
      for (const Json& job : found.body["items"].items()) cluster.jobs.emplace_back(&kind, job);
    }
    return cluster;
  }

  Result<> release_copies(const ClusterObjects& worker, const ClusterObjects& manager) {
    for (const auto& [kind, copy] : worker.jobs) {
      if (kube::controller(copy)) continue;  // This is a child, which has only inherited the label.
      const std::string obstacle = worker.is_manager              ? "runs on the manager"
                                   : !kind->host_of(copy).empty() ? "has a clusterSelector"
                                   : adapter::is_elastic(copy)    ? "is elastic"
                                                                  : "";
      if (!kind->is_over(copy) && !obstacle.empty()) {
        warn(fmt::format("MultiKueue cannot take over {} {} on {}, since it {}", kind->name(),
                         kube::key(copy).str(), worker.client.name, obstacle));
      }
      const auto released = [&, kind = kind](const Json& latest) {
        return save_result(manager, *kind, latest).map([&] { return as_multikueue_copy(latest); });
      };
      if (auto done = rewrite(worker, kind->resource, copy, released); !done) return done;
    }
    for (const Json& copy : worker.workloads) {
      if (auto done = rewrite(worker, kueue::kWorkloads, copy, as_multikueue_copy); !done) return done;
    }
    return {};
  }

  Result<> release_originals(const ClusterObjects& manager) {
    const auto released = [](const Json& latest) {
      return kueue::with_fields_owned_by_kueue(without_hold(kueue::Workload(latest)),
                                               kube::ApiOptions().field_manager);
    };
    for (const Json& workload : manager.workloads) {
      if (auto done = rewrite(manager, kueue::kWorkloads, workload, released); !done) return done;
    }
    for (const auto& [kind, job] : manager.jobs) {
      if (auto done = rewrite(manager, kind->resource, job, without_attempt); !done) return done;
    }
    return {};
  }

  // A copy that has deleted itself goes with our finalizer, and its job would then be run again.
  Result<> save_result(const ClusterObjects& manager, const adapter::Kind& kind, const Json& copy) {
    if (!kube::has_finalizer(copy, kResultFinalizer) || !kind.is_over(copy)) return {};
    const auto job = std::ranges::find(manager.jobs, kube::annotation(copy, kJobUidAnnotation),
                                       [](const auto& found) { return kube::uid(found.second); });
    if (job == manager.jobs.end()) return {};
    const auto with_result = [&](const Json& latest) {
      const auto attempt = attempt_of(latest);
      const bool counts =
          attempt && attempt->id == kube::annotation(copy, kAttemptIdAnnotation) && !kind.is_over(latest);
      return counts ? kind.with_status_of(latest, copy, view_.now()) : latest;
    };
    return rewrite(manager, kind.resource, job->second, with_result, kube::update_status);
  }

  // This leaves a later object of the same name alone.
  Result<> rewrite(const ClusterObjects& cluster, const kube::Resource& resource, const Json& object,
                   const Client::Change& change, decltype(&kube::update) update = kube::update) {
    const auto if_same = [&](const Json& latest) {
      return kube::uid(latest) == kube::uid(object) ? change(latest) : latest;
    };
    const auto edit = cluster.client.edit(resource, kube::key(object), if_same, object, update);
    if (!edit) return Error{edit.error()};
    if (edit->changed) ++changes_;
    return {};
  }

  FleetView& view_;
  Session& session_ = view_.session();
  int changes_ = 0;
};

int release(const Arguments& /*arguments*/, FleetView& view) {
  Release release(view);
  if (const auto done = release.run(); !done) return problem(done.error());
  std::cout << (release.changes() == 0 ? "Nothing is left to release.\n"
                                       : fmt::format("Released, with {} changes.\n", release.changes()));
  return kFine;
}

}  // namespace

Command release_command() {
  std::vector<Flag> flags;
  for (const char* name : {"--config", "--origin", "--kueue-namespace", "--trusted-kubeconfig-dir"})
    flags.push_back(server::settings_flag(name));
  return {"release", "Hand all jobs back, so that Kueue's MultiKueue can take them over", "release", flags,
          FleetView::command(release)};
}

}  // namespace rayferry::cli
