#include <fmt/core.h>

#include <algorithm>
#include <iostream>
#include <stdexcept>

#include "base/base64.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/support/leader.h"
#include "cli/support/session.h"
#include "dispatcher/model/attempt.h"
#include "kueue/names.h"
#include "kueue/workload.h"
#include "server/settings.h"

namespace rayferry::cli {
namespace {

using namespace dispatcher;

constexpr std::string_view kKueueFieldManager = "kueue-admission";
constexpr int kMaxConflicts = 10;

Json without_record(Json job) { return job.erase({"metadata", "annotations", kAttempt}); }

// MultiKueue touches no copy whose origin is not its own.
Json as_multikueue_copy(Json copy) {
  if (kube::label(copy, kueue::kOriginLabel) == "rayferry")
    copy.set({"metadata", "labels", kueue::kOriginLabel}, "multikueue");
  return kube::without_finalizer(copy.erase({"metadata", "annotations", kAttemptIdAnnotation}),
                                 kResultFinalizer);
}

// Kueue clears these two fields by leaving them out of a server-side apply, which works only if it owns them
// and nobody else does.
Json owned_by_kueue(Json workload) {
  std::vector<Json> entries = workload["metadata"]["managedFields"].items();
  const auto is_ours = [](const Json& entry) { return entry["manager"] == kube::ApiOptions().field_manager; };
  const auto is_kueues = [](const Json& entry) {
    return entry["manager"] == kKueueFieldManager && entry["operation"] == "Apply" &&
           entry["subresource"] == "status";
  };
  Json handed;
  for (const Json& entry : entries) {
    for (const char* field : {"f:clusterName", "f:nominatedClusterNames"}) {
      const Json& owned = entry["fieldsV1"]["f:status"][field];
      if (owned && is_ours(entry)) handed.set({"fieldsV1", "f:status", field}, owned);
    }
  }
  if (std::erase_if(entries, is_ours) == 0) return workload;
  if (handed) {
    if (std::ranges::none_of(entries, is_kueues)) {
      entries.push_back(Json::object({{"apiVersion", workload["apiVersion"]},
                                      {"fieldsType", "FieldsV1"},
                                      {"manager", kKueueFieldManager},
                                      {"operation", "Apply"},
                                      {"subresource", "status"}}));
    }
    Json& kueues = *std::ranges::find_if(entries, is_kueues);
    kueues = merge_patched(kueues, handed);
  }
  // The API server takes an empty list to mean no change, and a list of one empty entry to mean none left.
  if (entries.empty()) entries.push_back(Json::object());
  return workload.set({"metadata", "managedFields"}, Json::array(std::move(entries)));
}

void warn(const std::string& message) { std::cerr << "warning: " << printable(message) << '\n'; }

// A cluster, and what has been found on it.
struct Site {
  std::string name;
  std::unique_ptr<kube::Api> api;
  bool is_manager = false;
  std::vector<Json> workloads;
  std::vector<std::pair<const adapter::Kind*, Json>> jobs;
};

// Throws std::runtime_error at the first step that fails.
class Release {
 public:
  Release(Session& session, const Options& options)
      : session_(session), options_(options), manager_(open("the manager", session.environment().manager)) {}

  // Reads all before it writes, so that a worker out of reach leaves everything as it was. Returns how many
  // objects it has changed.
  int run() {
    require_no_leader();
    std::vector<Site> workers;
    for (const Json& entry : list(manager_, kueue::kMultiKueueClusters))
      workers.push_back(read_worker(entry));
    read(manager_, "");

    for (const Site& worker : workers) let_go_of_copies(worker);
    for (const Json& workload : manager_.workloads)
      rewrite(manager_, kueue::kWorkloads, workload,
              [](const Json& latest) { return owned_by_kueue(without_hold(latest)); });
    for (const auto& [kind, job] : manager_.jobs) rewrite(manager_, kind->resource, job, without_record);
    return changed_;
  }

 private:
  void require_no_leader() {
    const kube::Key key{options_.kueue_namespace, std::string(kLeaseName)};
    const std::string holder = leader(get(manager_, kube::kLeases, key), session_.loop().wall());
    if (holder.empty()) return;
    throw std::runtime_error(
        fmt::format("the controller {} holds the Lease {}: stop it first", in_quotes(holder), key.str()));
  }

  Site open(const std::string& name, const Result<kubeconfig::Connection>& connection) {
    if (!connection) throw std::runtime_error(fmt::format("cannot use {}: {}", name, connection.error()));
    auto api = session_.connect(*connection, {.keep_managed_fields = true});
    if (!api) throw std::runtime_error(fmt::format("cannot use {}: {}", name, api.error()));
    return {name, std::move(*api)};
  }

  Result<kubeconfig::Connection> connection_of(const Json& entry) {
    const kubeconfig::Host& host = session_.environment().host;
    const Json& source = entry["spec"]["clusterSource"]["kubeConfig"];
    const std::string& location = source["location"].str();
    if (location.empty()) return Error{"it has no kubeconfig"};
    if (source["locationType"] == "Path") {
      return kubeconfig::load_worker_file(host, location, options_.trusted_kubeconfig_dir).connection;
    }
    const kube::Key secret{options_.kueue_namespace, location};
    const auto text = from_base64(get(manager_, kube::kSecrets, secret)["data"]["kubeconfig"].str());
    if (!text || text->empty()) return Error{"there is no kubeconfig in the Secret " + secret.str()};
    return kubeconfig::load_untrusted(host, *text, "Secret " + secret.str()).connection;
  }

