#pragma once

#include <list>

#include "cli/inspect/explanation.h"
#include "cli/support/session.h"
#include "kube/client/informer.h"

// These read from the manager what a batch user may know about jobs.
namespace rayferry::cli {

// Reads one job of the session's namespace, with its Workload and Events.
Result<JobObjects> read_job_objects(Session& session, const adapter::Kind& kind, const std::string& name);

struct ListedJob {
  JobObjects objects;
  Explanation explanation;
};

// A Listing watches the jobs of the kinds in `options` that the selection covers, with their Workloads and
// Events.
class Listing {
 public:
  Listing(kube::Api& manager, dispatcher::Options options, const kube::Selection& jobs);

  bool loaded() const;
  // A kind that the cluster lacks or the caller may not read is left out, unless that goes for all.
  const kube::Reply* failure() const;
  bool changed() const { return changed_; }
  // Returns the jobs sorted by namespace, and then by age.
  std::vector<ListedJob> take();

 private:
  kube::InformerOptions watching(kube::Selection selection);
  bool is_listed(const adapter::Kind& kind, const Json& job) const;

  const dispatcher::Options options_;
  bool changed_ = false;
  kube::Informer workloads_;
  kube::Informer events_;
  std::list<kube::Informer> jobs_;
};

}  // namespace rayferry::cli
