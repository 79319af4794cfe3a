#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "dispatcher/model/observed.h"

namespace rayferry::dispatcher {

// Which cached objects belong to which subject, so that the cost of a decision does not depend on how many
// jobs or workers there are. It is told of every change, and wakes the subjects that the change concerns.
class Index {
 public:
  struct Links {
    std::vector<std::string> workloads;  // On the manager.
    std::vector<Target> copies;
    Rank rank;
    Copy erased;                   // See Situation::erased.
    bool job_was_deleted = false;  // It is forgotten with the last of that job's copies.
  };

  Index(const Options& options, std::function<void(const Subject&)> wake)
      : options_(options), wake_(std::move(wake)) {}

  void workload_changed(const Json& before, const Json& after);
  void job_changed(const adapter::Kind& kind, const Json& before, const Json& after);
  void job_deleted(const Subject& job);
  void source_changed(const Json& source);
  // A Workload or job on a worker.
  void copy_changed(const Cluster& worker, const Json& before, const Json& after);
  void travelled_changed(const Cluster& worker, const Json& before, const Json& after);
  void host_changed(const Json& ray_cluster);

  const std::map<Subject, Links>& all() const { return links_; }
  const Links& of(const Subject& subject) const;
  bool is_needed(const Subject& travelled, const std::string& worker) const;
  // See Situation::removed_record.
  std::optional<Attempt> removed_record(const Subject& job) const;
  bool has_guests() const { return !guests_.empty(); }
  // An offer that MultiKueue made has no mark, and is known only by its Workload's name.
  Subject resolve(const Subject& subject) const;

 private:
  void prune(const Subject& subject);
  void hold(const Subject& subject, const Target& copy, bool held);
  void need(const Json& job_copy, const std::string& worker, const Subject& job, bool needed);
  void wake_needers(const Subject& travelled);

  const Options& options_;
  std::function<void(const Subject&)> wake_;
  std::map<Subject, Links> links_;
  std::map<kube::Key, const Subject*> owners_;  // Of the manager's Workloads; keys of `links_`.
  std::map<Subject, std::multiset<std::pair<std::string, Subject>>> needers_;  // Worker and job.
  std::map<Subject, Attempt> removed_records_;
  std::map<kube::Key, std::set<Subject>> guests_;  // By the RayCluster that they select.
};

}  // namespace rayferry::dispatcher
