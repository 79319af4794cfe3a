#pragma once

#include "dispatcher/model/attempt.h"
#include "dispatcher/model/object_ref.h"
#include "dispatcher/model/pending.h"
#include "dispatcher/model/routes.h"
#include "dispatcher/quota/job_sizes.h"
#include "dispatcher/quota/shortages.h"
#include "kube/meta/request.h"

namespace rayferry::dispatcher {

// An object on a worker that carries our origin.
struct Copy {
  const Cluster* cluster = nullptr;
  Json object;

  bool is_workload() const { return object["kind"].str() == kueue::kWorkloads.kind; }
  // The result is null for a copy of anything else.
  kueue::Workload workload() const { return kueue::Workload(is_workload() ? object : Json()); }
};

// A request that has failed lately, and is backing off.
struct FailedRequest {
  Target target;
  kube::Verb verb = kube::Verb::kGet;
  kube::Reply reply;
  int failures = 0;
  Reason conflict;  // It is set if the worker has another ConfigMap or Secret in the place of ours.

  // True if the same request is unlikely to succeed later.
  bool is_refusal() const { return reply.refused() || reply.already_exists(); }
};

// What the latest search of one cluster for objects of one kind has found.
struct SearchResult {
  Target target;
  std::vector<Json> objects;
  bool failed = false;               // The objects are then those of an earlier search, if there was one.
  std::optional<Instant> listed_at;  // It is unset unless the cluster has answered with a list.
};

// The observed state, which is all that one decision about a job may depend on.
struct Observed {
  const Options* options = nullptr;
  Instant now;
  WallTime wall;
  Instant watching_since;  // No worker counts as lost for longer than this process has been able to tell.

  ObjectRef ref;
  const adapter::Kind* kind = nullptr;  // It is null for a Workload with no job of a known kind.
  const Cluster* manager = nullptr;
  Json job;                  // Either of these two may be null.
  kueue::Workload workload;  // Of an elastic job's slices, this is the one that has quota, if any has.
  const Routes* routes = nullptr;
  const JobSizes* sizes = nullptr;
  // These are the Workload copies and job copies on those workers that can be seen.
  std::vector<Copy> copies;

  // The result is never null. A name that stands for no worker gives a cluster that is inactive.
  std::function<const Cluster*(const std::string& name)> cluster;
  // Returns the manager's object in the job's namespace, if that is a job or a Workload, or is labelled for
  // propagation.
  std::function<Json(const std::string& kind, const std::string& name)> on_manager;
  // Returns a worker's object in the job's namespace, if that is our copy of a ConfigMap or Secret, or a
  // copy's child.
  std::function<Json(const Cluster&, const std::string& kind, const std::string& name)> on_cluster;

  // This process remembers the next three, because the objects no longer show them.
  // This is a job copy as it was when it last showed a decided outcome, if it no longer does.
  Copy last_decided;
  // This is the record that somebody has removed from the job while the job was active.
  std::optional<Attempt> removed_record;
  // This is true if this process saw the earlier job being deleted. A job that carries its record is then a
  // new submission, and does not come from a backup.
  bool resubmitted = false;

  // The rest tells what the controller is doing, and is left out when a command asks for a decision.
  bool awaits_kept_copies = false;  // The finished copies that are not watched have yet to be listed.
  bool is_read_ahead = false;  // The job and its Workload are known, though others of their kinds may not be.
  std::vector<Target> in_flight;  // Writes to these objects are under way.
  std::vector<FailedRequest> failures;
  std::vector<SearchResult> searches;
  const Shortages* shortages = nullptr;
  std::function<Standing(const PendingEntry&)> standing = [](const auto&) { return Standing{}; };
};

}  // namespace rayferry::dispatcher