  Site read_worker(const Json& entry) {
    const bool is_manager = !kube::annotation(entry, kManagerQueue).empty();
    try {
      Site worker =
          open(kube::name(entry), is_manager ? session_.environment().manager : connection_of(entry));
      worker.is_manager = is_manager;
      read(worker, fmt::format("{} in ({})", kueue::kOriginLabel, join(options_.origins(), ",")));
      return worker;
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(
          fmt::format("{}; to go on without that worker, delete its MultiKueueCluster", error.what()));
    }
  }

  void read(Site& site, const std::string& labels) {
    site.workloads = list(site, kueue::kWorkloads, labels);
    for (const adapter::Kind& kind : options_.kinds) {
      const auto found = session_.list(*site.api, kind.resource, {.labels = labels});
      // RBAC is asked first, so a kind that does not exist is forbidden too.
      if (found.code == 404 || (found.code == 403 && !serves(site, kind.resource))) continue;
      if (found.code == 403) {
        warn(fmt::format("may not list {} on {}, so they stay as they are", kind.resource.plural, site.name));
        continue;
      }
      require(site, "list " + kind.resource.plural, found);
      for (const Json& job : found.body["items"].items()) site.jobs.emplace_back(&kind, job);
    }
  }

  void let_go_of_copies(const Site& worker) {
    for (const auto& [kind, copy] : worker.jobs) {
      if (kube::controller(copy)) continue;  // A child, which has only inherited the label.
      if (!kind->is_over(copy) && (worker.is_manager || !kind->host_of(copy).empty())) {
        warn(fmt::format("MultiKueue cannot take over {} {} on {}, since it {}", kind->name(),
                         kube::key(copy).str(), worker.name,
                         worker.is_manager ? "runs on the manager" : "has a clusterSelector"));
      }
      rewrite(worker, kind->resource, copy, [this, kind = kind](const Json& latest) {
        save_result(*kind, latest);
        return as_multikueue_copy(latest);
      });
    }
    for (const Json& copy : worker.workloads) rewrite(worker, kueue::kWorkloads, copy, as_multikueue_copy);
  }

  // A copy that has deleted itself goes with our finalizer, and its job would then be run again.
  void save_result(const adapter::Kind& kind, const Json& copy) {
    if (!kube::has_finalizer(copy, kResultFinalizer) || !kind.is_over(copy)) return;
    const auto job = std::ranges::find_if(manager_.jobs, [&](const auto& found) {
      return kube::uid(found.second) == kube::annotation(copy, kJobUidAnnotation);
    });
    if (job == manager_.jobs.end()) return;
    const auto with_result = [&](const Json& latest) {
      const auto attempt = attempt_of(latest);
      const bool counts =
          attempt && attempt->id == kube::annotation(copy, kAttemptIdAnnotation) && !kind.is_over(latest);
      return counts ? kind.with_status_of(latest, copy, session_.loop().wall()) : latest;
    };
    rewrite(manager_, kind.resource, job->second, with_result, kube::update_status);
  }

  static void require(const Site& site, const std::string& what, const kube::Reply& reply) {
    if (!reply.ok())
      throw std::runtime_error(fmt::format("cannot {} on {}: {}", what, site.name, reply.error));
  }

  bool serves(const Site& site, const kube::Resource& resource) {
    const kube::Reply reply = session_.call(*site.api, kube::get_path(resource.group_path()));
    return reply.body["resources"].find("name", resource.plural).is_object();
  }

  std::vector<Json> list(const Site& site, const kube::Resource& resource, const std::string& labels = {}) {
    const kube::Reply reply = session_.list(*site.api, resource, {.labels = labels});
    require(site, "list " + resource.plural, reply);
    return reply.body["items"].items();
  }

  // Null if there is none.
  Json get(const Site& site, const kube::Resource& resource, const kube::Key& key) {
    const kube::Reply reply = session_.call(*site.api, kube::get(resource, key));
    if (reply.absent()) return {};
    require(site, "read " + resource.kind + " " + key.str(), reply);
    return reply.body;
  }

  void rewrite(const Site& site, const kube::Resource& resource, Json object,
               const std::function<Json(const Json&)>& change, decltype(kube::update) write = kube::update) {
    const std::string uid = kube::uid(object);
    for (int conflicts = 0; object && kube::uid(object) == uid; ++conflicts) {
      const Json wanted = change(object);
      if (wanted == object) return;
      const kube::Reply reply = session_.call(*site.api, write(resource, object, wanted));
      if (reply.absent()) return;
      if (!reply.conflict() || conflicts == kMaxConflicts) {
        require(site, "change " + resource.kind + " " + kube::key(object).str(), reply);
        ++changed_;
        return;
      }
      object = get(site, resource, kube::key(object));
    }
  }

  Session& session_;
  const Options& options_;
  Site manager_;
  int changed_ = 0;
};

int release(const Arguments& arguments) {
  auto settings = read_settings(arguments, read_file);
  if (!settings) return wrong_usage(settings.error());
  settings->options.replace_multikueue = true;  // For the copies of both modes.
  const auto session = Session::open(arguments);
  if (!session) return problem(session.error());
  try {
    const int changed = Release(**session, settings->options).run();
    std::cout << (changed == 0 ? "Nothing is left to release.\n"
                               : fmt::format("Released, with {} changes.\n", changed));
    return kFine;
  } catch (const std::runtime_error& error) {
    return problem(error.what());
  }
}

}  // namespace

Command release_command() {
  std::vector<Flag> flags = settings_flags();
  std::erase_if(flags, [](const Flag& flag) {
    return flag.name != "--config" && flag.name != "--origin" && flag.name != "--kueue-namespace" &&
           flag.name != "--trusted-kubeconfig-dir";
  });
  return {"release", "Let go of all jobs, for MultiKueue to take over", "release", flags, release};
}

}  // namespace rayferry::cli
