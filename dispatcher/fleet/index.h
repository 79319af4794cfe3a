#pragma once

#include <deque>

#include "dispatcher/model/observed.h"

namespace rayferry::dispatcher {

// Which cached objects belong to which job, so that the cost of a decision does not depend on how many jobs
// or workers there are. It is told of every change, and enqueues the objects that the change concerns.
class Index {
 public:
  struct Links {
    std::vector<std::string> workloads;  // These are on the manager.
    std::vector<Target> copies;
    Rank rank;
    // These two are for `Observed`, and are forgotten with the job's last Workload and copy.
    Copy last_decided;
    bool job_was_deleted = false;
  };

  Index(const Options& options, std::function<void(const ObjectRef&)> enqueue)
      : options_(options), enqueue_(std::move(enqueue)) {}

  // These are told of objects on the manager. A source is a ConfigMap or Secret that is labelled for
  // propagation.
  void workload_changed(const Json& before, const Json& after);
  void job_changed(const adapter::Kind& kind, const Json& before, const Json& after);
  void job_deleted(const adapter::Kind& kind, const Json& job);
  void source_changed(const Json& source);
  // These are told of objects on a worker.
  void copy_changed(const Cluster& worker, const Json& before, const Json& after);
  void propagated_changed(const Cluster& worker, const Json& before, const Json& after);
  void host_changed(const Json& host);

  const std::map<ObjectRef, Links>& all() const { return links_; }
  const Links& of(const ObjectRef& ref) const;
  bool is_needed(const ObjectRef& propagated, const std::string& worker) const;
  std::optional<Attempt> removed_record(const ObjectRef& job) const;
  // See `Observed::resubmitted`.
  bool is_resubmitted(const ObjectRef& ref, const Json& job) const;
  bool has_jobs_with_hosts() const { return !jobs_by_host_.empty(); }
  bool has_jobs_with_hosts_in(const std::string& ns) const {
    const auto first = jobs_by_host_.lower_bound({ns, ""});
    return first != jobs_by_host_.end() && first->first.ns == ns;
  }
  // Returns the job of a Workload that has one, and any other object as it is. An offer that MultiKueue has
  // made does not name its job, so it is indexed under its Workload.
  ObjectRef resolve(const ObjectRef& ref) const;

 private:
  void prune(const ObjectRef& ref);
  void link(const ObjectRef& ref, const Target& copy, bool linked);
  void depend(const Json& job_copy, const std::string& worker, const ObjectRef& job, bool depends);
  void enqueue_dependents(const ObjectRef& propagated);

  const Options& options_;
  std::function<void(const ObjectRef&)> enqueue_;
  std::map<ObjectRef, Links> links_;
  std::map<kube::Key, const ObjectRef*> owners_;  // This maps the manager's Workloads to keys of `links_`.
  // For each ConfigMap and Secret, these are the workers and jobs that need it.
  std::map<ObjectRef, std::multiset<std::pair<std::string, ObjectRef>>> dependents_;
  std::map<ObjectRef, Attempt> removed_records_;
  // These are the attempt ids of the finished jobs that were deleted most recently.
  std::deque<std::string> finished_attempts_;
  std::map<kube::Key, std::set<ObjectRef>> jobs_by_host_;
};

}  // namespace rayferry::dispatcher
