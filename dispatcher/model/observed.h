#pragma once

#include <functional>
#include <string>
#include <vector>

#include "dispatcher/model/attempt.h"
#include "dispatcher/model/cluster.h"
#include "dispatcher/model/object_ref.h"
#include "dispatcher/model/options.h"
#include "dispatcher/model/routes.h"
#include "dispatcher/quota/job_sizes.h"
#include "kube/meta/request.h"
#include "kueue/names.h"

namespace rayferry::dispatcher {

// One object on one cluster.
struct Target {
  std::string cluster;  // Empty for the manager.
  std::string kind;
  kube::Key key;
  friend auto operator<=>(const Target&, const Target&) = default;
};

// An object on a worker that carries our origin.
struct Copy {
  const Cluster* cluster = nullptr;
  Json object;
  bool is_workload() const { return object["kind"].str() == kueue::kWorkloads.kind; }
};

// A request that has failed of late, and rests before it is repeated.
struct Setback {
  Target target;
  kube::Verb verb = kube::Verb::kGet;
  kube::Reply reply;
  int failures = 0;
};

// What the latest search of one cluster for objects of one kind has found.
struct SearchResult {
  Target target;
  std::vector<Json> objects;
  bool failed = false;  // The objects are those of an earlier search, if any.
};

// All that one decision about a job may depend on.
struct Situation {
  const Options* options = nullptr;
  Instant now;
  WallTime wall;
  Instant watching_since;  // No worker counts as lost for longer than this process has been able to tell.

  Subject subject;
  const adapter::Kind* kind = nullptr;  // Null for a Workload with no job of a kind that we know.
  const Cluster* manager = nullptr;
  Json job;       // Null if there is none.
  Json workload;  // Null if there is none.
  const Routes* routes = nullptr;
  const Sizes* sizes = nullptr;
  // The Workload and job copies, on those workers that can be seen.
  std::vector<Copy> copies;
  // A job copy as it was when it last showed a decided outcome, if it no longer does.
  Copy erased;
  // The record that this process has seen somebody remove from the job while that was active.
  std::optional<Attempt> removed_record;
  // This process has seen an earlier job of this name being deleted, so the present one was not restored.
  bool resubmitted = false;
  // The finished copies that are not watched have yet to be looked through.
  bool awaits_kept_copies = false;
  // Never null: a name that stands for no worker gives one that is inactive.
  std::function<const Cluster*(const std::string& name)> cluster;
  // The manager's object in the job's namespace, if it is a job or may travel.
  std::function<Json(const std::string& kind, const std::string& name)> neighbour;
  // Our copy of a ConfigMap or Secret in the job's namespace.
  std::function<Json(const Cluster&, const std::string& kind, const std::string& name)> travelled;

  std::vector<Target> busy;  // Requests for these are under way.
  std::vector<Setback> setbacks;
  std::vector<SearchResult> searches;
  // Whether the job would be first among those that wait in that lane, and whether any job of higher priority
  // waits for one of those clusters.
  std::function<bool(const std::string& lane)> first_in = [](const std::string&) { return true; };
  std::function<bool(const std::vector<std::string>& clusters)> outranked = [](const auto&) { return false; };
};

}  // namespace rayferry::dispatcher
