#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "e2e/fakes/kueue.h"
#include "testing/memory/network.h"

namespace rayferry::benchmark {

// Every cluster has a LocalQueue and a ClusterQueue of this name.
inline constexpr const char* kQueue = "fleet";

// An in-memory cluster with the fake Kueue. That Kueue does not use the cluster's socket, so each request
// that arrives there is rayferry's.
class MemoryCluster {
 public:
  // The cluster has quota for `slots` average jobs at a time. Its queue has those admission checks.
  MemoryCluster(memory::Network& network, memory::ApiServer& server, int slots,
                std::vector<std::string> checks);
  MemoryCluster(const MemoryCluster&) = delete;
  MemoryCluster& operator=(const MemoryCluster&) = delete;

  memory::ApiServer& server() { return server_; }
  void stop_kueue() { kueue_.reset(); }

  void submit(const Json& job);
  void remove(const std::string& job);
  // Replaces a RayJob's status, as KubeRay would. Does nothing if the job has gone.
  void change_status(const std::string& job, const std::function<Json(Json status)>& change);

 private:
  void perform(const kube::Request& request);

  memory::ApiServer& server_;
  Handle admission_;
  kube::Api kueue_api_;
  std::optional<fakes::Kueue> kueue_;
};

// Returns the name of the job that a RayJob or a Workload stands for.
std::string job_name(const Json& object);

}  // namespace rayferry::benchmark
