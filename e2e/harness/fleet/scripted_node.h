#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "e2e/harness/fleet/cluster.h"
#include "e2e/harness/fleet/dashboard.h"

namespace rayferry::fleet {

// What real operators need of a scheduler, a kubelet and Ray, with no containers. It starts and ends the pods
// of Jobs and RayClusters, and takes from a job's annotations what the fakes would.
class ScriptedNode {
 public:
  // `options.kinds` are those that real operators look after.
  ScriptedNode(const Cluster& cluster, const fakes::OperatorOptions& options);

  // Returns the URL of an HTTP proxy on loopback, behind which all the cluster's Ray dashboards seem to be.
  std::string proxy_url() const { return "http://127.0.0.1:" + std::to_string(server_->port()); }

 private:
  struct RunningPod {
    Json pod;
    Json job;  // It is kept here, since a pod may outlive it.
    std::optional<Instant> signalled;
  };

  fakes::NextAction reconcile(const fakes::Task& task, const fakes::View& view);
  fakes::NextAction tend_pod(const Json& pod, const fakes::View& view);
  fakes::NextAction tend_running_pod(const Json& pod, const Json& job, WallTime now);
  fakes::NextAction terminate(RunningPod& running, const fakes::View& view);
  // Returns what to do while the job is at the stage "Finishing", and nothing once that is over.
  std::optional<fakes::NextAction> wait_to_finish(const Json& job) const;
  fakes::NextAction tend_ray_job(const Json& job, const fakes::View& view);
  bool submit(const Json& ray_job);

  std::unique_ptr<kube::Api> api_;
  Programs programs_;
  fakes::Loop loop_;
  std::map<std::string, const kube::Informer*> caches_;  // The key is the kind.
  std::map<kube::Key, RunningPod> running_pods_;
  // These Ray clusters belong to interactive jobs that have had no jobId.
  std::set<std::string> awaiting_user_;
  Dashboard dashboard_;
  std::unique_ptr<http::Server> server_;
};

}  // namespace rayferry::fleet
